"""Recordings from real hardware."""

import pytest

import field
import pendulum


@pytest.mark.parametrize("left_out", pendulum.CLEAN, ids=lambda path: path.stem)
def test_pendulum_pushes_are_caught_and_a_clean_run_is_quiet(data, left_out):
    found = pendulum.evaluate(left_out)
    assert max(found["error_ratios"].values()) <= 0.5
    assert found["clean_alerts"] == 0
    assert found["caught"] >= 8


#: The twin's error here is a fifth above the reference; see docs/results.md.
ABOVE_REFERENCE = {("freq_sweep_motor_1", 0.02): 1.25}
#: One recording of each kind, with and without its delay. benchmarks/field.py runs them all.
CHOSEN = (
    "figure_eight",
    "freq_sweep_motor_1",
    "constant_freq",
    "drive_square",
    "test-bag",
    "B2_circle_fast",
)


@pytest.mark.parametrize(
    "case",
    [c for c in field.CASES if c.log.startswith(CHOSEN)],
    ids=lambda c: f"{c.log[:18]}-{c.delay}",
)
def test_the_twin_errs_no_more_than_the_reference_replay(data, case):
    result = field.evaluate(case)
    limit = ABOVE_REFERENCE.get((case.log[:18], case.delay), 1.1)
    for text, reference in case.references.items():
        assert field.pooled(result, text) <= limit * reference
    if case.folder == "crazyflie_nanobench":
        assert not result["channels"]["base/angular_velocity_x"]["has_skill"]


def test_the_go1_with_encoders_and_an_imu(data):
    result = field.replay("policy_go1", "walk_simulated.csv")
    own, hold = (field.pooled(result, "joint/velocity", key) for key in ("rms", "hold_rms"))
    assert own <= hold / 10
    assert not any("linear_velocity" in name for name in result["channels"])
    assert result["alerts"] == []
    assert result["policy"]["steps"] > 5990
    assert result["policy"]["max"] < 1e-3
