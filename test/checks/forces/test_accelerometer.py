"""Telling an accelerometer's faults from each other, and from real forces."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

import gap_monitor
from gap_monitor.checks.forces.accelerometer import AccelerometerWindow, judge_accelerometer
from gap_monitor.checks.forces.baseline import AccelerometerBaseline
from gap_monitor.checks.forces.checks import AccelerometerCheck
from gap_monitor.monitor.builder import offline_monitor
from gap_monitor.monitor.setup import Setup
from gap_monitor.monitor.summary import final_alerts
from gap_monitor.recording.opening import open_log
from gap_monitor.tools.replay.baseline import learn_baseline
from gap_monitor.utils.state import dump_state, restore_state
from rigs.field import config_of
from rigs.verdicts import edited

BASELINE = AccelerometerBaseline(offset=(0.1, 0, -0.1), peak_offset=0.05, peak_vibration=0.2)
TURN = Rotation.from_euler("y", 0.3)


def window_of(alter, seed=0, motion=2.0, vibration=0.2):
    rng = np.random.default_rng(seed)
    true = rng.normal([0, 0, 9.81], motion, (40, 3))
    measured = rng.normal(alter(true) + BASELINE.offset, 0.02)
    return AccelerometerWindow(measured, rng.normal(true, 0.1), vibration)


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize(
    ("alter", "rule", "size"),
    [
        (lambda true: true + np.array([0, -0.5, 0]), "accelerometer_bias", -0.5),
        (lambda true: true - np.array([0, 0, 9.81]), "accelerometer_bias", -9.81),
        (lambda true: true / 9.81, "accelerometer_scale", 1 / 9.81),
        (lambda true: -true, "accelerometer_scale", -1.0),
        (TURN.apply, "accelerometer_frame", 0.3),
    ],
)
def test_each_fault_is_named_and_sized(alter, rule, size, seed):
    assert judge_accelerometer(window_of(np.copy, seed), BASELINE) is None
    finding = judge_accelerometer(window_of(alter, seed), BASELINE)
    assert (finding.rule, finding.estimate) == (rule, pytest.approx(size, rel=0.1))


def test_at_rest_a_scale_is_a_rival_of_a_bias():
    finding = judge_accelerometer(window_of(lambda true: 1.06 * true, motion=0.0), BASELINE)
    assert (finding.rule, finding.rivals) == ("accelerometer_bias", ("sensor_scale",))


def test_without_a_baseline_only_gross_faults_show():
    assert judge_accelerometer(window_of(lambda true: true + 0.5), None) is None
    assert judge_accelerometer(window_of(lambda true: true / 9.81), None)
    placeholder = window_of(np.zeros_like, vibration=0.0)
    assert judge_accelerometer(placeholder, None).rule == "accelerometer_frozen"


def test_vibration():
    finding = judge_accelerometer(window_of(np.copy, vibration=1.0), BASELINE)
    assert finding.rule == "accelerometer_vibration"


@pytest.mark.usefixtures("undiagnosed")
def test_on_the_second_engine_a_bias_is_named_and_nothing_else(data):
    setup = Setup.load(config_of("go1_accelerometer"), ["policy=null"])
    log = open_log(data / "go1_accelerometer/walk.mcap", setup.config, setup.robot.layout)
    frames = list(log.frames())
    setup, _ = learn_baseline(setup, [frames[15 * 50 : 33 * 50]])
    later = frames[33 * 50 : 49 * 50]
    biased = edited(setup, later, "state", "linear_acceleration_y", lambda rows: rows + 0.5, 42)

    monitor = offline_monitor(setup)
    (alert,) = final_alerts([alert for frame in biased for alert in monitor.step(frame).alerts])
    assert (alert.cause, alert.where, alert.unit) == ("sensor_bias", "base", "m/s²")
    assert alert.start > 42
    assert alert.estimate == pytest.approx(0.5, abs=0.1)

    # A replay file starts from such a snapshot.
    restored = offline_monitor(replace(setup, baseline=None)).check(AccelerometerCheck).state
    restore_state(restored, saved := dump_state(monitor.check(AccelerometerCheck).state))
    assert dump_state(restored) == saved
    assert restored.baseline == setup.baseline.forces


@pytest.mark.usefixtures("undiagnosed")
def test_a_real_drones_accelerometer_raises_nothing(data):
    column = {"csv.state.base/linear_acceleration": "{column: 'imu_acc_{axis}', unit: g}"}
    log = data / "crazyflie_nanobench/B2_circle_slow_rep1.csv"
    result = gap_monitor.replay(config_of("crazyflie_nanobench"), log, overrides=column)
    assert result["alerts"] == []
    assert max(result["channels"][f"base/linear_acceleration_{x}"]["rms"] for x in "xyz") < 0.2
