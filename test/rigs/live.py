"""Starting the tool as a process, and watching its topics."""

import signal
import subprocess
import sys
import time

import rclpy
from diagnostic_msgs.msg import DiagnosticArray

from gap_monitor.monitor.summary import final_alerts
from gap_monitor.ros.listener import Listener

TOOL = [sys.executable, "-m", "gap_monitor"]


class Graph:
    """A listener on one namespace, and the processes that a test has started."""

    def __init__(self, node, namespace, folder):
        self.node = node
        self.namespace = namespace
        self.folder = folder
        self.processes = []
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
        """Starts gap-monitor in the namespace. ``ros`` holds further ROS arguments."""
        return self.start(*TOOL, *arguments, "--ros-args", "-r", f"__ns:={self.namespace}", *ros)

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

    def until(self, condition, seconds=90):
        """Spins the node until ``condition()`` holds, and fails after ``seconds`` s."""
        deadline = time.monotonic() + seconds
        while not condition():
            assert time.monotonic() < deadline, f"timed out in {self.states}:\n{self.output}"
            rclpy.spin_once(self.node, timeout_sec=0.02)

    def finish(self, process):
        """Wait for a process to end cleanly, and for its last messages."""
        self.until(lambda: process.poll() is not None)
        for _ in range(100):
            rclpy.spin_once(self.node, timeout_sec=0.001)
        assert process.returncode == 0, self.output
        assert "Traceback" not in self.output

    def interrupt(self, process):
        """Sends a process SIGINT, and waits for it to end cleanly."""
        process.send_signal(signal.SIGINT)
        self.finish(process)

    def close(self):
        """Ends every process that still runs, by force after 20 s."""
        for process in self.processes:
            if process.poll() is None:
                process.send_signal(signal.SIGINT)
                try:
                    process.wait(20)
                except subprocess.TimeoutExpired:
                    process.kill()
