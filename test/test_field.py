"""Recordings from real hardware."""

import pytest

import pendulum


@pytest.mark.parametrize("left_out", pendulum.CLEAN, ids=lambda path: path.stem)
def test_pendulum_pushes_are_caught_and_a_clean_run_is_quiet(data, left_out):
    found = pendulum.evaluate(left_out)
    assert max(found["error_ratios"].values()) <= 0.5
    assert found["clean_alerts"] == 0
    assert found["caught"] >= 8
