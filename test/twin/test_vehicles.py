"""Rotors and drives, against motion that was worked out without them."""

from dataclasses import replace

import numpy as np
import pytest

from gap_monitor import InputError
from gap_monitor.io.sync.intake import Intake
from gap_monitor.monitor.builder import offline_monitor
from gap_monitor.recording.opening import open_logs
from gap_monitor.twin.physics import Physics
from rigs.leg import assert_exact, causes, worst_ratio
from rigs.messages import bag_of, header, message
from rigs.vehicles import (
    DRONE_CONFIG,
    drive_rig,
    driven,
    drone_rig,
    flight,
    odometry,
    throttles,
    twist,
)


def flown(rig, rows, more=(), **rotors):
    state = [DRONE_CONFIG["state"]] + [{"topic": "battery", "type": "BatteryState"}] * bool(more)
    drone_rig(rig, rotors=DRONE_CONFIG["rotors"] | rotors, state=state)
    messages = [odometry(t, place, q, along, spin) for t, place, q, _, along, spin, _ in rows]
    return rig.replay(bag_of(rig.folder, [*messages, *throttles(rows), *more]))


def test_rotor_lag(rig):
    rows = flight(3, lag=0.04)
    assert worst_ratio(flown(rig, rows)) > 0.3
    assert_exact(flown(rig, rows, lag=0.04), 0.1)


def test_battery_sag_from_a_topic_or_from_the_load(rig):
    rows = flight(2, lambda throttle: 1 - 0.2 * np.mean(throttle**2))
    assert worst_ratio(flown(rig, rows)) > 0.3
    assert_exact(flown(rig, rows, voltage=10, sag=2), 0.01)
    rows = flight(2, lambda throttle: 0.95)
    volts = [message("/battery", "sensor_msgs/BatteryState", t, voltage=9.5) for t in (0, 1)]
    assert_exact(flown(rig, rows, volts, voltage=10), 0.01)


def test_a_rate_command_is_followed_at_the_stated_gain(rig):
    command = {"topic": "rates", "type": "VehicleRatesSetpoint"}
    robot = drone_rig(rig, command=command).setup().robot
    physics, hover = Physics(robot), np.sqrt(9.81 / 32)
    states = physics.run(robot.home, np.tile([hover, 0.5, 0, 0], (50, 1)), 0.002, np.nan)
    end = dict(zip(robot.layout.state, robot.observe(states)[-1], strict=True))
    assert end["base/angular_velocity_x"] == pytest.approx(0.5 * (1 - np.exp(-1.5)), rel=0.02)
    assert end["base/linear_velocity_z"] == pytest.approx(0, abs=0.01)


def test_px4s_rates_arrive_on_ross_axes(rig):
    setup = drone_rig(rig, command={"topic": "rates", "type": "VehicleRatesSetpoint"}).setup()
    fields = {"roll": 1, "pitch": 2, "yaw": 3, "thrust_body": [0, 0, -0.5]}
    raw = message("", "px4_msgs/VehicleRatesSetpoint", 0, **fields)[3]
    sample = Intake(setup.config, setup.robot.layout).decode(1, raw, 0, 0)
    assert sample.values.tolist() == [0.5, 1, -2, -3]


def wanted(time):
    """A speed and a turn rate that change each second."""
    return [(0.5, 0.2), (1.0, -0.8), (-0.4, 0.6), (0.3, 1.0), (0.9, 0.0), (0.2, -0.5)][int(time)]


def measured(motion):
    """Odometry that is measured never equals the command to the last digit."""
    return driven(lambda time: np.array(motion(time)) * (1 + 1e-5))


TWISTS = [twist(i / 10, *wanted(i / 10)) for i in range(60)]


def wheel_limited(time):
    speed, turn = wanted(time)
    return np.array([speed, turn]) / max(1, (abs(speed) + abs(turn) * 0.25) / 0.6)


def steered(time):
    speed, turn = wanted(time)
    angle = np.clip(np.arctan(turn * 0.8 / speed), -0.6, 0.6)
    return speed, speed * np.tan(angle) / 0.8


STEERING = {"wheelbase": 0.8, "max_steering_angle": 0.6}
DRIVES = {
    "wheel limit": ({"type": "differential", "track": 0.5, "max_wheel_speed": 0.6}, wheel_limited),
    "skid": (
        {"type": "skid_steer", "turn_efficiency": 0.7},
        lambda t: np.multiply(wanted(t), [1, 0.7]),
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
        message("/drive", kind, t, header=header(t), drive=(wanted(t)[1], 0, wanted(t)[0]))
        for t in range(6)
    ]

    def motion(time):
        speed, angle = wanted(time)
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
    bag = bag_of(rig.folder, measured(lambda t: (0.5 * (t % 3 < 1.5), 0.0)) + [
        twist(t, 0.5, 0) for t in (0, 0.5, 1, 3, 3.5, 4)
    ])  # fmt: skip
    assert worst_ratio(drive_rig(rig, type="differential").replay(bag), "linear_velocity_x") > 1
    drive_rig(rig, {"topic": "cmd_vel", "type": "Twist", "expires": 0.5}, type="differential")
    assert_exact(rig.replay(bag), 0.01, "linear_velocity_x")


def test_odometry_that_is_averaged(rig):
    def averaged(time):
        return np.mean(
            [wanted(max(0, time - back)) for back in np.arange(0.005, 0.4, 0.01)], axis=0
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
    result = drive_rig(rig, type="differential").replay(bag_of(rig.folder, driven(wanted) + TWISTS))
    assert causes(result) == ["localization"]
    assert result["alerts"][0]["kind"] == "data"


def test_publishers_that_take_turns_on_cmd_vel_are_no_fault(rig):
    setup = drive_rig(rig, type="differential").setup()
    monitor = offline_monitor(setup)
    bag = bag_of(rig.folder, measured(wanted) + TWISTS)
    for frame in open_logs([bag], setup.config, monitor.layout)[0].frames():
        frame.topics.publishers[1] = 4
        frame = replace(frame, time=frame.time * 6)
        assert not [a for a in monitor.step(frame).alerts if a.cause == "second_commander"]
