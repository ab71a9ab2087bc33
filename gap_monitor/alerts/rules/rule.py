"""What a rule consists of, and the release times that rules choose from."""

from dataclasses import dataclass

from gap_monitor.alerts.alert import Kind, Level
from gap_monitor.alerts.causes import Label
from gap_monitor.alerts.scope import Scope


@dataclass(frozen=True, kw_only=True)
class Rule:
    """How one kind of finding becomes an alert."""

    scope: Scope
    kind: Kind
    level: Level
    cause: str  # The name that operators and records see. Several rules may share a cause.
    label: Label  # The same in all rules of one cause.
    onset: float = 0.0  # Seconds that the finding must last, on every tick, to raise the alert.
    release: float = 0.0  # Seconds that the finding must be absent to clear the alert.
    meaning: str  # The rule's description in the generated docs.
    remedy: str  # Ends the alert's message, in at most 80 characters.
    #: Whether this fault also disturbs the step twin. If so, a change that starts together with the
    #: fault is treated as the fault's effect, and raises no alert of its own.
    explains_change: bool = False
    #: Whether a change is its effect however much later it starts, as that effect may be slight.
    explains_later_changes: bool = False
    #: Rules whose faults also give this finding. While one of those has an alert, or comes
    #: earlier in the tick, this raises none.
    explained_by: tuple[str, ...] = ()
    #: Whether no healthy robot can show this, whatever its model. While such a finding holds,
    #: nothing is learned. ``baseline`` refuses a log that has one, and ``check`` fails on it.
    rules_out_health: bool = False
    #: Whether a baseline would take this fault for normal, so that none is learned while it lasts.
    pauses_learning: bool = False


# Release times, all in s.

#: One window of the check that compares position with velocity.
RELEASE_ONE_WINDOW = 0.25
#: For a fault of single messages, so that bad messages scattered among good ones give one alert.
RELEASE_PER_MESSAGE = 0.5
#: For an estimate that is renewed about twice a second, so that one low value clears nothing.
RELEASE_WINDOWED = 1.0
#: For a range sensor or camera. Each is reported on once a second, so this spans one missed report.
RELEASE_SENSOR = 1.5
#: For a fault that shows only in some poses or some pictures.
RELEASE_SITUATIONAL = 3.0
#: For a fault that shows in bursts or only just above its threshold, so that it stays one alert.
RELEASE_INTERMITTENT = 5.0
#: For a fault that shows only while the sensor faces part of the scene.
RELEASE_VIEW_DEPENDENT = 10.0
