"""Joining the samples of all state topics into rows.

A *part* is a set of columns that one message carries. A topic has several parts if, say, two
drivers publish different joints on it. The part with the first required signal *leads*. If no
signal is required, a part of the first state topic leads. Each leading sample starts a row, and
every other part adds its sample that is nearest in time. Times are in ns on the time line.
"""

from collections import deque
from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np

from gap_monitor.config.schema import Config
from gap_monitor.io.sync.activity import ActivityCounter
from gap_monitor.io.sync.clock import Timeline
from gap_monitor.io.sync.limits import MAX_QUEUED, MAX_READING
from gap_monitor.signals.frame import Sample
from gap_monitor.signals.kernels import all_within
from gap_monitor.signals.layout import Layout
from gap_monitor.signals.time import SECOND, nanoseconds
from gap_monitor.utils.jit import Floats, Ints

#: How long a row waits for a slower part, in ns. A longer wait fills more rows, but delays every
#: frame.
JOIN_TIMEOUT = SECOND // 20
#: A part is forgotten after this many ns of silence, if its source is ``partial`` or more recent
#: parts carry all its columns.
PART_LIFETIME = SECOND
#: If no signal is required, another part of the topic takes the lead once the leading part has
#: missed this many samples.
LEAD_HANDOVER = 2
#: The time constant, in samples, of the exponential average of the time between leading samples
#: (``StateJoiner.spacing``).
SPACING_SMOOTHING = 16
#: A gap counts as at most this many spacings in that average, so that a dropout hardly moves it.
MAX_SPACING_STEP = 4


@dataclass
class _TopicPart:
    source: int
    columns: Ints
    column_set: frozenset[int]
    last_queued: int  # The time of its newest sample.
    last_used: int  # The time of its last sample that was taken for a row.
    queue: deque[tuple[int, Floats]] = field(default_factory=lambda: deque(maxlen=MAX_QUEUED))
    was_complete: bool = False  # Whether any of its samples has had only valid values.


