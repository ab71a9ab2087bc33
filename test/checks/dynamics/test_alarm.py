"""When a change ends, from scores that the test makes up."""

import pytest

from gap_monitor.checks.dynamics.alarm import IMPULSE_HOLD, MAX_HOLD, MIN_HOLD, Alarm, Scores

PERIOD = 0.02


def feed(alarm, sudden, recent, seconds):
    for _ in range(round(seconds / PERIOD)):
        alarm.step(Scores(sudden, recent, 0.0))


def seconds_until_off(alarm, recent=0.0):
    samples = 0
    while alarm.is_on:
        alarm.step(Scores(0.0, recent, 0.0))
        samples += 1
    return samples * PERIOD


def test_scores_under_the_threshold_start_nothing():
    alarm = Alarm(PERIOD)
    feed(alarm, sudden=0.99, recent=0.99, seconds=5)
    assert not alarm.is_on


def test_an_impulse_ends_at_once_though_the_averages_remember_it():
    alarm = Alarm(PERIOD)
    feed(alarm, sudden=5.0, recent=3.0, seconds=0.2)
    assert seconds_until_off(alarm, recent=2.0) == pytest.approx(IMPULSE_HOLD, abs=2 * PERIOD)


@pytest.mark.parametrize(("seconds_above", "hold"), [(1.0, MIN_HOLD), (20.0, MAX_HOLD)])
def test_the_longer_a_fault_showed_the_longer_it_is_held(seconds_above, hold):
    alarm = Alarm(PERIOD)
    feed(alarm, sudden=0.0, recent=2.0, seconds=seconds_above)
    assert seconds_until_off(alarm) == pytest.approx(hold, abs=2 * PERIOD)


def test_a_fault_that_is_diagnosed_as_lasting_gets_the_longest_hold():
    alarm = Alarm(PERIOD)
    feed(alarm, sudden=5.0, recent=3.0, seconds=0.2)
    alarm.set_lasting(True)
    assert seconds_until_off(alarm) == pytest.approx(MAX_HOLD, abs=2 * PERIOD)


@pytest.mark.parametrize(("trigger", "stays"), [(0.6, True), (0.3, False)])
def test_the_statistic_that_raised_the_alarm_must_fall_further_than_the_others(trigger, stays):
    alarm = Alarm(PERIOD)
    feed(alarm, sudden=0.0, recent=1.2, seconds=1)
    for _ in range(round(2 * MAX_HOLD / PERIOD)):
        alarm.step(Scores(0.0, 0.6, 0.0, trigger))
    assert alarm.is_on == stays


def test_a_burst_that_may_be_a_lasting_fault_is_held_as_one():
    alarm = Alarm(PERIOD)
    feed(alarm, sudden=5.0, recent=3.0, seconds=0.2)
    alarm.wait_for_more()
    feed(alarm, sudden=5.0, recent=3.0, seconds=0.1)
    assert seconds_until_off(alarm) == pytest.approx(MIN_HOLD, abs=2 * PERIOD)
