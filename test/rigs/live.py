"""Starting the tool as a process, and watching its topics."""

import math
import signal
import subprocess
import sys
import time
import warnings
from collections import deque
from itertools import islice

import rclpy
from builtin_interfaces.msg import Time
from diagnostic_msgs.msg import DiagnosticArray
from rosgraph_msgs.msg import Clock

from gap_monitor.monitor.summary import final_alerts
from gap_monitor.recording.opening import open_logs
from gap_monitor.ros.listener import Listener
from gap_monitor.ros.process import message_class
from rigs.forking import ForkedTool

TOOL = [sys.executable, "-m", "gap_monitor"]
#: s. A topic's timeout in tests that are not about silence: a busy computer never holds up the
#: publisher for so long.
PATIENT = 30
#: The ROS arguments of a monitor that watches a ``LockStepRobot``.
SIM_TIME = ("-p", "use_sim_time:=true")


def verdicts(alerts):
    """The alerts, as JSON, but for those in which the monitor says that it lacks CPU time."""
    return [
        alert
        for alert in alerts
        if alert["cause"] != "overloaded" and "gets no CPU time" not in alert["message"]
    ]


def recorded_frames(setup, out):
    return [
        frame
        for log in open_logs([out], setup.config, setup.robot.layout)
        for frame in log.frames()
    ]


def finds_fault_or_is_overloaded(alerts, start):
    """Whether a change alert is open within 2 s of a fault, or the node was overloaded by then.

    A stand-in runs in real time, so on a full computer the monitor can neither learn nor judge it.
    """
    in_time = [alert for alert in alerts if alert["start"] < start + 2]
    if any(alert["kind"] == "change" and (alert["end"] or math.inf) > start for alert in in_time):
        return True
    warnings.warn("the fault was not found within 2 s", stacklevel=2)
    return any(alert["cause"] == "overloaded" for alert in in_time)


def patient(rig, timeout=PATIENT, **sections):
    """Configures the leg with this timeout, in s, on its state and its commands."""
    topics = {name: rig.settings[name] | {"timeout": timeout} for name in ("state", "command")}
    return rig.configure(**topics, **sections)


