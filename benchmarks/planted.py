"""``fit`` on stand-ins with planted parameters: how often its intervals hold the truth, and how
far the paired episode gap falls on a run that it has not seen.

Usage: python benchmarks/planted.py [--robots ...] [--seeds 100 101] [--seconds 40] [--each]
"""

import argparse
import os
import tempfile
from pathlib import Path

os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")

import numpy as np

from gap_monitor.demo import drone, truck
from gap_monitor.demo.faults import Fault
from gap_monitor.demo.robots import robot_named, simulate
from gap_monitor.io.logs.message_log import StreamLog
from gap_monitor.monitor.setup import Setup
from gap_monitor.tools.fit.fit import FitOptions, fit
from gap_monitor.tools.parallel import available_cores
from gap_monitor.tools.replay.run import replay_log

#: Planted together, each at a random place.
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


def faults_of(robot, seed):
    kind, rng = robot_named(robot)[0], np.random.default_rng(seed)
    places = {cause: rng.choice(list(kind.FAULTS[cause])).item() for cause in CAUSES[robot]}
    return [Fault(cause, 0, where, kind.FAULTS[cause][where]) for cause, where in places.items()]


def truth_of(robot, plant):
    """By parameter, where the plant has one that means the same."""
    truth = {"command_delay": plant.command_delay / 1e9}
    if robot in ("drone", "forklift"):
        return truth | (of_drone if robot == "drone" else of_forklift)(plant)
    model = plant.model
    for a in range(model.nu):
        joint = model.joint(model.actuator_trnid[a, 0])
        values = {
            "kp": -model.actuator_biasprm[a, 1],
            "kd": -model.actuator_biasprm[a, 2],
            "lag": model.actuator_dynprm[a, 0],
            "effort_limit": model.actuator_forcerange[a, 1],
            "friction": joint.frictionloss[0],
            "damping": model.dof_damping[joint.dofadr[0]],
            "armature": joint.armature[0],
            "zero_offset": 0.0,
            "sensor_offset": plant.struck.size("sensor_bias", joint.name, 0.0),
        }
        truth |= {f"{joint.name}/{quantity}": value for quantity, value in values.items()}
    return truth | of_bodies(model)


def of_bodies(model):
    truth = {}
    for body in map(model.body, range(1, model.nbody)):
        truth[f"{body.name}/mass"] = body.mass[0]
        truth |= {f"{body.name}/com_{axis}": at for axis, at in zip("xyz", body.ipos, strict=True)}
    return truth


def of_drone(plant):
    model = plant.model
    truth = {
        f"base/{own}": 0.0
        for own in ("tilt_offset_x", "tilt_offset_y", *(f"gyro_offset_{a}" for a in "xyz"))
    }
    truth |= {f"{name}/strength": model.actuator(name).gainprm[0] for name in drone.ROTORS}
    truth |= {"rotors/lag": model.actuator_dynprm[0, 0], "rotors/curve": 1.0}
    truth |= {"rotors/max_thrust": drone.MAX_THRUST, "rotors/torque_ratio": drone.TORQUE_RATIO}
    return (
        truth
        | of_bodies(model)
        | {"rotors/drag": drone.DRAG + plant.struck.size("drag", "frame", 0)}
    )


def of_forklift(plant):
    wheelbase = plant.truck._wheelbase * plant.struck.size("geometry", "base", 1)
    limits = {
        "max_acceleration": truck.MAX_ACCELERATION,
        "max_deceleration": truck.MAX_DECELERATION,
        "max_wheel_speed": truck.MAX_WHEEL_SPEED,
    }
    values = limits | {
        "wheelbase": truck.WHEELBASE,
        "turn_efficiency": truck.WHEELBASE / wheelbase,
        "max_steering_rate": truck.MAX_STEERING_RATE,
    }
    return {f"drive/{key}": value for key, value in values.items()} | {
        "steering/sensor_offset": 0.0
    }


def log_of(setup, plant, seconds):
    return StreamLog(simulate(plant, seconds), seconds, setup.config, setup.robot.layout)


def episode_gaps(config, plant, seconds):
    """By metric, the mean size of the gap."""
    setup = Setup.load(config)
    records = replay_log(setup, log_of(setup, plant, seconds)).to_json()["episodes"]
    gaps = {
        name: [
            abs(own["gap"])
            for r in records
            if (own := r["metrics"].get(name)) and own["gap"] is not None
        ]
        for name in METRICS
    }
    return {name: np.mean(own) for name, own in gaps.items() if own}


def run(robot, seed, seconds, each=False):
    kind, config = robot_named(robot)
    faults, setup = faults_of(robot, seed), Setup.load(config)
    plant = kind(faults, seed)
    with tempfile.TemporaryDirectory() as folder:
        units = {robot: [log_of(setup, plant, seconds).frames()]}
        result = fit(setup, units, Path(folder), FitOptions(available_cores()))
        before, after = (
            episode_gaps(own, kind(faults, seed, run=1), 30)
            for own in (config, Path(folder, "config.yaml"))
        )
    truth, rows = truth_of(robot, plant), []
    for own in (own for own in result["parameters"] if own["name"] in truth):
        true = truth[own["name"]]
        rows.append((own["identifiable"], own["low"] - 1e-9 <= true <= own["high"] + 1e-9))
        if each and not rows[-1][1]:
            print(f"    {own['name']} is {true:.4g}, not {own['low']:.4g} to {own['high']:.4g}")
    return (
        np.array(rows),
        {name: (before[name], after[name]) for name in before},
        result["error_ratio"],
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--robots", nargs="+", default=list(CAUSES), choices=CAUSES)
    parser.add_argument("--seeds", nargs="+", type=int, default=[100, 101, 102])
    parser.add_argument("--seconds", type=float, default=40)
    parser.add_argument("--each", action="store_true", help="print every miss")
    args = parser.parse_args()
    for robot in args.robots:
        rows, gaps, ratios = zip(
            *(run(robot, seed, args.seconds, args.each) for seed in args.seeds), strict=True
        )
        identifiable, held = np.concatenate(rows).T
        print(
            f"{robot}: intervals hold {held.sum()} of {len(held)}, "
            f"and {held[identifiable].sum()} of the {identifiable.sum()} identifiable"
        )
        print(f"  prediction error falls to {np.mean(ratios):.2f}")
        for name in gaps[0]:
            before, after = np.mean([own[name] for own in gaps], axis=0)
            print(
                f"  {name} gap {before:.3g} to {after:.3g}: {1 - after / before:.0%} less",
                flush=True,
            )


if __name__ == "__main__":
    main()
