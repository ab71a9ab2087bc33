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
