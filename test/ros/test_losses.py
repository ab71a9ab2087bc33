"""Which frames are shed after a stall of the node."""

from types import SimpleNamespace

import numpy as np
import pytest

from gap_monitor.ros.losses import AFTERMATH, LossDetector
from gap_monitor.signals.frame import Frame, Series


def is_shed(detector, now, age=0.0):
    frame = Frame(time=now, stamp=now, state=Series.of([], 0))
    topics = frame.topics._replace(ages=np.array([age, 99.0]))
    (marked,) = detector.marked([Frame(time=now, stamp=now, state=frame.state, topics=topics)], now)
    return marked.shed


@pytest.fixture
def detector():
    """For a topic with a timeout of 0.5 s, and one whose last value holds."""
    detector = LossDetector([SimpleNamespace(stale_after=timeout) for timeout in (0.5, None)])
    detector.note_batch(0, 10, 10, is_full=False)
    assert not is_shed(detector, 0)
    return detector


@pytest.mark.parametrize(
    ("number", "is_full", "age", "expected"),
    [
        (80, False, 0.0, False),
        (0, False, 0.0, False),
        (81, False, 0.0, True),
        (0, True, 0.0, True),
        (0, False, 0.6, True),
    ],
)
def test_frames_are_shed_only_if_the_stall_cost_messages(detector, number, is_full, age, expected):
    detector.note_stall(1)
    detector.note_batch(0, 70, number, is_full=is_full)
    assert is_shed(detector, 1, age) == expected
    assert not is_shed(detector, 1 + AFTERMATH, age)


def test_a_silence_or_a_loss_from_before_the_stall_is_not_put_down_to_it(detector):
    detector.note_batch(0, 1, 50, is_full=False)
    assert not is_shed(detector, 1, age=0.6)
    detector.note_stall(2)
    assert not is_shed(detector, 2, age=1.6)
