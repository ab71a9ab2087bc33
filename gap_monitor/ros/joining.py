"""Joining state topics of one rate with message_filters, where that is installed."""

from collections.abc import Callable, Sequence
from types import SimpleNamespace

from builtin_interfaces.msg import Time

from gap_monitor.config.sources import StateSourceConfig
from gap_monitor.signals.frame import Sample
from gap_monitor.signals.time import SECOND

try:
    import message_filters
except ImportError:
    message_filters = None

#: The highest topic rate, in Hz, at which topics are joined. At higher rates the synchronizer costs
#: more CPU time than the rest of the tick.
MAX_RATE = 200
#: Messages of each topic that the synchronizer holds.
QUEUE_SIZE = 10


def joinable(sources: Sequence[StateSourceConfig]) -> list[int]:
    """The indices of the state sources to join: all that have the first source's declared rate.

    The list is empty if no other source has that rate, if the rate is undeclared or above
    ``MAX_RATE``, or if message_filters is not installed.
    """
    rate = sources[0].rate
    same_rate = [i for i, source in enumerate(sources) if source.rate == rate]
    return same_rate if message_filters and rate and rate <= MAX_RATE and len(same_rate) > 1 else []


class Joiner:
    """Passes samples to ``push`` in sets with matching stamps, or unmatched after a timeout.

    The message_filters synchronizer alone would drop unmatched samples, so one silent topic would
    silence the others. ``sources`` are the indices of the topics to join, which all come at
    ``rate`` Hz.
    """

    def __init__(self, sources: Sequence[int], rate: float, push: Callable[[Sample], None]) -> None:
        self.matched = 0
        self._push = push
        self._sources = sources
        self._slop = 0.5 / rate  # s between the stamps of one set, at most.
        self._longest_wait = round(2 * SECOND / rate)  # ns
        self._waiting: list[Sample] = []
        self._rebuild()

    def _rebuild(self) -> None:
        self._filters = {source: message_filters.SimpleFilter() for source in self._sources}
        self._newest = 0
        self._sets: list[tuple[SimpleNamespace, ...]] = []
        synchronizer = message_filters.ApproximateTimeSynchronizer(
            list(self._filters.values()), queue_size=QUEUE_SIZE, slop=self._slop
        )
        # The callback only collects: an exception in it would leave the synchronizer locked.
        synchronizer.registerCallback(lambda *matched: self._sets.append(matched))

    def push(self, sample: Sample) -> None:
        if sample.source not in self._filters or sample.stamp <= 0:
            self._push(sample)
            return
        if abs(sample.stamp - self._newest) > QUEUE_SIZE * self._longest_wait:
            # The stamps have jumped. After a jump back in time, the synchronizer's queue would be
            # full of later stamps and never match again.
            self.release()
            self._rebuild()
        self._newest = sample.stamp
        self._waiting.append(sample)
        seconds, rest = divmod(sample.stamp, SECOND)
        header = SimpleNamespace(stamp=Time(sec=seconds, nanosec=rest))
        self._filters[sample.source].signalMessage(SimpleNamespace(header=header, sample=sample))
        due = sample.stamp - self._longest_wait
        while self._sets:
            self.matched += 1
            due = max(due, *(message.sample.stamp for message in self._sets.pop()))
        self.release(due)

    def release(self, up_to: int | None = None) -> None:
        """Pass on the waiting samples with stamps up to ``up_to`` (ns), or all if it is None."""
        waiting, self._waiting = self._waiting, []
        for sample in waiting:
            if up_to is None or sample.stamp <= up_to:
                self._push(sample)
            else:
                self._waiting.append(sample)
