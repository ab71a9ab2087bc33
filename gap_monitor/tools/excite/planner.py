"""Choosing the test motions that would tell most about what is not yet identifiable."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from gap_monitor.monitor.setup import Setup
from gap_monitor.tools.excite import motions
from gap_monitor.tools.excite.bench import SLIDING, Bench
from gap_monitor.tools.fit.intervals import NARROWED
from gap_monitor.tools.fit.parameters import changed, parameters_of
from gap_monitor.tools.parallel import each
from gap_monitor.twin.calibration import Estimate
from gap_monitor.twin.residuals import POSITION, VELOCITY
from gap_monitor.utils.errors import InputError
from gap_monitor.utils.jit import Floats

CANDIDATES, ATTEMPTS = 24, 200
#: The errors that a fit is expected to leave, in rad and rad/s, and its observations in a motion.
ERRORS, OBSERVATIONS = {POSITION: 0.002, VELOCITY: 0.05}, 15
PROBE = 0.08


class Plan(NamedTuple):
    signals: Sequence[str]
    rows: Floats  # One for each tick.
    parameters: list[dict[str, Any]]  # Those that it is aimed at.


def plan(
    setup: Setup,
    known: Mapping[str, Estimate],
    kinds: Sequence[str],
    seconds: float,
    speed: float,
    jobs: int,
) -> Plan:
    """``known`` is a fit's, if there is one. ``speed`` is a joint's top one, in rad/s."""
    bench = Bench(setup, speed)
    robot, candidates = bench.robot, _candidates(bench, kinds)
    parameters = parameters_of(bench.config, robot, np.zeros(robot.model.nv), robot.layout.state)
    parts = [name.rpartition("/")[0] for name in robot.layout.state]
    errors = np.array([ERRORS.get(kind, np.inf) for kind in robot.kinds.tolist()])
    errors[np.isin(robot.layout.units, ("m", "m/s"))] *= SLIDING
    watched = np.isin(parts, robot.layout.joints) | (
        (np.array(parts) == "base") & (robot.kinds == VELOCITY)
    )
    columns = np.flatnonzero(watched & np.isfinite(errors))

    def readings(i: int) -> Floats:
        own = changed(robot, [parameters[i]], [parameters[i].value(PROBE)]) if i >= 0 else robot
        rows = [own.observe(bench.play(own, commands))[:, columns] for commands in candidates]
        return np.asarray((rows / errors[columns]).reshape(len(candidates), -1))

    plain, *moved = each(readings, range(-1, len(parameters)), jobs)
    slopes = (np.array(moved) - plain).transpose(1, 0, 2) / PROBE
    gains = slopes @ slopes.transpose(0, 2, 1) * OBSERVATIONS / len(candidates[0])

    doubt = np.ones(len(parameters))
    for i, p in enumerate(parameters):
        if (own := known.get(p.name)) and own.identifiable:
            doubt[i] = np.clip((p.steps(own.high) - p.steps(own.low)) / (2 * 1.96), 0.01, NARROWED)
    aimed = doubt > NARROWED if (doubt > NARROWED).any() else doubt > 0
    precision, chosen = np.diag(doubt**-2), []
    for _ in range(max(1, int(seconds / motions.LENGTH))):
        left = np.sqrt(np.linalg.inv(precision + gains).diagonal(axis1=1, axis2=2))
        chosen.append(int(left[:, aimed].sum(axis=1).argmin()))
        precision += gains[chosen[-1]]
    shares = (left[chosen[-1]] / doubt).tolist()
    found = [
        {"name": p.name, "doubt_left": share, "identifiable": bool(share * before < NARROWED)}
        for p, share, before, wanted in zip(parameters, shares, doubt, aimed, strict=True)
        if wanted
    ]
    return Plan(robot.layout.actions, np.concatenate([candidates[i] for i in chosen]), found)


def _candidates(bench: Bench, kinds: Sequence[str]) -> list[Floats]:
    """Motions that are safe in the twin. After each that is not, the next is gentler."""
    rng, found, gentle = np.random.default_rng(0), list[Floats](), 1.0
    for attempt in range(ATTEMPTS):
        motion = motions.motion(bench.room, kinds[attempt % len(kinds)], bench.config.rate, rng)
        commands = bench.commands(bench.room.rest + gentle * (motion - bench.room.rest))
        safe = bench.is_safe(commands)
        found += [commands] * safe
        gentle = min(1.0, gentle * 1.2) if safe else max(0.02, gentle * 0.8)
        if len(found) == CANDIDATES:
            break
    if not found:
        raise InputError(
            "every motion that was tried reaches a joint's limit, an effort limit or a contact "
            "in the twin. Check the gains, and the model's first keyframe"
        )
    return found
