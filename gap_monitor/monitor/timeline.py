"""The states that a run went through, and what it could not judge."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import asdict, dataclass

from gap_monitor.checks.base import BlindSpot
from gap_monitor.monitor.health import Health
from gap_monitor.utils.json_types import JsonObject

#: The most blind spots that are listed, longest first.
MAX_LISTED = 20
#: The states in which the robot is watched, so that a blind spot is not just part of a wider loss.
_WATCHING = (Health.LEARNING, Health.LIMITED, Health.GAP)


@dataclass
class StateSpan:
    start: float  # s since the first state sample.
    end: float
    state: str  # A value of ``Health``.


class Timeline:
    """Collects each tick's state. The spans follow each other without a gap."""

    def __init__(self) -> None:
        self.spans: list[StateSpan] = []
        # By what is blind and why: the seconds for which it was, and its newest description.
        self._blind_seconds: dict[tuple[str, str], float] = {}
        self._newest: dict[tuple[str, str], BlindSpot] = {}

    def add(self, time: float, state: str, blind_spots: Iterable[BlindSpot] = ()) -> None:
        """Note the state after the tick at ``time``, in s. It holds until the next tick."""
        elapsed = 0.0
        if self.spans:
            elapsed, self.spans[-1].end = time - self.spans[-1].end, time
        if not self.spans or state != self.spans[-1].state:
            self.spans.append(StateSpan(time, time, str(state)))
        for spot in blind_spots if state in _WATCHING else ():
            key = spot.what, spot.why
            self._blind_seconds[key] = self._blind_seconds.get(key, 0.0) + elapsed
            self._newest[key] = spot

    def shares(self) -> dict[str, float]:
        """Each state's share of the time, largest first."""
        seconds: dict[str, float] = {}
        for span in self.spans:
            seconds[span.state] = seconds.get(span.state, 0.0) + span.end - span.start
        total = sum(seconds.values())
        return {state: part / total for state, part in Counter(seconds).most_common() if part}

    def blind_spots(self) -> list[tuple[BlindSpot, float]]:
        """The longest blind spots, each with its seconds."""
        longest = Counter(self._blind_seconds).most_common(MAX_LISTED)
        return [(self._newest[key], seconds) for key, seconds in longest if seconds]

    def to_json(self) -> JsonObject:
        return {
            "states": [asdict(span) for span in self.spans],
            "blind_spots": [
                spot._asdict() | {"seconds": seconds} for spot, seconds in self.blind_spots()
            ],
        }
