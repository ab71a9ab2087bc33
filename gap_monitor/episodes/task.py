"""What the robot is asked to do and how that is scored: cases, rules and metrics."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple

from gap_monitor.config.conditions import Condition
from gap_monitor.config.episodes import CaseConfig
from gap_monitor.config.load import load_panel
from gap_monitor.config.schema import Config
from gap_monitor.episodes.force_metrics import force_columns
from gap_monitor.signals.conditions import Predicate, all_of, qualified
from gap_monitor.signals.layout import Layout
from gap_monitor.utils.errors import InputError, unknown
from gap_monitor.utils.files import digest
from gap_monitor.utils.user_code import load_function


class Metric(NamedTuple):
    """A metric's description. Its fields, in this order, enter the ``metric_hash`` of records."""

    unit: str
    definition: str  # In words; for a user's metric, the hash of its code.
    better: str = "less"  # Or ``more``.


class CountedEvent(NamedTuple):
    """Something that goes wrong in an episode. A rule or a mode can report it."""

    rule: str  # Its key under ``episodes`` in the config.
    mode: str  # The name of the mode that stands for it.


#: The built-in metrics. Editing any entry, even its text, changes the ``metric_hash`` of records.
METRICS = {
    "success": Metric("", "1 if the rule held or the operator said so, else 0", "more"),
    "time_to_complete": Metric("s", "Until the success rule began to hold"),
    "tracking_error": Metric("rad or m", "Rms of joint position minus its goal, or else command"),
    "final_error": Metric("rad or m", "The same, on the last tick"),
    "position_error": Metric("m", "Rms distance of the base from its goal"),
    "velocity_error": Metric("m/s", "Rms of the base's velocity minus its goal, or else command"),
    "turn_error": Metric("rad/s", "The same, for its angular velocity"),
    "energy": Metric("J", "Integral of the sum over joints of abs(effort * velocity)"),
    "peak_effort": Metric("N m or N", "Largest abs(effort) of any joint"),
    "peak_speed": Metric("rad/s or m/s", "Largest abs(velocity) of any joint"),
    "saturation_share": Metric("", "Share of the time with an effort or throttle at 98% or more"),
    "action_jerk": Metric("per s³", "Rms third derivative of the commands, one for each tick"),
    "collisions": Metric("", "Times that the rule came true, or the mode collision began"),
    "falls": Metric("", "Times that the rule came true, or the mode fallen began"),
    "safety_stops": Metric("", "Times that the rule came true, or the mode emergency_stop began"),
    "recovery_time": Metric("s", "Mean time for which one of those rules then stayed true"),
}
#: The further metrics of a robot that has sensors of force or touch.
FORCE_METRICS = {
    "peak_wrist_force": Metric(
        "N", "Largest change of a force-torque sensor's force from its first"
    ),
    "peak_contact_force": Metric("N", "Largest normal force on any pad or foot"),
    "mean_contact_force": Metric("N", "Mean of the sum of those normal forces"),
}
#: Those of a robot among people or vehicles, and of one in a swarm.
CROWD_METRICS = {
    "agent_speed": Metric("m/s", "Mean speed of the people and vehicles that move"),
    "clearance": Metric("m", "Least free space between the robot and any of them", "more"),
    "time_to_collision": Metric("s", "Least, at constant velocities, and 5 at most", "more"),
    "giving_way": Metric(
        "", "Share of the conflicts that their own moves would have settled", "more"
    ),
}
SWARM_METRICS = {
    "spacing": Metric("m", "Least distance between any two units", "more"),
    "formation_error": Metric("m", "Rms distance of the units from their goals, less their mean"),
    "near_misses": Metric("", "Times that two units came within agents.near_miss"),
    "peer_delay": Metric("s", "Mean age of the slowest peer's messages on arrival"),
}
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
