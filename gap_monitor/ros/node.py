"""The monitor as a ROS 2 node. It only listens to the robot, and publishes no command."""

import gc
import os
import re
import time
from collections.abc import Sequence
from contextlib import closing, suppress
from dataclasses import replace
from functools import partial
from pathlib import Path

from rclpy.duration import Duration
from rclpy.executors import SingleThreadedExecutor
from rclpy.node import Node

from gap_monitor.alerts.alert import Alert
from gap_monitor.checks.perception.check import PerceptionCheck
from gap_monitor.io.sync.intake import Intake
from gap_monitor.monitor.builder import build_monitor
from gap_monitor.monitor.controls import Controls
from gap_monitor.monitor.health import health_of
from gap_monitor.monitor.setup import Setup
from gap_monitor.monitor.status import Status, StatusLevel, statuses, task_names
from gap_monitor.msg import EpisodeRecord, GapAlert, GapTick
from gap_monitor.recording.persistence import Persistence, resume
from gap_monitor.recording.recorder import Recorder
from gap_monitor.ros import convert, diagnostics, joining
from gap_monitor.ros.inputs import Inputs
from gap_monitor.ros.listed import ListedTopics
from gap_monitor.ros.markers import Markers
from gap_monitor.ros.process import LATCHED, Stop, running
from gap_monitor.ros.scene import Scene
from gap_monitor.ros.services import offer_services
from gap_monitor.runtime.load_shedding import LoadShedder
from gap_monitor.runtime.worker import Worker
from gap_monitor.runtime.worker_process import SensorService
from gap_monitor.signals.frame import Frame
from gap_monitor.signals.requests import SetDegraded
from gap_monitor.utils.errors import InputError

#: s between polls. Of the ticks that one brings, only the first has to warm the CPU's caches.
POLL_PERIOD = 0.04
#: s between turns of the executor, which serves only the services.
SERVICE_PERIOD = 0.19
#: s between the ticks that are published while time is short.
SPARING_PERIOD = 0.1
NICENESS = 5


def default_folder(name: str) -> Path:
    home = Path(os.environ.get("ROS_HOME") or Path.home() / ".ros")
    return home / "gap_monitor" / re.sub(r"[^\w-]", "_", name)


def run_node(setup: Setup, out: Path | None, ros_args: Sequence[str], *, relearn: bool) -> None:
    _lower_priority()
    out = out or default_folder(setup.config.name)
    setup, resumed = (setup, "") if relearn else resume(setup, out)
    with (
        closing(Worker(setup, _sensor_service(setup, ros_args))) as worker,
        running("gap_monitor", ros_args) as (node, stop),
    ):
        if resumed:
            node.get_logger().info(resumed)
        MonitorNode(node, setup, worker, out).spin(stop)


def _sensor_service(setup: Setup, ros_args: Sequence[str]) -> SensorService | None:
    if not setup.world:
        return None
    from gap_monitor.ros.senses import sensing  # Only a robot with such sensors pays for this.

    return partial(sensing, ros_args=tuple(ros_args))


def _lower_priority() -> None:
    """Linux keeps one for each thread, and libraries have started some already."""
    with suppress(OSError):
        niceness = os.nice(NICENESS)
        for thread in os.listdir("/proc/self/task"):
            os.setpriority(os.PRIO_PROCESS, int(thread), niceness)


