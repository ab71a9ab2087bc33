"""``fit`` on stand-ins with planted parameters.

It measures how often the intervals hold the truth, and how far the paired episode gap falls on a
run that the fit has not seen.

Usage: python -m benchmarks.planted [--robots ...] [--seeds 100 101] [--seconds 40] [--each]
"""

import argparse
import tempfile
from pathlib import Path
from typing import NamedTuple

import numpy as np

from benchmarks.common import limit_blas_to_one_thread
from gap_monitor.demo import drone, truck
from gap_monitor.demo.faults import Fault
from gap_monitor.demo.robots import robot_named
from gap_monitor.monitor.setup import Setup
from gap_monitor.tools.fit.fit import FitOptions, fit
from gap_monitor.tools.fit.result import ParameterResult
from gap_monitor.tools.parallel import available_cores
from gap_monitor.tools.replay.run import replay_log
from rigs.stand_ins import simulated_log

#: By robot, the faults that are planted together, each at a random place.
CAUSES = {
    "arm": ("payload", "joint_friction", "gains", "command_delay", "sensor_bias"),
    "quadruped": ("payload", "joint_friction", "gains", "command_delay"),
    "drone": ("payload", "actuator_strength", "command_delay", "drag"),
    "forklift": ("command_delay", "actuator_lag", "geometry"),
}
METRICS = (
    "tracking_error",
    "position_error",
    "velocity_error",
    "turn_error",
    "energy",
    "peak_effort",
)
#: s of the unseen run on which the episode gaps are measured.
UNSEEN_SECONDS = 30
#: In a parameter's unit. A true value at the very end of an interval must survive rounding.
TOLERANCE = 1e-9


class CheckedParameter(NamedTuple):
    fitted: ParameterResult
    truth: float

    @property
    def is_covered(self):
        return self.fitted.low - TOLERANCE <= self.truth <= self.fitted.high + TOLERANCE


class UnitScore(NamedTuple):
    parameters: list[CheckedParameter]
    gaps_before: dict[str, float]  # By metric.
    gaps_after: dict[str, float]
    error_ratio: float  # The fitted model's prediction error over that of the model as it was.


def random_faults(plant_class, causes, seed):
    rng = np.random.default_rng(seed)
    faults = []
    for cause in causes:
        sizes_by_place = plant_class.FAULTS[cause]
        where = rng.choice(list(sizes_by_place)).item()
        faults.append(Fault(cause, 0, where, sizes_by_place[where]))
    return faults


def true_parameters(robot, plant):
    """By the name of a fitted parameter, where the plant has a value that means the same."""
    truth = {"command_delay": plant.command_delay / 1e9}
    if robot == "forklift":
        return truth | true_drive_parameters(plant)
    if robot == "drone":
        return truth | true_drone_parameters(plant) | true_body_parameters(plant.model)
    return truth | true_joint_parameters(plant) | true_body_parameters(plant.model)


def true_joint_parameters(plant):
    model = plant.model
    truth = {}
    for actuator in range(model.nu):
        joint = model.joint(model.actuator_trnid[actuator, 0])
        values = {
            "kp": -model.actuator_biasprm[actuator, 1],
            "kd": -model.actuator_biasprm[actuator, 2],
            "lag": model.actuator_dynprm[actuator, 0],
            "effort_limit": model.actuator_forcerange[actuator, 1],
            "friction": joint.frictionloss[0],
            "damping": model.dof_damping[joint.dofadr[0]],
            "armature": joint.armature[0],
            "zero_offset": 0.0,
            "sensor_offset": plant.active_faults.size("sensor_bias", joint.name, 0.0),
        }
        for quantity, value in values.items():
            truth[f"{joint.name}/{quantity}"] = value
    return truth


def true_body_parameters(model):
    truth = {}
    for body in map(model.body, range(1, model.nbody)):
        truth[f"{body.name}/mass"] = body.mass[0]
        for axis, offset in zip("xyz", body.ipos, strict=True):
            truth[f"{body.name}/com_{axis}"] = offset
    return truth


