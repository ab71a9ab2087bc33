"""From a camera's messages to its judge."""

from functools import partial
from typing import Any

from gap_monitor.checks.perception.cameras.decoding import decode_frame
from gap_monitor.checks.perception.cameras.drift import TrainingDistribution
from gap_monitor.checks.perception.cameras.judge import CameraJudge
from gap_monitor.checks.perception.common.baseline import LearningSettings
from gap_monitor.checks.perception.common.feed import SensorFeed, WatchClock
from gap_monitor.checks.perception.common.messages import header_stamp
from gap_monitor.checks.perception.common.robot_poses import RobotPoses
from gap_monitor.config.perception import CameraConfig

#: If the base has moved within this many s, the picture should have changed.
MOTION_WINDOW = 0.5


class CameraFeed(SensorFeed[CameraJudge]):
    """Decodes a camera's pictures and passes them to its judge as they arrive."""

    def __init__(
        self,
        camera: CameraConfig,
        training: TrainingDistribution | None,
        learning: LearningSettings,
        poses: RobotPoses,
    ) -> None:
        super().__init__(camera, partial(CameraJudge, camera.topic, training, learning))
        self._poses = poses

    def _process(self, message: Any, arrived: int, clock: WatchClock) -> None:
        stamp = header_stamp(message)
        self.judge.look_at(
            time=clock.monitor_seconds(arrived),
            stamp=clock.monitor_seconds(stamp) if stamp else 0.0,
            pixels=decode_frame(message, self._sensor.type),
            is_moving=self._poses.has_base_moved(MOTION_WINDOW),
        )
        self._problem = ""
