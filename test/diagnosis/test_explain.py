"""Causes and their sizes, against what was planted in the test robot."""

import numpy as np
import pytest

from benchmarks.faults.plans import RunPlan, Unit
from benchmarks.faults.runs import load_setup, simulate_frames
from gap_monitor.demo.faults import Fault
from gap_monitor.monitor.builder import offline_monitor
from gap_monitor.tools.replay.baseline import learn_baseline
from rigs.leg import Rig, column, record

ONSET = 1.5
HIP, KNEE = 0, 1


@pytest.fixture(scope="module")
def judge(tmp_path_factory):
    rig = Rig(tmp_path_factory.mktemp("rig"))
    baseline = rig.baseline()
    return lambda rows: rig.replay(rows, baseline=baseline)["alerts"]


def setting(**values):
    """From the onset on, each named array of the model has a value at an index."""

    def alter(model, data, time):
        if time >= ONSET:
            for name, (index, value) in values.items():
                getattr(model, name)[index] = value

    return alter


def strength(share):
    return setting(
        actuator_gainprm=((KNEE, 0), 10 * share),
        actuator_biasprm=((KNEE, slice(1, 3)), [-10 * share, -0.5 * share]),
    )


def assert_named(alert, cause, where, size):
    assert (alert["kind"], alert["cause"], alert["where"]) == ("change", cause, where)
    assert ONSET < alert["start"] < ONSET + 1.5
    assert alert["estimate"] == pytest.approx(size, rel=0.2)
    assert alert["low"] < size < alert["high"]
    assert alert["explained"] > 0.8


MECHANICS = {
    "tool mass": ("payload", "lower", 0.2, setting(body_mass=(2, 0.7))),
    "friction": ("joint_friction", "knee", 0.2, setting(dof_frictionloss=(KNEE, 0.2))),
    "armature": ("inertia", "hip", 0.05, setting(dof_armature=(HIP, 0.06))),
    "thick grease": ("drag", "hip", 0.4, setting(dof_damping=(HIP, 0.5))),
    "a weak motor": ("actuator_strength", "knee", 0.7, strength(0.7)),
    "another kp": (
        "gains",
        "knee",
        0.6,
        setting(actuator_gainprm=((KNEE, 0), 6), actuator_biasprm=((KNEE, 1), -6)),
    ),
    "an effort limit": (
        "saturation",
        "hip",
        2.5,
        setting(actuator_forcelimited=(HIP, 1), actuator_forcerange=(HIP, [-2.5, 2.5])),
    ),
}


@pytest.mark.slow
@pytest.mark.parametrize("name", MECHANICS)
def test_a_fault_of_the_mechanics_is_one_alert_with_its_cause_and_size(judge, name):
    *truth, alter = MECHANICS[name]
    (alert,) = judge(record(5, alter=alter))
    assert_named(alert, *truth)


@pytest.mark.slow
def test_a_motor_that_cuts_out(judge):
    (alert,) = judge(record(5, alter=strength(0.0)))
    assert alert["where"] == "knee"
    assert "actuator_strength" in [alert["cause"], *alert["rivals"]]
    assert alert["estimate"] < 0.05


@pytest.mark.slow
def test_a_joint_whose_zero_is_off(judge):
    rows = record(5)
    rows[150:, [column("q_hip"), column("u_hip")]] += 0.1
    (alert,) = judge(rows)
    assert "sensor_bias" in [alert["cause"], *alert["rivals"]]
    assert alert["where"] == "hip"


def test_a_reading_that_steps_now_and_then_is_not_noisy(judge):
    rows = record(5)
    rows[150:, column("v_knee")] += 0.5 * (np.arange(350) % 16 < 2)
    assert "sensor_noise" not in [alert["cause"] for alert in judge(rows)]


def test_a_noisy_encoder(judge):
    rows = record(5)
    rows[150:, column("v_knee")] += np.random.default_rng(0).normal(0, 0.1, 350)
    (alert,) = judge(rows)
    assert (alert["cause"], alert["where"]) == ("sensor_noise", "knee")


@pytest.mark.slow
def test_two_faults_at_once_are_two_alerts(judge):
    both = setting(dof_frictionloss=(KNEE, 0.3), dof_armature=(HIP, 0.06))
    named = {(alert["cause"], alert["where"]) for alert in judge(record(6, alter=both))}
    assert named == {("joint_friction", "knee"), ("inertia", "hip")}


@pytest.mark.slow
def test_what_no_hypothesis_fits_is_unknown(judge):
    def shake(model, data, time):
        if time >= ONSET:
            data.qfrc_applied[:] = np.sin(np.array([7.0, 11.0]) * time)

    (alert,) = judge(record(5, alter=shake))
    assert (alert["cause"], alert["rivals"], alert["explained"]) == ("unknown", [], None)


@pytest.mark.slow
def test_each_impulse_is_a_separate_alert(judge):
    def impulses(model, data, time):
        data.qfrc_applied[KNEE] = 0.6 * np.exp(-(((time % 1.5 - 1) / 0.1) ** 2))

    alerts = judge(record(5.2, alter=impulses))
    assert [alert["start"] for alert in alerts] == pytest.approx([1, 2.5, 4], abs=0.15)
    assert {(alert["cause"], alert["where"]) for alert in alerts} == {("external_force", "knee")}


def test_rivals_are_named_with_the_motion_that_tells_them_apart(rig):
    def hold_still(action):
        return np.array([0.0, 0.8])

    # With no effort sensor, and no sight of the onset, a steady force looks like an offset.
    del rig.settings["csv"]["state"]["{joint}/effort"]
    rows = record(5, garble=hold_still, push=(0, 9, -0.3))[100:]
    (alert,) = rig.configure().replay(rows, baseline=rig.baseline())["alerts"]
    assert "external_force" in [alert["cause"], *alert["rivals"]]
    assert alert["rivals"]
    assert "would tell" in alert["message"]


@pytest.mark.slow
def test_learning_never_swallows_a_slow_drift(rig):
    def creep(model, data, time):
        data.qfrc_applied[KNEE] = 0.004 * max(0.0, time - 6)

    alerts = rig.replay(record(45, alter=creep))["alerts"]
    assert alerts[0]["start"] > 6
    assert (alerts[-1]["kind"], alerts[-1]["where"], alerts[-1]["end"]) == ("change", "knee", None)


@pytest.mark.slow
def test_a_drones_load_is_not_taken_for_weak_rotors():
    """A heavier twin turns the same noise into a larger force, which must not count against it."""
    unit = Unit("drone", 1)
    healthy = simulate_frames(RunPlan(unit, 1, 60.0))
    setup, _ = learn_baseline(load_setup("drone"), [healthy])
    monitor = offline_monitor(setup)
    loaded = simulate_frames(RunPlan(unit, 2, 9.0, (Fault("payload", 4.0, "frame", 0.24),)))
    alerts = [alert for frame in loaded for alert in monitor.step(frame).alerts]
    assert {alert.cause for alert in alerts if alert.needs_attention} - {"unknown"} == {"payload"}
