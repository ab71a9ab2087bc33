"""The check of a swarm: which unit or link differs from the rest. Times are in ns."""

import math
from collections import deque
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from statistics import median, median_low

import numpy as np

from gap_monitor.alerts.finding import Finding
from gap_monitor.alerts.scope import Scope
from gap_monitor.checks.agents.reception import Reception, ReceptionState
from gap_monitor.checks.agents.swarm_job import MIN_UNITS, CompareSwarmJob, UnitMotion
from gap_monitor.checks.base import BlindSpot, Check, CheckInput, CheckResult, Coverage, Untestable
from gap_monitor.checks.results import SwarmCompared
from gap_monitor.config.modes import CheckGroup
from gap_monitor.config.schema import Config
from gap_monitor.signals.frame import Frame, JobResult, Series
from gap_monitor.signals.requests import Relearn, Request
from gap_monitor.signals.sightings import ODOMETRY_SIGNALS, Sighting, along_body_axes
from gap_monitor.signals.time import SECOND
from gap_monitor.twin.robot import Robot
from gap_monitor.utils.jit import Floats
from gap_monitor.utils.state import ComponentState

#: The swarm is compared over windows of this length, after this wait for late messages.
WINDOW, WAIT = 2 * SECOND, SECOND
#: The most rows that are kept of one topic, and the least time between two of them.
MAX_ROWS, MIN_SPACING = 400, SECOND // 100
#: A verdict lapses after this long without a new one.
VERDICT_LIFETIME = 4 * WINDOW
#: A unit differs if its deviation is this many times the median unit's, and at least this many m.
ODD_FACTOR, MIN_DEVIATION = 4.0, 0.15
#: The share of the way by which a unit's usual deviation follows each window's.
HABIT_SHARE = 0.15
#: A link is slow if its delay is this many times the median link's, and this many s longer.
SLOW_FACTOR, MIN_EXTRA_DELAY = 2.0, 0.05
#: A finding needs this many windows in a row.
WINDOWS_IN_A_ROW = 2

Offset = tuple[float, float, float]
_Rows = deque[tuple[int, Floats]]


@dataclass
class SwarmState(ComponentState):
    reception: ReceptionState
    findings: tuple[Finding, ...] = ()
    streaks: dict[str, int] = field(default_factory=dict)  # Windows in a row, by test and unit.
    habits: dict[str, Offset] = field(default_factory=dict)  # Each unit's usual deviation.
    were_fast: list[str] = field(default_factory=list)  # The links that once were.
    compared: SwarmCompared | None = None  # The newest.
    compared_at: int = 0


