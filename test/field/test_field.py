"""Recordings from real hardware. Where the product falls short, the test is a strict xfail."""

from functools import cache

import pytest

from gap_monitor import replay
from gap_monitor.cli.main import main
from rigs.field import CASES, config_of, pooled_rms, replay_case, replay_go1_walk
from rigs.pendulum import CLEAN_RUNS, score_pendulum

#: s: the command delay that each robot is known to have, and how near its estimate must come.
KNOWN_DELAYS = {"pupper_v3_legs": (0.02, 0.005), "neato_rosbag2": (0.4, 0.1)}
#: The twin's error may be this many times that of the reference replay.
MAX_ERROR_RATIO = 1.1

#: Known failures, by the name of the case, with their reasons.
ERROR_ABOVE_REFERENCE = {
    "freq_sweep_motor_1_min_1Hz_max_10Hz-0.02": "the twin's error is a fifth above the reference",
}
FALSE_CHANGE_ALERTS = dict.fromkeys(
    [
        "chirp_sweep-0",
        "freq_sweep_motor_0_min_1Hz_max_20Hz-0",
        "freq_sweep_motor_0_min_1Hz_max_20Hz-0.02",
    ],
    "a baseline learned from the log's first seconds raises false alerts on the rest",
)

# Several tests look at each result, so those of one case share a process and its cache.
cached_pendulum_score = cache(score_pendulum)


@cache
def result_of(name):
    return replay_case(next(case for case in CASES if name_of(case) == name))


def name_of(case):
    return f"{case.log.partition('_amp_')[0].removesuffix('.csv')}-{case.command_delay:g}"


def for_each(cases, known_failures=None):
    parameters = []
    for case in cases:
        name = name_of(case)
        marks = [pytest.mark.xdist_group(name)]
        if reason := (known_failures or {}).get(name):
            marks.append(pytest.mark.xfail(reason=reason, raises=AssertionError, strict=True))
        parameters.append(pytest.param(case, id=name, marks=marks))
    return pytest.mark.parametrize("case", parameters)


@for_each(CASES, ERROR_ABOVE_REFERENCE)
def test_the_twin_errs_no_more_than_the_reference_replay(data, case):
    result = result_of(name_of(case))
    for text, reference in case.reference_errors.items():
        assert pooled_rms(result, text) <= MAX_ERROR_RATIO * reference


@for_each(CASES, FALSE_CHANGE_ALERTS)
def test_a_robot_that_does_not_change_raises_no_change_alert(data, case):
    alerts = result_of(name_of(case))["alerts"]
    assert [alert["message"] for alert in alerts if alert["kind"] == "change"] == []


@for_each(CASES)
def test_a_healthy_robot_is_never_taken_for_fallen_dead_or_unresponsive(data, case):
    errors = [alert for alert in result_of(name_of(case))["alerts"] if alert["level"] == "error"]
    assert {alert["cause"] for alert in errors} <= {"sensor_stale"}  # One bag has real dropouts.


@for_each([case for case in CASES if case.robot in KNOWN_DELAYS and not case.command_delay])
def test_a_known_command_delay_is_the_one_standing_gap(data, case):
    delay, tolerance = KNOWN_DELAYS[case.robot]
    alerts = result_of(name_of(case))["alerts"]
    gaps = [(alert["cause"], alert["estimate"]) for alert in alerts if alert["kind"] == "standing"]
    assert gaps == [("command_delay", pytest.approx(delay, abs=tolerance))]


@for_each([case for case in CASES if case.log.startswith("B2_circle_fast")])
def test_the_twin_says_that_it_cannot_predict_the_crazyflies_rotation(data, case):
    assert not result_of(name_of(case))["channels"]["base/angular_velocity_x"]["has_skill"]


@pytest.mark.xdist_group("pendulum")
def test_pendulum_pushes_are_caught_and_a_clean_run_is_quiet(data, undiagnosed):
    score = cached_pendulum_score(CLEAN_RUNS[-1])
    assert max(score.error_ratios.values()) <= 0.5
    assert score.alerts_on_clean_run == 0
    assert score.pushes_caught >= 8


@pytest.mark.xdist_group("pendulum")
@pytest.mark.xfail(
    reason="the pushed runs raise alerts at other times", raises=AssertionError, strict=True
)
def test_the_pendulum_raises_no_alert_between_pushes(data, undiagnosed):
    assert cached_pendulum_score(CLEAN_RUNS[-1]).alerts_between_pushes == 0


@pytest.mark.parametrize("kp", [2.5, 7.5])
def test_puppers_other_gains_are_named(data, tmp_path, kp):
    def start_of_sweep(kp):
        name = f"freq_sweep_motor_0_min_1Hz_max_20Hz_amp_0.5rad_kp_{kp}_kd_0.25.csv"
        lines = (data / "pupper_v3_legs" / name).read_text().splitlines()
        (tmp_path / name).write_text("\n".join(lines[:2000]))
        return tmp_path / name

    config, baseline = config_of("pupper_v3_legs"), tmp_path / "baseline.json"
    assert main(["baseline", str(config), str(start_of_sweep(5)), "-o", str(baseline)]) == 0
    alerts = replay(config, start_of_sweep(kp), baseline=baseline)["alerts"]
    (alert,) = [alert for alert in alerts if alert["cause"] in ("gains", "actuator_strength")]
    assert (alert["where"], alert["estimate"]) == ("leg_front_r_1", pytest.approx(kp / 5, rel=0.2))


def test_the_go1_with_encoders_and_an_imu(data, undiagnosed):
    result = replay_go1_walk()
    hold_error = pooled_rms(result, "joint/velocity", "hold_rms")
    assert pooled_rms(result, "joint/velocity") <= hold_error / 10
    assert not any("linear_velocity" in name for name in result["channels"])
    assert result["alerts"] == []
    assert result["policy"]["steps"] > 5990
    assert result["policy"]["max"] < 1e-3
