"""Putting samples from several clocks on one time line that never runs backwards.

A sample has three times, all in ns: its ``stamp`` on the sender's clock, when it was ``sent`` on
this computer's wall clock, and when it ``arrived`` on this computer's steady clock.
"""

from collections import defaultdict, deque
from functools import partial
from itertools import accumulate

from gap_monitor.signals.frame import Sample
from gap_monitor.signals.time import SECOND

#: A clock that seems at most this many ns behind another counts as the same clock, because latency
#: looks the same. ``Timeline.skew`` tells what that leaves in doubt.
SAME_CLOCK = SECOND // 10
#: An error of timing up to this many ns is left alone. It is half of the smallest delay that raises
#: an alert.
HARMLESS_ERROR = SECOND // 250
#: A header stamp that has not changed for this many ns is stuck. The time of sending is used in its
#: place.
STUCK_STAMP = SECOND // 10
#: A stamp has jumped forward if it advances by this many ns more than the steady clock does.
FORWARD_JUMP = SECOND // 2
#: A stamp that goes back by less than this many ns is a message out of order. A larger step back is
#: a jump of the clock.
BACKWARD_JUMP = SECOND // 20
#: A log has no steady clock. If its time advances by over this many ns from one message to the
#: next, its clock was set; a shorter gap is silence. No topic may have a longer timeout.
LONGEST_SILENCE = 3600 * SECOND
#: The window over which a clock offset is estimated, in ns. A longer window sees more messages with
#: little latency, but follows a drifting clock more slowly.
OFFSET_WINDOW = 3 * SECOND
#: Without stamps of reception, a sender's DDS stamps are left alone up to this many ns behind.
#: That cannot be told from the wait for the next poll.
SENDER_TOLERANCE = SECOND // 25


class ClockOffset:
    """Estimates how far another clock is ahead of a reference clock.

    The estimate is the largest offset observed in a sliding window. Latency only ever makes an
    observed offset smaller, so the largest is the nearest to the truth. An offset from ``behind``
    ns behind to ``ahead`` ns ahead, by default as much, is ignored.
    """

    def __init__(self, behind: int, ahead: int | None = None) -> None:
        self.value = 0  # ns; zero while the offset is ignored.
        self.ignored = 0  # ns; the offset while it is ignored, and otherwise zero.
        self.behind = behind
        self._ahead = behind if ahead is None else ahead
        # The time and size of each observed offset that is larger than all later offsets.
        self._peaks: deque[tuple[int, int]] = deque()

    def observe(self, now: int, ahead: int) -> None:
        peaks = self._peaks
        while peaks and peaks[-1][1] <= ahead:
            peaks.pop()
        peaks.append((now, ahead))
        while now - peaks[0][0] > OFFSET_WINDOW:
            peaks.popleft()
        largest = peaks[0][1]
        self.ignored = largest if -self.behind <= largest <= self._ahead else 0
        self.value = largest - self.ignored

    def postpone(self, duration: int) -> None:
        """Leave ``duration`` ns that have just passed out of the window."""
        self._peaks = deque((time + duration, ahead) for time, ahead in self._peaks)

    def forget(self) -> None:
        self._peaks.clear()
        self.value = self.ignored = 0