class MonitorNode:
    def __init__(self, node: Node, setup: Setup, worker: Worker, out: Path) -> None:
        self._node, self._worker = node, worker
        self._monitor = monitor = build_monitor(
            setup, executor=worker, sensor_watch=worker.sensor_link(self._robot_ahead), is_live=True
        )
        self._recorder = Recorder(monitor, out)
        self._ticks = node.create_publisher(GapTick, "gap_monitor/tick", 100)
        self._alerts = node.create_publisher(GapAlert, "gap_monitor/alerts", LATCHED)
        self._episodes = node.create_publisher(EpisodeRecord, "gap_monitor/episodes", LATCHED)
        self._diagnostics = diagnostics.Diagnostics(node, monitor.config.name, task_names(monitor))
        self._tick_message = GapTick()
        self._intake = Intake(monitor.config, monitor.layout)
        self._workload = LoadShedder(self._intake.aligner.ask, time.monotonic())
        self._keeper = Persistence(setup, monitor, out)
        for kept in self._keeper.initial_requests:
            self._intake.aligner.ask(kept)
        offer_services(node, Controls(monitor, self._intake.aligner.ask), self._recorder)
        self._markers, self._scene = Markers(node, setup.robot.frame), Scene(monitor)
        self._listed = ListedTopics(node, monitor.config, self._recorder)
        # Last, because a player starts as soon as its topics have subscribers.
        self._inputs = Inputs(node, monitor.config, self._intake)
        self._last: Frame | None = None
        self._shown: tuple[object, ...] = ()
        self._report_due = self._tick_due = 0.0
        self._said = self._summary = ""

    def spin(self, stop: Stop) -> None:
        """Run on the steady clock, which neither stops with /clock nor jumps."""
        gc.freeze()  # A full collection over the imported libraries would take several ticks.
        self._announce()
        executor = SingleThreadedExecutor()
        executor.add_node(self._node)
        due = service_due = time.monotonic()
        try:
            while not stop:
                self._judge(self._inputs.poll())
                self._recorder.flush()
                now = time.monotonic()
                self._report(now)
                if not self._workload.is_degraded:
                    self._listed.poll()
                    self._markers.update(now, lambda: self._scene.items(self._summary))
                if now >= service_due:
                    service_due = now + SERVICE_PERIOD
                    executor.spin_once(timeout_sec=0)
                    self._keep()
                now = time.monotonic()
                due = max(due + POLL_PERIOD, now)
                self._workload.note_sleep(now, due - now)
                time.sleep(due - now)
            self._judge(self._inputs.poll() + self._intake.aligner.finish())
        finally:
            self._keep()
            self._finish()
            executor.shutdown()

    def _robot_ahead(self) -> int:
        now = time.time_ns()
        return self._intake.aligner.timeline.on_robot_clock(now) - now

    def _keep(self) -> None:
        learned = self._monitor.check(PerceptionCheck).learned
        self._worker.sensor_baselines = self._worker.sensor_baselines | learned
        try:
            self._keeper.update(retry=not self._recorder.error)
        except InputError as error:
            self._node.get_logger().error(str(error), throttle_duration_sec=60.0)

    def _announce(self) -> None:
        log = self._node.get_logger()
        modules = {
            "message_filters": joining.message_filters,
            "diagnostic_updater": diagnostics.diagnostic_updater,
        }
        if absent := [name for name, module in modules.items() if module is None]:
            log.info(f"{' and '.join(absent)} not installed: the node does that work itself")
        if self._inputs.joiner:
            log.info("joining the state topics with message_filters")
        log.info(f"ready; records and replays go to {self._recorder.store.folder}")

    def _judge(self, frames: list[Frame]) -> None:
        workload = self._workload
        workload.begin_poll(now := time.monotonic())
        watched = self._ticks.get_subscription_count()
        for frame in frames:
            sparing, shed = workload.is_degraded, workload.must_shed(now)
            if workload.is_degraded != sparing:  # These frames were made before it was asked.
                frame = replace(frame, requests=(*frame.requests, SetDegraded(True)))
            if shed:
                frame = replace(frame, shed=True)
            tick = self._recorder.step(frame)
            self._last = frame
            judged = len(frame.state.times) and not frame.shed
            if judged and watched and (now >= self._tick_due or not workload.is_degraded):
                self._tick_due = now + SPARING_PERIOD
                convert.fill_tick(self._tick_message, self._monitor, tick)
                self._ticks.publish(self._tick_message)
            began, now = now, time.monotonic()
            if judged:
                workload.note_tick(now - began)
            for alert in tick.alerts:
                self._alerts.publish(convert.alert_message(alert, frame.stamp))
                self._log(alert)
            for record in tick.records:
                self._episodes.publish(convert.record_message(record))

    def _log(self, alert: Alert) -> None:
        if alert.end is None:
            self._node.get_logger().warning(f"alert {alert.id}: {alert.message}")
        else:
            self._node.get_logger().info(f"alert {alert.id} cleared")

    def _report(self, now: float) -> None:
        """Publish diagnostics once a second, and at once when anything in them changes."""
        state = health_of(self._monitor)
        alerts = [(own.message, own.acknowledged) for own in self._monitor.alerts.open]
        shown = (
            state,
            self._monitor.modes.name,
            *alerts,
            *self._intake.aligner.publishers.tolist(),
        )
        if shown == self._shown and now < self._report_due:
            return
        self._shown, self._report_due = shown, now + 1.0
        found = self._statuses()
        self._diagnostics.publish(found)
        self._summary = found["summary"].message
        words = self._summary if state == "waiting" else state.value
        if words != self._said:
            self._said = words
            self._node.get_logger().info(words)

    def _statuses(self) -> dict[str, Status]:
        found = statuses(self._monitor, self._intake, self._last)
        found["summary"].values.update(
            self._workload.diagnostic_values(), run_id=self._recorder.run_id
        )
        return found

    def _finish(self) -> None:
        for record in self._recorder.finish():
            self._episodes.publish(convert.record_message(record))
        if self._recorder.error:
            self._node.get_logger().error(f"not all was saved: {self._recorder.error}")
        found = self._statuses()
        found["summary"].values["state"] = "stale"
        self._diagnostics.publish(
            {
                name: Status(StatusLevel.STALE, "stale: the monitor has stopped", s.values)
                for name, s in found.items()
            }
        )
        for publisher in (self._ticks, self._alerts, self._episodes):
            publisher.wait_for_all_acked(Duration(seconds=0.5))
