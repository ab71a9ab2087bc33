"""The verdicts on a worker, from made-up heartbeats and CPU times."""

import os

import pytest

from gap_monitor.runtime.watchdog import (
    IDLE_BEAT,
    STEP_BEAT,
    WATCH_PERIOD,
    Activity,
    Stall,
    Watchdog,
    activity_of,
)


def first_stall(share, *, is_runnable=True, first=IDLE_BEAT, beats=b"", patience=1, seconds=50):
    """The stall of a worker that gets this share of a core, and after how many s it is found."""
    watchdog = Watchdog()
    for look in range(round(seconds / WATCH_PERIOD)):
        now = look * WATCH_PERIOD
        activity = Activity(share * now, is_runnable)
        if stall := watchdog.look(beats if look else first, activity, patience):
            return stall, now
    return None, seconds


@pytest.mark.parametrize(
    ("expected", "worker"),
    [
        (Stall.STOPPED, {"share": 0, "is_runnable": False}),
        (Stall.STOPPED, {"share": 0, "is_runnable": False, "first": b""}),
        (Stall.STARVED, {"share": 0.014}),
        (Stall.ENDLESS, {"share": 1}),
    ],
)
def test_a_stall_is_found_within_four_seconds(expected, worker):
    stall, seconds = first_stall(**worker)
    assert stall is expected
    assert seconds < 4


@pytest.mark.parametrize(
    "worker",
    [
        {"share": 0, "is_runnable": False, "beats": IDLE_BEAT},
        {"share": 0.03},  # One long step on a busy computer.
        {"share": 1, "beats": STEP_BEAT},  # A long job of short steps.
        {"share": 1, "first": b""},  # A start that compiles the kernels.
        {"share": 1, "patience": 4, "seconds": 10},  # A long step on a slow computer.
    ],
)
def test_honest_work_is_no_stall(worker):
    assert first_stall(**worker)[0] is None


def test_a_job_of_endlessly_many_steps_is_found():
    assert first_stall(1, beats=STEP_BEAT, seconds=130)[0] is Stall.ENDLESS


def test_the_kernel_says_that_this_process_runs():
    activity = activity_of(os.getpid())
    assert activity.is_runnable
    assert 0 < activity.cpu_time <= sum(os.times()[:2]) + 0.02