class SwarmCheck(Check):
    """Collects the motion of all units, and judges what ``CompareSwarmJob`` makes of it."""

    name = "swarm"
    group = CheckGroup.AGENTS
    state: SwarmState

    def __init__(self, config: Config, robot: Robot, policy_hash: str) -> None:
        assert config.agents is not None
        self._settings, self._name = config.agents, config.name
        self._robot, self._policy_hash = robot, policy_hash
        sources = enumerate(config.agents.sources)
        of_peers = [i for i, source in sources if source.peer is not None and not source.is_goal]
        self._reception = Reception(config.agents, of_peers)
        index = robot.layout.index["state"]
        self._columns = np.array([index.get(name, -1) for name in ODOMETRY_SIGNALS])
        self._goal_columns = robot.layout.vector("goal", "base/position")
        # Jobs' results are in a replay, so what they are made from is no part of the saved state.
        count = len(config.agents.peers) + 1  # This robot is the last.
        self._states = [_Rows(maxlen=MAX_ROWS) for _ in range(count)]
        self._goals = [_Rows(maxlen=MAX_ROWS) for _ in range(count)]
        self._delays = [deque[float](maxlen=MAX_ROWS) for _ in config.agents.peers]
        self._start: int | None = None  # Of the next window.
        self._job: CompareSwarmJob | None = None
        self.state = SwarmState(self._reception.state)

    def reset(self) -> None:
        self._reception.reset()
        self._start = None

    def skip(self, frame: Frame) -> None:
        for sighting in frame.agents:
            if self._settings.sources[sighting.source].is_goal:  # It may not be sent again.
                self._take(sighting)

    def due_job(self) -> CompareSwarmJob | None:
        job, self._job = self._job, None
        return job

    def step(self, inputs: CheckInput) -> CheckResult:
        state, time = self.state, inputs.frame.time
        self._collect(inputs)
        spots = list(self._reception.step(inputs.frame))
        compared = state.compared if time - state.compared_at < VERDICT_LIFETIME else None
        if not compared:
            spots.append(BlindSpot("the swarm", "it has not been compared of late"))
            return CheckResult((), Coverage.of(blind_spots=spots))
        if compared.problem:
            spots.append(BlindSpot("the swarm's twin", compared.problem))
        elif left_out := self._left_out(compared):
            why = "their goals are unknown, or their odometry is late or has gaps"
            spots.append(BlindSpot(", ".join(left_out), why))
        untested = [
            (f"{kind}{rule}", peer.name)
            for rule, judged in (("odd_unit", compared.deviations), ("slow_link", compared.delays))
            for peer in self._settings.peers
            if peer.name not in judged
            for kind in ("", "standing_")
        ]
        coverage = Coverage.of(Scope.SWARM, blind_spots=spots, untested=untested)
        return CheckResult(state.findings, coverage)

    def _left_out(self, compared: SwarmCompared) -> list[str]:
        """The peers that were not compared, although the config allows it."""
        peers = self._settings.peers
        names = [peer.name for peer in peers if peer.offset or (peer.goal and self._policy_hash)]
        is_possible = len(names) + 1 >= MIN_UNITS
        return [name for name in names if is_possible and name not in compared.deviations]

    def untestable(self) -> list[Untestable]:
        has_judged = self.state.compared and self.state.compared.deviations
        return [] if has_judged else [Untestable("odd_unit", "three units with known goals")]

    def receive(self, time: int, event: JobResult | Request) -> None:
        if isinstance(event, SwarmCompared):
            self.state.compared, self.state.compared_at = event, time
            self.state.findings = tuple(self._judge(event))
        elif isinstance(event, Relearn):
            state = self.state
            state.findings, state.streaks, state.habits, state.were_fast = (), {}, {}, []

    def _collect(self, inputs: CheckInput) -> None:
        time = inputs.frame.time
        for sighting in inputs.frame.agents:
            self._take(sighting)
        odometry = np.append(inputs.readings, 0.0)[self._columns]
        _append(self._states[-1], time, along_body_axes(odometry, self._robot.layout.world))
        if self._goal_columns.max() >= 0:
            _append(self._goals[-1], time, np.append(inputs.goals.latest, 0.0)[self._goal_columns])
        if self._start is None:
            self._start = time + WAIT // 2  # By then, the peers have been heard too.
        if time >= (end := self._start + WINDOW) + WAIT:
            units = tuple(self._units(self._start, end))
            goal, voltage = inputs.goals.latest.copy(), self._robot.voltage(inputs.readings)
            delays = dict(self._take_delays())
            if delays and not inputs.degraded:
                self._job = CompareSwarmJob(
                    self._start, end, units, delays, goal, voltage, self._policy_hash
                )
            self._start = end

    def _take(self, sighting: Sighting) -> None:
        _, peer, is_goal = self._settings.sources[sighting.source]
        if peer is None or not len(sighting.rows):
            return
        if is_goal:
            _append(self._goals[peer], sighting.time, sighting.rows[0], is_held=True)
        else:
            _append(self._states[peer], sighting.time, sighting.rows[0])
            self._delays[peer].append((sighting.arrived - sighting.time) / SECOND)

    def _take_delays(self) -> Iterator[tuple[str, float]]:
        for peer, delays in zip(self._settings.peers, self._delays, strict=True):
            if delays:
                yield peer.name, median(delays)
                delays.clear()

    def _units(self, start: int, end: int) -> Iterator[UnitMotion]:
        """Those that were heard all through a window."""
        own_goals = Series.of(list(self._goals[-1]), 3)
        for index, peer in enumerate([*self._settings.peers, None]):
            states = Series.of(list(self._states[index]), len(ODOMETRY_SIGNALS))
            times = states.times
            if len(times) and times[0] <= start and times[-1] >= end and _is_whole(states, start):
                goals = Series.of(list(self._goals[index]), 3)
                if peer and peer.offset:
                    goals = Series(own_goals.times, own_goals.rows + peer.offset)
                name = peer.name if peer else self._name
                yield UnitMotion(name, states, goals, not peer or bool(peer.offset))

    def _judge(self, compared: SwarmCompared) -> Iterator[Finding]:
        yield from self._odd_units(compared.deviations)
        yield from self._slow_links(compared.delays)
        real, sim = compared.real, compared.sim
        if real and real.near_misses > (sim.near_misses if sim else 0):
            pair = " and ".join(real.nearest)
            yield Finding(
                "near_miss", pair, f"{pair} came within {real.spacing:.2g} m", real.spacing, "m"
            )

    def _odd_units(self, deviations: Mapping[str, Offset]) -> Iterator[Finding]:
        """A unit has changed if it strays further than it used to. Some always stray more."""
        habits = self.state.habits
        sizes = {name: math.hypot(*now) for name, now in deviations.items()}
        changes = dict.fromkeys(deviations, 0.0)
        for name in deviations.keys() & habits.keys():
            if sizes[name] > math.hypot(*habits[name]):
                changes[name] = math.dist(deviations[name], habits[name])
        has_changed, is_odd = self._stands_out("changed", changes), self._stands_out("odd", sizes)
        for name, now in deviations.items():
            if not self.state.streaks[f"changed {name}"]:
                habit = np.array(habits.get(name, now))
                x, y, z = (habit + HABIT_SHARE * (now - habit)).tolist()
                habits[name] = x, y, z
            if name == self._name:  # The other checks name this robot's own faults.
                continue
            if name in has_changed:
                text = f"{name} strays from its twin by {changes[name]:.2g} m, unlike before"
                yield Finding("odd_unit", name, text, changes[name], "m")
            elif name in is_odd and not self.state.streaks[f"changed {name}"]:
                text = f"{name} strays {sizes[name]:.2g} m from its twin, far more than the others"
                yield Finding("standing_odd_unit", name, text, sizes[name], "m")

    def _stands_out(self, test: str, sizes: Mapping[str, float]) -> list[str]:
        limit = max(ODD_FACTOR * median(sizes.values()), MIN_DEVIATION) if sizes else 0.0
        return self._lasting(test, sizes, limit)

    def _slow_links(self, delays: Mapping[str, float]) -> Iterator[Finding]:
        usual = median_low(delays.values()) if delays else 0.0  # Of two, the slower stands out.
        limit = max(SLOW_FACTOR * usual, usual + MIN_EXTRA_DELAY)
        were_fast = self.state.were_fast
        were_fast += [
            name for name, delay in delays.items() if delay <= limit and name not in were_fast
        ]
        for name in self._lasting("slow", delays, limit):
            own_ms, usual_ms = 1e3 * delays[name], 1e3 * usual
            text = f"{name}'s messages take {own_ms:.0f} ms, and the others' {usual_ms:.0f} ms"
            rule = "slow_link" if name in were_fast else "standing_slow_link"
            yield Finding(rule, name, text, delays[name], "s")

    def _lasting(self, test: str, sizes: Mapping[str, float], limit: float) -> list[str]:
        """The units that have been over the limit for enough windows in a row."""
        streaks = self.state.streaks
        for name, size in sizes.items():
            streaks[f"{test} {name}"] = streaks.get(f"{test} {name}", 0) + 1 if size > limit else 0
        return [name for name in sizes if streaks[f"{test} {name}"] >= WINDOWS_IN_A_ROW]


def _append(rows: _Rows, time: int, row: Floats, *, is_held: bool = False) -> None:
    if not np.isnan(row).any() and (
        not rows or time - rows[-1][0] >= (1 if is_held else MIN_SPACING)
    ):
        rows.append((time, row))


def _is_whole(states: Series, start: int) -> bool:
    """Whether no gap since ``start`` is too long to interpolate over."""
    times = states.times[max(int(states.times.searchsorted(start)) - 1, 0) :]
    return bool(np.diff(times).max(initial=0) < WAIT)
