"""The node's loop on a made-up clock, with ticks that cost what the test says."""

import pytest

from gap_monitor.runtime.load_shedding import POLL_BUDGET, LoadShedder

PERIOD = 0.02


def run(cost, seconds=60):
    """``cost(now, sparing)`` is a tick's. Returns the switches, ticks shed, and each tick's lag."""
    now = due = 0.0
    switches, lags, shed = [], [], 0
    load = LoadShedder(lambda asked: switches.append((round(now), asked.degraded)), now)
    while now < seconds:
        load.begin_poll(now)
        for tick in range(len(lags), int(now / PERIOD) + 1):
            skipped = load.must_shed(now)
            assert load.is_degraded or not skipped
            now, shed = now + (1e-4 if skipped else cost(now, load.is_degraded)), shed + skipped
            lags.append(now - tick * PERIOD)
        due = max(due + PERIOD, now)
        load.note_sleep(now, due - now)
        now = due
    return switches, shed, lags


def test_one_stall_gives_nothing_up():
    stalls = iter([0.4])
    assert run(lambda now, _: 0.01 + (next(stalls, 0) if now > 10 else 0))[:2] == ([], 0)


@pytest.mark.parametrize("full", [0.0195, 0.025, 0.1])
def test_optional_work_goes_first_and_is_tried_again_ever_less_often(full):
    switches, shed, _ = run(lambda _, sparing: 0.008 if sparing else full, 120)
    resumed = [time for time, sparing in switches if not sparing]
    assert shed == 0
    assert 3 <= len(resumed) <= 4
    assert resumed[2] - resumed[1] > 1.5 * (resumed[1] - resumed[0])


def test_it_never_falls_ever_further_behind_and_recovers():
    switches, shed, lags = run(lambda now, _: 0.06 if now < 40 else 0.005)
    assert shed > 1000
    assert max(lags) < 3 * POLL_BUDGET
    assert [sparing for _, sparing in switches] == [True, False]
    assert 44 <= switches[1][0] <= 47


def test_the_cost_of_ticks_is_told():
    load = LoadShedder(print, 0.0)
    assert load.diagnostic_values() == {}
    for cost in range(1, 201):
        load.note_tick(cost / 1e4)
    assert load.diagnostic_values() == {"tick_median": "10.1 ms", "tick_p99": "19.9 ms"}
