"""The operator's controls (acknowledge, pause, relearn, episodes), independent of ROS."""

from collections.abc import Callable, Sequence

from gap_monitor.alerts.alert import Alert
from gap_monitor.config.episodes import END_WORDS, FAILURE, MAX_ID, SUCCESS
from gap_monitor.config.modes import CheckGroup
from gap_monitor.monitor.monitor import Monitor
from gap_monitor.signals.requests import (
    Acknowledge,
    EndEpisode,
    Pause,
    Relearn,
    Request,
    Resume,
    StartEpisode,
)
from gap_monitor.utils.errors import InputError, unknown


class Controls:
    """Checks a request against the monitor's state, and has ``submit`` put it in the next frame.

    Each method returns what to tell the operator, or raises ``InputError`` with the refusal.
    """

    def __init__(
        self, monitor: Monitor, submit: Callable[[Request], None], restored: Sequence[Alert] = ()
    ) -> None:
        """``restored`` are the last run's open alerts, which come with the first frame."""
        self._monitor, self._submit, self._restored = monitor, submit, restored

    def acknowledge(self, alert_id: int = 0) -> str:
        """Acknowledge the open alert ``alert_id``, or all open alerts if it is 0."""
        monitor = self._monitor
        alerts = (
            monitor.alerts.open if monitor.gate.ticks else monitor.alerts.open or self._restored
        )
        open_ids = [alert.id for alert in alerts]
        listed = ", ".join(map(str, open_ids))
        if not open_ids:
            raise InputError("no alert is open")
        if alert_id and alert_id not in open_ids:
            raise InputError(f"alert {alert_id} is not open. Open: {listed}")
        self._submit(Acknowledge(alert_id))
        return f"acknowledged alert {alert_id or listed}"

    def pause(self) -> str:
        self._submit(Pause())
        return "paused: nothing is checked until resume"

    def resume(self) -> str:
        self._submit(Resume())
        return "resumed"

    def relearn(self) -> str:
        self._submit(Relearn())
        seconds = self._monitor.config.detector.learning_time
        return f"the next {seconds:g} s of motion count as healthy; changes go unnoticed until then"

    def start_episode(self, case: str = "") -> str:
        monitor, case = self._monitor, case.strip()
        cases = monitor.episodes.task.cases
        if len(case) > MAX_ID or (case and case.lower() in END_WORDS):
            raise InputError(f"a case's id has at most {MAX_ID} characters, and is no outcome")
        if case and cases and case not in cases:
            raise InputError(unknown("case", case, cases))
        if monitor.gate.ticks and CheckGroup.EPISODES not in monitor.modes.enabled:
            raise InputError(f"no episode can start: {monitor.modes.why_paused}")
        if monitor.gate.is_degraded:
            raise InputError("no episode can start: the monitor is overloaded")
        self._submit(StartEpisode(case))
        return f"starting {case or 'the next case'}"

    def end_episode(self, outcome: str = "") -> str:
        outcome, episodes = outcome.strip().lower(), self._monitor.episodes
        if outcome not in END_WORDS:
            raise InputError(unknown("outcome", outcome, (SUCCESS, FAILURE)))
        if not episodes.is_open:
            raise InputError("no episode is open; the last may have run out of time")
        self._submit(EndEpisode(outcome))
        return f"ending {episodes.case}"
