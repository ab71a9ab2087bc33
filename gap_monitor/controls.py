"""The operator's controls, free of ROS. Each returns what to tell them, or raises InputError."""

from collections.abc import Callable

from gap_monitor.config.episodes import END_WORDS, FAILURE, MAX_ID, SUCCESS
from gap_monitor.errors import InputError, unknown
from gap_monitor.monitor import Monitor
from gap_monitor.streams import requests
from gap_monitor.streams.requests import request


class Controls:
    """``ask`` puts a request in the monitor's next frame."""

    def __init__(self, monitor: Monitor, ask: Callable[[str], None]) -> None:
        self._monitor, self._ask = monitor, ask

    def acknowledge(self, number: int = 0) -> str:
        known = [str(alert["id"]) for alert in self._monitor.alerts.open]
        if not known:
            raise InputError("no alert is open")
        if number and str(number) not in known:
            raise InputError(f"alert {number} is not open. Open: {', '.join(known)}")
        self._ask(request(requests.ACKNOWLEDGE, number))
        return f"acknowledged alert {number or ', '.join(known)}"

    def pause(self) -> str:
        self._ask(request(requests.PAUSE))
        return "paused: nothing is checked until resume"

    def resume(self) -> str:
        self._ask(request(requests.RESUME))
        return "resumed"

    def relearn(self) -> str:
        self._ask(request(requests.RELEARN))
        seconds = self._monitor.config.detector.learning_time
        return f"the next {seconds:g} s of motion count as healthy; changes go unnoticed until then"

    def start_episode(self, case: str = "") -> str:
        monitor, case = self._monitor, case.strip()
        if len(case) > MAX_ID or (case and case.lower() in END_WORDS):
            raise InputError(f"a case's id has at most {MAX_ID} characters, and is no outcome")
        if case and monitor.task.cases and case not in monitor.task.cases:
            raise InputError(unknown("case", case, monitor.task.cases))
        if monitor.ticks and "episodes" not in monitor.modes.checks:
            raise InputError(f"no episode can start: {monitor.modes.why_paused}")
        if monitor.modes.sparing:
            raise InputError("no episode can start: the monitor is overloaded")
        self._ask(request(requests.START, case))
        return f"starting {case or 'the next case'}"

    def end_episode(self, outcome: str = "") -> str:
        outcome, episodes = outcome.strip().lower(), self._monitor.episodes
        if outcome not in END_WORDS:
            raise InputError(unknown("outcome", outcome, (SUCCESS, FAILURE)))
        if not episodes.is_open:
            raise InputError("no episode is open; the last may have run out of time")
        self._ask(request(requests.END, outcome))
        return f"ending {episodes.case}"
