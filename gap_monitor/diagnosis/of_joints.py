"""What can be wrong with one joint: its mechanics, its servo and its encoder."""

import math
from collections.abc import Iterator

import mujoco
import numpy as np

from gap_monitor.diagnosis.hypothesis import Hypothesis, ratio
from gap_monitor.diagnosis.of_sensors import late, offset, scaled
from gap_monitor.diagnosis.window import Rerun, Trial
from gap_monitor.signals.time import SECOND
from gap_monitor.twin.robot import Robot
from gap_monitor.utils.jit import Floats

#: ns between commands that are filtered.
FINE = SECOND // 1000
#: A gain must be off by this logarithm for a standing alert.
NOTABLE_GAIN = 0.2


def of_joint(robot: Robot, joint: str, plain: Rerun) -> Iterator[Hypothesis]:
    model, layout = robot.model, robot.layout
    dof, position = int(model.joint(joint).dofadr[0]), layout.index["state"][f"{joint}/position"]
    length, _, force = layout.units[position : position + 3]
    peak = max(float(np.abs(plain.effort[:, dof]).max()), 1e-3)
    step = 0.02 * min(1.0, float(np.ptp(model.joint(joint).range)) or 1.0)

    def added(cause: str, values: str, probe: float, unit: str) -> Hypothesis:
        def apply(trial: Trial, sizes: Floats) -> None:
            getattr(trial.robot.model, values)[dof] += sizes[0]

        return Hypothesis(
            cause, joint, apply, (probe,), unit, bounds=(-getattr(model, values)[dof], math.inf)
        )

    def push(trial: Trial, sizes: Floats) -> None:
        """A spring that is far too soft to matter, stretched far enough."""
        own = trial.robot.model
        at, stiffness = own.joint(joint).qposadr[0], own.joint(joint).stiffness
        total = stiffness[0] + 1e-4
        own.qpos_spring[at] += sizes[0] / total
        stiffness[0] = total

    hinge = length == "rad"
    yield added("joint_friction", "dof_frictionloss", 0.1 * peak, force)
    yield added("drag", "dof_damping", 0.03 * peak, "N m s/rad" if hinge else "N s/m")
    yield added(
        "inertia", "dof_armature", 0.3 * float(model.dof_M0[dof]), "kg m²" if hinge else "kg"
    )
    yield Hypothesis("external_force", joint, push, (0.1 * peak,), force)
    yield offset("sensor_bias", joint, [position], step, length)
    yield offset("sensor_drift", joint, [position], step, length)
    yield scaled(joint, [position, position + 1])
    yield late(joint, [position, position + 1, position + 2])
    parts = [action.rpartition("/")[0] for action in robot.actuation.joints.actions]
    if joint in parts:
        yield from _of_servo(robot, joint, parts.index(joint), position, peak, step)


