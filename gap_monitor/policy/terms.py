"""What each kind of observation term is made of. ``docs/policies.md`` lists the kinds."""

import math
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from gap_monitor.config.policy import TermConfig
from gap_monitor.policy import kernels
from gap_monitor.policy.neighbours import QUANTITIES, no_agents
from gap_monitor.signals.layout import Layout
from gap_monitor.utils.errors import InputError, unknown

_JOINT_QUANTITIES = {
    "joint_position": "position",
    "joint_velocity": "velocity",
    "joint_effort": "effort",
}
#: By kind of term, the offset of its derived source and the signal that it is computed from.
_BASE_VECTORS = {
    "projected_gravity": (kernels.GRAVITY, "base/orientation"),
    "base_linear_velocity": (kernels.LINEAR_VELOCITY, "base/linear_velocity"),
    "base_angular_velocity": (kernels.ANGULAR_VELOCITY, "base/angular_velocity"),
}
#: Cycles by which each wave leads the sine, which is all that the kernel computes.
_WAVE_LEADS = {"sin": 0.0, "cos": 0.25}


class TermEntry(NamedTuple):
    """One number of a term: ``sources[added] - sources[subtracted] - offset``."""

    name: str
    needs: str  # What is reported as missing when this entry is NaN.
    added: int
    subtracted: int
    offset: float = 0.0


class TermSources:
    """Turns terms into entries, which index the sources of ``kernels.observe``."""

    def __init__(
        self,
        layout: Layout,
        default_joints: Sequence[str],
        action_names: Sequence[str],
        default_pose: Mapping[str, float],
    ) -> None:
        self._layout = layout
        self._default_joints = default_joints
        self._action_names = action_names
        self._default_pose = default_pose
        self._goal_start = len(layout.state)
        self._action_start = self._goal_start + len(layout.goal)
        self._derived_start = self._action_start + len(action_names)
        self._zero = self._derived_start + kernels.ZERO

    def entries(self, term: TermConfig, width: int) -> list[TermEntry]:
        """The entries of ``term``, one for each number that it adds to the observation.

        ``width`` is used only if the kind of term does not fix its width, as for a constant.
        """
        kind = term.term
        if kind in _JOINT_QUANTITIES:
            return [self._joint(term, joint) for joint in term.joints or self._default_joints]
        if kind in _BASE_VECTORS:
            return self._base_vector(kind)
        if kind in ("goal", "goal_error"):
            return [self._goal(kind, signal) for signal in term.signals or self._layout.goal]
        if kind == "state":
            return [self._state(signal) for signal in term.signals or ()]
        if kind == "last_action":
            return self._last_action()
        if kind == "gait_phase":
            return self._gait_phase(term)
        if kind == "nearest_agents":  # ``Policy.step`` puts them in place of these constants.
            return [
                TermEntry(f"{name}_{rank}", "", self._zero, self._zero, -value)
                for rank, row in enumerate(no_agents(term).tolist())
                for name, value in zip(QUANTITIES, row, strict=True)
            ]
        return self._without_source(term, width)

    def _column(self, group: str, signal: str) -> int:
        if signal not in self._layout.index[group]:
            raise InputError(unknown(f"{group} signal", signal, self._layout.signals(group)))
        return self._layout.index[group][signal]

    def _state(self, signal: str) -> TermEntry:
        return TermEntry(signal, signal, self._column("state", signal), self._zero)

    def _joint(self, term: TermConfig, joint: str) -> TermEntry:
        if joint not in self._layout.joints + self._layout.steering:
            raise InputError(unknown("joint", joint, self._layout.joints))
        signal = f"{joint}/{_JOINT_QUANTITIES[term.term]}"
        offset = 0.0 if term.absolute else self._default_pose.get(signal, 0.0)
        return TermEntry(joint, signal, self._column("state", signal), self._zero, offset)

    def _base_vector(self, kind: str) -> list[TermEntry]:
        if "base/orientation_z" not in self._layout.state:
            raise InputError(f"{kind} needs a base that moves. Set base.floating")
        offset, signal = _BASE_VECTORS[kind]
        start = self._derived_start + offset
        return [TermEntry(axis, signal, start + i, self._zero) for i, axis in enumerate("xyz")]

    def _goal(self, kind: str, signal: str) -> TermEntry:
        goal = self._goal_start + self._column("goal", signal)
        needs = f"goal {signal}"
        if kind == "goal":
            return TermEntry(signal, needs, goal, self._zero, self._default_pose.get(signal, 0.0))
        if signal.startswith("base/position_"):
            to_goal = self._derived_start + kernels.TO_GOAL + "xyz".index(signal[-1])
            return TermEntry(signal, needs, to_goal, self._zero)
        return TermEntry(signal, needs, goal, self._layout.index["state"].get(signal, self._zero))

    def _last_action(self) -> list[TermEntry]:
        return [
            TermEntry(name, "a command", self._action_start + i, self._zero)
            for i, name in enumerate(self._action_names)
        ]

    def _gait_phase(self, term: TermConfig) -> list[TermEntry]:
        """The entries of a gait phase term, as angles. ``kernels.assemble`` takes their sines."""
        phase = self._derived_start + kernels.PHASE
        entries = []
        for wave in term.order.split("_"):
            for leg, cycles in enumerate(term.phases):
                lead = math.tau * (cycles + _WAVE_LEADS[wave])
                entries.append(TermEntry(f"{wave}_{leg}", "", phase, self._zero, -lead))
        return entries

    def _without_source(self, term: TermConfig, width: int) -> list[TermEntry]:
        """The entries of a term that reads no signal: a constant, unmeasured or encoder term.

        An encoder term gets zeros, which the encoder's output replaces.
        """
        name = term.name or term.term
        needs = f"a sensor for {name}"
        if term.term == "unmeasured" and term.value is None:
            nan = self._derived_start + kernels.UNKNOWN
            return [TermEntry(str(i), needs, nan, self._zero) for i in range(width)]
        values = term.value or (0.0,)
        if len(values) not in (1, width):
            raise InputError(f"{name} has {len(values)} values for a width of {width}")
        return [
            TermEntry(str(i), needs, self._zero, self._zero, -values[i % len(values)])
            for i in range(width)
        ]
