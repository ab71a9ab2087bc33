"""Mistakes in one term of the observation: its scale, offset, age, signs or axes."""

import math
from collections.abc import Callable, Iterator
from functools import partial
from itertools import product

import numpy as np

from gap_monitor.alerts.finding import Finding
from gap_monitor.checks.policy.explaining.rehearsal import Mistake, always
from gap_monitor.policy.contract import Policy
from gap_monitor.policy.observation import TermBlock
from gap_monitor.signals.layout import Layout
from gap_monitor.utils import rotations
from gap_monitor.utils.jit import Floats

#: The factors from which a term's scale is fitted: as it is, inverted, in degrees, and
#: gravity in m/s². Leaving out the contract's own scale, and applying it twice, are added.
USUAL_FACTORS = (1.0, -1.0, 180 / math.pi, math.pi / 180, 9.81)
#: A fitted factor within this share of one of those is taken for it.
USUAL_SHARE = 0.1
#: The ages, in steps, at which a term is tried.
STALE_STEPS = (1, 2, 3, 5)
#: Single signs and offsets are tried on terms of up to this many entries.
MAX_ENTRIES = 40

_COMPUTED = ("encoder", "constant", "unmeasured", "nearest_agents")


def term_mistakes(policy: Policy, layout: Layout) -> Iterator[Mistake]:
    for block in policy.observation.blocks:
        if block.term.term == "gait_phase":
            yield _fixed(block, "has sine and cosine swapped", lambda entries: entries[::-1])
        elif block.term.term not in _COMPUTED:
            yield _scale(block)
            yield _fixed(block, "is all zeros: fill it in", np.zeros_like)
            yield from map(partial(_stale, block), STALE_STEPS)
            yield from _signs_and_axes(block)
            if (subtracted := np.array([entry.offset for entry in block.entries])).any():
                problem = "is absolute: subtract the default pose"
                yield _fixed(block, problem, partial(np.add, subtracted))
            if len(block.entries) <= MAX_ENTRIES:
                yield _offset(block)
        if block.term.term == "last_action" and not policy.settings.relative_to:
            at_rest = policy.command_at_rest()
            problem = "is the command that was sent: feed back the network's own output"
            yield _fixed(block, problem, lambda action, rest=at_rest: rest + policy.scale * action)
    yield from _base_mistakes(policy, layout)


def _finding(block: TermBlock, problem: str, estimate: float | None = None) -> Finding:
    text = f"In the robot's observation, {block.name} {problem}"
    return Finding("observation", block.name, text, estimate)


def _fixed(block: TermBlock, problem: str, change: Callable[..., Floats]) -> Mistake:
    def edit(row: Floats, _parameters: Floats, _rows: list[Floats]) -> None:
        row[block.columns] = change(row[block.columns].copy())

    return Mistake(finding=always(_finding(block, problem)), edit_row=edit)


def _scale(block: TermBlock) -> Mistake:
    def edit(row: Floats, factor: Floats, _rows: list[Floats]) -> None:
        row[block.columns] *= factor[0]

    def finding(parameters: Floats) -> Finding:
        factor = float(parameters[0])
        usual = (
            start[0] for start in starts if abs(factor - start[0]) < USUAL_SHARE * abs(start[0])
        )
        factor = float(next((value for value in usual if value != 1), factor))
        problem = f"is {factor:.3g} times the contract's: multiply it by {1 / factor:.3g}"
        return _finding(block, problem, factor)

    scale = block.term.scale
    omitted = [1 / scale, scale] if isinstance(scale, float) and scale not in (0, 1) else []
    starts = [np.array([factor]) for factor in (*USUAL_FACTORS, *omitted)]
    return Mistake(finding=finding, starts=starts, edit_row=edit)


def _offset(block: TermBlock) -> Mistake:
    def edit(row: Floats, offsets: Floats, _rows: list[Floats]) -> None:
        row[block.columns] += offsets

    def finding(offsets: Floats) -> Finding:
        worst = int(abs(offsets).argmax())
        problem = f"is {offsets[worst]:+.3g} off at {block.entries[worst].name}: take that off"
        return _finding(block, problem, float(offsets[worst]))

    return Mistake(finding=finding, starts=[np.zeros(len(block.entries))], edit_row=edit)


def _stale(block: TermBlock, steps: int) -> Mistake:
    def edit(row: Floats, _parameters: Floats, rows: list[Floats]) -> None:
        row[block.columns] = rows[max(0, len(rows) - 1 - steps)][block.columns]

    problem = f"is {steps} step{'s' * (steps > 1)} old: use its newest value"
    return Mistake(finding=always(_finding(block, problem, steps)), edit_row=edit)


def _signs_and_axes(block: TermBlock) -> Iterator[Mistake]:
    """Any signs on a vector, also with x and y swapped. On a longer term, one sign."""
    names = [entry.name for entry in block.entries]
    if len(names) == 3:
        for order, signs in product(([0, 1, 2], [1, 0, 2]), product((1, -1), repeat=3)):
            if order[0] or abs(sum(signs)) < 3:  # One sign for all is a scale.
                given = ", ".join(
                    "-" * (s < 0) + names[i] for s, i in zip(signs, order, strict=True)
                )
                problem = f"is ({given}): make it ({', '.join(names)})"
                yield _fixed(block, problem, lambda v, o=order, s=signs: v[o] * s)
    elif 1 < len(names) <= MAX_ENTRIES:
        for name, flips in zip(names, 1 - 2 * np.eye(len(names)), strict=True):
            yield _fixed(block, f"has the wrong sign at {name}", partial(np.multiply, flips))


def _base_mistakes(policy: Policy, layout: Layout) -> Iterator[Mistake]:
    """Terms that are computed from the base's orientation in the wrong way."""
    angles = layout.vector("state", "base/orientation")
    if angles.min() < 0:
        return

    def reordered(shift: int, states: Floats) -> Floats:
        states = states.copy()
        for state in states:
            quaternion = np.roll(rotations.from_angles(*state[angles]), shift)
            state[angles] = rotations.to_angles(tuple(quaternion))
        return states

    def in_world_axes(vector: str, states: Floats) -> Floats:
        states, columns = states.copy(), layout.vector("state", f"base/{vector}")
        for state in states:
            attitude = rotations.from_angles(*state[angles])
            state[columns] = rotations.rotated(attitude, tuple(state[columns]))
        return states

    for block in policy.observation.blocks:
        if block.term.term == "projected_gravity":
            for shift, taken in ((1, "wxyz quaternion as xyzw"), (-1, "xyzw quaternion as wxyz")):
                found = _finding(block, f"comes from reading a {taken}: swap the order")
                yield Mistake(finding=always(found), misread=partial(reordered, shift))
        elif block.term.term in ("base_linear_velocity", "base_angular_velocity"):
            found = _finding(block, "is along the world's axes: turn it into the base's")
            turn = partial(in_world_axes, block.term.term.removeprefix("base_"))
            yield Mistake(finding=always(found), misread=turn)
