"""Putting samples from several clocks on one time line that never runs backwards.

A sample has three times, all in ns: its ``stamp`` on the sender's clock, when it was ``sent`` on
this computer's wall clock, and when it ``arrived`` on this computer's steady clock.
"""

from collections import defaultdict, deque

from gap_monitor.signals.frame import Sample
from gap_monitor.signals.time import SECOND

#: Two clocks that differ by at most this many ns count as one clock, and the difference is taken
#: for latency.
SAME_CLOCK = SECOND // 10
#: A header stamp that has not changed for this many ns is stuck. The time of sending is used in its
#: place.
STUCK_STAMP = SECOND // 10
#: A stamp has jumped forward if it advances by this many ns more than the steady clock does.
FORWARD_JUMP = SECOND // 2
#: A stamp that goes back by less than this many ns is a message out of order. A larger step back is
#: a jump of the clock.
BACKWARD_JUMP = SECOND // 20
#: The window over which a clock offset is estimated, in ns. A longer window sees more messages with
#: little latency, but follows a drifting clock more slowly.
OFFSET_WINDOW = 3 * SECOND
#: An offset of a sender's DDS stamps up to this many ns is ignored. It cannot be told from latency
#: and the wait for the next poll.
SENDER_TOLERANCE = SECOND // 25


class ClockOffset:
    """Estimates how far another clock is ahead of a reference clock.

    The estimate is the largest offset observed in a sliding window. Latency only ever makes an
    observed offset smaller, so the largest is the nearest to the truth.
    """

    def __init__(self, tolerance: int = SAME_CLOCK) -> None:
        self.value = 0  # ns; zero while the offset is within the tolerance.
        self._tolerance = tolerance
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
        self.value = largest if abs(largest) > self._tolerance else 0

    def forget(self) -> None:
        self._peaks.clear()
        self.value = 0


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
        self._robot_offset = ClockOffset()  # The robot's clock minus this computer's wall clock.
        # Each source's clock minus the robot's clock.
        self._source_offsets: dict[int, ClockOffset] = defaultdict(ClockOffset)
        self._simulated_time: int | None = None

    def set_simulated_time(self, stamp: int) -> None:
        """Take a ``/clock`` message. From then on, samples without a stamp get simulated time."""
        self._simulated_time = stamp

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
            jumped = step < 0 or step - elapsed > FORWARD_JUMP
            # A paused simulator resumes at a time that the frames emitted during its silence have
            # already passed, so the origin must move then too.
            if jumped or stamp - self.origin <= after:
                self.origin = stamp - max(self.time + elapsed, after + 1, self.time + 1)
            if jumped and has_stamp:
                self._robot_offset.forget()
                self._source_offsets.clear()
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
        self._offset = ClockOffset(SENDER_TOLERANCE)
        self._last_sent = 0
        self._last_ahead = 0

    def send_times(self, stamps: list[tuple[int, int]], now: int, steady: int) -> list[int]:
        """When each message of a batch was sent, in ns on this computer's wall clock.

        ``stamps`` has DDS's source and reception stamps of messages that were all taken ``now``.
        ``now`` is on the wall clock, and ``steady`` is the same moment on the steady clock. A stamp
        of zero is absent. Cyclone DDS gives no reception stamp on Humble, and the time of taking
        on Jazzy. The newest message of a batch still bounds the offset well.
        """
        for sent, received in stamps:
            if not sent:
                continue
            ahead = sent - (received or now)
            if sent < self._last_sent - BACKWARD_JUMP and ahead < self._last_ahead - BACKWARD_JUMP:
                self._offset.forget()  # The sender's clock was set back.
            self._last_sent = sent
            self._last_ahead = ahead
            self._offset.observe(steady, ahead)
        offset = self._offset.value
        return [sent - offset if sent else received or now for sent, received in stamps]
