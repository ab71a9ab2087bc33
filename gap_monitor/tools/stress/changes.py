"""The changes that ``stress`` tries, and the twin and readings that they give."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from gap_monitor.config.values import parse_assignment
from gap_monitor.twin.parameters.adjusting import commanded_joints, copy_robot, update_constants
from gap_monitor.twin.parameters.live_faults import FaultContext, SensorFault
from gap_monitor.twin.parameters.servos import scale_strength
from gap_monitor.twin.parameters.stress_axis import StressAxis
from gap_monitor.twin.robot import Robot
from gap_monitor.utils.errors import InputError, unknown
from gap_monitor.utils.jit import Floats
from gap_monitor.utils.json_types import JsonObject

#: A *sibling* is a slightly varied twin that stands for another robot of the same make. Its mass
#: differs by ``SIBLING_MASS_SHARE``, and the strength of each actuator by up to
#: ``SIBLING_STRENGTH_SHARE``.
SIBLING_MASS_SHARE = 0.05
SIBLING_STRENGTH_SHARE = 0.03
#: A size that the user gives may be this many times the largest that is searched.
MAX_SIZE_FACTOR = 10


@dataclass(frozen=True)
class StressChange:
    """One change to try: a cause at a place, given by ``axis``, and its size."""

    axis: StressAxis
    size: float  # In the axis's unit.

    def to_json(self) -> JsonObject:
        return {"cause": self.axis.cause, "where": self.axis.where, "size": self.size}


def axes_of_cause(cause: str, axes: Sequence[StressAxis], option: str) -> dict[str, StressAxis]:
    """The axes of ``cause``, by place.

    Raises ``InputError`` if there are none. The message names the command-line ``option``.
    """
    by_place = {axis.where: axis for axis in axes if axis.cause == cause}
    if not by_place:
        causes = dict.fromkeys(axis.cause for axis in axes)
        raise InputError(f"{option}: {unknown('cause', cause, causes)}")
    return by_place


def parse_change(text: str, axes: Sequence[StressAxis]) -> StressChange:
    """Parse the text of a ``--change [PLACE/]CAUSE=SIZE`` option. Raises ``InputError``."""
    name, size = parse_assignment(
        "--change", text, "[PLACE/]CAUSE=SIZE, such as command_delay=0.04"
    )
    where, _, cause = name.rpartition("/")
    by_place = axes_of_cause(cause.lower(), axes, "--change")
    if not where and len(by_place) > 1:
        raise InputError(f"--change {text}: write PLACE/{cause}, with one of {', '.join(by_place)}")
    axis = by_place.get(where or next(iter(by_place)))
    if axis is None:
        raise InputError(f"--change {text}: {unknown('place', where, by_place)}")
    maximum = MAX_SIZE_FACTOR * max(axis.end, axis.start)
    minimum = -maximum if axis.is_signed else 0
    if not minimum <= size <= maximum:
        raise InputError(f"--change {text}: the size must be from {minimum:g} to {maximum:g}")
    return StressChange(axis, size)


def changed_robot(robot: Robot, changes: Sequence[StressChange], sibling: int) -> Robot:
    """A copy of an adjustable ``robot`` with ``changes`` applied, except for sensor faults.

    A ``sibling`` other than 0 also varies the masses and strengths a little, and seeds that draw.
    """
    changed = copy_robot(robot)
    update_constants(changed)
    for change in changes:
        if not isinstance(change.axis.effect, SensorFault):
            change.axis.effect(changed, change.size)
    if sibling:
        _vary(changed, sibling)
    update_constants(changed)
    return changed


def _vary(robot: Robot, sibling: int) -> None:
    """Even siblings are heavier and weaker, and odd ones lighter and stronger."""
    rng = np.random.default_rng(sibling)
    sign = -1 if sibling % 2 else 1

    def draw_strength() -> float:
        return 1 - sign * rng.uniform(0, SIBLING_STRENGTH_SHARE)

    robot.model.body_mass[:] *= 1 + SIBLING_MASS_SHARE * sign
    if robot.load:
        robot.load.empty_mass *= 1 + SIBLING_MASS_SHARE * sign
    for index in range(len(commanded_joints(robot))):
        scale_strength(index, robot, draw_strength())
    if rotors := robot.actuation.rotors:
        for actuator in rotors.ids:
            robot.model.actuator_gainprm[actuator, 0] *= draw_strength()


class FaultySensors:
    """Applies the sensor faults among ``changes`` to the readings that the policy gets.

    ``period`` is the time between ticks, in s.
    """

    def __init__(self, changes: Sequence[StressChange], period: float, seed: int) -> None:
        self._fault_context = FaultContext(period, np.random.default_rng(seed))
        self._faults = [
            (change.axis.effect, change.size)
            for change in changes
            if isinstance(change.axis.effect, SensorFault)
        ]

    def read(self, truth: Floats) -> Floats:
        """The faulty readings for ``truth``, the true state signals. Call this once a tick."""
        self._fault_context.truths.append(truth.copy())
        readings = truth.copy()
        for fault, size in self._faults:
            fault.apply(self._fault_context, readings, size)
        return readings
