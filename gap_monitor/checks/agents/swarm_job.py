"""A swarm against its twin, in which every unit runs this robot's policy towards its own goal."""

import cmath
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations
from typing import ClassVar, NamedTuple

import numpy as np

from gap_monitor.checks.jobs import note_progress
from gap_monitor.checks.results import SwarmCompared, SwarmFigures
from gap_monitor.config.schema import Config
from gap_monitor.policy.contract import Policy, PolicyError
from gap_monitor.signals.frame import Series
from gap_monitor.signals.sightings import (
    ODOMETRY_SIGNALS,
    along_body_axes,
    along_own_axes,
    planar_motion,
)
from gap_monitor.signals.time import nanoseconds
from gap_monitor.twin.physics import DivergedError
from gap_monitor.twin.robot import Robot
from gap_monitor.twin.shadow import ShadowTwin
from gap_monitor.utils.errors import InputError
from gap_monitor.utils.history import History
from gap_monitor.utils.jit import Floats, Ints

#: The fewest units among which one can differ from the rest.
MIN_UNITS = 3
_YAW = ODOMETRY_SIGNALS.index("base/orientation_z")


class UnitMotion(NamedTuple):
    name: str
    states: Series  # As in ``ODOMETRY_SIGNALS``. They cover the job's time.
    goals: Series  # Of its position. Empty if that is not known.
    is_in_formation: bool  # Its goal moves with this robot's.


@dataclass(frozen=True)
class CompareSwarmJob:
    may_be_shed: ClassVar[bool] = True

    start: int  # ns
    end: int
    units: tuple[UnitMotion, ...]
    delays: dict[str, float]  # By peer: the median age in s of its messages as they arrived.
    goal: Floats  # This robot's. It stands in for all of a peer's but the position.
    voltage: float
    policy_hash: str  # As it was loaded at the start. Empty if the twin cannot run one.

    def run(self, config: Config, robot: Robot) -> SwarmCompared:
        assert config.agents is not None
        if len(self.units) < 2:
            return SwarmCompared(
                start=self.start, real=None, sim=None, deviations={}, delays=self.delays
            )
        times = np.arange(self.start, self.end, nanoseconds(1 / config.rate))
        real = np.array([_positions(unit.states, times) for unit in self.units])
        goals = np.array([_held(unit.goals, times) for unit in self.units])
        names, near_miss = [unit.name for unit in self.units], config.agents.near_miss
        try:
            sim, problem = self._simulate(config, robot, times, goals), ""
        except PolicyError as error:
            sim, problem = None, f"the policy {error}"
        except (DivergedError, InputError) as error:
            sim, problem = None, str(error)
        if sim is None:
            # Units whose goals move alike should follow them alike.
            is_alike = np.array([unit.is_in_formation and not problem for unit in self.units])
            residuals = np.where(is_alike[:, None, None], real - goals, np.nan)
        else:
            residuals = real - sim
        has_all = sim is not None and not np.isnan(sim).any()
        return SwarmCompared(
            start=self.start,
            real=_figures(names, real, goals, near_miss),
            sim=_figures(names, sim, goals, near_miss) if sim is not None and has_all else None,
            deviations=_deviations(self.units, residuals, self.start),
            delays=self.delays,
            problem=problem,
        )

    def _simulate(self, config: Config, robot: Robot, times: Ints, goals: Floats) -> Floats | None:
        """(units, times, 3) m, with NaN for a unit with no goal. None if there is no policy."""
        columns = robot.layout.vector("goal", "base/position")
        if not self.policy_hash or columns.max() < 0:
            return None
        policy = Policy(config, robot.layout, allow_code=False)
        if policy.hash != self.policy_hash:
            raise InputError("the policy's file has changed since the start")
        has_goal = [not np.isnan(of_unit).any() for of_unit in goals]
        if policy.sees_agents and (not all(has_goal) or (config.agents and config.agents.topics)):
            raise InputError("the policy reacts to agents that this twin lacks")
        rows = np.tile(self.goal, (*goals.shape[:2], 1))
        rows[..., columns[columns >= 0]] = goals[..., columns >= 0]
        twins = {
            index: _UnitTwin(
                config,
                robot,
                policy,
                _state_at(unit.states, self.start),
                rows[index, 0],
                self.voltage,
            )
            for index, unit in enumerate(self.units)
            if has_goal[index]
        }
        paths = np.full(goals.shape, np.nan)
        for tick in range(len(times)):
            note_progress()
            states = {index: twin.state for index, twin in twins.items()}
            seen = {i: planar_motion(state) for i, state in states.items() if policy.sees_agents}
            for index, twin in twins.items():
                paths[index, tick] = states[index][:3]
                others = [motion for other, motion in seen.items() if other != index]
                twin.step(rows[index, tick], np.reshape(others, (-1, 4)))
        return paths


