"""The monitor's health in one word, and the causes that it could not have detected so far."""

from gap_monitor.alerts.alert import Kind
from gap_monitor.alerts.causes import Label
from gap_monitor.alerts.rules import CAUSE_LABELS
from gap_monitor.checks.base import Untestable
from gap_monitor.checks.dynamics.check import DynamicsCheck
from gap_monitor.checks.perception.check import PerceptionCheck
from gap_monitor.checks.worker import judge_worker
from gap_monitor.config.modes import CheckGroup
from gap_monitor.monitor.monitor import Monitor
from gap_monitor.signals.time import SECOND, nanoseconds
from gap_monitor.utils.enums import StrEnum

#: The health becomes ``waiting`` once the last prediction is older than both ``PREDICTION_TIMEOUT``
#: (ns) and ``PREDICTION_TIMEOUT_HORIZONS`` horizons: the last verdict is then too old to show.
PREDICTION_TIMEOUT = SECOND // 2
PREDICTION_TIMEOUT_HORIZONS = 3
#: Causes of ``data`` alerts under which the monitor still sees the robot.
_NOT_BLINDING = ("disk", "overloaded", "worker_down")
#: The sort rank of untestable causes, by label, so that the broadest causes are listed first.
_LISTING_ORDER = {Label.OTHER: 0, Label.CONTRACT: 1}


class Health(StrEnum):
    """The ``state`` of ticks and diagnostics. Only ``healthy`` means that all is well."""

    WAITING = "waiting"  # There are no state and commands to predict from.
    LEARNING = "learning"  # There is no baseline yet, so a change would go unnoticed.
    HEALTHY = "healthy"
    LIMITED = "limited"  # No alert is open, but part of the robot cannot be judged.
    GAP = "gap"  # An alert on the robot is open.
    PAUSED = "paused"  # By the operator or the mode.
    STALE = "stale"  # The data cannot be judged.
    OVERLOADED = "overloaded"  # The monitor cannot keep up.


def health_of(monitor: Monitor) -> Health:
    """The state as of the last tick. ``healthy`` needs no open alert, and no blind spot."""
    alerts = monitor.alerts
    serious = [alert for alert in alerts.open if alert.needs_attention]
    has_started = monitor.gate.ticks > 0
    if alerts.has_open("overloaded"):
        return Health.OVERLOADED
    if has_started and not monitor.modes.enabled:
        return Health.PAUSED
    if alerts.has_open("stale", "invalid"):
        return Health.STALE
    if any(alert.kind is not Kind.DATA for alert in serious):
        return Health.GAP
    if any(alert.cause not in _NOT_BLINDING for alert in serious):
        return Health.STALE
    if alerts.has_open("degraded", "unjudged"):
        return Health.OVERLOADED
    if judge_worker(monitor.state.worker).coverage.blind_spots or alerts.has_open("worker_down"):
        return Health.LIMITED
    if not has_started or CheckGroup.TWIN in monitor.modes.enabled:
        if not _has_recent_prediction(monitor):
            return Health.WAITING
        if is_learning_dynamics(monitor) or unlearned_sensors(monitor):
            return Health.LEARNING
    return Health.LIMITED if monitor.blind_spots else Health.HEALTHY


def is_learning_dynamics(monitor: Monitor) -> bool:
    """Whether the change detector has no baseline, or one of rest that is about to be replaced."""
    dynamics = monitor.check(DynamicsCheck)
    is_outgrown = not dynamics.applicable_baseline and monitor.background.learning_progress < 1
    return not dynamics.baseline or is_outgrown or dynamics.state.is_adopting


def _has_recent_prediction(monitor: Monitor) -> bool:
    horizons = nanoseconds(PREDICTION_TIMEOUT_HORIZONS * monitor.config.horizon)
    predicted_at = monitor.predictor.predicted_at
    if predicted_at is None:
        return False
    return monitor.state.time - predicted_at <= max(PREDICTION_TIMEOUT, horizons)


def unlearned_sensors(monitor: Monitor) -> list[str]:
    """The topics of the range sensors and cameras that are checked, but have no baseline yet."""
    if CheckGroup.PERCEPTION not in monitor.modes.enabled:
        return []
    return monitor.check(PerceptionCheck).still_learning


def untestable_causes(monitor: Monitor) -> list[Untestable]:
    causes = [cause for check in monitor.checks for cause in check.untestable()]
    last = len(_LISTING_ORDER)
    return sorted(causes, key=lambda entry: _LISTING_ORDER.get(CAUSE_LABELS[entry.cause], last))
