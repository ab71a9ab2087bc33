"""The rules for the monitor's own troubles."""

from gap_monitor.alerts.alert import Kind, Level
from gap_monitor.alerts.causes import Label
from gap_monitor.alerts.rules.rule import (
    RELEASE_WINDOWED,
    Rule,
)
from gap_monitor.alerts.scope import Scope

RULES = {
    "twin_diverged": Rule(
        scope=Scope.TWIN,
        kind=Kind.DATA,
        level=Level.ERROR,
        cause="twin_diverged",
        label=Label.MONITOR,
        release=RELEASE_WINDOWED,
        meaning="A twin's simulation blew up.",
        remedy="Check the gains, the units of state and commands, and the time step.",
    ),
    "policy_error": Rule(
        scope=Scope.POLICY_RUNS,
        kind=Kind.DATA,
        level=Level.ERROR,
        cause="policy_error",
        label=Label.MONITOR,
        release=RELEASE_WINDOWED,
        meaning="The monitor's copy of the policy raised or returned no usable action.",
        remedy="Check the policy and its observation in the config.",
    ),
    "overloaded": Rule(
        scope=Scope.INPUT,
        kind=Kind.DATA,
        level=Level.WARN,
        cause="overloaded",
        label=Label.MONITOR,
        release=RELEASE_WINDOWED,
        meaning="The monitor fell behind and skipped ticks.",
        remedy="Lower rate or twin.horizon, or free some CPU.",
    ),
    "degraded": Rule(
        scope=Scope.INPUT,
        kind=Kind.DATA,
        level=Level.WARN,
        cause="overloaded",
        label=Label.MONITOR,
        meaning="The monitor has little time to spare, so has stopped episodes and displays.",
        remedy="Lower rate or twin.horizon, or free some CPU.",
    ),
    "worker_down": Rule(
        scope=Scope.INPUT,
        kind=Kind.DATA,
        level=Level.WARN,
        cause="worker_down",
        label=Label.MONITOR,
        release=RELEASE_WINDOWED,
        meaning="The worker has died, hangs or gets no CPU time, and is being restarted. Meanwhile "
        "nothing is learned or diagnosed, and no scan or picture is judged.",
        remedy="If this lasts or recurs, read the node's log, and free some memory and CPU.",
    ),
    "disk": Rule(
        scope=Scope.INPUT,
        kind=Kind.DATA,
        level=Level.WARN,
        cause="disk",
        label=Label.MONITOR,
        meaning="Records or replays cannot be written. Monitoring goes on.",
        remedy="Free some space, or choose another output folder.",
    ),
    "foreign_baseline": Rule(
        scope=Scope.BASELINE,
        kind=Kind.STANDING,
        level=Level.WARN,
        cause="foreign_baseline",
        label=Label.MONITOR,
        meaning="The baseline was learned on another unit, whose wear counts as healthy here.",
        remedy="Learn a baseline on this unit, or correct the config's name.",
    ),
}
