"""Gaps that are there from the start, found with no baseline."""

import numpy as np
import pytest

from gap_monitor import InputError
from rigs.leg import causes, column, record
from rigs.messages import bag_of, header, message
from rigs.vehicles import base_odometry, drive_rig, drone_rig, flight, odometry, throttles, twist


def soft_knee(model, data, time):
    model.actuator_gainprm[1, 0], model.actuator_biasprm[1, 1] = 5, -5


def test_a_delay_that_training_lacked(rig):
    (alert,) = rig.replay(record(4, delay=2))["alerts"]
    assert (alert["kind"], alert["level"], alert["cause"]) == ("standing", "warn", "command_delay")
    assert alert["estimate"] == pytest.approx(0.02, abs=0.002)
    assert alert["start"] < 3


@pytest.mark.slow
def test_a_deployed_kp_beside_a_delay(rig):
    alerts = rig.replay(record(4, delay=2, alter=soft_knee))["alerts"]
    assert {a["cause"]: (a["where"], a["estimate"]) for a in alerts} == {
        "command_delay": ("commands", pytest.approx(0.02, rel=0.2)),
        "gains": ("knee", pytest.approx(0.5, rel=0.1)),
    }


def test_a_driver_with_another_joint_order(rig):
    rows = record(4)
    sent = [column("u_hip"), column("u_knee")]
    rows[:, sent] = rows[:, sent[::-1]]
    assert causes(rig.replay(rows)) == ["joint_order"]


def test_an_inverted_axis(rig):
    rows = record(4)
    rows[:, column("v_knee")] *= -1
    alert = rig.replay(rows)["alerts"][0]
    assert (alert["cause"], alert["estimate"]) == ("sensor_scale", pytest.approx(-1, rel=0.05))


@pytest.mark.slow
def test_a_baseline_does_not_hide_it(rig):
    baseline = rig.baseline(record(12, seed=9, delay=2))
    (alert,) = rig.replay(record(4, delay=2), baseline=baseline)["alerts"]
    assert (alert["kind"], alert["cause"]) == ("standing", "command_delay")


@pytest.mark.parametrize(
    "known",
    [
        {"training": {"command_delay": [0, 0.025]}},
        {"accepted": [{"cause": "command_delay", "estimate": 0.02}]},
    ],
    ids=["trained for", "accepted"],
)
def test_a_known_gap_is_info_until_it_grows(rig, known):
    rig.configure(**known)
    levels = [rig.replay(record(4, delay=rows))["alerts"][0]["level"] for rows in (2, 3)]
    assert levels == ["info", "warn"]


def test_accepting_a_cause_that_does_not_exist(rig):
    with pytest.raises(InputError, match=r"accepted.*command_delay"):
        rig.configure(accepted=[{"cause": "comand_delay"}]).replay(record(1))


def flown(rig, rows, gyro=lambda row: row.angular_velocity):
    state = [
        odometry(row.time, row.position, row.wxyz, row.body_velocity, gyro(row)) for row in rows
    ]
    return drone_rig(rig).replay(bag_of(rig.folder, state + throttles(rows)))


@pytest.mark.slow
def test_thrust_that_sags_with_the_battery(rig):
    (alert,) = flown(rig, flight(voltage=lambda throttle: 0.9))["alerts"]
    assert (alert["cause"], alert["where"]) == ("actuator_strength", "base")
    assert alert["estimate"] == pytest.approx(0.81, rel=0.05)


def test_a_gyro_that_is_rotated_into_the_world(rig):
    def in_the_world(row):
        w, axis = row.wxyz[0], row.wxyz[1:]
        rate = row.angular_velocity
        return rate + 2 * np.cross(axis, np.cross(axis, rate) + w * rate)

    assert "sensor_frame" in causes(flown(rig, flight(), in_the_world))


def test_frames_are_not_testable_before_a_turn(rig):
    sent = [twist(i / 10, 0.3001, 0) for i in range(60)]
    drive_rig(rig, type="differential", track=0.3)
    result = rig.replay(bag_of(rig.folder, base_odometry(lambda time: (0.3, 0)) + sent))
    assert result["alerts"] == []
    assert "sensor_frame" in [item["cause"] for item in result["not_testable"]]


def test_a_controller_with_the_wrong_track(rig):
    """Its odometry follows the command, and the gyro says that the base turned less."""
    gyro = {
        "orientation_covariance": [-1],
        "orientation": [0, 0, 0, 0],
        "angular_velocity": [0, 0, 0.5],
    }
    messages = [
        message("/imu", "sensor_msgs/Imu", i / 20, header=header(i / 20), **gyro)
        for i in range(120)
    ]
    messages += base_odometry(lambda time: (0.3, 0.6)) + [
        twist(i / 10, 0.3001, 0.6) for i in range(60)
    ]
    odom = {"topic": "odom", "type": "Odometry", "fields": {"base/angular_velocity": None}}
    drive_rig(rig, type="differential", track=0.3)
    rig.configure(state=[odom, {"topic": "imu", "type": "Imu"}])
    (alert,) = rig.replay(bag_of(rig.folder, messages))["alerts"]
    assert (alert["cause"], alert["estimate"]) == ("geometry", pytest.approx(1.2, rel=0.03))
