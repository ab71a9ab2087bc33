"""The places on a robot at which a quantity can exist, with what its declaration needs of each."""

from collections.abc import Collection
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from gap_monitor.config.schema import Config
from gap_monitor.twin.features import payload_links
from gap_monitor.twin.parameters.adjusting import commanded_joints
from gap_monitor.twin.parameters.scenario import Window
from gap_monitor.twin.robot import Robot
from gap_monitor.utils.jit import Floats

#: A floor on a joint's peak effort, in N m or N, so that the steps scaled to it are never zero.
MIN_PEAK_EFFORT = 1e-3
#: The finite-difference step of a position error, in rad or m. For a joint whose range is under
#: 1 rad or 1 m, the step is this share of the range.
POSITION_STEP = 0.02
#: In rad/s² or m/s². ``fit`` takes a joint's working effort to be at least its inertia times this.
MIN_WORKING_ACCELERATION = 10


@dataclass(frozen=True)
class RobotContext:
    """A robot and a summary of its data, to which steps and priors are scaled."""

    config: Config
    robot: Robot
    #: (nv,) in N m or N: a high effort of each degree of freedom. None if there are no data.
    effort: Floats | None = None
    measured: Collection[str] = ()  # The state signals that have readings.
    window: Window | None = None  # The data that are being diagnosed.


class Place:
    """A part of a robot, by the name that alerts give it."""

    def __init__(self, context: RobotContext, name: str) -> None:
        self.context = context
        self.name = name
        self.config = context.config
        self.robot = context.robot
        self.model = context.robot.model


class JointPlace(Place):
    """A hinge or a slide that the monitor watches."""

    def __init__(self, context: RobotContext, name: str) -> None:
        super().__init__(context, name)
        joint, layout = self.model.joint(name), self.robot.layout
        self.id = int(joint.id)
        self.dof = int(joint.dofadr[0])
        self.qpos_index = int(joint.qposadr[0])
        self.body = int(joint.bodyid[0])
        self.inertia = float(self.model.dof_M0[self.dof])  # kg m² or kg, at the zero pose.

        self.position_column = layout.index["state"][f"{name}/position"]
        self.velocity_column = self.position_column + 1
        self.effort_column = self.position_column + 2
        self.position_unit = layout.units[self.position_column]
        self.velocity_unit = layout.units[self.velocity_column]
        self.effort_unit = layout.units[self.effort_column]
        self.stiffness_unit = f"{self.effort_unit}/{self.position_unit}"
        self.damping_unit = f"{self.effort_unit} s/{self.position_unit}"
        self.is_hinge = self.position_unit == "rad"

        effort = 0.0 if context.effort is None else float(context.effort[self.dof])
        #: ``peak_effort`` scales the diagnosis's steps, and ``working_effort`` scales ``fit``'s
        #: priors. Both are in ``effort_unit``.
        self.peak_effort = max(effort, MIN_PEAK_EFFORT)
        self.working_effort = max(effort, MIN_WORKING_ACCELERATION * self.inertia)
        self.position_step = POSITION_STEP * min(1.0, float(np.ptp(joint.range)) or 1.0)

    @property
    def servo(self) -> "ServoPlace | None":
        """The same joint as a ``ServoPlace``; None if nothing commands the joint."""
        is_commanded = self.name in commanded_joints(self.robot)
        return ServoPlace(self.context, self.name) if is_commanded else None


class ServoPlace(JointPlace):
    """A joint that is commanded."""

    def __init__(self, context: RobotContext, name: str) -> None:
        super().__init__(context, name)
        self.servos = self.robot.actuation.joints
        #: The joint's index in ``servos``, which is also the column of its command.
        self.index = commanded_joints(self.robot).index(name)
        self.actuator = int(self.servos.ids[self.index])
        self.mode = self.servos.modes[self.index]
        self.tracks_position = self.mode in ("position", "pd")


class BodyPlace(Place):
    """A rigid body. ``rank`` counts the links of its chain from the outermost, which is 0."""

    def __init__(self, context: RobotContext, body: int, *, rank: int = 0) -> None:
        model = context.robot.model
        super().__init__(context, model.body(body).name or "base")
        self.id = body
        self.is_outermost = rank == 0  # Only that one is suspected of being pushed.
        self.holds_tools = rank < 2  # A tool or a camera sits on the flange, or on the link before.
        self.is_named = bool(model.body(body).name)
        self.mass = float(model.body_mass[body])
        self.robot_mass = float(model.body_subtreemass[model.body_rootid[body]])

    @cached_property
    def can_carry(self) -> bool:
        """Whether a payload may sit on it."""
        return self.id in payload_links(self.robot)


class RotorPlace(Place):
    """The rotor at an index of ``rotors.at``; with None, all rotors together."""

    def __init__(self, context: RobotContext, index: int | None = None) -> None:
        rotors, settings = context.robot.actuation.rotors, context.config.rotors
        assert rotors is not None
        assert settings is not None
        super().__init__(context, "base" if index is None else settings.at[index])
        self.settings = settings
        self.is_all = index is None
        self.actuators = rotors.ids if index is None else [rotors.ids[index]]
