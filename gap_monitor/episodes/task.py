"""What the robot is asked to do and how that is scored: cases, rules and metrics."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple

from gap_monitor.config.conditions import Condition
from gap_monitor.config.episodes import CaseConfig
from gap_monitor.config.load import load_panel
from gap_monitor.config.schema import Config
from gap_monitor.episodes.force_metrics import force_columns
from gap_monitor.episodes.metric_table import (
    CROWD_METRICS,
    FORCE_METRICS,
    METRICS,
    SWARM_METRICS,
    Metric,
)
from gap_monitor.signals.conditions import Predicate, all_of, qualified
from gap_monitor.signals.layout import Layout
from gap_monitor.utils.errors import InputError, unknown
from gap_monitor.utils.files import digest
from gap_monitor.utils.user_code import load_function


class CountedEvent(NamedTuple):
    """Something that goes wrong in an episode. A rule or a mode can report it."""

    rule: str  # Its key under ``episodes`` in the config.
    mode: str  # The name of the mode that stands for it.


#: The counted events, by the name of the metric that counts each.
EVENTS = {
    "collisions": CountedEvent(rule="collision", mode="collision"),
    "falls": CountedEvent(rule="fall", mode="fallen"),
    "safety_stops": CountedEvent(rule="safety_stop", mode="emergency_stop"),
}

#: The groups of signals that ``evaluator.signal_row`` concatenates, in order.
_ROW_GROUPS = ("state", "command", "goal")
#: The rules that decide metrics, as against those that only cut a run into episodes.
_SCORING_RULES = ("success", *(event.rule for event in EVENTS.values()))


class Task:
    """The cases, compiled rules and metrics that the config's ``episodes`` section defines.

    The constructor raises ``InputError`` on an invalid rule, panel or metric function.
    """

    def __init__(self, config: Config, layout: Layout, *, allow_code: bool = False) -> None:
        self.settings = settings = config.episodes
        #: The names of the columns of an ``evaluator.signal_row``.
        self.names = qualified(layout, _ROW_GROUPS)
        self.panel = load_panel(settings.panel) if settings.panel else None
        self.cases = {case.id: case for case in self.panel.cases} if self.panel else {}
        self.panel_hash = self.panel.hash if self.panel else ""
        self._check_panel(layout)

        #: The compiled rules by their key under ``episodes``; None where the config has no such
        #: rule.
        self.rules = {
            key: self._compile_rule(f"episodes.{key}", getattr(settings, key))
            for key in ("start", "end", *_SCORING_RULES)
        }
        self._success_by_case = {
            case.id: self._compile_rule(f"case {case.id}: success", case.success)
            for case in self.cases.values()
        }

        self.has_forces = any(columns.size for columns in force_columns(layout))
        self.metrics = METRICS | (FORCE_METRICS if self.has_forces else {})
        if agents := config.agents:
            self.metrics |= (CROWD_METRICS if agents.topics else {}) | (
                SWARM_METRICS if agents.peers else {}
            )
        #: The user's metrics. Without ``allow_code`` there are none.
        self.functions: dict[str, Callable[..., Any]] = {}
        self._add_user_metrics(allow_code=allow_code)
        scoring = settings.model_dump(include={"hold", *_SCORING_RULES}, exclude_defaults=True)
        self.metric_hash = digest([self.metrics, scoring])

    def duration(self, case_id: str) -> float:
        """The case's duration in s, or ``episodes.duration`` if the panel gives it none."""
        case = self.cases.get(case_id)
        return case.duration if case and case.duration else self.settings.duration

    def success_rule(self, case_id: str) -> Predicate | None:
        return self._success_by_case.get(case_id) or self.rules["success"]

    def _check_panel(self, layout: Layout) -> None:
        expected_hash = self.settings.panel_hash
        if not self.panel_hash.startswith(expected_hash or ""):
            actual = f"the hash {self.panel_hash[:12]}" if self.panel else "no panel"
            raise InputError(
                f"episodes.panel_hash is {expected_hash}, but there is {actual}. "
                "Restore the panel, or start a new series with the new hash"
            )
        for case in self.cases.values():
            _check_signals(case, "start", case.start, layout.state)
            for stage in case.goal:
                _check_signals(case, "goal", stage, ("at", *layout.goal))

    def _compile_rule(self, key: str, texts: tuple[str, ...]) -> Predicate | None:
        conditions = [Condition.parse(text) for text in texts]
        if any(condition.function == "silent" for condition in conditions):
            raise InputError(f"{key}: the twin has no topics, so silent() is only for modes")
        return all_of(key, conditions, self.names) if conditions else None

    def _add_user_metrics(self, *, allow_code: bool) -> None:
        for name, metric in self.settings.metrics.items():
            if name in self.metrics:
                raise InputError(f"episodes.metrics: {name} is built in; choose another name")
            if allow_code:
                function, code_hash = load_function(f"episodes.metrics.{name}", metric.callable)
                self.functions[name] = function
                self.metrics[name] = Metric(metric.unit, code_hash, metric.better)


def _check_signals(case: CaseConfig, key: str, names: Iterable[str], valid: Sequence[str]) -> None:
    for name in names:
        if name not in valid:
            raise InputError(f"case {case.id}: {key}: {unknown('signal', name, valid)}")
