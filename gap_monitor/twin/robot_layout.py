"""Listing a robot's signals: those of its parts, and those that the config adds."""

from collections.abc import Sequence

import mujoco

from gap_monitor.config.entries import without_axis
from gap_monitor.config.schema import Config
from gap_monitor.signals.layout import WHEELED_TILT, Layout
from gap_monitor.twin.parts.actuation import Actuation
from gap_monitor.twin.parts.base import Part, Signal, declared_names, qpos_slot
from gap_monitor.twin.parts.bodies import BODY_VECTORS
from gap_monitor.twin.residuals import CONTEXT
from gap_monitor.utils.errors import InputError, unknown
from gap_monitor.utils.jit import Floats

VOLTAGE = "battery/voltage"
#: The channels that belong to no part. A robot has those that its config declares.
_CONTEXT_SIGNALS = (Signal(VOLTAGE, "V", CONTEXT), Signal("base/resets", "", CONTEXT))
#: A wheeled base's twin stays level, so its tilt is only context.
_TILT_SIGNALS = tuple(Signal(name, "rad", CONTEXT) for name in WHEELED_TILT)


def state_signals(
    config: Config, model: mujoco.MjModel, parts: Sequence[Part], of_force: Sequence[Signal]
) -> list[Signal]:
    """List the robot's channels: each part's in turn, those ``of_force``, and the context."""
    joint_names = [model.joint(j).name for j in range(model.njnt)]
    for gripper in config.grippers:
        if gripper not in joint_names:
            raise InputError(f"grippers: {unknown('joint', gripper, joint_names)}")

    signals = []
    for part in parts:
        for signal in part.signals:
            # A grasped object stops a gripper, so an unexpected force on a gripper is not a fault.
            is_gripper = signal.name.rpartition("/")[0] in config.grippers
            signals.append(signal._replace(force_unit="") if is_gripper else signal)
    signals += of_force
    declared = declared_names(config, "state")
    signals += [signal for signal in _CONTEXT_SIGNALS if signal.name in declared]
    if config.drive and config.drive.measures_tilt:
        signals += _TILT_SIGNALS
    if len({signal.name for signal in signals}) < len(signals):
        raise InputError("drive.steering_joint is modelled by the drive; take it out of joints")
    return signals


def build_layout(
    config: Config,
    *,
    model: mujoco.MjModel,
    home: Floats,
    joints: tuple[str, ...],
    signals: Sequence[Signal],
    actuation: Actuation,
) -> Layout:
    """Build the ``Layout`` of the robot's state, command, goal and mode signals.

    ``home`` is the robot's home state, and ``signals`` are its channels.
    """
    is_partial = any(source.partial for source in config.state)
    defaults = dict(actuation.joints.defaults)
    if is_partial:
        defaults |= _resting_commands(model, home, actuation.joints.actions)
    if "base/steering_angle" in actuation.signals:
        defaults["base/steering_angle"] = 0.0
    steering_joint = config.drive.steering_joint if config.drive else None
    return Layout(
        joints=joints,
        steering=(steering_joint,) if steering_joint else (),
        state=tuple(signal.name for signal in signals),
        command=actuation.signals,
        goal=_goal_signals(config, joints),
        mode=tuple(name for name, mode in config.modes.items() if mode.topic),
        units=tuple(signal.unit for signal in signals),
        required=() if is_partial else tuple(f"{joint}/position" for joint in joints),
        continuous=tuple(signal.name for signal in signals if signal.continuous),
        world=config.world_velocities,
        actions=actuation.actions,
        defaults=defaults,
        aliases=config.aliases,
    )


def _resting_commands(
    model: mujoco.MjModel, home: Floats, actions: Sequence[str]
) -> dict[str, float]:
    """Default commands for joints that may get none: home position, or zero velocity or effort."""
    commands = {}
    for action in actions:
        joint, _, quantity = action.rpartition("/")
        home_position = float(home[qpos_slot(model, model.joint(joint).id)])
        commands[action] = home_position if quantity == "position" else 0.0
    return commands


def _goal_signals(config: Config, joints: tuple[str, ...]) -> tuple[str, ...]:
    """The declared goals: joint positions, then the base's vectors, then any under a bare name."""
    if not config.goal:
        return ()
    declared = declared_names(config, "goal")
    has_joint_template = any("{joint}" in name for name in declared)
    templated_joints = (config.goal.joints or joints) if has_joint_template else ()
    joint_goals = [
        f"{joint}/position"
        for joint in joints
        if f"{joint}/position" in declared or joint in templated_joints
    ]
    base_signals = [f"base/{vector.name}_{axis}" for vector in BODY_VECTORS for axis in "xyz"]
    base_goals = [
        name for name in base_signals if name in declared or without_axis(name) in declared
    ]
    named_goals = dict.fromkeys(name for name in declared if "/" not in name and "{" not in name)
    return (*joint_goals, *base_goals, *named_goals)
