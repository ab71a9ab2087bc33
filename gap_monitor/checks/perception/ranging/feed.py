"""From a range sensor's messages to its judge."""

from collections import deque
from collections.abc import Mapping
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from gap_monitor.checks.perception.common.baseline import LearningSettings
from gap_monitor.checks.perception.common.feed import SensorFeed, WatchClock
from gap_monitor.checks.perception.common.geometry import pose_from_rpy
from gap_monitor.checks.perception.common.messages import header_stamp
from gap_monitor.checks.perception.common.robot_poses import MAX_EXTRAPOLATION, RobotPoses
from gap_monitor.checks.perception.common.timing import Capture
from gap_monitor.checks.perception.common.transforms import Attachment, TransformTree
from gap_monitor.checks.perception.ranging.depth import CameraCalibration, sweep_from_depth
from gap_monitor.checks.perception.ranging.deskewing import pose_sweep
from gap_monitor.checks.perception.ranging.judge import RangeJudge
from gap_monitor.checks.perception.ranging.sweeps import (
    BODY_IN_OPTICAL,
    Sweep,
    sweep_from_cloud,
    sweep_from_scan,
)
from gap_monitor.checks.perception.scenes.base import Scene
from gap_monitor.config.perception import CLOUD, SCAN, PerceptionConfig, RangeSensorConfig
from gap_monitor.io.sync.clock import ClockOffset
from gap_monitor.signals.time import MILLISECOND, SECOND, nanoseconds
from gap_monitor.twin.pose import Pose

#: Sweeps that end more than this many ns from their arrival are stamped by another clock.
MAX_LATENCY = 350 * MILLISECOND
#: If a stamp is still this many ns from its arrival after the clock offset is removed, the sensor's
#: clock has jumped.
MAX_STAMP_ERROR = 2 * SECOND
#: Sweeps that may wait for the robot's state. Beyond that, the oldest is dropped.
MAX_PENDING_SWEEPS = 4


class _PendingSweep(NamedTuple):
    sweep: Sweep
    capture: Capture
    frame_id: str
    stamp: int  # ns on the robot's clock.
    end: int  # The time of the last ray, in ns on the robot's clock.


class RangeFeed(SensorFeed[RangeJudge]):
    """Holds each sweep until the robot's pose at its end is known, and then has it judged.

    ``poses``, ``transforms`` and ``calibrations`` (by topic) are kept up to date by the caller.
    """

    _sensor: RangeSensorConfig

    def __init__(
        self,
        sensor: RangeSensorConfig,
        *,
        settings: PerceptionConfig,
        scene: Scene | None,
        learning: LearningSettings,
        poses: RobotPoses,
        transforms: TransformTree,
        calibrations: Mapping[str, CameraCalibration],
    ) -> None:
        super().__init__(sensor, partial(RangeJudge, sensor, settings, scene, learning), poses)
        self._transforms = transforms
        self._calibrations = calibrations
        self._sensor_clock = ClockOffset(MAX_LATENCY)
        self._pending: deque[_PendingSweep] = deque(maxlen=MAX_PENDING_SWEEPS)

    def _process(self, message: Any, arrived: int, clock: WatchClock) -> None:
        sweep = self._decode(message)
        duration = nanoseconds(sweep.delays.max())
        # On another clock, a sweep is taken to have ended as it arrived.
        stamp = header_stamp(message)
        self._sensor_clock.observe(clock.time, stamp + duration - arrived)
        stamp -= self._sensor_clock.value
        if abs(stamp - arrived) > MAX_STAMP_ERROR:
            self._sensor_clock.forget()
            stamp = arrived - duration
        capture, frame_id = (
            self._capture(message, sweep.ranges, arrived, clock),
            message.header.frame_id,
        )
        self._pending.append(_PendingSweep(sweep, capture, frame_id, stamp, stamp + duration))

    def _decode(self, message: Any) -> Sweep:
        sensor = self._sensor
        if sensor.type == SCAN:
            return sweep_from_scan(message, sensor, self.judge.grid)
        if sensor.type == CLOUD:
            return sweep_from_cloud(message, sensor, header_stamp(message) / SECOND)
        calibration = self._calibrations.get(sensor.info_topic) if sensor.info_topic else None
        return sweep_from_depth(message, sensor, calibration)

    def judge_pending(self, clock: WatchClock) -> None:
        while self._pending and self._has_waited_enough(self._pending[0], clock):
            self._judge_sweep(self._pending.popleft(), clock)

    def _has_waited_enough(self, pending: _PendingSweep, clock: WatchClock) -> bool:
        is_pose_known = pending.end <= self._poses.newest_time
        now = clock.time + clock.robot_offset
        return is_pose_known or abs(now - pending.end) > MAX_EXTRAPOLATION

    def _judge_sweep(self, pending: _PendingSweep, clock: WatchClock) -> None:
        """Place a sweep at the robot's pose and judge it. Drop it if no pose is known."""
        poses = self._poses
        mount = self._find_mount(pending)
        if mount is None:
            name = f"{pending.frame_id[:80]!r} of {self._sensor.topic}"
            self._problem = f"No static transform joins {name} to the robot; give it a mount"
        elif poses.oldest_time <= pending.stamp <= poses.newest_time + MAX_EXTRAPOLATION:
            sweep = pose_sweep(
                pending.sweep,
                pending.stamp,
                sensor=self._sensor,
                mount=mount,
                poses=poses,
                world_in_scene=self._transforms.world_in_scene(),
            )
            self.judge.look_at(clock.monitor_seconds(pending.stamp), sweep, pending.capture)
            self._note_judged(clock)

    def _find_mount(self, pending: _PendingSweep) -> Attachment | None:
        """Where the sensor is on the robot, with x forward and z up: by the config, or by TF."""
        if configured := self._sensor.mount:
            return Attachment(configured.body, pose_from_rpy(configured.position, configured.rpy))
        mount = self._transforms.lookup(pending.frame_id, self._poses.mount_frames)
        if mount and pending.sweep.is_optical:
            return Attachment(mount.parent, mount.pose.compose(Pose(np.zeros(3), BODY_IN_OPTICAL)))
        return mount
