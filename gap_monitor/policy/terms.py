"""What each kind of observation term is made of."""

import math
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from gap_monitor.config.policy import Term
from gap_monitor.policy import kernels as observing
from gap_monitor.signals.layout import Layout
from gap_monitor.utils.errors import InputError, unknown

_OF_JOINTS = {"joint_position": "position", "joint_velocity": "velocity", "joint_effort": "effort"}
_OF_BASE = {
    "projected_gravity": (observing.GRAVITY, "base/orientation"),
    "base_linear_velocity": (observing.LINEAR, "base/linear_velocity"),
    "base_angular_velocity": (observing.ANGULAR, "base/angular_velocity"),
}


class Entry(NamedTuple):
    """One number of a term: one source minus another, minus a constant."""

    name: str
    needs: str  # What is missing when it is NaN.
    plus: int
    minus: int
    shift: float = 0.0


class Sources:
    """Where things lie among the sources of ``core.observing.sense``."""

    def __init__(
        self,
        layout: Layout,
        joints: Sequence[str],
        driven: Sequence[str],
        pose: Mapping[str, float],
    ) -> None:
        self._layout, self._joints, self._driven, self._pose = layout, joints, driven, pose
        self._goal = len(layout.state)
        self._action = self._goal + len(layout.goal)
        self._derived = self._action + len(driven)
        self._zero = self._derived + observing.ZERO

    def entries(self, term: Term, width: int) -> list[Entry]:
        """``width`` is that of a term whose kind does not settle it."""
        kind, zero = term.term, self._zero
        if kind in _OF_JOINTS:
            return [self._of_joint(term, joint) for joint in term.joints or self._joints]
        if kind in _OF_BASE:
            if "base/orientation_z" not in self._layout.state:
                raise InputError(f"{kind} needs a base that moves. Set base.floating")
            first, needs = _OF_BASE[kind]
            return [Entry(a, needs, self._derived + first + i, zero) for i, a in enumerate("xyz")]
        if kind in ("goal", "goal_error"):
            return [self._of_goal(kind, name) for name in term.signals or self._layout.goal]
        if kind == "state":
            return [Entry(s, s, self._column("state", s), zero) for s in term.signals or ()]
        if kind == "last_action":
            return [
                Entry(n, "a command", self._action + i, zero) for i, n in enumerate(self._driven)
            ]
        if kind == "gait_phase":
            phase = self._derived + observing.PHASE
            return [
                Entry(f"{wave}_{i}", "", phase, zero, -math.tau * (at + (wave == "cos") / 4))
                for wave in term.order.split("_")
                for i, at in enumerate(term.phases)
            ]
        needs = f"a sensor for {term.name or kind}"
        if kind == "unmeasured" and term.value is None:
            return [
                Entry(str(i), needs, self._derived + observing.UNKNOWN, zero) for i in range(width)
            ]
        values = term.value or (0.0,)
        if len(values) not in (1, width):
            raise InputError(f"{term.name or kind} has {len(values)} values for a width of {width}")
        return [Entry(str(i), needs, zero, zero, -values[i % len(values)]) for i in range(width)]

    def _column(self, group: str, signal: str) -> int:
        if signal not in self._layout.index[group]:
            raise InputError(unknown(f"{group} signal", signal, self._layout.signals(group)))
        return self._layout.index[group][signal]

    def _of_joint(self, term: Term, joint: str) -> Entry:
        if joint not in self._layout.joints + self._layout.steering:
            raise InputError(unknown("joint", joint, self._layout.joints))
        signal = f"{joint}/{_OF_JOINTS[term.term]}"
        shift = 0.0 if term.absolute else self._pose.get(signal, 0.0)
        return Entry(joint, signal, self._column("state", signal), self._zero, shift)

    def _of_goal(self, kind: str, signal: str) -> Entry:
        own, needs = self._goal + self._column("goal", signal), f"goal {signal}"
        if kind == "goal":
            return Entry(signal, needs, own, self._zero, self._pose.get(signal, 0.0))
        if signal.startswith("base/position_"):
            way = self._derived + observing.WAY + "xyz".index(signal[-1])
            return Entry(signal, needs, way, self._zero)
        return Entry(signal, needs, own, self._layout.index["state"].get(signal, self._zero))
