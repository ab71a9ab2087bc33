"""Samples in, one frame per tick out. The node and the log readers both feed this.

``Timeline`` gives each sample a time. ``StateJoiner`` makes rows of the state, and ``HeldSignals``
holds each other group. The aligner cuts the rows into frames at the config's rate. Frames depend
on stamps, not on when ``poll`` is called. Times are in ns.
"""

import math
from collections import deque
from collections.abc import Set
from itertools import chain

from gap_monitor.config.schema import Config
from gap_monitor.io.sync.activity import ActivityCounter
from gap_monitor.io.sync.clock import Timeline
from gap_monitor.io.sync.held import HeldSignals
from gap_monitor.io.sync.limits import MAX_QUEUED
from gap_monitor.io.sync.sightings import SightingQueue
from gap_monitor.io.sync.stamp_watch import StampNews, StampWatch
from gap_monitor.io.sync.state_joiner import StateJoiner
from gap_monitor.signals.frame import Frame, Sample, Series, StampFault, StampProblem
from gap_monitor.signals.layout import GROUPS, Layout
from gap_monitor.signals.requests import Request, episode_request
from gap_monitor.signals.time import SECOND, nanoseconds
from gap_monitor.utils.jit import Floats

#: The time between frames while the leading topic is silent, in ns. These frames have no state, and
#: only let the monitor's time pass.
SILENT_FRAME_PERIOD = SECOND // 10
#: A text that is repeated on ``episodes.topic`` within this many ns counts as the same request.
REPEAT_WINDOW = 2 * SECOND
#: The furthest into the future that a held sample, such as a command, is scheduled, in ns. Such a
#: sample blocks all later samples of its group until it is due.
MAX_LOOKAHEAD = 5 * SECOND
#: The most samples of each source that are kept until the first leading sample arrives.
MAX_EARLY_SAMPLES = 200


