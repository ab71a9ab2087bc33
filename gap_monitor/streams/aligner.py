"""Samples in, one frame per tick out. The node and the log readers both feed this.

The topic part that carries the first required signal leads: each of its samples starts a row, and
other state joins the row nearest in time. Frames depend on stamps, not on how polls fall.
"""

import math
from collections import deque
from dataclasses import dataclass, field

import numpy as np

from gap_monitor.config.schema import Config
from gap_monitor.core.jit import Floats, Ints
from gap_monitor.streams.clock import Timeline
from gap_monitor.streams.frame import SECOND, Frame, Layout, Sample, Series, nanoseconds

#: How long a row waits for a slower topic.
PATIENCE = SECOND // 20
SILENT_FRAME_PERIOD = SECOND // 10
#: No robot reads this in SI units, and its square is still finite.
LARGEST_VALUE = 1e9
MAX_QUEUED = 50_000


@dataclass
class _Part:
    """The columns that one publisher sends together."""

    source: int
    columns: Ints
    leads: bool
    queue: deque[tuple[int, Floats]] = field(default_factory=lambda: deque(maxlen=MAX_QUEUED))
    newest: int = 0  # Time of the last sample queued.
    used: int = 0  # Time of the last sample put in a row.
    whole: bool = False  # Has ever had every value.


