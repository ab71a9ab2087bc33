"""What the detector needs to know of a robot's channels, beyond their features."""

from typing import NamedTuple

import numpy as np

from gap_monitor.twin.features import position_velocity_pairs
from gap_monitor.twin.parameters.adjusting import is_grounded
from gap_monitor.twin.robot import Robot
from gap_monitor.utils.jit import Flags, Ints


class ChannelTraits(NamedTuple):
    #: (C,): channels with the same number measure one vector, such as the force on a base. The
    #: error of a tilt moves a share of each into the others.
    vectors: Ints
    pairs: Ints  # (dofs, 2): the position and the velocity channel of each dof that has both.
    is_pose: Flags  # (C,): the base's position and orientation, which a state estimator gives.
    has_rotors: bool = False
    has_legs: bool = False
    has_wheels: bool = False

    @classmethod
    def of(cls, robot: Robot) -> "ChannelTraits":
        names = [s.name[:-2] if s.name.startswith("base/") else s.name for s in robot.signals]
        return cls(
            vectors=np.unique(names, return_inverse=True)[1],
            pairs=position_velocity_pairs(robot),
            is_pose=np.isin(names, ("base/position", "base/orientation")),
            has_rotors=robot.actuation.rotors is not None,
            has_legs=is_grounded(robot),
            has_wheels=robot.drive is not None,
        )

    def disagreements(self, is_measured: Flags) -> Flags:
        """(C,): the position channels that show only how far they disagree with their velocity."""
        positions, velocities = self.pairs.T
        disagrees = np.zeros(len(is_measured), bool)
        disagrees[positions] = is_measured[velocities]
        return disagrees

    def lone_positions(self, is_measured: Flags) -> Ints:
        """The position channels whose velocity is not measured."""
        positions, velocities = self.pairs.T
        return np.asarray(positions[~is_measured[velocities]])