def _of_servo(
    robot: Robot, joint: str, i: int, position: int, peak: float, step: float
) -> Iterator[Hypothesis]:
    length, _, force = robot.layout.units[position : position + 3]

    def weaken(trial: Trial, factor: float) -> None:
        trial.robot.actuation.joints.scale(trial.robot.model, i, factor, factor)

    def weaken_unseen(trial: Trial, factor: float) -> None:
        """Effort that is reckoned from the current does not show a weak motor."""
        weaken(trial, factor)
        trial.rows[:, position + 2] *= factor

    def limit(trial: Trial, sizes: Floats) -> None:
        trial.robot.actuation.joints.limit(trial.robot.model, i, peak * math.exp(sizes[0]))

    yield ratio("actuator_strength", joint, weaken, least=NOTABLE_GAIN)
    yield ratio("actuator_strength", joint, weaken_unseen, "unseen")
    yield lag(joint, [i], 0.005)
    shares = tuple(np.log([1.4, 0.75, 0.5, 0.3]).tolist())
    yield Hypothesis(
        "saturation", joint, limit, (-0.1,), force, lambda s: peak * math.exp(s[0]), (-5, 2), shares
    )
    if robot.actuation.joints.modes[i] not in ("position", "pd"):
        return

    def stiffen(trial: Trial, factor: float) -> None:
        trial.robot.actuation.joints.scale(trial.robot.model, i, factor, 1.0)

    def shift_zero(trial: Trial, sizes: Floats) -> None:
        """The servo goes by the same encoder, so the robot is elsewhere than both say."""
        trial.rows[:, position] -= sizes[0]
        trial.commands[:, i] -= sizes[0]

    def loosen(trial: Trial, sizes: Floats) -> None:
        trial.resample_commands(FINE)
        at = trial.reading(position, trial.command_times + trial.robot.command_delay + FINE // 2)
        trial.commands[:, i] -= np.clip(trial.commands[:, i] - at, -sizes[0] / 2, sizes[0] / 2)

    yield ratio("gains", joint, stiffen, least=NOTABLE_GAIN)
    yield Hypothesis(
        "sensor_bias",
        joint,
        shift_zero,
        (step,),
        length,
        bounds=(-25 * step, 25 * step),
        variant="zero",
    )
    yield Hypothesis("backlash", joint, loosen, (step,), length, bounds=(0, 10 * step))


def lag(where: str, columns: list[int], probe: float) -> Hypothesis:
    """These commands pass through a first-order filter."""

    def apply(trial: Trial, sizes: Floats) -> None:
        step = max(FINE, round(probe * SECOND / 5))
        trial.resample_commands(step)
        if sizes[0] > 0:
            edges = np.exp(
                -np.arange(min(2000, 2 + int(8 * sizes[0] * SECOND / step)))
                * step
                / SECOND
                / sizes[0]
            )
            # Each new command takes effect from the start of its step, hence the half.
            weights = -np.diff(
                np.concatenate([[1.0], edges * math.exp(-step / SECOND / sizes[0] / 2)])
            )
            for own in columns:
                first = trial.commands[0, own]
                filtered = np.convolve(trial.commands[:, own] - first, weights / weights.sum())
                trial.commands[:, own] = first + filtered[: len(trial.commands)]

    return Hypothesis("actuator_lag", where, apply, (probe,), "s", bounds=(0, 100 * probe))


def of_all_servos(robot: Robot) -> Iterator[Hypothesis]:
    count = len(robot.actuation.joints.actions)
    first = robot.model.body(robot.model.dof_bodyid[robot.actuation.joints.dofs[0]]).rootid[0]
    where = "base" if robot.base else robot.model.body(first).name or "base"

    def scale(trial: Trial, kp: float, rest: float) -> None:
        for i in range(count):
            trial.robot.actuation.joints.scale(trial.robot.model, i, kp, rest)

    yield ratio("actuator_strength", where, lambda t, f: scale(t, f, f), "all", NOTABLE_GAIN)
    if robot.actuation.joints.kp.any() or "pd" in robot.actuation.joints.modes:
        yield ratio("gains", where, lambda t, f: scale(t, f, 1.0), "all", NOTABLE_GAIN)


def of_links(robot: Robot, joint: str) -> Iterator[Hypothesis]:
    """The length of the link that ends in a joint, and of those that start there."""
    model = robot.model
    own = int(model.joint(joint).bodyid[0])
    for body in (own, *np.flatnonzero(model.body_parentid == own).tolist()):
        hangs = model.body_weldid[model.body_parentid[body]] != 0
        turns = (
            model.body_jntnum[body]
            and model.jnt_type[model.body_jntadr[body]] == mujoco.mjtJoint.mjJNT_HINGE
        )
        if hangs and turns and np.linalg.norm(model.body_pos[body]) > 0.03:

            def stretch(trial: Trial, factor: float, body: int = body) -> None:
                trial.robot.model.body_pos[body] *= factor

            yield ratio("geometry", model.body(body).name or joint, stretch, step=0.04)
