"""Wheeled drives, against motion that was worked out without them."""

from dataclasses import replace

import numpy as np
import pytest

from gap_monitor import InputError
from gap_monitor.monitor.builder import offline_monitor
from gap_monitor.recording.opening import open_logs
from rigs.leg import assert_exact, causes, worst_ratio
from rigs.messages import bag_of, header, message
from rigs.vehicles import (
    base_odometry,
    drive_rig,
    odometry,
    twist,
)


def commanded(time):
    """A speed and a turn rate that change each second."""
    return [(0.5, 0.2), (1.0, -0.8), (-0.4, 0.6), (0.3, 1.0), (0.9, 0.0), (0.2, -0.5)][int(time)]


def measured(motion):
    """Odometry that is measured never equals the command to the last digit."""
    return base_odometry(lambda time: np.array(motion(time)) * (1 + 1e-5))


TWISTS = [twist(i / 10, *commanded(i / 10)) for i in range(60)]


def wheel_limited(time):
    speed, turn_rate = commanded(time)
    return np.array([speed, turn_rate]) / max(1, (abs(speed) + abs(turn_rate) * 0.25) / 0.6)


def steered(time):
    speed, turn_rate = commanded(time)
    angle = np.clip(np.arctan(turn_rate * 0.8 / speed), -0.6, 0.6)
    return speed, speed * np.tan(angle) / 0.8


STEERING = {"wheelbase": 0.8, "max_steering_angle": 0.6}


DRIVES = {
    "wheel limit": ({"type": "differential", "track": 0.5, "max_wheel_speed": 0.6}, wheel_limited),
    "skid": (
        {"type": "skid_steer", "turn_efficiency": 0.7},
        lambda t: np.multiply(commanded(t), [1, 0.7]),
    ),
    "ackermann": ({"type": "ackermann", **STEERING}, steered),
    "front tricycle": ({"type": "tricycle", **STEERING}, steered),
    "rear tricycle": ({"type": "tricycle", "steered": "rear", **STEERING}, steered),
}


@pytest.mark.parametrize("name", DRIVES)
def test_a_drive_follows_twists_within_its_limits(rig, name):
    drive, motion = DRIVES[name]
    bag = bag_of(rig.folder, measured(motion) + TWISTS)
    assert_exact(drive_rig(rig, **drive).replay(bag), 0.01, "_z")
    assert worst_ratio(drive_rig(rig, type="differential").replay(bag), "_z") > 0.1


@pytest.mark.parametrize(("axle", "sign"), [("front", 1), ("rear", -1)])
def test_a_tricycles_wheel_is_steered_and_driven(rig, axle, sign):
    kind = "ackermann_msgs/AckermannDriveStamped"
    sent = [
        message("/drive", kind, t, header=header(t), drive=(commanded(t)[1], 0, commanded(t)[0]))
        for t in range(6)
    ]

    def motion(time):
        speed, angle = commanded(time)
        return speed * np.cos(angle), sign * speed * np.sin(angle) / 0.8

    command = {"topic": "drive", "type": "AckermannDriveStamped"}
    drive_rig(rig, command, type="tricycle", steered=axle, wheelbase=0.8)
    assert_exact(rig.replay(bag_of(rig.folder, measured(motion) + sent, schemas=False)), 0.01, "_z")


def test_the_drivers_acceleration_limits_and_stamped_twists(rig):
    def motion(time):
        return float(np.interp(time, [0, 2, 4, 5, 5.5], [0, 0, 1, 1, 0])), 0.0

    kind = "geometry_msgs/TwistStamped"
    sent = [
        message("/cmd_vel", kind, t, header=header(t), twist=[[v]])
        for t, v in ((0, 0), (2, 1), (5, 0))
    ]
    bag = bag_of(rig.folder, measured(motion) + sent)
    limits = {"type": "differential", "max_acceleration": 0.5, "max_deceleration": 2}
    with pytest.raises(InputError, match="is a geometry_msgs/msg/TwistStamped, but command.type"):
        drive_rig(rig, **limits).replay(bag)
    drive_rig(rig, {"topic": "cmd_vel", "type": "TwistStamped"}, **limits)
    assert_exact(rig.replay(bag), 0.02, "linear_velocity_x")


def test_a_command_that_expires(rig):
    def motion(time):
        return (0.5 if time % 3 < 1.5 else 0.0), 0.0

    sent = [twist(t, 0.5, 0) for t in (0, 0.5, 1, 3, 3.5, 4)]
    bag = bag_of(rig.folder, measured(motion) + sent)
    assert worst_ratio(drive_rig(rig, type="differential").replay(bag), "linear_velocity_x") > 1
    drive_rig(rig, {"topic": "cmd_vel", "type": "Twist", "expires": 0.5}, type="differential")
    assert_exact(rig.replay(bag), 0.01, "linear_velocity_x")


def test_odometry_that_is_averaged(rig):
    def averaged(time):
        return np.mean(
            [commanded(max(0, time - back)) for back in np.arange(0.005, 0.4, 0.01)], axis=0
        )

    messages = [
        odometry(t, [0] * 3, [1, 0, 0, 0], [averaged(t)[0]], [0, 0, averaged(t)[1]])
        for t in np.arange(120) / 20
    ]
    bag = bag_of(rig.folder, messages + TWISTS)
    twist_only = {"state.fields": "{base/position: null, base/orientation: null}"}
    assert worst_ratio(drive_rig(rig, type="differential").replay(bag, overrides=twist_only)) > 0.5
    result = drive_rig(rig, type="differential", odometry_window=0.4).replay(
        bag, overrides=twist_only
    )
    assert worst_ratio(result) < 0.05


def test_odometry_that_is_computed_from_the_command_is_named(rig):
    result = drive_rig(rig, type="differential").replay(
        bag_of(rig.folder, base_odometry(commanded) + TWISTS)
    )
    assert causes(result) == ["localization"]
    assert result["alerts"][0]["kind"] == "data"


def test_publishers_that_take_turns_on_cmd_vel_are_no_fault(rig):
    setup = drive_rig(rig, type="differential").setup()
    monitor = offline_monitor(setup)
    bag = bag_of(rig.folder, measured(commanded) + TWISTS)
    for frame in open_logs([bag], setup.config, monitor.layout)[0].frames():
        frame.topics.publishers[1] = 4
        frame = replace(frame, time=frame.time * 6)
        assert not [a for a in monitor.step(frame).alerts if a.cause == "second_commander"]