class LockStepRobot:
    """Publishes ``BagMessage``s on simulated time, no faster than the monitor judges them.

    After each step it rests for as long as the monitor took. So however busy the computer is, the
    monitor is idle for half of the time. ``rate`` is the config's, in Hz.
    """

    STEP = 0.1  # s of the log.

    def __init__(self, graph, messages, rate):
        self._listener, self._rate = graph.listener, rate
        self._clock = graph.node.create_publisher(Clock, f"{graph.namespace}/clock", 100)
        self._messages = iter(messages)
        self._ahead = deque(islice(self._messages, 100))
        self._publishers = {
            topic: graph.node.create_publisher(message_class(kind), graph.namespace + topic, 100)
            for topic, kind in {(message.topic, message.kind) for message in self._ahead}
        }
        self._start = self._ahead[0].time
        self._seconds_sent = 0.0
        self._sent_at, self._due = time.monotonic(), None

    @property
    def has_ended(self):
        return not self._ahead

    def advance(self):
        now = time.monotonic()
        if self._due is None and self._seconds_judged() >= self._seconds_sent - 2.5 / self._rate:
            self._due = self._sent_at + max(self.STEP, 2 * (now - self._sent_at))
            self._due = self._due if self._seconds_sent else now
        if self._due is not None and now >= self._due:
            self._publish_step()
            self._sent_at, self._due = time.monotonic(), None

    def _seconds_judged(self):
        """The time of the last tick. A node that is short of time only counts some of them."""
        return max(self._listener.tick.time, int(self._listener.values["ticks"]) / self._rate)

    def _publish_step(self):
        self._seconds_sent += self.STEP
        shown = None
        while self._ahead and self._ahead[0].time < self._start + self._seconds_sent * 1e9:
            topic, _, stamp, raw = self._ahead.popleft()
            self._ahead.extend(islice(self._messages, 1))
            if stamp != shown:
                shown = stamp
                self._clock.publish(Clock(clock=Time(sec=stamp // 10**9, nanosec=stamp % 10**9)))
            self._publishers[topic].publish(raw)


class Graph:
    """A listener on one namespace, and the processes that a test has started."""

    def __init__(self, node, namespace, folder):
        self.node = node
        self.namespace = namespace
        self.folder = folder
        self.processes = []
        self.robot = None
        (folder / "output.txt").touch()
        #: Each state that the monitor entered, with ``time.monotonic()`` when it was heard.
        self.states = []
        #: The namespace's entries on ``/diagnostics``.
        self.statuses = []
        self.listener = Listener(node, namespace, self._on_event)
        node.create_subscription(DiagnosticArray, "/diagnostics", self._on_diagnostics, 50)

    def _on_event(self, kind, event):
        if kind == "state":
            self.states.append((event[1], time.monotonic()))

    def _on_diagnostics(self, message):
        self.statuses += [status for status in message.status if self.namespace in status.name]

    def start(self, *command):
        """Starts a process whose output is appended to ``output``."""
        with (self.folder / "output.txt").open("a") as output:
            words = [str(word) for word in command]
            process = subprocess.Popen(words, stdout=output, stderr=output, start_new_session=True)
        self.processes.append(process)
        return process

    def tool(self, *arguments, ros=()):
        """Starts gap-monitor in the namespace. ``ros`` holds further ROS arguments.

        The clock is in the namespace too, as two test processes may share a domain.
        """
        remaps = "-r", f"__ns:={self.namespace}", "-r", f"/clock:={self.namespace}/clock"
        words = [str(word) for word in (*arguments, "--ros-args", *remaps, *ros)]
        self.processes.append(ForkedTool(words, self.folder / "output.txt"))
        return self.processes[-1]

    @property
    def output(self):
        """All that the processes have printed."""
        return (self.folder / "output.txt").read_text()

    @property
    def state(self):
        """The monitor's latest state, or None before the first."""
        return self.states[-1][0] if self.states else None

    @property
    def alerts(self):
        """The latest version of each alert, as JSON."""
        return [alert.to_json() for alert in final_alerts(self.listener.alerts)]

    @property
    def records(self):
        """The episode records that were published, as JSON."""
        return [record.to_json() for record in self.listener.records]

    def until_publishers_are_seen(self):
        """Waits until the monitor has found a publisher of each of its topics."""

        def counts():
            streams = [status for status in self.statuses if status.name.endswith("streams")]
            values = streams[-1].values if streams else []
            return [entry.value for entry in values if entry.key.endswith(" publishers")]

        self.until(lambda: counts() and "0" not in counts())

    def start_robot(self, messages, rate=50):
        """Starts a ``LockStepRobot``, which runs while the test waits in ``until``."""
        robot = LockStepRobot(self, messages, rate)
        self.until_publishers_are_seen()
        self.until(lambda: self.listener.values)  # Each subscription connects in its own time.
        self.robot = robot

    def until(self, condition, seconds=120):
        """Spins the node until ``condition()`` holds, and fails after ``seconds`` s."""
        deadline = time.monotonic() + seconds
        while not condition():
            assert time.monotonic() < deadline, f"timed out in {self.states}:\n{self.output}"
            assert "Traceback" not in self.output, self.output
            if self.robot:
                self.robot.advance()
            rclpy.spin_once(self.node, timeout_sec=0.02)

    def finish(self, process, status=0):
        """Wait for a process to end with this exit status, and for its last messages."""
        self.until(lambda: process.poll() is not None)
        listener, heard = self.listener, None
        while (counts := (len(listener.alerts), len(listener.records))) != heard:
            heard = counts
            for _ in range(100):
                rclpy.spin_once(self.node, timeout_sec=0.001)
        assert process.returncode == status, self.output
        assert "Traceback" not in self.output

    def interrupt(self, process):
        """Sends a process SIGINT, and waits for it to end cleanly."""
        self.robot = None
        process.send_signal(signal.SIGINT)
        self.finish(process)

    def close(self):
        """Ends every process that still runs, by force after 20 s."""
        for process in self.processes:
            process.send_signal(signal.SIGINT)
        for process in self.processes:
            try:
                process.wait(20)
            except subprocess.TimeoutExpired:
                process.kill()
