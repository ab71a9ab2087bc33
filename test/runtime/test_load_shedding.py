"""The node's loop on a made-up clock, with ticks that cost what the test says."""

import pytest

from gap_monitor.runtime.load_shedding import POLL_BUDGET, LoadShedder

PERIOD = 0.02


def run_loop(cost, seconds=60):
    """Runs the loop, where a tick takes ``cost(now, degraded)`` s.

    Returns each switch as (second, degraded), the number of ticks shed, and each tick's lag in s.
    """
    now = due = 0.0
    switches = []
    lags = []
    shed = 0
    shedder = LoadShedder(lambda request: switches.append((round(now), request.degraded)), now)
    while now < seconds:
        shedder.begin_poll(now)
        for tick in range(len(lags), int(now / PERIOD) + 1):
            skipped = shedder.must_shed(now)
            assert shedder.is_degraded or not skipped
            if skipped:
                now += 1e-4
                shed += 1
            else:
                now += cost(now, shedder.is_degraded)
            lags.append(now - tick * PERIOD)
        due = max(due + PERIOD, now)
        shedder.note_sleep(now, due - now)
        now = due
    return switches, shed, lags


@pytest.mark.parametrize("seconds", [0.4, 0.7, 2.0])
@pytest.mark.parametrize("ticks_before", [0, 1, 2])
def test_one_stall_neither_degrades_nor_sheds(seconds, ticks_before):
    # After the short stall, a poll has several ticks. The long one falls among those.
    stalls = iter([0.1, *[0] * ticks_before, seconds])
    switches, shed, _ = run_loop(lambda now, _: 0.004 + (next(stalls, 0) if now > 10 else 0))
    assert switches == []
    assert shed == 0


@pytest.mark.parametrize("full_cost", [0.0195, 0.025, 0.1])
def test_optional_work_goes_first_and_is_tried_again_ever_less_often(full_cost):
    switches, shed, _ = run_loop(lambda _, degraded: 0.008 if degraded else full_cost, 120)
    resumed = [time for time, degraded in switches if not degraded]
    assert shed == 0
    assert 3 <= len(resumed) <= 4
    assert resumed[2] - resumed[1] > 1.5 * (resumed[1] - resumed[0])


def test_shedding_bounds_the_lag_and_ends_with_the_overload():
    switches, shed, lags = run_loop(lambda now, _: 0.06 if now < 40 else 0.005)
    assert shed > 1000
    assert max(lags) < 3 * POLL_BUDGET
    assert [degraded for _, degraded in switches] == [True, False]
    assert 44 <= switches[1][0] <= 47


def test_diagnostics_give_the_median_and_p99_tick_cost():
    shedder = LoadShedder(print, 0.0)
    assert shedder.diagnostic_values() == {}
    for cost in range(1, 201):
        shedder.note_tick(cost / 1e4)
    assert shedder.diagnostic_values() == {"tick_median": "10.1", "tick_p99": "19.9"}
