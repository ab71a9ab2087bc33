"""What can be wrong with the robot as a whole, and the list of all that is worth trying."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from gap_monitor.config.schema import Config
from gap_monitor.diagnosis.hypothesis import Hypothesis, ratio
from gap_monitor.diagnosis.of_joints import NOTABLE_GAIN, of_all_servos, of_joint, of_links
from gap_monitor.diagnosis.of_sensors import of_base_sensors, offset
from gap_monitor.diagnosis.window import Rerun, Trial, Window
from gap_monitor.signals.time import SECOND, nanoseconds
from gap_monitor.twin.parts import drive_kernels as driving
from gap_monitor.twin.robot import Robot
from gap_monitor.utils.jit import Floats

#: For a standing alert: s of delay, the share of the mass for a payload, and a logarithm of length.
NOTABLE_DELAY, NOTABLE_DRIVE_DELAY, NOTABLE_MASS, NOTABLE_LENGTH = 0.008, 0.05, 0.1, 0.07
GRAVITY = 9.81


def hypotheses(
    config: Config, robot: Robot, window: Window, plain: Rerun, joints: Sequence[str]
) -> list[Hypothesis]:
    """``plain`` is the twin's own run, and ``joints`` are those under suspicion."""
    found = [delay(config, robot)]
    for joint in joints:
        found += [*of_joint(robot, joint, plain), *of_links(robot, joint)]
    if len(robot.actuation.joints.actions) > 1:
        found += [*of_all_servos(robot), *_of_order(robot, window)]
    if robot.model.nv:
        found += _of_bodies(robot, joints)
    if robot.base or robot.drive:
        found += of_base_sensors(robot, np.isfinite(plain.residual).sum(axis=0))
    if robot.base:
        found += _of_base(robot)
    if config.rotors:
        found += _of_rotors(robot, config.rotors.at, window)
    if robot.drive:
        found += _of_drive(robot, window)
    return list({own.key: _against_training(config, own) for own in found}.values())


def _against_training(config: Config, hypothesis: Hypothesis) -> Hypothesis:
    """A gap is also worth a standing alert once it can have left the range of training."""
    ends = config.trained(hypothesis.cause, hypothesis.where)
    if not ends or len(hypothesis.probe) != 1 or hypothesis.variant not in ("", "all"):
        return hypothesis
    probe = abs(hypothesis.probe[0])
    for size in probe * np.geomspace(0.5, 20, 24):
        both = (np.clip([own], *hypothesis.bounds) for own in (size, -size))
        if any(not ends[0] <= hypothesis.estimated(own) <= ends[1] for own in both):
            return replace(hypothesis, least=min(float(size), hypothesis.least or math.inf))
    return hypothesis


def delay(config: Config, robot: Robot) -> Hypothesis:
    known, step = robot.command_delay / SECOND, 0.05 if robot.drive else 0.004

    def apply(trial: Trial, sizes: Floats) -> None:
        trial.robot.command_delay += nanoseconds(sizes[0])

    steps = (1, 2, 4, 6, 8, 11, 15) if robot.drive else (1, 2.5, 5, 10, 20, 35)
    grid = (*(step * own for own in steps), *([-known / 2, -known] if known else []))
    own = Hypothesis(
        "command_delay",
        config.command[0].topic,
        apply,
        (step / 2,),
        "s",
        lambda sizes: known + sizes[0],
        (-known, 1.0),
        grid,
        NOTABLE_DRIVE_DELAY if robot.drive else NOTABLE_DELAY,
    )
    return _against_training(config, own)