class FrameAligner:
    """Joins the sources of one robot. ``push`` samples as they arrive, and ``poll`` for frames."""

    def __init__(self, config: Config, layout: Layout) -> None:
        sources = config.sources
        self.timeline = Timeline()
        self.stamps = StampWatch(config)
        self.activity = ActivityCounter(len(sources))
        self.publishers = self.activity.publishers
        self.joiner = StateJoiner(config, layout, self.timeline, self.activity, self._add_row)
        self.sightings = SightingQueue(self.timeline, config.agents)
        self.has_heard_lead_source = False
        self._held = {
            group: HeldSignals(sources, layout, group, self.activity)
            for group in GROUPS
            if group != "state"
        }
        self._groups = [source.GROUP for source in sources]
        self._command_sources = [i for i, group in enumerate(self._groups) if group == "command"]
        self._timeouts = [nanoseconds(source.stale_after or 0.0) for source in sources]
        self._period = nanoseconds(1 / config.rate)
        self._state_width = len(layout.state)
        # A queue for each source, so that a fast source cannot displace a latched mode message.
        self._early: list[deque[Sample]] = [deque(maxlen=MAX_EARLY_SAMPLES) for _ in sources]
        self._last_text: str | None = None
        self._last_text_arrived = 0
        self._reset_column = layout.index["state"].get("base/resets")
        self._reset_count = math.nan  # How often the robot's state estimator has reset.

        # The frame that is being filled.
        self._rows: list[tuple[int, Floats]] = []
        self._requests: deque[Request] = deque(maxlen=MAX_QUEUED)
        self._jumped = False
        self._origin = 0  # ``timeline.origin`` at the time when ``_rows`` were stamped.
        self._due = 0

        self._last_frame_time = -1
        self._finished: list[Frame] = []

    @property
    def silent_at(self) -> int:
        """The steady time at which the leading topic will count as stale."""
        return self.timeline.arrived + self._timeouts[self.joiner.lead_source] + 1

    def expect_only(self, sources: Set[int]) -> None:
        """Wait only for the state topics in ``sources``, as when a log lacks the others."""
        self.joiner.awaited_sources &= sources

    def reject(self, source: int, problem: str) -> None:
        """Note, in the next frame, a message that could not be used."""
        self.activity.reject(source, problem)

    def ask(self, request: Request) -> None:
        """Put an operator's request in the next frame."""
        self._requests.append(request)

    def push(self, sample: Sample) -> None:
        if sample.text is not None:
            self._push_text(sample.text, sample.arrived)
        if not sample.columns:
            return
        group = self._groups[sample.source]
        if sample.source == self.joiner.lead_source:
            self.has_heard_lead_source = True
        leads = group == "state" and self.joiner.claim_lead(sample)
        if not (leads or self.timeline.started):
            self._early[sample.source].append(sample)
            return
        sample = self._with_checked_stamp(sample, leads=leads)
        if leads:
            self._push_leading(sample)
        elif group == "state":
            self.joiner.push_other(sample)
        else:
            timeline = self.timeline
            now = timeline.time + sample.arrived - timeline.arrived
            self._held[group].push(min(timeline.time_of(sample), now + MAX_LOOKAHEAD), sample)

    def poll(self, now: int) -> list[Frame]:
        """The frames that are complete at steady time ``now``."""
        is_silent = self.timeline.started and now >= self.silent_at
        self.joiner.join(flush=is_silent)
        if is_silent and self.joiner.has_all_inputs:
            self._pass_silence(now)
        frames, self._finished = self._finished, []
        return frames

    def finish(self) -> list[Frame]:
        """The frames that were still waiting for other topics when the input ended."""
        self.joiner.join(flush=True)
        frames, self._finished = self._finished, []
        return frames

    def _push_text(self, text: str, arrived: int) -> None:
        if text != self._last_text or arrived - self._last_text_arrived > REPEAT_WINDOW:
            self.ask(episode_request(text))
        self._last_text = text
        self._last_text_arrived = arrived

    def _with_checked_stamp(self, sample: Sample, *, leads: bool) -> Sample:
        """Act on what the sample's times show. Returns it without its stamp if that is stalled."""
        stamps, timeline = self.stamps, self.timeline
        news = stamps.observe(sample, is_simulated=timeline.is_simulated(sample.stamp))
        if news.jump or news.is_new:
            timeline.forget_offset_of(sample.source)
            self._report(sample.source, news)
            if leads and news.jump:
                timeline.expect_jump()
        if leads and (news := stamps.observe_wall_clock(sample)).jump:
            self._report(sample.source, news)
            timeline.forget_offsets()
            self._drop_future()
        return sample._replace(stamp=0) if sample.source in stamps.stalled else sample

    def _report(self, source: int, news: StampNews) -> None:
        """Have the next frame start afresh, and tell of a jump or of the stalled stamps."""
        if not news.is_new:
            return
        self._finish_rows()
        self._jumped = True
        stamps, activity = self.stamps, self.activity
        problem = StampProblem.STALLED if stamps.has_send_times else StampProblem.UNTIMED
        activity.stalls = tuple(StampFault(stalled, problem) for stalled in sorted(stamps.stalled))
        if news.jump:
            activity.jump = StampFault(source, StampProblem.JUMPED, news.jump / SECOND)

    def _push_leading(self, sample: Sample) -> None:
        is_first = not self.timeline.started
        time = self.timeline.advance(sample, after=self._last_frame_time)
        if self.timeline.origin != self._origin:
            self._follow_new_origin()
            self._jumped = not is_first
        if time is not None:
            self.joiner.push_leading(time, sample)
        if is_first:
            for early in sorted(chain.from_iterable(self._early), key=lambda early: early.sent):
                self.push(early)
            self._early.clear()

    def _follow_new_origin(self) -> None:
        """Finish what came before a jump of the clock, and drop what cannot be finished."""
        self._finish_rows()
        self._origin = self.timeline.origin
        self._drop_future()

    def _finish_rows(self) -> None:
        self.joiner.join(flush=True)
        self._rows.clear()

    def _drop_future(self) -> None:
        """Undo the scheduling of queued samples, whose times may be from the far side of a jump."""
        for held in self._held.values():
            held.make_due_by(self.timeline.time)
        self.joiner.drop_queued()

    def _pass_silence(self, now: int) -> None:
        """Give a frame without state as soon as the silence begins, and then periodically."""
        self._rows.clear()  # Part of a tick, which the end of a log would drop too.
        time = self.timeline.time + now - self.timeline.arrived
        is_first = self._last_frame_time <= self.joiner.last_row_time
        if is_first or time - self._last_frame_time >= SILENT_FRAME_PERIOD:
            self._finish_frame(time)

    def _add_row(self, time: int, row: Floats) -> None:
        if self._reset_column is not None:
            self._follow_reset_count(row[self._reset_column])
        self._rows.append((time, row))
        slack = min(self.joiner.spacing, self._period) // 2
        if time >= self._due - slack:
            # Frames are due one period apart. Keep that schedule through jitter, and shift it after
            # a gap or if the robot's clock runs slow.
            self._due = max(self._due, time - slack) + self._period
            self._finish_frame(time)

    def _follow_reset_count(self, count: float) -> None:
        """Treat a reset of the state estimator as a jump, and drop the rows from before it."""
        if math.isnan(count):
            return
        if count != self._reset_count and not math.isnan(self._reset_count):
            self._rows.clear()
            self._jumped = True
        self._reset_count = count

    def _finish_frame(self, time: int) -> None:
        held = self._held
        skew = max(map(self.timeline.skew, self._command_sources), key=abs, default=0)
        frame = Frame(
            time=time,
            stamp=time + self._origin,
            state=Series.of(self._rows, self._state_width),
            command=held["command"].take(time),
            goal=held["goal"].take(time),
            mode=held["mode"].take(time),
            observation=held["observation"].take(time),
            agents=self.sightings.take(time, self._origin) if self.sightings.waiting else (),
            # This must follow the held groups' ``take`` calls, which count their messages.
            topics=self.activity.take(time, self.joiner.last_heard(time), skew),
            jumped=self._jumped,
            requests=tuple(self._requests),
        )
        self._finished.append(frame)
        self._last_frame_time = time
        self._rows = []
        self._requests.clear()
        self._jumped = False
