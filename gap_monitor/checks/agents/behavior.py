"""The check of how people and vehicles behave: against the baseline, and against the twin's."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field

from gap_monitor.alerts.finding import Finding
from gap_monitor.alerts.scope import Scope
from gap_monitor.checks.agents.baseline import (
    GROUP_SIZE,
    MAX_GROUPS,
    MIN_GROUP_SIZE,
    MIN_GROUPS,
    BehaviorBaseline,
    MeasureBaseline,
)
from gap_monitor.checks.agents.measures import MEASURES, MIN_AGENTS, Limits, Measure, Pair
from gap_monitor.checks.agents.reception import Reception, ReceptionState
from gap_monitor.checks.base import BlindSpot, Check, CheckInput, CheckResult, Coverage, Untestable
from gap_monitor.config.modes import CheckGroup
from gap_monitor.config.schema import Config
from gap_monitor.signals.frame import JobResult
from gap_monitor.signals.requests import Relearn, Request
from gap_monitor.twin.agents.crowd import Crowd, CrowdState
from gap_monitor.twin.agents.forecasts import Forecasts
from gap_monitor.twin.agents.scene import Scene
from gap_monitor.utils.state import ComponentState

#: What alerts and baselines call each kind of agent.
AGENTS = ("people", "vehicles")
#: The least s between two groups that are learned, so that a baseline is not of one moment's crowd.
GROUP_PERIOD = 4.0
#: s. Within this time an agent's new sample replaces its last. After it, the agent counts again.
RENEWAL_TIME = 20.0
#: The fewest different agents from which a baseline is learned.
MIN_DIFFERENT = 3
#: A change is sought in the last group of agents, and in this many.
LONG_WINDOW = 3 * GROUP_SIZE
#: A change has ended once it is under this share of its threshold.
RELEASE_SHARE = 0.6
_CHANGE_TEXTS = {
    "speed": "{agents} move at {size:.2g} times their usual speed",
    "giving_way": "{agents} give way in {percent:.0f} fewer of 100 conflicts than usual",
    "clearance": "{agents} pass {less:.2g} m closer than usual",
    "time_to_collision": "{agents} come {less:.2g} s nearer to a collision than usual",
}
_STANDING_TEXTS = {
    "speed": "{agents} move at {size:.2g} times the speed of the twin's",
    "giving_way": "{agents} give way in {percent:.0f} fewer of 100 conflicts than the twin's",
    "clearance": "{agents} pass {less:.2g} m closer than the twin's",
    "time_to_collision": "{agents} come {less:.2g} s nearer to a collision than the twin's",
}


@dataclass
class Recent:
    """The last samples of one measure. Each is learned once a group has followed with no alert."""

    pairs: list[Pair] = field(default_factory=list)
    numbers: list[int] = field(default_factory=list)  # Of the agents.
    times: list[float] = field(default_factory=list)  # ``BehaviorState.seconds`` as each came.
    passed: list[Pair] = field(default_factory=list)  # Towards the baseline's next group.
    count: int = 0  # Of the samples since the last group.
    learned_at: float = 0.0  # ``BehaviorState.seconds`` then.
    departure: float | None = None  # From the baseline, while that is a change.

    def windows(self, size: int) -> list[list[Pair]]:
        """The last ``size`` pairs, and the same without each agent that is in them repeatedly."""
        last = list(zip(self.numbers, self.pairs, strict=True))[-size:]
        repeated = [number for number, count in Counter(self.numbers[-size:]).items() if count > 1]
        return [[pair for n, pair in last if n != left_out] for left_out in (None, *repeated)]


@dataclass
class BehaviorState(ComponentState):
    crowd: CrowdState
    reception: ReceptionState
    baseline: BehaviorBaseline
    given: list[str]  # The keys that the user's baseline has. Nothing is added to those.
    recent: dict[str, Recent] = field(default_factory=dict)  # By the baseline's keys.
    seconds: float = 0.0  # Of scenes so far.


class BehaviorCheck(Check):
    """Finds agents that hurry, pass closer or give way less. One odd agent is no gap."""

    name = "behavior"
    group = CheckGroup.AGENTS
    state: BehaviorState

    def __init__(self, config: Config, baseline: BehaviorBaseline, *, is_final: bool) -> None:
        assert config.agents is not None
        self._budget, self._max_count = config.false_alert_share, config.agents.max_count
        self._crowd, self.forecasts = Crowd(config.agents), Forecasts(config.agents)
        self._reception = Reception(config.agents, range(len(config.agents.topics)))
        given = [key for key, known in baseline.items() if is_final and known.is_enough]
        self.state = BehaviorState(self._crowd.state, self._reception.state, baseline, given)
        self._limits: dict[str, tuple[MeasureBaseline, Limits]] = {}
        self._verdict: CheckResult | None = None  # It holds until the next sample.

    def receive(self, time: int, event: JobResult | Request) -> None:
        if isinstance(event, Relearn):
            self.state.baseline, self.state.given, self.state.recent = {}, [], {}
            self._verdict = None

    def reset(self) -> None:
        self._reception.reset()

    def step(self, inputs: CheckInput) -> CheckResult:
        if inputs.agents.scene:
            self._take(inputs.agents.scene)
        findings, coverage = self._verdict = self._verdict or self._judge()
        spots = list(self._reception.step(inputs.frame))
        if inputs.agents.is_crowded:
            why = f"there are over {self._max_count}"
            spots.append(BlindSpot("the agents", why, remedy="Raise agents.max_count."))
        if not spots:
            return self._verdict
        return CheckResult(findings, coverage._replace(blind_spots=(*spots, *coverage.blind_spots)))

    def untestable(self) -> list[Untestable]:
        known = {
            key.partition("/")[2] for key, each in self.state.baseline.items() if each.is_enough
        }
        count = (MIN_GROUPS + 1) * GROUP_SIZE
        return [
            Untestable(measure.cause, f"about {count} agents that meet the robot, to learn from")
            for measure in MEASURES
            if measure.name not in known
        ]

    def learned(self) -> BehaviorBaseline:
        """The baseline with the last samples too, for a run that the user says was ordinary."""
        baseline = dict(self.state.baseline)
        for key, recent in self.state.recent.items():
            if len(set(recent.numbers)) < MIN_DIFFERENT:
                continue
            pairs = recent.passed + recent.pairs[-GROUP_SIZE:]
            for start in range(0, len(pairs) - MIN_GROUP_SIZE + 1, GROUP_SIZE):
                group = pairs[start : start + GROUP_SIZE]
                baseline[key] = self._with_group(
                    baseline.get(key), group, recent, is_last=not start
                )
        return baseline

    def _take(self, scene: Scene) -> None:
        state = self.state
        state.seconds += scene.seconds
        self.forecasts.step(scene)
        changed = {}
        for measure, kind, number, real, sim in self._crowd.step(scene, scene.robot).tolist():
            key = f"{AGENTS[int(kind)]}/{MEASURES[int(measure)].name}"
            self._add(key, int(number), (real, sim))
            changed[key] = MEASURES[int(measure)]
        for key, measure_changed in changed.items():
            self._test(key, measure_changed)
            self._verdict = None

    def _add(self, key: str, number: int, pair: Pair) -> None:
        state = self.state
        recent = state.recent.get(key) or state.recent.setdefault(key, Recent())
        for index, known_number in enumerate(recent.numbers):
            if known_number == number and state.seconds - recent.times[index] < RENEWAL_TIME:
                recent.pairs[index] = pair
                return
        recent.count += 1
        recent.numbers.append(number)
        recent.times.append(state.seconds)
        recent.pairs.append(pair)
        if len(recent.pairs) <= GROUP_SIZE:
            return
        recent.passed = [*recent.passed[1 - GROUP_SIZE :], recent.pairs[-1 - GROUP_SIZE]]
        del recent.numbers[:-LONG_WINDOW], recent.times[:-LONG_WINDOW], recent.pairs[:-LONG_WINDOW]
        if len(set(recent.numbers)) < MIN_DIFFERENT:
            return
        known = state.baseline.get(key)
        is_due = (
            len(recent.passed) == GROUP_SIZE and state.seconds - recent.learned_at > GROUP_PERIOD
        )
        if is_due and key not in state.given and not (known and len(known.groups) == MAX_GROUPS):
            # A new dictionary tells the node that there is something to save.
            state.baseline = state.baseline | {key: self._with_group(known, recent.passed, recent)}
            recent.passed, recent.count, recent.learned_at = [], 0, state.seconds

    def _with_group(
        self,
        known: MeasureBaseline | None,
        group: list[Pair],
        recent: Recent,
        *,
        is_last: bool = True,
    ) -> MeasureBaseline:
        known = known or MeasureBaseline()
        return MeasureBaseline(
            groups=(*known.groups, tuple(group))[:MAX_GROUPS],
            samples=known.samples + is_last * recent.count,
            seconds=known.seconds + is_last * (self.state.seconds - recent.learned_at),
        )

    def _limits_of(self, key: str, measure: Measure) -> Limits | None:
        known = self.state.baseline.get(key)
        if not (known and known.is_enough):
            return None
        if key not in self._limits or self._limits[key][0] is not known:
            self._limits[key] = known, Limits.of(measure, known, self._budget)
        return self._limits[key][1]

    def _test(self, key: str, measure: Measure) -> None:
        recent, limits = self.state.recent[key], self._limits_of(key, measure)
        if limits and len(recent.pairs) >= MIN_AGENTS:
            share = 1.0 if recent.departure is None else RELEASE_SHARE
            changes = (limits.change(recent.windows(n), share) for n in (GROUP_SIZE, LONG_WINDOW))
            recent.departure = next(filter(None, changes), None)
        if any(other.departure is not None for other in self.state.recent.values()):
            for other in self.state.recent.values():
                other.passed = []

    def _judge(self) -> CheckResult:
        findings, spots, untested = [], [], []
        for agents, measure, key in _keys():
            recent, limits = self.state.recent.get(key), self._limits_of(key, measure)
            if recent and recent.departure is not None:
                findings.append(
                    _finding(measure.cause, _CHANGE_TEXTS, agents, measure, recent.departure)
                )
            if not (limits and recent and len(recent.pairs) >= MIN_AGENTS):
                untested.append((measure.cause, agents))
            if not limits:
                untested.append((f"standing_{measure.cause}", agents))
                if recent and measure.is_speed:
                    spots.append(
                        BlindSpot(f"the {agents}", "too few have been seen for a baseline")
                    )
            elif limits.standing_gap:
                rule = f"standing_{measure.cause}"
                gap = _finding(rule, _STANDING_TEXTS, agents, measure, limits.standing_gap)
                findings.append(gap._replace(expected=key in self.state.given))
        scopes = Scope.BEHAVIOR, Scope.AGENT_MODEL
        return CheckResult(findings, Coverage.of(*scopes, blind_spots=spots, untested=untested))


def _keys() -> Iterator[tuple[str, Measure, str]]:
    for agents in AGENTS:
        for measure in MEASURES:
            yield agents, measure, f"{agents}/{measure.name}"


def _finding(
    rule: str, texts: dict[str, str], agents: str, measure: Measure, gap: float
) -> Finding:
    size = gap
    if measure.is_speed:  # Both gaps are shares of the usual real speed.
        size = 1 + gap if texts is _CHANGE_TEXTS else 1 / max(1 - gap, 1e-3)
    text = texts[measure.name].format(
        agents=agents.title(), size=size, less=-gap, percent=-100 * gap
    )
    return Finding(rule, agents, text, size, measure.unit)