def _of_order(robot: Robot, window: Window) -> Iterator[Hypothesis]:
    """Where some joints keep nearer to each other's commands than to their own."""
    actions = robot.actuation.joints.actions
    if not all(action.endswith("/position") for action in actions):
        return
    trial = Trial.of(robot, window)
    columns = robot.layout.columns("state", actions)
    if np.isnan(trial.rows[:, columns]).all(axis=0).any():
        return
    held = np.maximum(window.command_times.searchsorted(window.ticks, "right") - 1, 0)
    sent = window.commands[held, : len(actions)]
    seen = np.array([trial.reading(column, window.ticks) for column in columns]).T
    apart = np.abs(seen[:, :, None] - sent[:, None, :]).mean(axis=0)
    own = np.arange(len(actions))
    order = np.where(apart.min(axis=1) < 0.7 * apart.diagonal(), apart.argmin(axis=1), own)
    if len(set(order.tolist())) == len(order) and (order != own).any():

        def apply(trial: Trial, sizes: Floats) -> None:
            trial.commands[:, own] = trial.commands[:, order if sizes[0] > 0.5 else own]

        where = actions[int((order != own).argmax())].rpartition("/")[0]
        yield Hypothesis(
            "joint_order", where, apply, (), estimate=lambda _: math.nan, grid=(1.0,), least=0.5
        )


def _of_bodies(robot: Robot, joints: Sequence[str]) -> Iterator[Hypothesis]:
    """A payload and a sideways push: on the base if it floats, or else on the last links."""
    model = robot.model
    if robot.base:
        bodies = [robot.base.id]
    else:
        watched = [int(model.joint(joint).bodyid[0]) for joint in robot.layout.joints]
        heavy = [
            b
            for b in watched
            if model.body_subtreemass[b] > 0.03 * model.body_subtreemass[watched[0]]
        ]
        near = {int(model.body_rootid[model.joint(joint).bodyid[0]]) for joint in joints}
        bodies = [body for body in heavy if model.body_rootid[body] in near][-3:]
    for body in bodies:
        name, own = model.body(body).name or "base", float(model.body_mass[body])
        whole = float(model.body_subtreemass[model.body_rootid[body]])

        def load(trial: Trial, sizes: Floats, body: int = body) -> None:
            trial.robot.model.body_mass[body] += sizes[0]
            if trial.robot.load and trial.robot.load.body == body:
                trial.robot.load.empty += sizes[0]

        def push(trial: Trial, sizes: Floats, body: int = body) -> None:
            trial.robot.pushes = np.zeros((model.nbody, 3))
            trial.robot.pushes[body, :2] = sizes

        bounds = (-0.9 * own, 50 * whole)
        margin = robot.load.margin if robot.load and robot.load.body == body else 0.0
        beyond = partial(lambda margin, sizes: sizes[0] + margin, margin)
        yield Hypothesis(
            "payload", name, load, (0.1 * whole,), "kg", beyond, bounds, least=NOTABLE_MASS * whole
        )
        if body == bodies[-1] and not robot.drive:
            yield Hypothesis("external_force", name, push, (0.1 * GRAVITY * whole,) * 2, "N")


def _of_base(robot: Robot) -> Iterator[Hypothesis]:
    model, base = robot.model, robot.base
    assert base is not None
    name = model.body(base.id).name

    def drag(trial: Trial, sizes: Floats) -> None:
        trial.robot.model.dof_damping[base.dof : base.dof + 3] += sizes[0]

    def inertia(trial: Trial, factor: float) -> None:
        trial.robot.model.body_inertia[base.id] *= factor

    def slip(trial: Trial, sizes: Floats) -> None:
        own = trial.robot.model
        own.geom_friction[:, 0] = own.pair_friction[:, :2] = grip * math.exp(sizes[0])

    yield ratio("inertia", name, inertia)
    if base.height_slot is None:
        yield Hypothesis(
            "drag",
            name,
            drag,
            (0.2 * float(model.body_subtreemass[base.id]),),
            "N s/m",
            bounds=(0, math.inf),
        )
        return
    floors = np.flatnonzero(model.body_weldid[model.geom_bodyid] == 0)
    floor = floors[model.geom_priority[floors].argmax()]
    grip, shares = float(model.geom_friction[floor, 0]), tuple(np.log([0.7, 0.45, 0.25]).tolist())
    where = model.geom(floor).name or "base"
    yield Hypothesis(
        "surface_friction",
        where,
        slip,
        (-0.1,),
        "",
        lambda s: grip * math.exp(s[0]),
        (-4, 1),
        shares,
    )


