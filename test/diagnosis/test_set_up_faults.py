"""Mistakes in the set-up, on robots that also differ from their models in the ordinary ways."""

from functools import cache

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from gap_monitor.demo.robots import robot_named
from gap_monitor.monitor.setup import Setup
from rigs.leg import column, record
from rigs.messages import bag_of
from rigs.stand_ins import simulated_log
from rigs.vehicles import base_odometry, drive_rig, drone_rig, flight, odometry, throttles, twist
from rigs.verdicts import edited, watch

pytestmark = pytest.mark.slow


def worn(model, data, time):
    """Friction, damping and rotor inertia that the model lacks."""
    model.dof_frictionloss[:], model.dof_damping[:], model.dof_armature[:] = 0.15, 0.25, 0.02


def only_alert(alerts):
    (alert,) = [alert if isinstance(alert, dict) else vars(alert) for alert in alerts]
    assert alert["kind"] == "standing"
    return alert["cause"], alert["where"], alert["estimate"]


def test_ordinary_errors_get_no_name(rig):
    assert rig.replay(record(4, alter=worn, mass=1.04))["alerts"] == []


def test_a_joint_that_turns_against_the_models_axis(rig):
    rows = record(4, alter=worn)
    rows[:, [column(f"{kind}_knee") for kind in ("q", "v", "tau", "u", "goal")]] *= -1
    cause, joint, size = only_alert(rig.replay(rows)["alerts"])
    assert (cause, size) == ("sensor_scale", -1)
    assert joint in ("hip", "knee")  # A leg that hangs straight is its own mirror image.


@pytest.mark.parametrize("offset", [0.5, -np.pi / 2])
def test_a_joint_that_counts_from_another_zero(rig, offset):
    rows = record(4, alter=worn)
    rows[:, [column(f"{kind}_hip") for kind in ("q", "u", "goal")]] += offset
    found = only_alert(rig.replay(rows)["alerts"])
    assert found == ("sensor_bias", "hip", pytest.approx(offset, abs=0.05))


def weightless(model, data, time):
    data.qfrc_applied[:] = data.qfrc_bias


def test_an_arm_that_compensates_gravity_has_no_wrong_zero(rig):
    rows = record(4, alter=weightless)
    rows[:, [column("tau_hip"), column("tau_knee")]] = np.nan
    assert rig.replay(rows)["alerts"] == []


def test_a_servo_that_is_far_better_than_the_models_is_not_called_dead(rig):
    """It holds the hip, and sweeps the knee at a steady speed with no error."""
    rig.configure(actuators={"gravity_compensation": True})
    rows = record(6, noise=0).copy()
    rows[:, 1:] = 0.0
    rows[:, [column("q_knee"), column("u_knee")]] = 0.2 * rows[:, [0]] + 0.002 * np.sin(
        rows[:, [0]]
    )
    rows[:, column("v_knee")] = 0.2 + 0.002 * np.cos(rows[:, 0])
    rows[:, [column("tau_hip"), column("tau_knee")]] = np.nan
    weak = [a for a in rig.replay(rows)["alerts"] if a["cause"] == "actuator_strength"]
    assert [alert for alert in weak if alert["estimate"] < 1] == []


def test_a_load_that_the_model_lacks(rig):
    found = only_alert(rig.replay(record(4, alter=worn, mass=1.8))["alerts"])
    assert found == ("payload", "lower", pytest.approx(0.4, rel=0.3))


def ignores_small_errors(model, data, time):
    data.ctrl[1] = data.qpos[1] if abs(data.ctrl[1] - data.qpos[1]) < 0.12 else data.ctrl[1]


def test_a_servos_dead_band(rig):
    found = only_alert(rig.replay(record(4, alter=ignores_small_errors))["alerts"])
    assert found == ("dead_band", "knee", pytest.approx(0.12, rel=0.2))


@cache
def healthy(name):
    plant_type, config = robot_named(name)
    setup = Setup.load(config, ["policy=null"])
    plant = plant_type(plant_type.plan("none", 0))
    return setup, list(simulated_log(setup, plant, 4.5).frames())


def test_a_legs_zero():
    setup, frames = healthy("quadruped")
    joint = setup.robot.layout.joints[4]
    for group in ("state", "command"):
        frames = edited(setup, frames, group, f"{joint}/position", lambda angle: angle + 0.15)
    found = only_alert(watch(setup, frames)[0])
    assert found == ("sensor_bias", joint, pytest.approx(0.15, rel=0.3))


def test_an_imu_that_is_mounted_a_quarter_turn_off():
    setup, frames = healthy("quadruped")
    mount = Rotation.from_euler("z", np.pi / 2)

    def turned(angles):
        return (Rotation.from_euler("xyz", angles) * mount).as_euler("xyz")

    frames = edited(setup, frames, "state", "base/orientation", turned)
    frames = edited(setup, frames, "state", "base/angular_velocity", mount.inv().apply)
    found = only_alert(watch(setup, frames)[0])
    assert found == ("sensor_frame", "base", pytest.approx(np.pi / 2, abs=0.15))


