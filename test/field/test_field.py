"""Recordings from real hardware."""

import pytest

import field
import pendulum
from gap_monitor import replay
from gap_monitor.cli.main import main


def test_pendulum_pushes_are_caught_and_a_clean_run_is_quiet(data, undiagnosed):
    found = pendulum.evaluate(pendulum.CLEAN[-1])
    assert max(found["error_ratios"].values()) <= 0.5
    assert found["clean_alerts"] == 0
    assert found["caught"] >= 8


@pytest.mark.slow
def test_puppers_other_gains_are_named(data, tmp_path):
    def start_of(kp):
        name = f"freq_sweep_motor_0_min_1Hz_max_20Hz_amp_0.5rad_kp_{kp}_kd_0.25.csv"
        lines = (data / "pupper_v3_legs" / name).read_text().splitlines()
        (tmp_path / name).write_text("\n".join(lines[:2000]))
        return tmp_path / name

    config, baseline = field.ROOT / "test/field/pupper_v3_legs.yaml", tmp_path / "baseline.json"
    assert main(["baseline", str(config), str(start_of(5)), "-o", str(baseline)]) == 0
    alerts = replay(config, start_of(7.5), baseline=baseline)["alerts"]
    (alert,) = [alert for alert in alerts if alert["cause"] in ("gains", "actuator_strength")]
    assert (alert["where"], alert["estimate"]) == ("leg_front_r_1", pytest.approx(1.5, rel=0.2))


#: s: the delay that each robot is known to have, and how near its estimate must come.
DELAYS = {"pupper_v3_legs": (0.02, 0.005), "neato_rosbag2": (0.4, 0.1)}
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
@pytest.mark.slow
def test_the_twin_errs_no_more_than_the_reference_replay(data, case, request):
    judges_delay = case.folder in DELAYS and not case.delay
    if not judges_delay:
        request.getfixturevalue("undiagnosed")
    result = field.evaluate(case)
    limit = ABOVE_REFERENCE.get((case.log[:18], case.delay), 1.1)
    for text, reference in case.references.items():
        assert field.pooled(result, text) <= limit * reference
    if judges_delay:
        (alert,) = [alert for alert in result["alerts"] if alert["kind"] == "standing"]
        delay, reach = DELAYS[case.folder]
        assert (alert["cause"], alert["estimate"]) == (
            "command_delay",
            pytest.approx(delay, abs=reach),
        )
    if case.folder == "crazyflie_nanobench":
        assert not result["channels"]["base/angular_velocity_x"]["has_skill"]


@pytest.mark.slow
def test_the_go1_with_encoders_and_an_imu(data, undiagnosed):
    result = field.replay("policy_go1", "walk_simulated.csv")
    own, hold = (field.pooled(result, "joint/velocity", key) for key in ("rms", "hold_rms"))
    assert own <= hold / 10
    assert not any("linear_velocity" in name for name in result["channels"])
    assert result["alerts"] == []
    assert result["policy"]["steps"] > 5990
    assert result["policy"]["max"] < 1e-3