def true_drone_parameters(plant):
    truth = {
        "base/tilt_offset_x": 0.0,
        "base/tilt_offset_y": 0.0,
        "base/gyro_offset_x": 0.0,
        "base/gyro_offset_y": 0.0,
        "base/gyro_offset_z": 0.0,
        "rotors/lag": plant.model.actuator_dynprm[0, 0],
        "rotors/curve": 1.0,
        "rotors/max_thrust": drone.MAX_THRUST,
        "rotors/torque_ratio": drone.TORQUE_RATIO,
        "rotors/drag": drone.DRAG + plant.active_faults.size("drag", "frame", 0),
    }
    for rotor in drone.ROTORS:
        truth[f"{rotor}/strength"] = plant.model.actuator(rotor).gainprm[0]
    return truth


def true_drive_parameters(plant):
    wheelbase = plant.truck.wheelbase * plant.active_faults.size("geometry", "base", 1)
    return {
        "drive/max_acceleration": truck.MAX_ACCELERATION,
        "drive/max_deceleration": truck.MAX_DECELERATION,
        "drive/max_wheel_speed": truck.MAX_WHEEL_SPEED,
        "drive/max_steering_rate": truck.MAX_STEERING_RATE,
        "drive/wheelbase": truck.WHEELBASE,
        "drive/turn_efficiency": truck.WHEELBASE / wheelbase,
        "steering/sensor_offset": 0.0,
    }


def mean_episode_gaps(config, plant):
    """By metric, the mean size of the gap between the plant's episodes and the twin's."""
    setup = Setup.load(config)
    episodes = replay_log(setup, simulated_log(setup, plant, UNSEEN_SECONDS)).to_json()["episodes"]
    means = {}
    for name in METRICS:
        metrics = [episode["metrics"].get(name) for episode in episodes]
        gaps = [abs(metric["gap"]) for metric in metrics if metric and metric["gap"] is not None]
        if gaps:
            means[name] = np.mean(gaps)
    return means


def score_unit(robot, seed, seconds):
    plant_class, config = robot_named(robot)
    setup = Setup.load(config)
    faults = random_faults(plant_class, CAUSES[robot], seed)
    plant = plant_class(faults, seed)
    with tempfile.TemporaryDirectory() as folder:
        units = {robot: [simulated_log(setup, plant, seconds).frames()]}
        result = fit(setup, units, Path(folder), FitOptions(jobs=available_cores()))
        before = mean_episode_gaps(config, plant_class(faults, seed, run=1))
        after = mean_episode_gaps(Path(folder, "config.yaml"), plant_class(faults, seed, run=1))
    truth = true_parameters(robot, plant)  # The plant has its faults only once it has run.
    parameters = [
        CheckedParameter(parameter, truth[parameter.name])
        for parameter in result.parameters
        if parameter.name in truth
    ]
    return UnitScore(parameters, before, after, result.error_ratio)


def print_misses(score):
    for parameter in score.parameters:
        if not parameter.is_covered:
            fitted, truth = parameter
            print(f"    {fitted.name} is {truth:.4g}, not {fitted.low:.4g} to {fitted.high:.4g}")


def count_covered(parameters):
    return sum(parameter.is_covered for parameter in parameters)


def print_summary(robot, scores):
    parameters = [parameter for score in scores for parameter in score.parameters]
    identifiable = [parameter for parameter in parameters if parameter.fitted.identifiable]
    print(
        f"{robot}: intervals hold {count_covered(parameters)} of {len(parameters)}, "
        f"and {count_covered(identifiable)} of the {len(identifiable)} identifiable"
    )
    print(f"  prediction error falls to {np.mean([score.error_ratio for score in scores]):.2f}")
    for name in scores[0].gaps_before:
        before = np.mean([score.gaps_before[name] for score in scores])
        after = np.mean([score.gaps_after[name] for score in scores])
        print(
            f"  {name} gap {before:.3g} to {after:.3g}: {1 - after / before:.0%} less", flush=True
        )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--robots", nargs="+", default=list(CAUSES), choices=CAUSES)
    parser.add_argument("--seeds", nargs="+", type=int, default=[100, 101, 102])
    parser.add_argument("--seconds", type=float, default=40, help="of the run that is fitted")
    parser.add_argument("--each", action="store_true", help="print every miss")
    args = parser.parse_args()
    limit_blas_to_one_thread()
    for robot in args.robots:
        scores = []
        for seed in args.seeds:
            scores.append(score_unit(robot, seed, args.seconds))
            if args.each:
                print_misses(scores[-1])
        print_summary(robot, scores)


if __name__ == "__main__":
    main()
