"""Times of sending, from the stamps that each DDS implementation gives."""

import numpy as np
import pytest

from gap_monitor.io.sync.clock import SenderClock

MS = 10**6
START = 1_700_000_000 * 10**9
RECEPTION_STAMPS = {
    "fast dds": lambda sent, now: sent + MS // 5,
    "cyclone humble": lambda sent, now: 0,
    "cyclone jazzy": lambda sent, now: now,
}


@pytest.mark.parametrize("offset", [0, 500 * MS, -500 * MS])
@pytest.mark.parametrize("middleware", RECEPTION_STAMPS)
def test_send_times_are_on_this_clock_whatever_dds_reports(offset, middleware):
    clock = SenderClock()
    for poll in range(1, 20):
        now = START + 20 * MS * poll
        sent = [now - age * MS for age in (17, 9, 1)]
        stamps = [(time + offset, RECEPTION_STAMPS[middleware](time, now)) for time in sent]
        assert np.abs(np.subtract(clock.send_times(stamps, now, now), sent)).max() <= MS


@pytest.mark.parametrize("offset", [30 * MS, -30 * MS])
def test_stamps_of_reception_show_a_small_offset(offset):
    clock = SenderClock()
    for poll in range(1, 20):
        now = START + 20 * MS * poll
        sent = [now - age * MS for age in (17, 9, 1)]
        times = clock.send_times([(time + offset, time + MS // 5) for time in sent], now, now)
        assert np.abs(np.subtract(times, sent)).max() <= MS


@pytest.mark.parametrize("jump", [-5000 * MS, START])
@pytest.mark.parametrize("whose", ["sender", "monitor", "both"])
@pytest.mark.parametrize("middleware", RECEPTION_STAMPS)
def test_a_clock_that_is_set_within_a_batch_steps_the_times_at_most_once(jump, whose, middleware):
    def read(steady, computer):
        is_set = whose in (computer, "both") and steady > 190 * MS
        return START + steady + (jump if is_set else 0)

    clock, times = SenderClock(), []
    for poll in range(1, 20):
        steady = 20 * MS * poll
        now = read(steady, "monitor")
        stamps = [
            (read(time, "sender"), RECEPTION_STAMPS[middleware](read(time, "monitor"), now))
            for time in (steady - age * MS for age in (17, 9, 1))
        ]
        times += sorted(clock.send_times(stamps, now, steady))
    steps = [step for step in np.diff(times) if not 0 <= step <= 25 * MS]
    assert steps == ([] if whose == "sender" else [pytest.approx(jump, abs=25 * MS)])


def test_times_do_not_run_back_when_a_backlog_comes_in_two_parts():
    clock, now = SenderClock(), START + 5000 * MS
    first = clock.send_times([(START, now)], now, now)
    rest = [(START + age * MS, now + MS) for age in range(100, 5001, 100)]
    times = first + clock.send_times(rest, now + 40 * MS, now + 40 * MS)
    assert times == sorted(times)
    assert clock.send_times([], now, now) == []


@pytest.mark.parametrize("offset", [0, 500 * MS])
@pytest.mark.parametrize("parts", [1, 2])
@pytest.mark.parametrize("middleware", RECEPTION_STAMPS)
def test_a_backlog_after_a_pause_keeps_its_times(offset, parts, middleware):
    """A socket holds the pause's first messages until it is full. Those after it are lost."""
    clock, woke = SenderClock(), START + 3600 * MS

    def assert_kept(sent, now):
        received = [max(time, woke) if now > woke else time for time in sent]
        received = [RECEPTION_STAMPS[middleware](time, now) for time in received]
        stamps = list(zip(np.add(sent, offset).tolist(), received, strict=True))
        assert np.abs(np.subtract(clock.send_times(stamps, now, now), sent)).max() <= MS

    assert_kept([START - MS // 2], START)
    clock.note_stall(woke - START)
    backlog = [START + time * MS for time in range(10, 2000, 10)]
    fresh = [woke + time * MS for time in range(10, 100, 10)]
    for sent in [backlog + fresh] if parts == 1 else [backlog, fresh]:
        assert_kept(sent, woke + 100 * MS)