class _UnitTwin:
    """A shadow twin that starts from a unit's odometry, with its motors already running."""

    def __init__(
        self,
        config: Config,
        robot: Robot,
        policy: Policy,
        start: Floats,
        goal: Floats,
        voltage: float,
    ) -> None:
        layout = robot.layout
        self._policy, self._voltage, self._world = policy, voltage, layout.world
        self._columns = np.array([layout.index["state"].get(name, -1) for name in ODOMETRY_SIGNALS])
        readings = np.full(len(layout.state) + 1, np.nan)  # The last stands for what it lacks.
        readings[self._columns] = along_own_axes(start, layout.world)
        state = robot.state_from_readings(readings[:-1], robot.home)
        readings = robot.observe(state[None])[0]
        if missing := policy.missing_input(readings, goal):
            raise InputError(f"the policy needs {missing}")
        command = np.array([layout.defaults.get(signal, 0.0) for signal in layout.command])
        first = policy.step(policy.initial_memory(), readings, goal)
        command[policy.columns] = first[policy.slots.command]
        robot.settle(state, command, voltage)
        self._commands = History(1, len(command))
        self._commands.append(0, command)
        self._twin = ShadowTwin(config, robot, policy)
        self._twin.start(0, state, self._commands, goal, None)

    @property
    def state(self) -> Floats:
        """As in ``ODOMETRY_SIGNALS``."""
        return along_body_axes(np.append(self._twin.readings, 0.0)[self._columns], self._world)

    def step(self, goal: Floats, others: Floats) -> None:
        twin = self._twin
        memory = self._policy.step(twin.state.policy_memory, twin.readings, goal, others)
        twin.carry_out(memory, self._commands, self._voltage)


def _positions(states: Series, times: Ints) -> Floats:
    return np.column_stack([np.interp(times, states.times, axis) for axis in states.rows.T[:3]])


def _state_at(states: Series, time: int) -> Floats:
    """The nearest state, at the interpolated position."""
    state: Floats = states.rows[np.abs(states.times - time).argmin()].copy()
    state[:3] = _positions(states, np.array([time]))[0]
    return state


def _held(goals: Series, times: Ints) -> Floats:
    if not len(goals.times):
        return np.full((len(times), 3), np.nan)
    return np.asarray(goals.rows[np.maximum(goals.times.searchsorted(times, "right") - 1, 0)])


def _deviations(
    units: Sequence[UnitMotion], residuals: Floats, start: int
) -> dict[str, tuple[float, float, float]]:
    """Each unit's mean residual less the median one, which is the wind's or the model's.

    It is along the unit's heading, because a lopsided unit's error turns with it.
    """
    judged = [index for index, of_unit in enumerate(residuals) if not np.isnan(of_unit).any()]
    if len(judged) < MIN_UNITS:
        return {}
    off_median = (residuals[judged] - np.median(residuals[judged], axis=0)).mean(axis=1)
    deviations = {}
    for index, (x, y, z) in zip(judged, off_median.tolist(), strict=True):
        yaw = _state_at(units[index].states, start)[_YAW]
        turned = complex(x, y) * cmath.exp(-1j * yaw)
        deviations[units[index].name] = turned.real, turned.imag, z
    return deviations


def _figures(names: list[str], paths: Floats, goals: Floats, near_miss: float) -> SwarmFigures:
    pairs = list(combinations(range(len(names)), 2))
    distances = np.array([np.linalg.norm(paths[a] - paths[b], axis=1) for a, b in pairs])
    first, second = pairs[int(distances.min(axis=1).argmin())]
    off_slot = paths - goals
    error = float(np.sqrt(np.square(off_slot - off_slot.mean(axis=0)).sum(axis=2).mean()))
    is_near = distances < near_miss
    return SwarmFigures(
        spacing=float(distances.min()),
        nearest=(names[first], names[second]),
        formation_error=None if np.isnan(error) else error,
        near_misses=int((is_near[:, 1:] & ~is_near[:, :-1]).sum()),
    )
