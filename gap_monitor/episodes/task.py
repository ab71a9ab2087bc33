"""What the robot is asked to do and how that is scored: cases, rules and metrics."""

from collections.abc import Callable
from typing import Any, NamedTuple

from gap_monitor.config.conditions import Condition
from gap_monitor.config.episodes import Case
from gap_monitor.config.load import load_panel
from gap_monitor.config.schema import Config
from gap_monitor.signals.conditions import Predicate, all_of, qualified
from gap_monitor.signals.layout import Layout
from gap_monitor.utils.errors import InputError, unknown
from gap_monitor.utils.files import digest
from gap_monitor.utils.user_code import load_function


class Metric(NamedTuple):
    unit: str
    definition: str
    better: str = "less"


#: Editing one changes the hash that records carry.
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
#: By metric, the config's key for its rule, and the mode that stands for it.
EVENTS = {
    "collisions": ("collision", "collision"),
    "falls": ("fall", "fallen"),
    "safety_stops": ("safety_stop", "emergency_stop"),
}
#: The groups of a side's row, end to end. One NaN follows them.
ROW = ("state", "command", "goal")


class Task:
    """Raises ``InputError`` on a wrong rule, panel or function."""

    def __init__(self, config: Config, layout: Layout, *, allow_code: bool = False) -> None:
        self.settings = settings = config.episodes
        self.names = qualified(layout, ROW)
        self.panel = load_panel(settings.panel) if settings.panel else None
        self.cases = {case.id: case for case in self.panel.cases} if self.panel else {}
        self.panel_hash = self.panel.hash if self.panel else ""
        if not self.panel_hash.startswith(settings.panel_hash or ""):
            found = f"the hash {self.panel_hash[:12]}" if self.panel else "no panel"
            raise InputError(
                f"episodes.panel_hash is {settings.panel_hash}, but there is {found}. "
                "Restore the panel, or start a new series with the new hash"
            )
        for case in self.cases.values():
            given = [("start", case.start, layout.state)]
            given += [("goal", stage, ("at", *layout.goal)) for stage in case.goal]
            for key, names, valid in given:
                for name in (name for name in names if name not in valid):
                    raise InputError(f"case {case.id}: {key}: {unknown('signal', name, valid)}")
        keys = ("start", "end", "success", *(key for key, _ in EVENTS.values()))
        self.rules = {key: self._rule(f"episodes.{key}", getattr(settings, key)) for key in keys}
        self._successes = {
            name: self._rule(f"case {name}: success", case.success)
            for name, case in self.cases.items()
        }
        self.metrics = dict(METRICS)
        self.functions: dict[str, Callable[..., Any]] = {}
        for name, own in settings.metrics.items():
            if name in METRICS:
                raise InputError(f"episodes.metrics: {name} is built in; choose another name")
            if allow_code:
                self.functions[name], code = load_function(f"episodes.metrics.{name}", own.callable)
                self.metrics[name] = Metric(own.unit, code, own.better)
        rules = settings.model_dump(include={"hold", *keys[2:]}, exclude_defaults=True)
        self.metric_hash = digest([self.metrics, rules])

    def _rule(self, key: str, texts: tuple[str, ...]) -> Predicate | None:
        conditions = [Condition.parse(text) for text in texts]
        if any(own.function == "silent" for own in conditions):
            raise InputError(f"{key}: the twin has no topics, so silent() is only for modes")
        return all_of(key, conditions, self.names) if conditions else None

    def case(self, name: str) -> Case:
        """The panel's, or one with all defaults."""
        return self.cases.get(name) or Case.model_construct(id=name)

    def duration(self, name: str) -> float:
        return self.case(name).duration or self.settings.duration

    def success(self, name: str) -> Predicate | None:
        return self._successes.get(name) or self.rules["success"]
