"""The monitor as a ROS 2 node. It only listens to the robot, and publishes no command."""

import gc
import math
import time
from collections.abc import Sequence
from contextlib import closing
from dataclasses import replace
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING

from rclpy.executors import SingleThreadedExecutor
from rclpy.node import Node

from gap_monitor.checks.perception.check import PerceptionCheck
from gap_monitor.checks.worker import FAILURES
from gap_monitor.io.sync.intake import Intake
from gap_monitor.monitor.builder import build_monitor
from gap_monitor.monitor.controls import Controls
from gap_monitor.monitor.health import health_of
from gap_monitor.monitor.monitor import Monitor
from gap_monitor.monitor.setup import Setup
from gap_monitor.monitor.status import Status, statuses
from gap_monitor.recording.live_recorder import LiveRecorder
from gap_monitor.recording.node_folder import NodeFolder
from gap_monitor.ros import diagnostics, joining
from gap_monitor.ros.extra_topics import ExtraTopics
from gap_monitor.ros.inputs import Inputs
from gap_monitor.ros.markers import MarkerPublisher
from gap_monitor.ros.outputs import Outputs
from gap_monitor.ros.process import StopFlag, running
from gap_monitor.ros.scene import RobotScene
from gap_monitor.ros.services import offer_services
from gap_monitor.runtime.launching import WorkerProcess
from gap_monitor.runtime.load_shedding import LoadShedder
from gap_monitor.runtime.priority import lower_priority
from gap_monitor.runtime.worker import Worker
from gap_monitor.runtime.worker_process import SensorService
from gap_monitor.signals.frame import Frame
from gap_monitor.signals.requests import SetDegraded
from gap_monitor.utils.errors import InputError
from gap_monitor.utils.memory import release_compiler

if TYPE_CHECKING:
    from gap_monitor.runtime.prometheus import Exporter

#: Period in s at which the topics are polled. One poll can bring several ticks, which saves CPU
#: time because only the first of them runs with cold caches.
POLL_PERIOD = 0.04
#: Minimum time in s between spins of the executor, which handles only the services. It is just
#: under five poll periods, so every fifth poll spins.
SERVICE_PERIOD = 0.19
#: s between diagnostics while nothing in them changes, and at least between any two. A storm of
#: alerts would otherwise have them built on every poll.
DIAGNOSTICS_PERIOD = 1.0
MIN_DIAGNOSTICS_PERIOD = 0.19
#: Added to the nice value of the node and its worker, so that the robot's controller gets the CPU
#: first. Each then has two fifths of a core that a normal process wants too. With much less, a busy
#: computer would starve the tick, and delay a diagnosis by many seconds.
NICENESS = 2
#: rcl would write its log file on the tick. The lines still go to the console and to ``/rosout``.
_NO_LOG_FILE = ("--ros-args", "--disable-external-lib-logs", "--")


def run_node(setup: Setup, out: Path | None, ros_args: Sequence[str], *, relearn: bool) -> None:
    """Run the node until a signal stops it. ``relearn`` ignores the last run's baseline."""
    lower_priority(NICENESS)
    # A worker that watches sensors runs ROS itself, which needs an interpreter of its own.
    first = None if setup.perception else WorkerProcess.forked()
    with (
        running("gap_monitor", [*_NO_LOG_FILE, *ros_args]) as (node, stop),
        closing(NodeFolder(setup, out, node.get_namespace(), relearn=relearn)) as folder,
        closing(Worker(folder.setup, _sensor_service(folder.setup, ros_args), first)) as worker,
    ):
        for note in folder.notes:
            node.get_logger().info(note)
        MonitorNode(node, folder, worker).spin(stop)


def _sensor_service(setup: Setup, ros_args: Sequence[str]) -> SensorService | None:
    if not setup.perception:
        return None
    # Imported late, so that only a robot with range sensors or cameras pays for the import.
    from gap_monitor.ros.sensor_node import watch_sensors

    return partial(watch_sensors, references=setup.perception, ros_args=tuple(ros_args))


def _exporter(monitor: Monitor) -> "Exporter | None":
    if not monitor.config.prometheus:
        return None
    if not find_spec("prometheus_client"):
        raise InputError('prometheus needs its client: pip install ".[prometheus]" in the clone')
    from gap_monitor.runtime.prometheus import Exporter

    return Exporter(monitor.config.prometheus, monitor)


