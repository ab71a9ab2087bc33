"""The two things that perception wants of TF: mounts, and where the scene lies."""

from collections.abc import Collection
from typing import Any

import mujoco
import numpy as np

from gap_monitor.checks.perception.decoding import message_of
from gap_monitor.config.perception import TRANSFORMS
from gap_monitor.twin.shapes import ORIGIN, Pose

MAX_FRAMES, MAX_CHAIN = 5000, 100


class Transforms:
    """Keeps every static transform, and of the others the newest one from ``scene_frame``."""

    def __init__(self, scene_frame: str) -> None:
        self._scene = scene_frame.lstrip("/")
        self._parents: dict[str, tuple[str, Pose]] = {}

    def take(self, raw: bytes, *, static: bool) -> None:
        """Raises ``BadMessageError``."""
        if not static and self._scene.encode() + b"\0" not in raw:  # Most are of joints.
            return
        for own in message_of(raw, TRANSFORMS).transforms:
            parent, child = own.header.frame_id.lstrip("/"), own.child_frame_id.lstrip("/")
            wanted = (static or parent == self._scene) and len(self._parents) < MAX_FRAMES
            if wanted and (pose := _pose(own.transform)):
                self._parents[child] = parent, pose

    def chain(self, frame: str, roots: Collection[str]) -> tuple[str, Pose] | None:
        """The first of the ``roots`` that a frame hangs from, and its pose there."""
        frame, pose, reached = frame.lstrip("/"), ORIGIN, dict[str, Pose]()
        for _ in range(MAX_CHAIN):
            reached.setdefault(frame, pose)
            if frame not in self._parents:
                break
            frame, step = self._parents[frame]
            pose = step.of(pose)
        return next(((root, reached[root]) for root in roots if root in reached), None)

    def in_scene(self, frame: str) -> Pose:
        found = self.chain(frame, [self._scene])
        return found[1] if found else ORIGIN


def _pose(transform: Any) -> Pose | None:
    place, turn = transform.translation, transform.rotation
    numbers = np.array([place.x, place.y, place.z, turn.w, turn.x, turn.y, turn.z])
    if not (np.abs(numbers) < 1e9).all() or (length := np.linalg.norm(numbers[3:])) < 1e-6:
        return None
    axes = np.empty(9)
    mujoco.mju_quat2Mat(axes, numbers[3:] / length)
    return Pose(numbers[:3], axes.reshape(3, 3))
