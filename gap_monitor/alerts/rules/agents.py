"""The rules for people, vehicles and peers, in ``checks.agents``."""

from functools import partial

from gap_monitor.alerts.alert import Kind, Level
from gap_monitor.alerts.causes import Label
from gap_monitor.alerts.rules.rule import RELEASE_INTERMITTENT, RELEASE_WINDOWED, Rule
from gap_monitor.alerts.scope import Scope

_rule = partial(Rule, level=Level.WARN, label=Label.BEHAVIOR)

#: By cause: what people or vehicles do, and the remedy for a change in that.
_OF_CROWDS = {
    "agent_speed": ("move faster or slower", "Slow the robot until you know why."),
    "giving_way": ("give way to the robot less", "Check its lights and horn, and slow it down."),
    "clearance": ("pass the robot closer", "Look for a narrowed way, and slow the robot."),
    "time_to_collision": ("head for the robot for longer", "Look for blind corners, and slow it."),
}
#: By cause: what is wrong with a unit of a swarm, and the remedy.
_OF_UNITS = {
    "odd_unit": (
        "A peer strays from its twin as the others do not",
        "Check its motors, battery and load, and its own monitor.",
    ),
    "slow_link": (
        "A peer's messages are far older on arrival than the others'",
        "Check its radio, and that its clock is in step.",
    ),
}

RULES = {
    **{
        cause: _rule(
            scope=Scope.BEHAVIOR,
            kind=Kind.CHANGE,
            cause=cause,
            release=RELEASE_WINDOWED,
            meaning=f"People or vehicles {what} than in the baseline.",
            remedy=remedy,
        )
        for cause, (what, remedy) in _OF_CROWDS.items()
    },
    **{
        f"standing_{cause}": _rule(
            scope=Scope.AGENT_MODEL,
            kind=Kind.STANDING,
            cause=cause,
            release=RELEASE_INTERMITTENT,
            meaning=f"People or vehicles {what} than the twin's.",
            remedy="Run gap-monitor fit, and train with its ranges.",
        )
        for cause, (what, _) in _OF_CROWDS.items()
    },
    **{
        f"{prefix}{cause}": _rule(
            scope=Scope.SWARM,
            kind=kind,
            cause=cause,
            release=RELEASE_INTERMITTENT,
            meaning=f"{what}{since}.",
            remedy=remedy,
        )
        for cause, (what, remedy) in _OF_UNITS.items()
        for prefix, kind, since in (
            ("", Kind.CHANGE, ""),
            ("standing_", Kind.STANDING, ", from the start"),
        )
    },
    "near_miss": _rule(
        scope=Scope.SWARM,
        kind=Kind.CHANGE,
        cause="near_miss",
        release=RELEASE_WINDOWED,
        meaning="Two units of a swarm came too close, and their twins did not.",
        remedy="Widen the formation, and check both units.",
    ),
}