class Aligner:
    """Joins the sources of one robot."""

    def __init__(self, config: Config, layout: Layout) -> None:
        self.timeline = Timeline()
        self.publishers = np.zeros(len(config.sources), np.int64)
        self.lacking = list(layout.required)  # Signals that no message has carried yet.
        self._sources = config.sources
        self._layout = layout
        self._period = nanoseconds(1 / config.rate)
        self._required = [layout.index["state"][name] for name in layout.required]
        self._expected = np.zeros(len(layout.state), bool)
        self._expected[self._required] = True
        self._parts: dict[tuple[int, tuple[int, ...]], _Part] = {}
        self._leads: deque[tuple[int, _Part, Floats]] = deque(maxlen=MAX_QUEUED)
        self._lead_source = 0
        self._spacing = 0  # Typical time between leading samples.
        self._early: deque[Sample] = deque(maxlen=1000)
        self._held = {g: np.full(len(layout.signals(g)), np.nan) for g in ("command", "goal")}
        self._sent: dict[str, deque[tuple[int, int, Floats]]] = {
            group: deque(maxlen=MAX_QUEUED) for group in self._held
        }
        self._last_sent = dict.fromkeys(self._held, -(2**62))
        self._heard: list[float] = [math.nan] * len(config.sources)
        self._counts = [0] * len(config.sources)
        self._gaps = [0.0] * len(config.sources)
        self._rows: list[tuple[int, Floats]] = []
        self._invalid: dict[tuple[int, str], None] = {}
        self._last_row = 0
        self._base = 0
        self._jumped = False
        self._due = 0
        self._emitted = -1
        self._ready: list[Frame] = []

    @property
    def problems(self) -> list[tuple[int, str]]:
        """What was wrong with messages since the last frame."""
        return list(self._invalid)

    @property
    def silent_at(self) -> int:
        """The steady time at which the leading topic will count as stale."""
        timeout = self._sources[self._lead_source].stale_after or 0.0
        return self.timeline.arrived + nanoseconds(timeout) + 1

    def reject(self, source: int, problem: str) -> None:
        """Note a message that could not be used."""
        if len(self._invalid) < 20:
            self._invalid[source, problem] = None

    def push(self, sample: Sample) -> None:
        if not sample.columns:
            return
        group = self._sources[sample.source].GROUP
        if group == "state" and self._required[0] in sample.columns:
            self._push_lead(sample)
        elif not self.timeline.started:
            self._early.append(sample)
        elif group == "state":
            part = self._part(sample)
            part.newest = max(part.newest, self.timeline.place(sample))
            part.queue.append((part.newest, self._checked(sample, part)))
        else:
            self._push_held(group, sample)

    def poll(self, now: int) -> list[Frame]:
        """The frames that are complete at steady time ``now``."""
        silent = self.timeline.started and now >= self.silent_at
        self._join(everything=silent)
        if silent and not self.lacking:
            self._rows.clear()  # Part of a tick, which the end of a log would drop too.
            time = self.timeline.time + now - self.timeline.arrived
            if time - self._emitted >= SILENT_FRAME_PERIOD or self._emitted <= self._last_row:
                self._emit(time)
        ready, self._ready = self._ready, []
        return ready

    def finish(self) -> list[Frame]:
        """The frames that were still waiting for other topics when the input ended."""
        self._join(everything=True)
        ready, self._ready = self._ready, []
        return ready

    def _push_lead(self, sample: Sample) -> None:
        first = not self.timeline.started
        time = self.timeline.lead(sample, self._emitted)
        if self.timeline.base != self._base:
            self._join(everything=True)
            self._rows.clear()
            self._base, self._jumped = self.timeline.base, not first
            for group, queue in self._sent.items():
                self._last_sent[group] = min(self._last_sent[group], self.timeline.time)
                for _ in range(len(queue)):
                    sent, source, row = queue.popleft()
                    queue.append((min(sent, self.timeline.time), source, row))
        if time is not None:
            part = self._part(sample)
            self._lead_source = sample.source
            self._leads.append((time, part, self._checked(sample, part)))
        while first and self._early:
            self.push(self._early.popleft())

    def _part(self, sample: Sample) -> _Part:
        key = (sample.source, sample.columns)
        if key not in self._parts:
            columns = np.array(sample.columns, np.int64)
            part = _Part(sample.source, columns, self._required[0] in sample.columns)
            part.used = part.newest = self.timeline.time - PATIENCE
            self._parts[key] = part
            self.lacking = [
                name for name in self.lacking if self._layout.index["state"][name] not in columns
            ]
        return self._parts[key]

    def _checked(self, sample: Sample, part: _Part) -> Floats:
        """Blank out unusable values. NaN is a fault only where there has been a number."""
        good = np.abs(sample.values) < LARGEST_VALUE
        if good.all():
            if not part.whole:
                self._expected[part.columns] = part.whole = True
            return sample.values
        self._expected[part.columns[good]] = True
        bad = ~good & (self._expected[part.columns] | ~np.isnan(sample.values))
        if bad.any():
            self._reject_value(sample, int(bad.argmax()))
        return np.where(good, sample.values, np.nan)

    def _reject_value(self, sample: Sample, place: int) -> None:
        name = self._layout.signals(self._sources[sample.source].GROUP)[sample.columns[place]]
        value = sample.values[place]
        self.reject(sample.source, f"{'NaN' if np.isnan(value) else 'a huge value'} for {name}")

    def _push_held(self, group: str, sample: Sample) -> None:
        good = np.abs(sample.values) < LARGEST_VALUE
        if not good.all():
            self._reject_value(sample, int(good.argmin()))
        row = self._held[group] = self._held[group].copy()
        row[list(sample.columns)] = np.where(good, sample.values, np.nan)
        # A stamp from the future would hold up every later command.
        latest = self.timeline.time + sample.arrived - self.timeline.arrived + 5 * SECOND
        time = max(min(self.timeline.place(sample), latest), self._last_sent[group])
        self._last_sent[group] = time
        self._sent[group].append((time, sample.source, row))

    def _join(self, *, everything: bool) -> None:
        while self._leads:
            time, lead, values = self._leads[0]
            others = [p for p in self._parts.values() if not p.leads]
            overdue = everything or self.timeline.time - time >= PATIENCE
            if not overdue and (self.lacking or any(p.newest < time for p in others)):
                return
            self._leads.popleft()
            if time > self._last_row:
                step = min(time - self._last_row, 4 * self._spacing or self._period)
                self._spacing += (step - self._spacing) // 16 if self._spacing else step
            row = np.full(len(self._layout.state), np.nan)
            for part in others:
                self._take_nearest(part, time, row)
            row[lead.columns] = values
            lead.used = self._last_row = time
            self._count(lead.source, time)
            if not self.lacking:
                self._add_row(time, row)

    def _take_nearest(self, part: _Part, time: int, row: Floats) -> None:
        queue, reach = part.queue, (self._spacing or self._period) // 2
        while queue and queue[0][0] <= time + reach:
            part.used, values = queue.popleft()
            self._count(part.source, part.used)
            if time - part.used <= PATIENCE + reach:
                row[part.columns] = values
            if part.used >= time or (queue and queue[0][0] - time > time - part.used):
                return

    def _count(self, source: int, time: int) -> None:
        if time - self._heard[source] > self._gaps[source]:
            self._gaps[source] = time - self._heard[source]
        self._heard[source] = time
        self._counts[source] += 1

    def _add_row(self, time: int, row: Floats) -> None:
        self._rows.append((time, row))
        slack = min(self._spacing, self._period) // 2
        if time >= self._due - slack:
            # Stay on the grid through jitter, and move the grid after a gap or a slow clock.
            self._due = max(self._due, time - slack) + self._period
            self._emit(time)

    def _emit(self, time: int) -> None:
        series = {}
        for group, queue in self._sent.items():
            rows = []
            while queue and queue[0][0] <= time:
                sent, source, row = queue.popleft()
                rows.append((sent, row))
                self._count(source, sent)
            series[group] = Series.of(rows, len(self._held[group]))
        self._ready.append(
            Frame(
                time,
                time + self._base,
                Series.of(self._rows, len(self._layout.state)),
                series["command"],
                series["goal"],
                self._ages(time),
                np.array(self._counts, np.int64),
                np.array(self._gaps) / SECOND,
                self.publishers.copy(),
                tuple(self._invalid),
                self._jumped,
            )
        )
        self._emitted, self._rows, self._invalid = time, [], {}
        self._counts, self._gaps = [0] * len(self._sources), [0.0] * len(self._sources)
        self._jumped = False

    def _ages(self, time: int) -> Floats:
        """A state source is as old as its oldest part that newer parts have not replaced."""
        heard = np.array(self._heard)
        covered = np.zeros(len(self._layout.state), bool)
        for key, part in sorted(self._parts.items(), key=lambda item: -item[1].used):
            if not covered[part.columns].all():
                heard[part.source] = part.used
                covered[part.columns] = True
            elif time - part.used > SECOND and not part.queue:
                del self._parts[key]
        ages: Floats = (time - heard) / SECOND
        return ages