def test_rotors_in_another_order(rig):
    rows = [row._replace(throttle=row.throttle[[2, 1, 0, 3]]) for row in flight()]
    state = [
        odometry(r.time, r.position, r.wxyz, r.body_velocity, r.angular_velocity) for r in rows
    ]
    result = drone_rig(rig).replay(bag_of(rig.folder, state + throttles(rows)))
    assert only_alert(result["alerts"]) == ("joint_order", "base", None)


def test_a_rotor_that_is_weak_in_a_steady_hover():
    """Its thrust stays level as its throttle rises, so a limit fits at least as well."""
    setup, frames = healthy("drone")
    rotor = setup.config.rotors.at[0]
    frames = edited(
        setup, frames, "command", f"{rotor}/throttle", lambda throttles: 1.2 * throttles
    )
    found = only_alert(watch(setup, frames)[0])
    assert found == ("actuator_strength", rotor, pytest.approx(1 / 1.2**2, abs=0.08))


def test_thrust_that_the_model_overstates():
    setup, frames = healthy("drone")
    frames = edited(setup, frames, "command", "throttle", lambda throttles: 1.1 * throttles)
    found = only_alert(watch(setup, frames)[0])
    assert found == ("actuator_strength", "base", pytest.approx(1 / 1.1**2, abs=0.06))


def weaving(time):
    """The commanded speed and turn rate. Each holds for a twentieth of a second."""
    time = np.floor(max(time, 0) * 20) / 20
    return 0.25 + 0.22 * np.sin(0.9 * time), 0.5 * np.sin(1.3 * time)


def driven(rig, response, **drive):
    """The result for a base that is 20 ms late, and whose motion is ``response`` of a twist."""

    def motion(time):
        return np.multiply(response(*weaving(time - 0.02)), 1 + 0.005 * np.sin(40 * time))

    sent = [twist(i / 20, *weaving(i / 20 + 1e-6)) for i in range(180)]
    drive_rig(rig, **drive or {"type": "differential", "track": 0.3})
    return rig.replay(bag_of(rig.folder, base_odometry(motion, 9) + sent))


def stalling(speed, turn):
    left, right = (
        wheel * (abs(wheel) > 0.12) for wheel in (speed - 0.15 * turn, speed + 0.15 * turn)
    )
    return (left + right) / 2, (right - left) / 0.3


def clipping(speed, turn):
    left, right = np.clip([speed - 0.15 * turn, speed + 0.15 * turn], -0.35, 0.35)
    return (left + right) / 2, (right - left) / 0.3


@pytest.mark.parametrize(
    ("response", "cause", "size"),
    [
        (stalling, "dead_band", 0.12),
        (clipping, "saturation", 0.35),
        (lambda speed, turn: (speed - np.clip(speed, -0.1, 0.1), turn), "dead_band", 0.1),
        (lambda speed, turn: (speed, turn * (abs(turn) > 0.3)), "dead_band", 0.3),
        (lambda speed, turn: (speed, turn + 0.3 * speed), "geometry", 0.3),
        (lambda speed, turn: (speed, 0.6 * turn), "geometry", 1 / 0.6),
        (lambda speed, turn: (speed, -turn), "action_scale", -1),
        (lambda speed, turn: (0.15 * turn, speed / 0.15), "action_scale", -1),
    ],
    ids=[
        "dead band",
        "outer wheel at its limit",
        "speed falls short",
        "no slow turn",
        "unequal wheels",
        "scrub",
        "swapped motors",
        "one wheel reversed",
    ],
)
def test_a_differential_base(rig, response, cause, size):
    found = only_alert(driven(rig, response)["alerts"])
    assert found == (cause, "base", pytest.approx(size, rel=0.25))


def test_a_sound_base_is_quiet(rig):
    assert driven(rig, lambda speed, turn: (0.98 * speed, 0.97 * turn))["alerts"] == []


def test_a_cars_steering_trim(rig):
    def trimmed(speed, turn):
        return speed, speed * np.tan(np.arctan(0.3 * turn / speed) + 0.05) / 0.3

    found = only_alert(driven(rig, trimmed, type="ackermann", wheelbase=0.3)["alerts"])
    assert found == ("action_offset", "base", pytest.approx(0.05, rel=0.25))


def test_motors_of_one_type_that_are_three_times_as_strong():
    setup, frames = healthy("arm")
    joints = setup.robot.layout.joints
    gains = setup.robot.actuation.joints
    weaker = {"kp": gains.kp.copy(), "kd": gains.kd.copy()}
    for values in weaker.values():
        values[:3] /= 3
    overrides = [f"actuators.{name}={values.tolist()}" for name, values in weaker.items()]
    cause, where, size = only_alert(
        watch(Setup.load(setup.config_path, ["policy=null", *overrides]), frames)[0]
    )
    assert (cause, where) == ("actuator_strength", ", ".join(joints[:3]))
    assert size == pytest.approx(3, rel=0.25)


def sticky_knee(model, data, time):
    model.dof_frictionloss[1] = 1.2


def test_friction_far_beyond_a_gearboxs(rig):
    rig.configure(actuators={"effort_limit": [20, 6]})
    found = only_alert(rig.replay(record(4, alter=sticky_knee))["alerts"])
    assert found == ("joint_friction", "knee", pytest.approx(1.2, rel=0.25))
