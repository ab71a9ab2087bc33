"""From a camera's messages to its judge."""

from functools import partial
from typing import Any

import numpy as np

from gap_monitor.checks.perception.cameras.decoding import decode_frame, decode_in_colour
from gap_monitor.checks.perception.cameras.drift import TrainingDistribution
from gap_monitor.checks.perception.cameras.judge import CameraJudge
from gap_monitor.checks.perception.cameras.motion_lag import LAGS
from gap_monitor.checks.perception.cameras.shutter import RENDER_INTERVAL
from gap_monitor.checks.perception.cameras.sight import TwinSight
from gap_monitor.checks.perception.common.baseline import LearningSettings
from gap_monitor.checks.perception.common.feed import SensorFeed, WatchClock
from gap_monitor.checks.perception.common.messages import header_stamp
from gap_monitor.checks.perception.common.robot_poses import RobotPoses
from gap_monitor.config.perception import CameraConfig
from gap_monitor.io.messages.cdr import BadMessageError
from gap_monitor.policy.contract import PolicyError
from gap_monitor.signals.time import SECOND, nanoseconds
from gap_monitor.twin.rendering import RenderingError

#: The least ns between two comparisons with the twin's render. Each takes far longer than a look.
COMPARISON_PERIOD = SECOND // 5


class CameraFeed(SensorFeed[CameraJudge]):
    """Decodes a camera's pictures and passes them to its judge as they arrive."""

    def __init__(
        self,
        camera: CameraConfig,
        training: TrainingDistribution | None,
        learning: LearningSettings,
        poses: RobotPoses,
        sight: TwinSight | None,
    ) -> None:
        super().__init__(camera, partial(CameraJudge, camera.topic, training, learning), poses)
        self._model_camera = camera.model_camera
        self._sight = sight if camera.model_camera else None
        self._compared_at = 0  # ns on the robot's clock.

    def _process(self, message: Any, arrived: int, clock: WatchClock) -> None:
        pixels = decode_frame(message, self._sensor.type)
        postures = self._poses.postures_at(arrived - (LAGS * SECOND).astype(np.int64))
        if self._sight and not 0 <= arrived - self._compared_at < COMPARISON_PERIOD:
            self._compared_at = arrived
            self._compare(self._sight, message, arrived)
        self.judge.look_at(pixels, self._capture(message, pixels, arrived, clock), postures)
        self._note_judged(clock)

    def _compare(self, sight: TwinSight, message: Any, arrived: int) -> None:
        topic = self._sensor.topic
        taken = self._poses.when_taken(header_stamp(message), arrived)
        states = [self._poses.state_at(taken - nanoseconds(ago)) for ago in (0, RENDER_INTERVAL)]
        try:
            # Twice the width, so that shrinking it averages as the controller's does.
            pixels = decode_in_colour(message, self._sensor.type, 2 * sight.width_needed(topic))
            self.judge.add_comparison(
                sight.compare(topic, str(self._model_camera), pixels, *states)
            )
        except BadMessageError as error:
            self.judge.why_uncompared = f"it sent {error}"
        except RenderingError as error:
            self.judge.why_uncompared = str(error)
        except PolicyError as error:
            self.judge.why_uncompared = f"the policy {error}"
