"""Rotors, against flight that was worked out without them."""

import numpy as np
import pytest

from gap_monitor.io.sync.intake import Intake
from gap_monitor.twin.physics import Physics
from rigs.leg import assert_exact, worst_ratio
from rigs.messages import bag_of, message
from rigs.vehicles import DRONE_CONFIG, drone_rig, flight, odometry, throttles


def replay_flight(rig, rows, battery_messages=(), **rotors):
    state = [DRONE_CONFIG["state"]]
    if battery_messages:
        state.append({"topic": "battery", "type": "BatteryState"})
    drone_rig(rig, rotors=DRONE_CONFIG["rotors"] | rotors, state=state)
    messages = [
        odometry(t, position, q, velocity, rates) for t, position, q, _, velocity, rates, _ in rows
    ]
    return rig.replay(bag_of(rig.folder, [*messages, *throttles(rows), *battery_messages]))


def test_rotor_lag(rig):
    rows = flight(3, lag=0.04)
    assert worst_ratio(replay_flight(rig, rows)) > 0.3
    assert_exact(replay_flight(rig, rows, lag=0.04), 0.1)


def test_battery_sag_from_a_topic_or_from_the_load(rig):
    rows = flight(2, lambda throttle: 1 - 0.2 * np.mean(throttle**2))
    assert worst_ratio(replay_flight(rig, rows)) > 0.3
    assert_exact(replay_flight(rig, rows, voltage=10, sag=2), 0.01)
    rows = flight(2, lambda throttle: 0.95)
    volts = [message("/battery", "sensor_msgs/BatteryState", t, voltage=9.5) for t in (0, 1)]
    assert_exact(replay_flight(rig, rows, volts, voltage=10), 0.01)


def test_a_rate_command_is_followed_at_the_stated_gain(rig):
    command = {"topic": "rates", "type": "VehicleRatesSetpoint"}
    robot = drone_rig(rig, command=command).setup().robot
    hover = np.sqrt(9.81 / 32)
    states = Physics(robot).run(robot.home, np.tile([hover, 0.5, 0, 0], (50, 1)), 0.002, np.nan)
    end = dict(zip(robot.layout.state, robot.observe(states)[-1], strict=True))
    assert end["base/angular_velocity_x"] == pytest.approx(0.5 * (1 - np.exp(-1.5)), rel=0.02)
    assert end["base/linear_velocity_z"] == pytest.approx(0, abs=0.01)


def test_px4s_rates_arrive_on_ross_axes(rig):
    setup = drone_rig(rig, command={"topic": "rates", "type": "VehicleRatesSetpoint"}).setup()
    fields = {"roll": 1, "pitch": 2, "yaw": 3, "thrust_body": [0, 0, -0.5]}
    raw = message("", "px4_msgs/VehicleRatesSetpoint", 0, **fields)[3]
    sample = Intake(setup.config, setup.robot.layout).decode(1, raw, 0, 0)
    assert sample.values.tolist() == [0.5, 1, -2, -3]