class StateJoiner:
    """Joins state samples into rows, and passes each finished row to ``on_row``.

    ``on_row`` gets the row's time and its values, of shape (signals,).
    """

    def __init__(
        self,
        config: Config,
        layout: Layout,
        timeline: Timeline,
        activity: ActivityCounter,
        on_row: Callable[[int, Floats], None],
    ) -> None:
        #: Required signals that no message has carried yet.
        self.missing_signals = list(layout.required)
        #: The robot's state topics that have sent nothing yet.
        self.awaited_sources = {i for i, source in enumerate(config.state) if source.body == "base"}
        self.lead_source = min(self.awaited_sources, default=0)
        self.spacing = 0  # The typical time between leading samples; zero until it is known.
        self.last_row_time = 0
        self._layout = layout
        self._timeline = timeline
        self._activity = activity
        self._on_row = on_row
        self._period = nanoseconds(1 / config.rate)
        self._partial_sources = {i for i, source in enumerate(config.state) if source.partial}
        self._required = [layout.index["state"][name] for name in layout.required]
        self._lead_column = self._required[0] if self._required else -1
        self._expects_number = np.zeros(len(layout.state), bool)
        self._expects_number[self._required] = True
        self._empty_row = np.full(len(layout.state), np.nan)
        self._parts: dict[tuple[int, tuple[int, ...]], _TopicPart] = {}  # By source and columns.
        self._leading: deque[tuple[int, _TopicPart, Floats]] = deque(maxlen=MAX_QUEUED)

    @property
    def has_all_inputs(self) -> bool:
        """Whether every required signal and awaited topic has arrived. Rows are dropped before."""
        return not (self.missing_signals or self.awaited_sources)

    def claim_lead(self, sample: Sample) -> bool:
        """Whether a sample belongs to the leading part.

        If no signal is required and the leading part has gone silent, the sample's part takes over
        the lead.
        """
        if not self._required:
            if sample.source != self.lead_source:
                return False
            silence = sample.arrived - self._timeline.arrived
            handover = LEAD_HANDOVER * (self.spacing or self._period)
            if not self._timeline.started or silence > handover:
                self._lead_column = sample.columns[0]
        return self._lead_column in sample.columns

    def push_leading(self, time: int, sample: Sample) -> None:
        part = self._part_of(sample)
        self.lead_source = sample.source
        self._leading.append((time, part, self._valid_values(sample, part)))

    def push_other(self, sample: Sample) -> None:
        part = self._part_of(sample)
        part.last_queued = max(part.last_queued, self._timeline.time_of(sample))
        part.queue.append((part.last_queued, self._valid_values(sample, part)))

    def drop_queued(self) -> None:
        """Drop the other parts' queued samples, whose times mean nothing after a clock jump."""
        for part in self._parts.values():
            part.last_queued = min(part.last_queued, self._timeline.time)
            part.queue.clear()

    def join(self, *, flush: bool) -> None:
        """Finish the rows that need not wait for another part; with ``flush``, finish all rows."""
        while self._leading:
            time, lead, values = self._leading[0]
            others = [part for part in self._parts.values() if part is not lead]
            if not flush and self._should_wait(time, others):
                return
            self._leading.popleft()
            if time > self.last_row_time:
                self._update_spacing(time - self.last_row_time)
            row = self._empty_row.copy()
            for part in others:
                self._take_nearest(part, time, row)
            row[lead.columns] = values
            lead.last_used = self.last_row_time = time
            self._activity.count(lead.source, time)
            if self.has_all_inputs:
                self._on_row(time, row)

    def last_heard(self, time: int) -> list[float]:
        """The time at which each source was last heard. Forgets parts that lapsed by ``time``.

        A state source counts as last heard when its stalest part was, leaving out parts whose
        columns more recent parts carry.
        """
        last_heard = self._activity.last_heard.copy()
        covered: set[int] = set()
        for key, part in sorted(self._parts.items(), key=lambda item: -item[1].last_used):
            if part.source not in self._partial_sources and not part.column_set <= covered:
                last_heard[part.source] = part.last_used
                covered |= part.column_set
            elif time - part.last_used > PART_LIFETIME and not part.queue:
                del self._parts[key]
        return last_heard

    def _part_of(self, sample: Sample) -> _TopicPart:
        key = (sample.source, sample.columns)
        part = self._parts.get(key)
        if part is None:
            start = self._timeline.time - JOIN_TIMEOUT
            part = self._parts[key] = _TopicPart(
                source=sample.source,
                columns=np.array(sample.columns, np.int64),
                column_set=frozenset(sample.columns),
                last_queued=start,
                last_used=start,
            )
            self.awaited_sources.discard(sample.source)
            column_of = self._layout.index["state"]
            self.missing_signals = [
                name for name in self.missing_signals if column_of[name] not in part.column_set
            ]
        return part

    def _valid_values(self, sample: Sample, part: _TopicPart) -> Floats:
        """The sample's values, with NaN in place of unusable ones. Faults are reported.

        A huge value is always a fault. A NaN is a fault only in a required signal, or in a signal
        that has been a number before and whose source does not use NaN to mean "no reading at the
        moment" (``Sample.lapses``).
        """
        if all_within(sample.values, MAX_READING):
            if not part.was_complete:
                part.was_complete = True
                self._expects_number[part.columns] = True
            return sample.values
        is_valid = np.abs(sample.values) < MAX_READING
        self._expects_number[part.columns[is_valid]] = True
        if sample.lapses:
            needs_number = np.isin(part.columns, self._required)
        else:
            needs_number = self._expects_number[part.columns]
        is_fault = ~is_valid & (needs_number | ~np.isnan(sample.values))
        if is_fault.any():
            first = int(is_fault.argmax())
            signal = self._layout.state[sample.columns[first]]
            self._activity.reject_value(sample.source, signal, sample.values[first])
        return np.where(is_valid, sample.values, np.nan)

    def _should_wait(self, time: int, others: list[_TopicPart]) -> bool:
        if self._timeline.time - time >= JOIN_TIMEOUT:
            return False
        for part in others:
            if part.last_queued < time and not self._could_lead(part):
                return True
        return not self.has_all_inputs

    def _could_lead(self, part: _TopicPart) -> bool:
        """Whether a part is another form of the leading message. Rows do not wait for those."""
        return part.source == self.lead_source and self._lead_column in part.column_set

    def _update_spacing(self, step: int) -> None:
        if self.spacing:
            step = min(step, MAX_SPACING_STEP * self.spacing)
            self.spacing += (step - self.spacing) // SPACING_SMOOTHING
        else:
            self.spacing = min(step, self._period)

    def _take_nearest(self, part: _TopicPart, time: int, row: Floats) -> None:
        """Consume the part's samples up to the one nearest to ``time``, and put it in ``row``."""
        queue = part.queue
        half_spacing = (self.spacing or self._period) // 2
        while queue and queue[0][0] <= time + half_spacing:
            part.last_used, values = queue.popleft()
            self._activity.count(part.source, part.last_used)
            age = time - part.last_used
            if age <= JOIN_TIMEOUT + half_spacing:
                row[part.columns] = values
            if age <= 0 or (queue and queue[0][0] - time > age):
                return
