"""Public recordings of real robots, with the reference figures from each one's SOURCE.md."""

import os
from pathlib import Path
from typing import NamedTuple

import numpy as np

import gap_monitor

ROOT = Path(__file__).parents[2]
DATA = Path(os.environ.get("GAP_MONITOR_DATA", ROOT / "../shared/data"))


class FieldCase(NamedTuple):
    robot: str  # A folder of DATA, and the name of its config in test/field.
    log: str
    command_delay: float  # s, given to the twin.
    #: The rms error of an open-loop replay with the same model and settings, over the channels
    #: whose names hold the key.
    reference_errors: dict[str, float]


def _so101(log, *, velocity, position):
    return FieldCase("so101_arm", log, 0.0, {"/velocity": velocity, "/position": position})


def _pupper(sweep, delay, *, velocity):
    return FieldCase("pupper_v3_legs", f"{sweep}_kp_5_kd_0.25.csv", delay, {"/velocity": velocity})


def _neato(log, delay, *, linear, angular):
    errors = {"linear_velocity_x": linear, "angular_velocity_z": angular}
    return FieldCase("neato_rosbag2", log, delay, errors)


def _crazyflie(flight, *, linear, angular):
    errors = {"linear_velocity": linear, "angular_velocity": angular}
    return FieldCase("crazyflie_nanobench", f"{flight}_rep1.csv", 0.0, errors)


CASES = [
    _so101("chirp_sweep", velocity=1.33, position=0.056),
    _so101("random_waypoints", velocity=0.67, position=0.044),
    _so101("figure_eight", velocity=0.56, position=0.038),
    _so101("hold_under_gravity", velocity=0.48, position=0.041),
    _so101("oscillation_med_freq", velocity=0.73, position=0.038),
    _pupper("freq_sweep_motor_0_min_1Hz_max_10Hz_amp_0.5rad", 0.0, velocity=3.75),
    _pupper("freq_sweep_motor_0_min_1Hz_max_10Hz_amp_0.5rad", 0.02, velocity=0.59),
    _pupper("freq_sweep_motor_1_min_1Hz_max_10Hz_amp_0.2rad", 0.0, velocity=1.40),
    _pupper("freq_sweep_motor_1_min_1Hz_max_10Hz_amp_0.2rad", 0.02, velocity=0.25),
    _pupper("freq_sweep_motor_0_min_1Hz_max_20Hz_amp_0.5rad", 0.0, velocity=8.02),
    _pupper("freq_sweep_motor_0_min_1Hz_max_20Hz_amp_0.5rad", 0.02, velocity=1.48),
    _pupper("constant_freq_square_motor_0_freq_2Hz_amp_0.5rad", 0.0, velocity=3.71),
    _pupper("constant_freq_square_motor_0_freq_2Hz_amp_0.5rad", 0.02, velocity=0.82),
    _neato("drive_square", 0.0, linear=0.078, angular=0.087),
    _neato("drive_square", 0.4, linear=0.020, angular=0.031),
    _neato("obstacle-avoider", 0.0, linear=0.030, angular=0.47),
    _neato("obstacle-avoider", 0.4, linear=0.025, angular=0.12),
    _neato("test-bag", 0.0, linear=0.128, angular=0.33),
    _neato("test-bag", 0.3, linear=0.105, angular=0.19),
    _crazyflie("B2_circle_fast", linear=0.019, angular=0.87),
    _crazyflie("B2_circle_slow", linear=0.014, angular=0.59),
    _crazyflie("B3_figure8_medium", linear=0.015, angular=0.73),
    _crazyflie("B9_trefoil_slow", linear=0.023, angular=0.65),
]


def config_of(robot):
    return ROOT / f"test/field/{robot}.yaml"


def replay_case(case):
    overrides = {"twin.command_delay": case.command_delay}
    return gap_monitor.replay(
        config_of(case.robot), DATA / case.robot / case.log, overrides=overrides
    )


def replay_go1_walk():
    return gap_monitor.replay(config_of("policy_go1"), DATA / "policy_go1/walk_simulated.csv")


def pooled_rms(result, text, key="rms"):
    """The rms of a replay's ``key`` over the channels whose names hold ``text``."""
    values = [channel[key] for name, channel in result["channels"].items() if text in name]
    return float(np.sqrt(np.mean(np.square(values))))
