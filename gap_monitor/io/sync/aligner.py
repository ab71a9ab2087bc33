"""Samples in, one frame per tick out. The node and the log readers both feed this.

The topic part that carries the first joint leads, or else the first state topic. Each of its
samples starts a row, and other state joins the row nearest in time. Frames depend on stamps, not
on how polls fall.
"""

import math
from collections import deque
from dataclasses import dataclass, field

import numpy as np

from gap_monitor.config.schema import Config
from gap_monitor.io.sync.clock import Timeline
from gap_monitor.io.sync.held import MAX_QUEUED, Held
from gap_monitor.signals.frame import Frame, Sample, Series, TopicActivity
from gap_monitor.signals.kernels import all_within
from gap_monitor.signals.layout import GROUPS, Layout
from gap_monitor.signals.requests import Request, episode_request
from gap_monitor.signals.time import SECOND, nanoseconds
from gap_monitor.utils.jit import Floats, Ints

#: How long a row waits for a slower topic.
PATIENCE = SECOND // 20
SILENT_FRAME_PERIOD = SECOND // 10
#: A text that comes again within this time on the episodes' topic is no news.
REPEATING = 2 * SECOND
#: No robot reads this in SI units, and its square is still finite.
LARGEST_VALUE = 1e9


@dataclass
class _Part:
    """The columns that one publisher sends together."""

    source: int
    columns: Ints
    members: frozenset[int]  # The same.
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
        #: State topics that are awaited and have not spoken yet.
        self.unheard = {i for i, source in enumerate(config.state) if source.body == "base"}
        self.has_state = False
        self._sources = config.sources
        self._groups = [source.GROUP for source in config.sources]
        self._timeouts = [nanoseconds(source.stale_after or 0.0) for source in config.sources]
        self._blank = np.full(len(layout.state), np.nan)
        self._partial = {i for i, source in enumerate(config.state) if source.partial}
        self._layout = layout
        self._period = nanoseconds(1 / config.rate)
        self._required = [layout.index["state"][name] for name in layout.required]
        self._expected = np.zeros(len(layout.state), bool)
        self._expected[self._required] = True
        self._parts: dict[tuple[int, tuple[int, ...]], _Part] = {}
        self._leads: deque[tuple[int, _Part, Floats]] = deque(maxlen=MAX_QUEUED)
        self._lead_source = min(self.unheard, default=0)
        self._lead_column = self._required[0] if self._required else -1
        self._resets_column = layout.index["state"].get("base/resets")
        self._resets = math.nan
        self._spacing = 0  # Typical time between leading samples.
        # Until the lead speaks. One for each source, so that a fast one displaces no latched mode.
        self._early: list[deque[Sample]] = [deque(maxlen=200) for _ in config.sources]
        self._held = {group: Held(config, layout, group) for group in GROUPS[1:]}
        self._heard: list[float] = [math.nan] * len(config.sources)
        self._counts = [0] * len(config.sources)
        self._gaps = [0.0] * len(config.sources)
        self._rows: list[tuple[int, Floats]] = []
        self._invalid: dict[tuple[int, str], None] = {}
        self._requests: deque[Request] = deque(maxlen=MAX_QUEUED)
        self._said: tuple[str | None, int] = None, 0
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
        return self.timeline.arrived + self._timeouts[self._lead_source] + 1

    def reject(self, source: int, problem: str) -> None:
        """Note a message that could not be used."""
        if len(self._invalid) < 20:
            self._invalid[source, problem] = None

    def ask(self, request: Request) -> None:
        """Put an operator's request in the next frame."""
        self._requests.append(request)

    def push(self, sample: Sample) -> None:
        if sample.text is not None:
            if sample.text != self._said[0] or sample.arrived - self._said[1] > REPEATING:
                self.ask(episode_request(sample.text))
            self._said = sample.text, sample.arrived
        if not sample.columns:
            return
        group = self._groups[sample.source]
        self.has_state |= sample.source == self._lead_source
        if group == "state" and self._leads_with(sample):
            self._push_lead(sample)
        elif not self.timeline.started:
            self._early[sample.source].append(sample)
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
        if silent and self._complete:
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

    @property
    def _complete(self) -> bool:
        return not (self.lacking or self.unheard)

    def _leads_with(self, sample: Sample) -> bool:
        """Where no joint is required, the lead passes on if its part of the topic falls silent."""
        if not self._required and sample.source == self._lead_source:
            waited = sample.arrived - self.timeline.arrived
            if not self.timeline.started or waited > 2 * (self._spacing or self._period):
                self._lead_column = sample.columns[0]
        own = self._required or sample.source == self._lead_source
        return bool(own) and self._lead_column in sample.columns

    def _push_lead(self, sample: Sample) -> None:
        first = not self.timeline.started
        time = self.timeline.lead(sample, self._emitted)
        if self.timeline.base != self._base:
            self._join(everything=True)
            self._rows.clear()
            self._base, self._jumped = self.timeline.base, not first
            for held in self._held.values():
                held.pull_back(self.timeline.time)
            for part in self._parts.values():
                part.newest = min(part.newest, self.timeline.time)
                part.queue.clear()
        if time is not None:
            part = self._part(sample)
            self._lead_source = sample.source
            self._leads.append((time, part, self._checked(sample, part)))
        if first:
            for early in sorted((s for own in self._early for s in own), key=lambda s: s.sent):
                self.push(early)
            self._early.clear()

    def _part(self, sample: Sample) -> _Part:
        key = (sample.source, sample.columns)
        if (part := self._parts.get(key)) is None:
            columns = np.array(sample.columns, np.int64)
            part = _Part(sample.source, columns, frozenset(sample.columns))
            self.unheard.discard(sample.source)
            part.used = part.newest = self.timeline.time - PATIENCE
            self._parts[key] = part
            self.lacking = [
                name for name in self.lacking if self._layout.index["state"][name] not in columns
            ]
        return part

    def _checked(self, sample: Sample, part: _Part) -> Floats:
        """Blank out unusable values. NaN is a fault only where there has been a number."""
        if all_within(sample.values, LARGEST_VALUE):
            if not part.whole:
                self._expected[part.columns] = part.whole = True
            return sample.values
        good = np.abs(sample.values) < LARGEST_VALUE
        self._expected[part.columns[good]] = True
        needed = (
            np.isin(part.columns, self._required) if sample.lapses else self._expected[part.columns]
        )
        bad = ~good & (needed | ~np.isnan(sample.values))
        if bad.any():
            self._reject_value(sample, int(bad.argmax()))
        return np.where(good, sample.values, np.nan)

    def _reject_value(self, sample: Sample, place: int) -> None:
        name = self._layout.signals(self._sources[sample.source].GROUP)[sample.columns[place]]
        value = sample.values[place]
        self.reject(sample.source, f"{'NaN' if np.isnan(value) else 'a huge value'} for {name}")

    def _push_held(self, group: str, sample: Sample) -> None:
        held, columns, values = self._held[group], list(sample.columns), sample.values
        if not all_within(values, LARGEST_VALUE):
            values = np.where(np.isnan(values), held.defaults[columns], values)
            good = np.abs(values) < LARGEST_VALUE
            if not good.all():
                self._reject_value(sample, int(good.argmin()))
            values = np.where(good, values, np.nan)
        # A stamp from the future would hold up every later command.
        latest = self.timeline.time + sample.arrived - self.timeline.arrived + 5 * SECOND
        held.push(min(self.timeline.place(sample), latest), sample.source, columns, values)

    def _join(self, *, everything: bool) -> None:
        while self._leads:
            time, lead, values = self._leads[0]
            others = [p for p in self._parts.values() if p is not lead]
            if not everything and self.timeline.time - time < PATIENCE:
                for part in others:
                    if part.newest < time and not self._may_lead(part):
                        return
                if not self._complete:
                    return
            self._leads.popleft()
            if time > self._last_row:
                step = min(time - self._last_row, 4 * self._spacing or self._period)
                self._spacing += (step - self._spacing) // 16 if self._spacing else step
            row = self._blank.copy()
            for part in others:
                self._take_nearest(part, time, row)
            row[lead.columns] = values
            lead.used = self._last_row = time
            self._count(lead.source, time)
            if self._complete:
                self._add_row(time, row)

    def _may_lead(self, part: _Part) -> bool:
        """Such a part is another form of the leading message, and so is not waited for."""
        return part.source == self._lead_source and self._lead_column in part.members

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
        if self._resets_column is not None and not math.isnan(resets := row[self._resets_column]):
            if abs(resets - self._resets) > 0:
                self._rows, self._jumped = [], True
            self._resets = resets
        self._rows.append((time, row))
        slack = min(self._spacing, self._period) // 2
        if time >= self._due - slack:
            # Stay on the grid through jitter, and move the grid after a gap or a slow clock.
            self._due = max(self._due, time - slack) + self._period
            self._emit(time)

    def _emit(self, time: int) -> None:
        command, goal, mode, observation = (h.take(time, self._count) for h in self._held.values())
        topics = TopicActivity(
            ages=self._ages(time),
            counts=np.array(self._counts, np.int64),
            longest_gaps=np.array([gap / SECOND for gap in self._gaps]),
            publishers=self.publishers.copy(),
            invalid=tuple(self._invalid),
        )
        frame = Frame(
            time=time,
            stamp=time + self._base,
            state=Series.of(self._rows, len(self._layout.state)),
            command=command,
            goal=goal,
            mode=mode,
            observation=observation,
            topics=topics,
            jumped=self._jumped,
            requests=tuple(self._requests),
        )
        self._ready.append(frame)
        self._requests.clear()
        self._emitted, self._rows, self._invalid = time, [], {}
        self._counts, self._gaps = [0] * len(self._sources), [0.0] * len(self._sources)
        self._jumped = False

    def _ages(self, time: int) -> Floats:
        """A state source is as old as its oldest part that newer parts have not replaced."""
        heard, covered = self._heard.copy(), set[int]()
        for key, part in sorted(self._parts.items(), key=lambda item: -item[1].used):
            if part.source not in self._partial and not part.members <= covered:
                heard[part.source] = part.used
                covered |= part.members
            elif time - part.used > SECOND and not part.queue:
                del self._parts[key]
        return np.array([(time - own) / SECOND for own in heard])
