"""Loads what the sensors are compared with: the scene, the training pictures and the policy."""

from pathlib import Path

from gap_monitor.checks.perception.cameras.drift import TrainingDistribution
from gap_monitor.checks.perception.common.robot_poses import check_body_names
from gap_monitor.checks.perception.scenes.base import Scene
from gap_monitor.checks.perception.scenes.mjcf import MjcfScene
from gap_monitor.checks.perception.scenes.occupancy_map import OccupancyMap
from gap_monitor.config.schema import Config
from gap_monitor.policy.camera import CameraPolicy
from gap_monitor.twin.rendering import visual_model
from gap_monitor.twin.robot import Robot
from gap_monitor.utils.errors import InputError


class PerceptionReferences:
    """The scene and the training pictures, loaded once. Raises ``InputError`` on bad settings."""

    def __init__(self, config: Config, robot: Robot) -> None:
        settings = config.perception
        is_mobile = robot.base or robot.drive
        if settings.scene and is_mobile and not robot.is_located:
            raise InputError(
                "perception.scene needs the base's position; add a topic with it to state"
            )
        check_body_names(settings, robot)
        self.scene = _load_scene(settings.scene, robot) if settings.scene else None
        #: The policy, if it takes pictures.
        self.policy = (
            CameraPolicy(config, robot.layout) if config.policy and config.policy.images else None
        )
        is_rendered = any(camera.model_camera for camera in settings.camera)
        self.visual_model = visual_model(config, robot) if is_rendered else None
        #: The distribution of each camera's training pictures, by topic.
        self.training = {
            camera.topic: TrainingDistribution(camera.training)
            for camera in settings.camera
            if camera.training
        }


def _load_scene(path: Path, robot: Robot) -> Scene:
    if path.suffix.lower() in (".yaml", ".yml"):
        return OccupancyMap(path)
    return MjcfScene(path, robot)
