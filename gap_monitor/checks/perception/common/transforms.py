"""The two things that perception needs from TF: where sensors are mounted, and where the scene is.

The lookup is written by hand because tf2 needs ROS, and logs are judged without it.
"""

from collections import OrderedDict
from collections.abc import Collection
from typing import Any, NamedTuple

import numpy as np

from gap_monitor.checks.perception.common.geometry import pose_from_quaternion
from gap_monitor.checks.perception.common.messages import deserialize
from gap_monitor.config.perception import TRANSFORMS
from gap_monitor.twin.pose import ORIGIN, Pose

#: The most TF frames that are stored, which bounds the memory that a publisher can take. Beyond
#: that, the frame that has gone unused for longest is dropped.
MAX_FRAMES = 5000
#: The most links that a lookup follows, so that it ends even if the tree has a cycle.
MAX_CHAIN_LENGTH = 100
#: A transform with a larger number in it is corrupt.
MAX_MAGNITUDE = 1e9
#: A shorter quaternion was left unset, and cannot be normalized.
MIN_QUATERNION_NORM = 1e-6


class Attachment(NamedTuple):
    """A frame's pose relative to a parent frame."""

    parent: str
    pose: Pose


class TransformTree:
    """Keeps all static transforms, and the newest dynamic ones whose parent is ``scene_frame``.

    ``world_frame`` is the frame in which the robot's pose is measured.
    """

    def __init__(self, scene_frame: str, world_frame: str) -> None:
        self._scene_frame = scene_frame.lstrip("/")
        self._world_frame = world_frame
        self._attachments = OrderedDict[str, Attachment]()  # By child frame, the last used last.

    def receive(self, raw: bytes, *, static: bool) -> None:
        """Take a serialized ``TFMessage``. Raises ``BadMessageError``."""
        if not static and self._scene_frame.encode() + b"\0" not in raw:
            return  # Most messages are about joints, and not worth decoding.
        for stamped in deserialize(raw, TRANSFORMS).transforms:
            parent = stamped.header.frame_id.lstrip("/")
            is_needed = static or parent == self._scene_frame
            if is_needed and (pose := _pose_from_transform(stamped.transform)):
                child = stamped.child_frame_id.lstrip("/")
                self._attachments[child] = Attachment(parent, pose)
                self._attachments.move_to_end(child)
                if len(self._attachments) > MAX_FRAMES:
                    self._attachments.popitem(last=False)

    def lookup(self, frame: str, roots: Collection[str]) -> Attachment | None:
        """A frame's pose in the first of ``roots`` that it hangs from; None if there is none."""
        frame = frame.lstrip("/")
        pose = ORIGIN
        pose_in_ancestor: dict[str, Pose] = {}
        for _ in range(MAX_CHAIN_LENGTH):
            pose_in_ancestor.setdefault(frame, pose)
            if frame not in self._attachments:
                break
            self._attachments.move_to_end(frame)
            frame, link = self._attachments[frame]
            pose = link.compose(pose)
        for root in roots:
            if root in pose_in_ancestor:
                return Attachment(root, pose_in_ancestor[root])
        return None

    def world_in_scene(self) -> Pose:
        """The world frame's pose in the scene's frame; the identity if TF does not join them."""
        attachment = self.lookup(self._world_frame, [self._scene_frame])
        return attachment.pose if attachment else ORIGIN


def _pose_from_transform(transform: Any) -> Pose | None:
    """The pose in a ``geometry_msgs/Transform``; None if it is corrupt."""
    translation, rotation = transform.translation, transform.rotation
    position = np.array([translation.x, translation.y, translation.z])
    quaternion = np.array([rotation.w, rotation.x, rotation.y, rotation.z])
    if not (np.abs([*position, *quaternion]) < MAX_MAGNITUDE).all():
        return None
    norm = np.linalg.norm(quaternion)
    if norm < MIN_QUATERNION_NORM:
        return None
    return pose_from_quaternion(position, quaternion / norm)
