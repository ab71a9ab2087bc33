"""All of a robot's sensors: messages and the robot's state in, a report on each sensor out."""

from contextlib import suppress

from gap_monitor.checks.perception.cameras.feed import CameraFeed
from gap_monitor.checks.perception.cameras.sight import TwinSight
from gap_monitor.checks.perception.common.baseline import LearningSettings
from gap_monitor.checks.perception.common.feed import WatchClock
from gap_monitor.checks.perception.common.messages import deserialize
from gap_monitor.checks.perception.common.robot_poses import RobotPoses
from gap_monitor.checks.perception.common.transforms import TransformTree
from gap_monitor.checks.perception.ranging.depth import CameraCalibration
from gap_monitor.checks.perception.ranging.feed import RangeFeed
from gap_monitor.checks.perception.ranging.judge import MarkerPoints
from gap_monitor.checks.perception.references import PerceptionReferences
from gap_monitor.checks.perception.watch import SensorBaselines, WatchOrders
from gap_monitor.checks.results import SensorReport
from gap_monitor.config.perception import CAMERA_INFO, TRANSFORMS
from gap_monitor.config.schema import Config
from gap_monitor.io.messages.cdr import BadMessageError
from gap_monitor.signals.frame import Frame, SensorMessage
from gap_monitor.signals.time import SECOND
from gap_monitor.twin.robot import Robot
from gap_monitor.utils.errors import InputError
from gap_monitor.utils.json_types import JsonObject

#: ns. After a longer gap between frames, poses are not interpolated across it, and the sensors'
#: timeouts start again.
MAX_FRAME_GAP = SECOND


class SensorWatcher:
    """Routes messages to each sensor's feed, and gathers the feeds' reports.

    Args:
        baselines: A damaged one raises ``InputError``. A sensor without one is learned from its
            first messages.
        learning_time: The time to learn a baseline, in s. Overrides the config's.
    """

    def __init__(
        self,
        config: Config,
        robot: Robot,
        references: PerceptionReferences,
        baselines: SensorBaselines,
        learning_time: float | None = None,
    ) -> None:
        self._orders = WatchOrders(baselines.generation)
        self._settings = settings = config.perception
        self._poses = RobotPoses(config, robot)
        self._transforms = TransformTree(settings.scene_frame, robot.frame)
        self._calibrations: dict[str, CameraCalibration] = {}  # By CameraInfo topic.
        self._clock: WatchClock | None = None
        self._reports: list[SensorReport] = []
        learning = LearningSettings(
            duration=learning_time or config.detector.learning_time,
            false_alerts_per_hour=config.detector.false_alerts_per_hour,
        )
        self._feeds: dict[str, RangeFeed | CameraFeed] = {}
        for sensor in settings.range:
            self._feeds[sensor.topic] = RangeFeed(
                sensor,
                settings=settings,
                scene=references.scene,
                learning=learning,
                poses=self._poses,
                transforms=self._transforms,
                calibrations=self._calibrations,
            )
        self._sight = (
            TwinSight(config, robot, references.visual_model, references.policy)
            if references.visual_model
            else None
        )
        for camera in settings.camera:
            training = references.training.get(camera.topic)
            self._feeds[camera.topic] = CameraFeed(
                camera, training, learning, self._poses, self._sight
            )
        self._restore(baselines)

    def _restore(self, baselines: SensorBaselines) -> None:
        for topic in baselines.entries.keys() & self._feeds.keys():
            is_final = topic in baselines.final
            try:
                self._feeds[topic].restore_baseline(baselines.entries[topic], is_final=is_final)
            except ValueError:
                raise InputError(
                    f"the baseline of {topic} is damaged, or of another kind of sensor"
                ) from None

    def instruct(self, orders: WatchOrders) -> None:
        """Follow these orders from the next ``step`` on."""
        if orders == self._orders:
            return
        if orders.generation != self._orders.generation:
            for feed in self._feeds.values():
                feed.relearn()
        self._orders = orders
        for feed in self._feeds.values():
            feed.judge.may_learn = orders.may_learn
        for finding in orders.unresolved:
            if finding.where in self._feeds:
                self._feeds[finding.where].judge.recall(finding)

    def wants(self, topic: str, now: int) -> bool:
        """Whether a sensor's message would be looked at if it arrived at ``now``, in robot ns."""
        return self._feeds[topic].wants(now)

    def step(self, frame: Frame, *, active: bool) -> None:
        """Take a frame's state and messages. Unless ``active``, only TF and CameraInfo are read."""
        if not frame.sensor_topics:
            return
        clock = self._advance_clock(frame, active)
        self._poses.record(frame.state, clock.robot_offset)
        if self._sight:
            self._sight.note(frame)
        for message in frame.sensor_messages:
            if active or message.topic not in self._feeds:
                self._route(message, clock)
        if not active:
            return
        for topic in frame.sensor_topics:
            feed = self._feeds[topic]
            feed.judge_pending(clock)
            if report := feed.report(clock, self._orders.generation):
                self._reports.append(report)

    def _advance_clock(self, frame: Frame, active: bool) -> WatchClock:
        last = self._clock
        if last and active and not frame.jumped and 0 <= frame.time - last.time < MAX_FRAME_GAP:
            watching_since = last.watching_since
        else:
            watching_since = frame.time
            self._poses.clear()
        self._clock = WatchClock(frame.time, frame.stamp - frame.time, watching_since)
        return self._clock

    def _route(self, message: SensorMessage, clock: WatchClock) -> None:
        topic = message.topic
        message_type = self._settings.topics[topic]
        # If TF or CameraInfo cannot be read, the sensor that needs it reports that it is missing.
        if message_type == TRANSFORMS:
            with suppress(BadMessageError):
                self._transforms.receive(message.raw, static=topic != self._settings.tf)
        elif message_type == CAMERA_INFO:
            with suppress(BadMessageError):
                info = deserialize(message.raw, CAMERA_INFO)
                self._calibrations[topic] = CameraCalibration.from_message(info)
        else:
            self._feeds[topic].receive(message, clock)

    def collect(self) -> tuple[SensorReport, ...]:
        """The reports since the last call."""
        reports = tuple(self._reports)
        self._reports.clear()
        return reports

    def baselines(self) -> dict[str, JsonObject]:
        """By topic, the entry for a baseline file of each sensor that has been looked at."""
        return {
            topic: feed.judge.baseline_json()
            for topic, feed in self._feeds.items()
            if feed.judge.looks
        }

    def summaries(self) -> dict[str, JsonObject]:
        """By topic, each sensor's entry under ``perception`` in the JSON of ``replay``."""
        return {topic: feed.judge.summary().to_json() for topic, feed in self._feeds.items()}

    def marker_points(self) -> dict[str, MarkerPoints]:
        """By topic, what rviz is to show of each range sensor's newest sweep."""
        return {
            topic: feed.judge.marker_points
            for topic, feed in self._feeds.items()
            if isinstance(feed, RangeFeed)
        }