class Timeline:
    """The monitor's time line: the clock of the leading state topic, with its jumps taken out.

    A *leading* sample is one that starts a row of state (see ``state_joiner``), and time zero is
    the first such sample. Any other sample keeps its stamp if that is on the same clock, and is
    otherwise placed by when it was sent.
    """

    def __init__(self) -> None:
        self.started = False
        self.time = 0  # The time of the newest leading sample.
        self.arrived = 0  # When that sample arrived.
        self.origin = 0  # The robot's stamp at time zero. It moves when the robot's clock jumps.
        self._last_stamp = 0  # The newest leading sample's stamp, or what stood in for it.
        self._header_stamp = 0  # The stamp in the last leading message.
        self._header_stamp_since = 0  # When ``_header_stamp`` first arrived.
        # The robot's clock minus this computer's wall clock. No latency makes a stamp later than
        # its time of sending, so even a small offset of that sign is one of the clocks.
        self._robot_offset = ClockOffset(behind=SAME_CLOCK, ahead=HARMLESS_ERROR)
        # Each source's clock minus the robot's clock.
        self._source_offsets: dict[int, ClockOffset] = defaultdict(partial(ClockOffset, SAME_CLOCK))
        self._simulated_time: int | None = None
        self._expects_jump = False

    def set_simulated_time(self, stamp: int) -> None:
        """Take a ``/clock`` message. From then on, samples without a stamp get simulated time."""
        self._simulated_time = stamp

    def is_simulated(self, stamp: int) -> bool:
        """Whether a stamp is the time that ``/clock`` gives."""
        return self._simulated_time is not None and abs(stamp - self._simulated_time) <= SAME_CLOCK

    def expect_jump(self) -> None:
        """Take the step to the next leading sample for a jump, however small it is."""
        self._expects_jump = True

    def forget_offsets(self) -> None:
        """Estimate the offsets between the clocks afresh, because one of them was set."""
        self._robot_offset.forget()
        self._source_offsets.clear()

    def forget_offset_of(self, source: int) -> None:
        self._source_offsets.pop(source, None)

    def skew(self, source: int) -> int:
        """How much earlier a source's samples are placed than their times of sending suggest.

        That is measured against the leading samples, and is either latency or an offset of clocks.
        """
        if self._simulated_time is not None:
            return 0
        offset = self._source_offsets.get(source)
        return self._robot_offset.ignored - (offset.ignored if offset else 0)

    def advance(self, sample: Sample, after: int) -> int | None:
        """Advance the time line to a leading sample, and return its time, later than ``after``.

        Returns None for a sample that repeats the last stamp or is slightly out of order.
        """
        has_stamp = self._has_usable_stamp(sample)
        stamp = sample.stamp if has_stamp else self.on_robot_clock(sample.sent)
        if self.started:
            step = stamp - self._last_stamp
            if -BACKWARD_JUMP < step <= 0:
                return None
            elapsed = sample.arrived - self.arrived
            jumped = self._expects_jump or step < 0 or step - elapsed > FORWARD_JUMP
            self._expects_jump = False
            # A paused simulator resumes at a time that the frames emitted during its silence have
            # already passed, so the origin must move then too.
            if jumped or stamp - self.origin <= after:
                self.origin = stamp - max(self.time + elapsed, after + 1, self.time + 1)
            if jumped and has_stamp:
                self.forget_offsets()
        else:
            self.started = True
            self.origin = stamp
        if has_stamp:
            self._robot_offset.observe(sample.arrived, stamp - sample.sent)
        self._last_stamp = stamp
        self.time = stamp - self.origin
        self.arrived = sample.arrived
        return self.time

    def time_of(self, sample: Sample) -> int:
        """The time of a sample that does not lead."""
        sent = self.on_robot_clock(sample.sent)
        if sample.stamp == 0:
            return sent - self.origin
        offset = self._source_offsets[sample.source]
        offset.observe(sample.arrived, sample.stamp - sent)
        if offset.value and abs(sample.stamp - sent) <= SAME_CLOCK:
            offset.forget()  # The source has come onto the robot's clock.
        stamp = sample.stamp - offset.value
        return (stamp if abs(stamp - sent) < FORWARD_JUMP else sent) - self.origin

    def on_robot_clock(self, wall_time: int) -> int:
        """What the robot's clock reads at a time of this computer's wall clock."""
        if self._simulated_time is not None:
            return self._simulated_time
        return wall_time + self._robot_offset.value

    def _has_usable_stamp(self, sample: Sample) -> bool:
        """Whether the sample has a stamp that is not stuck. Only simulated time may stand still."""
        if sample.stamp != self._header_stamp or not self.started:
            self._header_stamp = sample.stamp
            self._header_stamp_since = sample.arrived
        elif sample.arrived - self._header_stamp_since > STUCK_STAMP:
            return sample.stamp != 0 and self._simulated_time is not None
        return sample.stamp != 0


class SenderClock:
    """Converts the times at which a topic's messages were sent to this computer's clock."""

    def __init__(self) -> None:
        self._offset = ClockOffset(behind=SENDER_TOLERANCE, ahead=HARMLESS_ERROR)
        self._last_sent = 0
        self._last_ahead = 0
        self._newest = 0  # The last time that was returned.
        self._wall_ahead: int | None = None  # The wall clock minus the steady clock.
        # Batches that had waited by their stamps of reception, minus those that had not.
        self._waits = 0

    def send_times(self, stamps: list[tuple[int, int]], now: int, steady: int) -> list[int]:
        """When each message of a batch was sent, in ns on this computer's wall clock.

        ``stamps`` has DDS's source and reception stamps of messages that were all taken ``now``.
        ``now`` is on the wall clock, and ``steady`` is the same moment on the steady clock. A stamp
        of zero is absent. Cyclone DDS gives no reception stamp on Humble, and the time of taking
        on Jazzy. The newest message of a batch still bounds the offset well.

        If either computer's clock was set since the last batch, this one may have stamps from
        before and after that. All its messages then count as sent ``now``, which keeps their order.
        """
        if not stamps:
            return []
        last_wall_ahead, self._wall_ahead = self._wall_ahead, now - steady
        was_set = last_wall_ahead is not None and abs(now - steady - last_wall_ahead) > SAME_CLOCK
        self._note_wait(stamps[0][1], now)
        for sent, received in stamps:
            if sent:
                was_set |= self._observe(sent, sent - (received or now), steady)
        if was_set:
            self._offset.forget()
            self._last_sent, self._newest = 0, now
            return [now] * len(stamps)
        offset = self._offset.value
        times = (sent - offset if sent else received or now for sent, received in stamps)
        # A better estimate of the offset must not look like a clock that was set back.
        _, *rising = accumulate(times, max, initial=min(self._newest, now))
        self._newest = rising[-1]
        return rising

    def note_stall(self, duration: int) -> None:
        """Keep the offset through a pause of this process, of ``duration`` ns.

        What waited in a socket is received late, and would alone look like a clock that is behind.
        """
        self._offset.postpone(duration)

    def _note_wait(self, received: int, now: int) -> None:
        """Stamps of reception that mostly precede the poll are real, and show a small offset."""
        self._waits += 1 if received and now - received > HARMLESS_ERROR else -1
        self._offset.behind = HARMLESS_ERROR if self._waits > 0 else SENDER_TOLERANCE

    def _observe(self, sent: int, ahead: int, steady: int) -> bool:
        """Take in one message's stamp, and return whether the sender's clock was set before it."""
        went_back = sent < self._last_sent - BACKWARD_JUMP
        was_set = (went_back and ahead < self._last_ahead - BACKWARD_JUMP) or (
            self._last_sent != 0 and ahead > self._offset.value + FORWARD_JUMP
        )
        self._last_sent, self._last_ahead = sent, ahead
        self._offset.observe(steady, ahead)
        return was_set
