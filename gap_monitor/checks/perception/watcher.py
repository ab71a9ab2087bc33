"""All of a robot's sensors: messages and poses in, a verdict on each sensor out."""

from collections import deque
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from gap_monitor.alerts.finding import Finding
from gap_monitor.checks.perception import sweeps
from gap_monitor.checks.perception.appearance import Training, glance_at
from gap_monitor.checks.perception.body import AHEAD, Body
from gap_monitor.checks.perception.camera import CameraCheck
from gap_monitor.checks.perception.decoding import message_of, picture_of
from gap_monitor.checks.perception.geometry import pose_of
from gap_monitor.checks.perception.ranging import Marks, RangeCheck
from gap_monitor.checks.perception.scenes import load_scene
from gap_monitor.checks.perception.sensor_check import Check
from gap_monitor.checks.perception.transforms import Transforms
from gap_monitor.checks.perception.views import view_of
from gap_monitor.checks.results import SensorReport
from gap_monitor.config.perception import (
    CAMERA_INFO,
    CLOUD,
    SCAN,
    TRANSFORMS,
    Camera,
    RangeSensor,
    Sensor,
)
from gap_monitor.config.schema import Config
from gap_monitor.io.messages.cdr import BadMessageError
from gap_monitor.io.sync.clock import Offset
from gap_monitor.signals.frame import Frame, SensorMessage
from gap_monitor.signals.time import SECOND, nanoseconds
from gap_monitor.twin.robot import Robot
from gap_monitor.twin.shapes import Pose
from gap_monitor.utils.errors import InputError

#: Looks come at uneven times, so that no flicker can keep in step with them.
GOLDEN = 0.618034
#: Stamps that lag their arrival by more are from another clock.
SAME_CLOCK = SECOND * 35 // 100
#: s that a sensor has for its first message, and its mount for its transform.
START_UP = 5.0


@dataclass
class _Watch:
    """Times are on the robot's clock, but ``heard`` and ``reported`` are a frame's."""

    sensor: Sensor
    check: Check
    due: int = 0
    taken: int = 0
    heard: int = 0
    problem: str = ""
    clock: Offset = field(default_factory=lambda: Offset(SAME_CLOCK))
    #: Sweeps, with their stamps and frames, until the poses at their ends are known.
    waiting: deque[tuple[int, str, sweeps.Sweep]] = field(default_factory=lambda: deque(maxlen=4))
    reported: int = -SECOND
    told: tuple[Any, ...] = ()


class World:
    """What the config's files say that the sensors should see. Raises ``InputError``."""

    def __init__(self, config: Config, robot: Robot) -> None:
        settings = config.perception
        if settings.scene and (robot.base or robot.drive) and not robot.is_located:
            raise InputError(
                "perception.scene needs the base's position; add a topic with it to state"
            )
        Body(config, robot)
        self.scene = load_scene(settings.scene, robot) if settings.scene else None
        self.training = {
            own.topic: Training(own.training) for own in settings.camera if own.training
        }


