"""Putting samples from several clocks on one time line that never runs backwards."""

from collections import defaultdict, deque

from gap_monitor.signals.frame import Sample
from gap_monitor.signals.time import SECOND

#: Clocks that agree this well are one clock, and the difference is latency.
SAME_CLOCK = SECOND // 10
#: A stamp that outruns the steady clock by this much has jumped.
FORWARD_JUMP = SECOND // 2
#: A stamp that falls back by less is a message out of order; by more, a jump.
BACKWARD_JUMP = SECOND // 20


class Offset:
    """How far a clock is ahead of ours, from readings that latency only ever makes smaller."""

    WINDOW = 3 * SECOND

    def __init__(self, tolerance: int = SAME_CLOCK) -> None:
        self._tolerance, self.value = tolerance, 0
        self._peaks: deque[tuple[int, int]] = deque()

    def observe(self, now: int, ahead: int) -> None:
        peaks = self._peaks
        while peaks and peaks[-1][1] <= ahead:
            peaks.pop()
        peaks.append((now, ahead))
        while now - peaks[0][0] > self.WINDOW:
            peaks.popleft()
        self.value = peaks[0][1] if abs(peaks[0][1]) > self._tolerance else 0

    def forget(self) -> None:
        self._peaks.clear()
        self.value = 0


class Timeline:
    """The clock of the leading state topic, with its jumps taken out.

    Zero is the first leading sample. Other samples keep their stamps if those are on the same
    clock, and are placed by when they were sent if not.
    """

    def __init__(self) -> None:
        self.started = False
        self.time = 0  # Of the newest leading sample.
        self.arrived = 0
        self.base = 0  # The robot's stamp minus the time.
        self._stamp = 0
        self._header = 0
        self._header_since = 0
        self._robot_ahead = Offset()
        self._others: dict[int, Offset] = defaultdict(Offset)
        self._simulated: int | None = None

    def set_simulated_time(self, stamp: int) -> None:
        """Take a ``/clock`` message. From then on it stamps what has no stamp."""
        self._simulated = stamp

    def lead(self, sample: Sample, after: int) -> int | None:
        """The time of a leading sample, later than ``after``; None for a repeat or a straggler."""
        if sample.stamp != self._header or not self.started:
            self._header, self._header_since = sample.stamp, sample.arrived
        stuck = sample.arrived - self._header_since > SAME_CLOCK and self._simulated is None
        stamped = sample.stamp != 0 and not stuck
        stamp = sample.stamp if stamped else self.on_robot_clock(sample.sent)
        if self.started:
            step, elapsed = stamp - self._stamp, sample.arrived - self.arrived
            if -BACKWARD_JUMP < step <= 0:
                return None
            jumped = step < 0 or step - elapsed > FORWARD_JUMP
            # A paused simulator comes back at a time that silence has already passed.
            if jumped or stamp - self.base <= after:
                self.base = stamp - max(self.time + elapsed, after + 1, self.time + 1)
            if jumped and stamped:
                self._robot_ahead.forget()
                self._others.clear()
        else:
            self.started, self.base = True, stamp
        if stamped:
            self._robot_ahead.observe(sample.arrived, stamp - sample.sent)
        self._stamp, self.time, self.arrived = stamp, stamp - self.base, sample.arrived
        return self.time

    def place(self, sample: Sample) -> int:
        """The time of any other sample."""
        sent = self.on_robot_clock(sample.sent)
        if sample.stamp == 0:
            return sent - self.base
        offset = self._others[sample.source]
        offset.observe(sample.arrived, sample.stamp - sent)
        stamp = sample.stamp - offset.value
        if offset.value and abs(sample.stamp - sent) <= SAME_CLOCK:
            offset.forget()
            stamp = sample.stamp
        return (stamp if abs(stamp - sent) < FORWARD_JUMP else sent) - self.base

    def on_robot_clock(self, sent: int) -> int:
        return sent + self._robot_ahead.value if self._simulated is None else self._simulated


class SenderClock:
    """The times at which a topic's messages were sent, on this computer's clock."""

    #: A smaller offset cannot be told from latency and from the wait for the next poll.
    TOLERANCE = SECOND // 25

    def __init__(self) -> None:
        self._ahead = Offset(self.TOLERANCE)
        self._last = (0, 0)

    def send_times(self, stamps: list[tuple[int, int]], now: int, steady: int) -> list[int]:
        """From DDS's source and reception stamps, of messages that were all taken ``now``.

        Cyclone DDS gives no reception stamp on Humble, and the time of taking on Jazzy. The
        newest message of a batch still bounds the offset well.
        """
        for sent, received in stamps:
            if sent:
                ahead, (last_sent, last_ahead) = sent - (received or now), self._last
                if sent < last_sent - BACKWARD_JUMP and ahead < last_ahead - BACKWARD_JUMP:
                    self._ahead.forget()
                self._last = (sent, ahead)
                self._ahead.observe(steady, ahead)
        offset = self._ahead.value
        return [sent - offset if sent else received or now for sent, received in stamps]