class MonitorNode:
    """Polls the topics, steps the monitor on each frame, and publishes what comes of it.

    It runs on the steady clock, which neither stops with ``/clock`` nor jumps.
    """

    def __init__(self, node: Node, folder: NodeFolder, worker: Worker) -> None:
        self._node, self._worker, setup = node, worker, folder.setup
        self._intake = Intake(setup.config, setup.robot.layout)
        if worker.sensor_link:
            worker.sensor_link.clock_offset = self._clock_offset
        self._monitor = build_monitor(
            setup, executor=worker, sensor_watch=worker.sensor_link, is_live=True
        )
        self._exporter = _exporter(self._monitor)
        self._recorder = LiveRecorder(self._monitor, folder)
        submit = self._intake.aligner.ask
        self._shedder = LoadShedder(submit, time.monotonic())

        self._outputs = Outputs(node, self._monitor, self._recorder.run_id)
        for alert in self._recorder.restored_alerts:
            self._outputs.publish_alert(alert, node.get_clock().now().nanoseconds)
        controls = Controls(self._monitor, submit, self._recorder.restored_alerts)
        offer_services(node, controls, self._recorder)
        self._markers = MarkerPublisher(node, setup.robot.frame)
        self._scene = RobotScene(self._monitor)
        self._extra_topics = ExtraTopics(node, setup.config, self._recorder)
        # Subscribe last, because ``play`` starts publishing as soon as its topics have subscribers.
        self._inputs = Inputs(node, setup.config, self._intake)

        self._last_frame: Frame | None = None
        self._last_reported: tuple[object, ...] = ()
        self._reported_at = -math.inf

    def spin(self, stop: StopFlag) -> None:
        # A full garbage collection over the imported libraries would take several ticks.
        gc.freeze()
        release_compiler()
        self._log_start()
        executor = SingleThreadedExecutor()
        executor.add_node(self._node)
        poll_due = services_due = time.monotonic()
        try:
            while not stop:
                self._process(self._inputs.poll())
                self._recorder.flush()
                now = time.monotonic()
                self._outputs.heartbeat.update(now, partial(health_of, self._monitor))
                self._update_diagnostics(now)
                if not self._shedder.is_degraded:
                    self._extra_topics.poll()
                    self._markers.update(now, lambda: self._scene.items(self._outputs.summary))
                if now >= services_due:
                    services_due = now + SERVICE_PERIOD
                    executor.spin_once(timeout_sec=0)
                now = time.monotonic()
                poll_due = max(poll_due + POLL_PERIOD, now)
                self._shedder.note_sleep(now, poll_due - now)
                time.sleep(poll_due - now)
            self._process(self._inputs.poll() + self._intake.aligner.finish())
        finally:
            self._finish()
            executor.shutdown()

    def _process(self, frames: list[Frame]) -> None:
        """Judge and record one poll's frames, and publish the results."""
        shedder, outputs, now = self._shedder, self._outputs, time.monotonic()
        shedder.begin_poll(now)
        has_subscribers = outputs.ticks.has_subscribers
        for frame in frames:
            self._last_frame = frame = self._with_load_decision(frame, now)
            tick = self._recorder.step(frame)
            was_judged = frame.has_state and not frame.shed
            if was_judged and has_subscribers:
                outputs.ticks.publish(tick, now, is_degraded=shedder.is_degraded)
            started, now = now, time.monotonic()
            if was_judged:
                shedder.note_tick(now - started)
            for alert in tick.alerts:
                outputs.publish_alert(alert, frame.stamp)
            for record in tick.records:
                outputs.publish_record(record)
            if self._exporter:
                self._exporter.count(tick.alerts, tick.records)
        if link := self._worker.sensor_link:
            link.baselines = self._monitor.check(PerceptionCheck).baselines

    def _with_load_decision(self, frame: Frame, now: float) -> Frame:
        """The frame, with the load shedder's decision to shed or degrade written into it."""
        was_degraded = self._shedder.is_degraded
        if self._shedder.must_shed(now):
            frame = replace(frame, shed=True)
        if self._shedder.is_degraded and not was_degraded:
            # The shedder submits ``SetDegraded`` too, but that request arrives with the next poll,
            # too late for the frames of this poll.
            frame = replace(frame, requests=(*frame.requests, SetDegraded(True)))
        return frame

    def _update_diagnostics(self, now: float) -> None:
        """Publish the diagnostics periodically, and soon after an important change.

        That is a change in the health, the mode, the open alerts, the counts of publishers or the
        worker's condition.
        """
        monitor, elapsed = self._monitor, now - self._reported_at
        if elapsed < MIN_DIAGNOSTICS_PERIOD:
            return
        health = health_of(monitor)
        alerts = [(alert.message, alert.acknowledged) for alert in monitor.alerts.open]
        publishers = self._intake.aligner.publishers.tolist()
        reported = health, monitor.modes.name, alerts, publishers, self._worker.condition
        if reported != self._last_reported or elapsed >= DIAGNOSTICS_PERIOD:
            self._last_reported, self._reported_at = reported, now
            self._outputs.publish_statuses(health, self._statuses())
            if self._exporter:
                self._exporter.update(health, self._outputs.open_alerts)

    def _statuses(self) -> dict[str, Status]:
        by_task = statuses(self._monitor, self._intake, self._last_frame)
        summary, condition = by_task["summary"], self._worker.condition
        summary.values.update(
            self._shedder.diagnostic_values(), run_id=self._recorder.run_id, worker=condition.value
        )
        if self._last_frame is None:
            restored = self._recorder.restored_alerts
            summary.values["open_alerts"] = str(sum(alert.needs_attention for alert in restored))
        if self._last_frame is None and condition in FAILURES:  # No alert comes without a frame.
            message = f"{summary.message}; the monitor's worker {FAILURES[condition]}"
            by_task["summary"] = summary._replace(message=message)
        return by_task

    def _clock_offset(self) -> int:
        """The robot's clock minus this computer's, in ns."""
        now = time.time_ns()
        return self._intake.aligner.timeline.on_robot_clock(now) - now

    def _log_start(self) -> None:
        logger = self._node.get_logger()
        optional_modules = {
            "message_filters": joining.message_filters,
            "diagnostic_updater": diagnostics.diagnostic_updater,
        }
        if absent := [name for name, module in optional_modules.items() if module is None]:
            logger.info(f"{' and '.join(absent)} not installed: the node does that work itself")
        if self._inputs.joiner:
            logger.info("joining the state topics with message_filters")
        logger.info(f"ready; records and replays go to {self._recorder.store.folder}")

    def _finish(self) -> None:
        for record in self._recorder.finish():
            self._outputs.publish_record(record)
        if self._recorder.error:
            self._node.get_logger().error(f"not all was saved: {self._recorder.error}")
        self._outputs.sign_off(self._statuses())
        if self._exporter:
            self._exporter.close()
