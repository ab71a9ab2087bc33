"""Which of the monitor's alerts show a wrong set-up, and which only a robot's ordinary gap."""

from dataclasses import dataclass

from gap_monitor.alerts.alert import Alert, Kind
from gap_monitor.alerts.causes import Label
from gap_monitor.checks.streams.validity import SILENCE
from gap_monitor.tools.check.items import ItemLevel, PreflightItem
from gap_monitor.tools.check.keys import ConfigKeys

#: A data alert that lasts for less than this share of the data is a glitch, and only a warning.
BRIEF_SHARE = 0.25
#: A cause that explains this share of the error is the whole of the gap. A healthy robot's gap has
#: many causes: on public recordings, a wrong strength explains 0.7 to 0.8 of it.
WHOLE_SHARE = 0.94
#: A model is another robot's if its strength or a length is off by more than these factors, or its
#: mass by this share.
MAX_FACTORS = {"actuator_strength": 1.5, "geometry": 1.15}
MAX_MASS_SHARE = 1 / 3

_SETUP_LABELS = (Label.CONTRACT, Label.SENSING)
_SETUP_CAUSES = ("dead_band", "control_rate")
#: The preflight's heading for an alert's cause. Other causes go under the alert's label.
_CHECK_BY_CAUSE = {
    "sensor_scale": "units",
    "sensor_frame": "frames",
    "control_rate": "rates",
    "sensor_stale": "topics",
    "second_commander": "topics",
}


@dataclass(frozen=True, kw_only=True)
class AlertJudge:
    keys: ConfigKeys
    seconds: float  # The length of the data.
    mass: float  # kg, of the model's moving bodies.
    tracks_positions: bool  # Whether the twin beats "nothing changes" on most joints' positions.
    unfit_ids: set[int]  # Of the alerts that no healthy robot can have.

    def item(self, alert: Alert) -> PreflightItem:
        is_pause = alert.cause == "sensor_stale" and alert.message.startswith(SILENCE)
        if self.keys.is_for_table and is_pause and alert.end is not None:
            # A table has no publisher and no network. Its logger was stopped for a while.
            text = (
                f"The log has no rows for {alert.where} from {alert.start:.0f} to {alert.end:.0f} s"
            )
            return PreflightItem.warning("topics", text, "That time is not judged.")
        check, level = _CHECK_BY_CAUSE.get(alert.cause, alert.label.value), ItemLevel.PROBLEM
        if not self._is_of_the_setup(alert):
            level = ItemLevel.WARNING
            if alert.low is not None or alert.label is Label.PERCEPTION:
                check = "gap"  # It is what the monitor is there to find.
        return PreflightItem(check, level, alert.finding, alert.remedy, self.keys.of_alert(alert))

    def _is_of_the_setup(self, alert: Alert) -> bool:
        if alert.id in self.unfit_ids:
            return True
        if not alert.needs_attention or alert.label is Label.PERCEPTION:
            return False
        if self.unfit_ids and alert.explained is not None:
            return False  # It was fitted to data that have a plainer fault, which is the problem.
        is_standing = alert.kind is Kind.STANDING
        if alert.cause == "gains" and alert.explained is not None:
            # Where a published model is far from the robot, the gains stand in for all its errors.
            # The trial of other gains then decides.
            return is_standing and self.tracks_positions
        if is_standing and (alert.label in _SETUP_LABELS or alert.cause in _SETUP_CAUSES):
            return True
        if alert.low is not None:  # The diagnosis has fitted it.
            return is_standing and (alert.explained or 0) >= WHOLE_SHARE and self._is_gross(alert)
        duration = (alert.end or self.seconds) - alert.start
        return not (alert.kind is Kind.DATA and duration < BRIEF_SHARE * self.seconds)

    def _is_gross(self, alert: Alert) -> bool:
        size = alert.estimate or 0.0
        if limit := MAX_FACTORS.get(alert.cause):
            return not 1 / limit < size < limit
        return alert.cause == "payload" and abs(size) > MAX_MASS_SHARE * self.mass
