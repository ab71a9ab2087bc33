"""What the twin would see at the moment of a real picture, and what the policy would do then."""

import math
from typing import NamedTuple

import mujoco
import numpy as np

from gap_monitor.checks.perception.cameras.action_gap import ActionGap, Situation
from gap_monitor.checks.perception.cameras.render_gap import RenderGap, measure_gap
from gap_monitor.checks.perception.cameras.shutter import shutter_evidence
from gap_monitor.config.schema import Config
from gap_monitor.io.messages.cdr import BadMessageError
from gap_monitor.io.pictures import Pixels
from gap_monitor.policy.camera import CameraPolicy
from gap_monitor.signals.frame import Frame
from gap_monitor.signals.kernels import hold_latest
from gap_monitor.twin.rendering import MAX_SIDE, TwinCameras, View
from gap_monitor.twin.robot import Robot
from gap_monitor.utils.jit import Floats
from gap_monitor.utils.resizing import resized

#: Pictures are compared at no more than this width, in pixels.
COMPARED_WIDTH = 160
#: The share by which subsampling may change a picture's proportions.
ASPECT_TOLERANCE = 0.03


class Comparison(NamedTuple):
    gap: RenderGap
    focal_length: float  # In the pixels of ``gap``.
    body_names: dict[int, str]  # For ``gap.hues``.
    shutter: Floats | None  # As ``shutter_evidence`` gives it.
    action: ActionGap | None  # None if no policy takes this camera's pictures.


def policy_views(config: Config, policy: CameraPolicy) -> dict[str, View]:
    """By topic, what is rendered in place of each picture that the policy takes."""
    cameras = {camera.topic: str(camera.model_camera) for camera in config.perception.camera}
    return {
        image.topic: View(
            cameras[image.topic], min(image.width, MAX_SIDE), min(image.height, MAX_SIDE)
        )
        for image in policy.images.values()
    }


class TwinSight:
    """Compares the pictures of all cameras that have a ``model_camera``."""

    def __init__(
        self, config: Config, robot: Robot, model: mujoco.MjModel, policy: CameraPolicy | None
    ) -> None:
        self._policy = policy
        self._cameras = TwinCameras(model)
        self._views = policy_views(config, policy) if policy else {}
        self._readings = np.zeros(len(robot.layout.state))
        self._goal = np.zeros(len(robot.layout.goal))
        self._lacks_goal = bool(config.policy and config.policy.terms_of("goal", "goal_error"))

    def note(self, frame: Frame) -> None:
        hold_latest(frame.state.rows, self._readings)
        if len(frame.goal.times):
            hold_latest(frame.goal.rows, self._goal)
            self._lacks_goal = False

    def width_needed(self, topic: str) -> int:
        return self._views[topic].width if topic in self._views else COMPARED_WIDTH

    def compare(
        self, topic: str, camera: str, real: Pixels, state: Floats, earlier: Floats
    ) -> Comparison:
        """``state`` is the twin's as the picture was taken, and ``earlier`` is a moment before.

        Raises ``BadMessageError``, ``RenderingError`` or ``PolicyError``.
        """
        cameras = self._cameras
        height, width, _ = real.shape
        if not math.isclose(width / height, cameras.aspect(camera), rel_tol=ASPECT_TOLERANCE):
            raise BadMessageError(f"pictures of other proportions than the model's camera {camera}")
        scale = min(1.0, COMPARED_WIDTH / width)
        view = View(camera, round(scale * width), min(max(round(scale * height), 8), MAX_SIDE))
        small, render = resized(real, view.width, view.height), cameras.picture(state, view)
        gap = measure_gap(small, render, cameras.bodies(state, view))
        return Comparison(
            gap=gap,
            focal_length=cameras.focal_length(view),
            body_names={body: cameras.model.body(body).name or f"#{body}" for body in gap.hues},
            shutter=shutter_evidence(small, render, cameras.picture(earlier, view)),
            action=self._action_gap(topic, real, state),
        )

    def _action_gap(self, topic: str, real: Pixels, state: Floats) -> ActionGap | None:
        if not self._policy or topic not in self._views or self._lacks_goal:
            return None
        renders = {name: self._cameras.picture(state, view) for name, view in self._views.items()}
        situation = Situation(self._readings.copy(), self._goal.copy(), renders)
        _, width, height = self._views[topic]
        return ActionGap(self._policy, situation, topic, resized(real, width, height))