def _of_rotors(robot: Robot, names: Sequence[str], window: Window) -> Iterator[Hypothesis]:
    rotors = robot.actuation.rotors
    assert rotors is not None
    thrust = robot.actuation.controls(
        window.commands[
            window.command_times >= window.command_times[-1] - window.ticks[-1] + window.ticks[0]
        ]
    )
    for where, own in (*zip(names, ([a] for a in rotors.ids), strict=True), ("base", rotors.ids)):
        peak = float(np.nan_to_num(thrust[:, robot.model.actuator_ctrladr[own]].max())) + 1e-6

        def weaken(trial: Trial, factor: float, own: list[int] = own) -> None:
            trial.robot.model.actuator_gainprm[own, 0] *= factor

        def slow(trial: Trial, sizes: Floats, own: list[int] = own) -> None:
            trial.robot.model.actuator_dynprm[own, 0] += sizes[0]

        def limit(trial: Trial, sizes: Floats, own: list[int] = own, peak: float = peak) -> None:
            trial.robot.model.actuator_ctrllimited[own] = True
            trial.robot.model.actuator_ctrlrange[own] = 0, peak * math.exp(sizes[0])

        def most(sizes: Floats, peak: float = peak) -> float:
            return peak * math.exp(sizes[0])

        known = float(robot.model.actuator_dynprm[own[0], 0])
        yield ratio(
            "actuator_strength", where, weaken, least=NOTABLE_GAIN / 2 if where == "base" else None
        )
        yield Hypothesis("actuator_lag", where, slow, (0.005,), "s", bounds=(-0.9 * known, 1.0))
        yield Hypothesis(
            "saturation", where, limit, (-0.03,), "N", most, (-3, 0.1), (-0.1, -0.25, -0.5)
        )


def _of_drive(robot: Robot, window: Window) -> Iterator[Hypothesis]:
    assert robot.drive is not None
    vehicle = robot.actuation.of_vehicle
    turns = robot.drive.commands[1].endswith("_z")

    def parameters(trial: Trial) -> Floats:
        assert trial.robot.drive is not None
        return trial.robot.drive.parameters

    def bend(trial: Trial, factor: float) -> None:
        parameters(trial)[driving.EFFICIENCY] /= factor

    def weaken(trial: Trial, factor: float) -> None:
        trial.commands[:, vehicle] *= [factor, factor if turns else 1.0]
        parameters(trial)[
            [driving.MAX_SPEED, driving.MAX_WHEEL, driving.SPEED_UP, driving.SLOW_DOWN]
        ] *= factor

    def slow(trial: Trial, sizes: Floats) -> None:
        parameters(trial)[driving.LAG] += sizes[0]

    def limit(trial: Trial, sizes: Floats) -> None:
        parameters(trial)[driving.MAX_WHEEL] = peak * math.exp(sizes[0])

    peak = float(np.nanmax(np.abs(window.commands[:, vehicle][:, 0]), initial=1e-3))
    yield ratio("geometry", "base", bend, least=NOTABLE_LENGTH, step=0.08)
    yield ratio("actuator_strength", "base", weaken, least=NOTABLE_GAIN)
    yield Hypothesis(
        "actuator_lag", "base", slow, (0.05,), "s", bounds=(-robot.drive.parameters[driving.LAG], 3)
    )
    yield Hypothesis(
        "saturation",
        "base",
        limit,
        (-0.05,),
        "m/s",
        lambda s: peak * math.exp(s[0]),
        (-3, 0.5),
        (-0.15, -0.4, -0.8),
    )
    for joint in robot.layout.steering:
        yield offset(
            "sensor_bias", joint, [robot.layout.index["state"][f"{joint}/position"]], 0.02, "rad"
        )