class Watcher:
    """``healthy`` has what a baseline learned, by topic. Raises ``InputError`` if it is damaged."""

    def __init__(
        self,
        config: Config,
        robot: Robot,
        world: World,
        healthy: Mapping[str, Any],
        learning_time: float | None = None,
    ) -> None:
        self._config, self._world, self._robot = config, world, robot
        self._settings = settings = config.perception
        self._learning_time = learning_time or config.detector.learning_time
        self._body, self._transforms = Body(config, robot), Transforms(settings.scene_frame)
        self._infos: dict[str, Any] = {}
        self._watches = {own.topic: _Watch(own, self._check(own)) for own in settings.sensors}
        self._verdicts: list[SensorReport] = []
        self._time = self._since = self._ahead = 0
        self._started = False
        for topic in healthy.keys() & self._watches.keys():
            try:
                self._watches[topic].check.restore(healthy[topic])
            except (ValueError, TypeError, KeyError, OverflowError):
                raise InputError(
                    f"the baseline of {topic} is damaged, or of another kind of sensor"
                ) from None

    def _check(self, sensor: Sensor) -> Check:
        if isinstance(sensor, RangeSensor):
            return RangeCheck(self._config, sensor, self._world.scene, self._learning_time)
        return CameraCheck(
            self._config, sensor.topic, self._world.training.get(sensor.topic), self._learning_time
        )

    def relearn(self) -> None:
        for watch in self._watches.values():
            watch.check = self._check(watch.sensor)

    def wants(self, topic: str, now: int) -> bool:
        """Whether a message of a sensor would be looked at, if it arrived now."""
        due = self._watches[topic].due
        return not now < due < now + 2 * SECOND

    def step(self, frame: Frame, *, active: bool) -> None:
        """Take the frame's state and messages. Unless ``active``, only TF and lenses are kept."""
        if not frame.sensor_topics:
            return
        if (
            frame.jumped
            or not self._started
            or not active
            or not 0 <= frame.time - self._time < SECOND
        ):
            self._since, self._started = frame.time, True
            self._body.forget()
        self._time, self._ahead = frame.time, frame.stamp - frame.time
        self._body.note(frame.state, self._ahead)
        for message in frame.sensor_messages:
            if active or message.topic not in self._watches:
                self.take(message)
        for watch in (self._watches[topic] for topic in frame.sensor_topics if active):
            while watch.waiting and self._is_ripe(*watch.waiting[0][::2]):
                self._look(watch, *watch.waiting.popleft())
            self._report(watch)

    def take(self, message: SensorMessage) -> None:
        topic, kind = message.topic, self._settings.topics[message.topic]
        watch = self._watches.get(topic)
        try:
            if kind == TRANSFORMS:
                self._transforms.take(message.raw, static=topic != self._settings.tf)
            elif kind == CAMERA_INFO:
                self._infos[topic] = message_of(message.raw, kind)
            elif watch:
                watch.heard = self._time
                if self.wants(topic, message.arrived):
                    self._open(watch, message)
        except BadMessageError as error:
            if watch:
                watch.problem = f"{topic} sent {error}"

    def _open(self, watch: _Watch, sensed: SensorMessage) -> None:
        sensor, check, arrived = watch.sensor, watch.check, sensed.arrived
        watch.taken += 1
        period = nanoseconds((0.6 + 0.8 * (watch.taken * GOLDEN % 1)) / sensor.looks)
        watch.due = min(max(watch.due, arrived - period // 2), arrived) + period
        message = message_of(sensed.raw, sensor.type)
        stamp = message.header.stamp.sec * SECOND + message.header.stamp.nanosec
        if isinstance(sensor, Camera):
            assert isinstance(check, CameraCheck)
            pixels, time = picture_of(message, sensor.type), (arrived - self._ahead) / SECOND
            said = (stamp - self._ahead) / SECOND if stamp else 0.0
            check.look(time, said, pixels, glance_at(pixels), moving=self._body.has_moved(0.5))
            watch.problem = ""
            return
        assert isinstance(sensor, RangeSensor)
        assert isinstance(check, RangeCheck)
        if sensor.type == SCAN:
            sweep = sweeps.of_scan(message, sensor, check.grid)
        elif sensor.type == CLOUD:
            sweep = sweeps.of_cloud(message, sensor, stamp / SECOND)
        elif sensor.info_topic and sensor.info_topic not in self._infos:
            raise BadMessageError(
                f"depth, but nothing came on {sensor.info_topic}. Set info or fov"
            )
        else:
            sweep = sweeps.of_depth(message, sensor, self._infos.get(sensor.info_topic or ""))
        # On another clock, a sweep is taken to have ended as it arrived.
        watch.clock.observe(self._time, stamp + nanoseconds(sweep.delays.max()) - arrived)
        stamp -= watch.clock.value
        if abs(stamp - arrived) > 2 * SECOND:
            watch.clock.forget()
            stamp = arrived - nanoseconds(sweep.delays.max())
        watch.waiting.append((stamp, message.header.frame_id, sweep))

    def _is_ripe(self, stamp: int, sweep: sweeps.Sweep) -> bool:
        end = stamp + nanoseconds(sweep.delays.max())
        return end <= self._body.span[1] or abs(self._time + self._ahead - end) > AHEAD

    def _look(self, watch: _Watch, stamp: int, frame_id: str, sweep: sweeps.Sweep) -> None:
        sensor, check = watch.sensor, watch.check
        assert isinstance(sensor, RangeSensor)
        assert isinstance(check, RangeCheck)
        first, last = self._body.span
        mount = self._mount(sensor, frame_id, sweep.optical)
        if mount is None:
            name = f"{frame_id[:80]!r} of {sensor.topic}"
            watch.problem = f"No static transform joins {name} to the robot; give it a mount"
        elif first <= stamp <= last + AHEAD:
            in_scene = self._transforms.in_scene(self._robot.frame)
            check.look(
                (stamp - self._ahead) / SECOND,
                view_of(sweep, stamp, sensor, self._body, mount, in_scene),
            )
            watch.problem = ""

    def _mount(self, sensor: RangeSensor, frame_id: str, optical: bool) -> tuple[str, Pose] | None:
        if sensor.mount:
            return sensor.mount.body, pose_of(sensor.mount.position, sensor.mount.rpy)
        found = self._transforms.chain(frame_id, self._body.frames)
        return (
            (found[0], found[1].of(Pose(np.zeros(3), sweeps.OPTICAL)))
            if found and optical
            else found
        )

    def _report(self, watch: _Watch) -> None:
        """Once a second, and whenever what is wrong changes."""
        check, topic = watch.check, watch.sensor.topic
        findings, watched = check.findings, (self._time - self._since) / SECOND
        silent = (self._time - max(watch.heard, self._since)) / SECOND
        if silent > max(
            watch.sensor.timeout + 1 / watch.sensor.looks, START_UP * (not watch.taken)
        ):
            findings = [
                Finding("unseen", topic, f"{topic} {'has fallen' if watch.taken else 'is'} silent")
            ]
        elif watch.problem and (check.looks or watched > START_UP):
            findings = [Finding("unseen", topic, watch.problem)]
        learning = check.usual.is_learning
        told = (learning, bool(check.looks), *(own.rule for own in findings))
        if told != watch.told or self._time - watch.reported >= SECOND:
            has_just_learned = watch.told[:1] == (True,) and not learning
            report = SensorReport(
                topic=topic,
                findings=tuple(findings),
                summary=check.summary(),
                ready=bool(check.looks) and not learning,
                baseline=check.saved() if has_just_learned else None,
            )
            watch.told, watch.reported = told, self._time
            self._verdicts.append(report)

    def collect(self) -> tuple[SensorReport, ...]:
        verdicts, self._verdicts = tuple(self._verdicts), []
        return verdicts

    def learned(self) -> dict[str, Any]:
        """For a baseline: by topic, those that have been looked at."""
        return {topic: own.check.saved() for topic, own in self._watches.items() if own.check.looks}

    def summaries(self) -> dict[str, dict[str, Any]]:
        return {topic: own.check.summary() for topic, own in self._watches.items()}

    def marks(self) -> dict[str, Marks]:
        checks = {topic: own.check for topic, own in self._watches.items()}
        return {topic: own.marks for topic, own in checks.items() if isinstance(own, RangeCheck)}
