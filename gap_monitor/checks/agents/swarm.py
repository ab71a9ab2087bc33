"""The check of a swarm: which unit or link differs from the rest. Times are in ns."""

from collections import deque
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from statistics import median

import numpy as np

from gap_monitor.alerts.finding import Finding
from gap_monitor.alerts.scope import Scope
from gap_monitor.checks.agents.reception import Reception, ReceptionState
from gap_monitor.checks.agents.swarm_job import CompareSwarmJob, UnitMotion
from gap_monitor.checks.base import BlindSpot, Check, CheckInput, CheckResult, Coverage, Untestable
from gap_monitor.checks.results import SwarmCompared
from gap_monitor.config.modes import CheckGroup
from gap_monitor.config.schema import Config
from gap_monitor.signals.frame import JobResult, Series
from gap_monitor.signals.requests import Request
from gap_monitor.signals.sightings import ODOMETRY_SIGNALS, Sighting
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
#: A link is slow if its delay is this many times the median link's, and this many s longer.
SLOW_FACTOR, MIN_EXTRA_DELAY = 2.0, 0.05
#: A finding needs this many windows in a row.
WINDOWS_IN_A_ROW = 2

_Rows = deque[tuple[int, Floats]]


@dataclass
class SwarmState(ComponentState):
    reception: ReceptionState
    findings: tuple[Finding, ...] = ()
    streaks: dict[str, int] = field(default_factory=dict)  # Windows in a row, by rule and unit.
    #: The rules and units that have had a window without a finding, so that one is now a change.
    were_usual: list[str] = field(default_factory=list)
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
        self._delays = [deque[float](maxlen=MAX_ROWS) for _ in range(count)]
        self._start: int | None = None  # Of the next window.
        self._job: CompareSwarmJob | None = None
        self.state = SwarmState(self._reception.state)

    def reset(self) -> None:
        self._reception.reset()
        self._start = None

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
        untested = [
            (f"{kind}{rule}", peer.name)
            for rule, judged in (("odd_unit", compared.deviations), ("slow_link", compared.delays))
            for peer in self._settings.peers
            if peer.name not in judged
            for kind in ("", "standing_")
        ]
        coverage = Coverage.of(Scope.SWARM, blind_spots=spots, untested=untested)
        return CheckResult(state.findings, coverage)

    def untestable(self) -> list[Untestable]:
        has_judged = self.state.compared and self.state.compared.deviations
        return [] if has_judged else [Untestable("odd_unit", "three units with known goals")]

    def receive(self, time: int, event: JobResult | Request) -> None:
        if isinstance(event, SwarmCompared):
            self.state.compared, self.state.compared_at = event, time
            self.state.findings = tuple(self._judge(event))

    def _collect(self, inputs: CheckInput) -> None:
        time = inputs.frame.time
        for sighting in inputs.frame.agents:
            self._take(sighting)
        _append(self._states[-1], time, np.append(inputs.readings, 0.0)[self._columns])
        if self._goal_columns.max() >= 0:
            _append(self._goals[-1], time, np.append(inputs.goals.latest, 0.0)[self._goal_columns])
        if self._start is None:
            self._start = time + WAIT // 2  # By then, the peers have been heard too.
        if time >= (end := self._start + WINDOW) + WAIT:
            units = tuple(self._units(self._start, end))
            goal, voltage = inputs.goals.latest.copy(), self._robot.voltage(inputs.readings)
            if len(units) > 1 and not inputs.degraded:
                self._job = CompareSwarmJob(
                    self._start, end, units, goal, voltage, self._policy_hash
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

    def _units(self, start: int, end: int) -> Iterator[UnitMotion]:
        """Those that were heard all through a window."""
        own_goals = Series.of(list(self._goals[-1]), 3)
        for index, peer in enumerate([*self._settings.peers, None]):
            states = Series.of(list(self._states[index]), len(ODOMETRY_SIGNALS))
            delay = median(self._delays[index]) if self._delays[index] else None
            self._delays[index].clear()
            times = states.times
            if len(times) and times[0] <= start and times[-1] >= end and _is_whole(states, start):
                goals = Series.of(list(self._goals[index]), 3)
                if peer and peer.offset:
                    goals = Series(own_goals.times, own_goals.rows + peer.offset)
                yield UnitMotion(peer.name if peer else self._name, states, goals, delay)

    def _judge(self, compared: SwarmCompared) -> Iterator[Finding]:
        usual = median(compared.deviations.values()) if compared.deviations else 0.0
        limit = max(ODD_FACTOR * usual, MIN_DEVIATION)
        # This robot's own faults are named by the other checks.
        of_peers = {name: size for name, size in compared.deviations.items() if name != self._name}
        for rule, name, size in self._outliers("odd_unit", of_peers, limit):
            text = f"{name} strays {size:.2g} m from its twin, and the others {usual:.2g} m"
            yield Finding(rule, name, text, size, "m")
        # The lower median, so that of two links the slower stands out.
        delays = sorted(compared.delays.values())
        usual = delays[(len(delays) - 1) // 2] if delays else 0.0
        limit = max(SLOW_FACTOR * usual, usual + MIN_EXTRA_DELAY)
        for rule, name, size in self._outliers("slow_link", compared.delays, limit):
            text = (
                f"{name}'s messages take {1e3 * size:.0f} ms, and the others' {1e3 * usual:.0f} ms"
            )
            yield Finding(rule, name, text, size, "s")
        real, sim = compared.real, compared.sim
        if real.near_misses > (sim.near_misses if sim else 0):
            pair = " and ".join(real.nearest)
            yield Finding(
                "near_miss", pair, f"{pair} came within {real.spacing:.2g} m", real.spacing, "m"
            )

    def _outliers(
        self, rule: str, sizes: Mapping[str, float], limit: float
    ) -> Iterator[tuple[str, str, float]]:
        """The rule, name and size of each unit that has been over the limit for long enough."""
        state = self.state
        for name, size in sizes.items():
            key = f"{rule} {name}"
            state.streaks[key] = state.streaks.get(key, 0) + 1 if size > limit else 0
            if not state.streaks[key] and key not in state.were_usual:
                state.were_usual.append(key)
            if state.streaks[key] >= WINDOWS_IN_A_ROW:
                yield (rule if key in state.were_usual else f"standing_{rule}"), name, size


def _append(rows: _Rows, time: int, row: Floats, *, is_held: bool = False) -> None:
    if not np.isnan(row).any() and (
        not rows or time - rows[-1][0] >= (1 if is_held else MIN_SPACING)
    ):
        rows.append((time, row))


def _is_whole(states: Series, start: int) -> bool:
    """Whether no gap since ``start`` is too long to interpolate over."""
    times = states.times[max(int(states.times.searchsorted(start)) - 1, 0) :]
    return bool(np.diff(times).max(initial=0) < WAIT)
