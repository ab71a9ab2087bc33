"""Judging one side of an episode by the config's rules: success, and events such as falls."""

import math
from dataclasses import dataclass, field

from gap_monitor.checks.vitals.fall import FALLEN_TILT
from gap_monitor.episodes.task import EVENTS, Task
from gap_monitor.signals.conditions import Predicate
from gap_monitor.utils.jit import Floats
from gap_monitor.utils.state import ComponentState

#: Tolerance in s on ``episodes.hold``, because a sum of tick lengths may fall just short of it by
#: rounding.
HOLD_ROUNDING = 1e-9


@dataclass
class EventTally:
    """How often and for how long the rule of one event, such as a fall, has held."""

    holds: bool = False  # Whether the rule held on the last tick on which it could be judged.
    count: int = 0  # Times that the rule came true.
    seconds: float = 0.0  # The total time for which the rule held.


@dataclass
class OutcomeState(ComponentState):
    case_id: str = ""
    seconds: float = 0.0  # Since the episode's start.
    success_since: float | None = None  # When the success rule came true, if it still holds.
    is_judged: bool = False  # Whether the success rule has ever had the signals that it needs.
    #: Whether the success rule has held for ``episodes.hold``. Once true, this stays true.
    has_succeeded: bool = False
    #: The tallies by metric name, for the events whose rule has had the signals that it needs.
    events: dict[str, EventTally] = field(default_factory=dict)


class EpisodeOutcome:
    """Tracks one side's success and counts its events, on rows from ``evaluator.signal_row``."""

    def __init__(self, task: Task) -> None:
        self._task = task
        rules = {metric: task.rules[event.rule] for metric, event in EVENTS.items()}
        rules["falls"] = rules["falls"] or _tilt_rule(task.names)
        self._event_rules = {metric: rule for metric, rule in rules.items() if rule}
        self.state = OutcomeState()

    def start(self, case_id: str) -> None:
        state = self.state
        state.case_id = case_id
        state.seconds = 0.0
        state.success_since = None
        state.is_judged = False
        state.has_succeeded = False
        state.events = {}

    @property
    def is_pending(self) -> bool:
        """Whether success can be judged, and has not come yet."""
        return self.state.is_judged and not self.state.has_succeeded

    def step(self, seconds: float, row: Floats) -> None:
        self.step_success(seconds, row)
        events = self.state.events
        for metric, rule in self._event_rules.items():
            holds = rule(row)
            if holds is None:
                continue
            if metric not in events:
                events[metric] = EventTally()
            tally = events[metric]
            if holds:
                tally.seconds += seconds
                if not tally.holds:
                    tally.count += 1
            tally.holds = holds

    def step_success(self, seconds: float, row: Floats) -> None:
        """Judge only the success rule on a tick, without counting events."""
        state = self.state
        state.seconds += seconds
        rule = self._task.success_rule(state.case_id)
        if state.has_succeeded or not rule or (holds := rule(row)) is None:
            return
        state.is_judged = True
        state.success_since = (state.success_since or state.seconds) if holds else None
        if state.success_since:
            held = state.seconds - state.success_since
            state.has_succeeded = held >= self._task.settings.hold - HOLD_ROUNDING

    def results(self) -> dict[str, float]:
        state = self.state
        metrics = {metric: float(tally.count) for metric, tally in state.events.items()}
        if event_count := sum(metrics.values()):
            event_seconds = sum(tally.seconds for tally in state.events.values())
            metrics["recovery_time"] = event_seconds / event_count
        if state.is_judged:
            metrics["success"] = float(state.success_since is not None)
        if state.success_since is not None:
            metrics["time_to_complete"] = state.success_since
        return metrics


def _tilt_rule(names: list[str]) -> Predicate | None:
    """The default rule for falls, a tilt beyond ``FALLEN_TILT``; None if the base cannot tilt."""
    if "base/orientation_x" not in names:
        return None
    roll, pitch = names.index("base/orientation_x"), names.index("base/orientation_y")

    def has_fallen(row: Floats) -> bool | None:
        cos_tilt = math.cos(row[roll]) * math.cos(row[pitch])
        return None if math.isnan(cos_tilt) else cos_tilt < math.cos(FALLEN_TILT)

    return has_fallen
