"""What rules make of one side of an episode: success, and the events that are counted."""

import math
from typing import Any

from gap_monitor.episodes.task import EVENTS, Task
from gap_monitor.signals.conditions import Predicate
from gap_monitor.utils.jit import Floats
from gap_monitor.utils.state import Stateful

#: rad of tilt at which a base has fallen.
FALLEN = 1.0


class Outcome(Stateful):
    MEMORY = ("_case", "_seconds", "_since", "_judged", "succeeded", "_events")

    def __init__(self, task: Task) -> None:
        self._task = task
        rules = {name: task.rules[key] for name, (key, _) in EVENTS.items()}
        rules["falls"] = rules["falls"] or _tilted(task.names)
        self._rules = {name: rule for name, rule in rules.items() if rule}
        self.start("")

    def start(self, case: str) -> None:
        self._case, self._seconds = case, 0.0
        self._since: float | None = None  # When the success rule last came true.
        self._judged = self.succeeded = False
        self._events: dict[
            str, list[Any]
        ] = {}  # Whether it holds, how often it did, and for how long.

    @property
    def is_pending(self) -> bool:
        """Whether success can be judged, and has not come yet."""
        return self._judged and not self.succeeded

    def step(self, seconds: float, row: Floats) -> None:
        self.step_success(seconds, row)
        for name, rule in self._rules.items():
            if (holds := rule(row)) is not None:
                held, count, lasted = self._events.get(name, (False, 0, 0.0))
                self._events[name] = [holds, count + (holds and not held), lasted + holds * seconds]

    def step_success(self, seconds: float, row: Floats) -> None:
        self._seconds += seconds
        rule = self._task.success(self._case)
        if self.succeeded or not rule or (holds := rule(row)) is None:
            return
        self._judged = True
        self._since = (self._since or self._seconds) if holds else None
        held = self._seconds - (self._since or math.inf)
        self.succeeded = held >= self._task.settings.hold - 1e-9

    def results(self) -> dict[str, float]:
        found = {name: float(count) for name, (_, count, _) in self._events.items()}
        if events := sum(found.values()):
            found["recovery_time"] = sum(own[2] for own in self._events.values()) / events
        if self._judged:
            found["success"] = float(self._since is not None)
        if self._since is not None:
            found["time_to_complete"] = self._since
        return found


def _tilted(names: list[str]) -> Predicate | None:
    if "base/orientation_x" not in names:
        return None
    roll, pitch = (names.index(f"base/orientation_{axis}") for axis in "xy")

    def test(row: Floats) -> bool | None:
        upright = math.cos(row[roll]) * math.cos(row[pitch])
        return None if math.isnan(upright) else upright < math.cos(FALLEN)

    return test
