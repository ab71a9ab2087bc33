"""``fit`` beside ``mujoco.sysid``, on the same SO-101 logs and the same twenty parameters.

``mujoco.sysid`` runs each log in one shot, for ten iterations at most. Both start from the model as
published, whose servos saturate, and then from softer ones. Results are judged by ``replay`` on a
third log. It needs ``pip install "mujoco[sysid]"``.

Usage: python -m benchmarks.beside_sysid [MAX_ITERATIONS]
"""

import argparse
import tempfile
import time
from functools import partial
from typing import NamedTuple

import mujoco
import numpy as np
from mujoco import sysid

import gap_monitor
from gap_monitor.monitor.setup import Setup
from gap_monitor.recording.opening import open_logs
from gap_monitor.signals.frame import Series
from gap_monitor.twin.loading.model import load_model
from rigs.field import DATA, config_of, pooled_rms
from rigs.fitting import SPLITS, fit_recordings

ROBOT = "so101_arm"
CONFIG = config_of(ROBOT)
TRAINING_LOGS = SPLITS[ROBOT].training
HELD_OUT_LOG = SPLITS[ROBOT].held_out[0]
#: What is fitted of each joint, and the range within which ``mujoco.sysid`` searches.
BOUNDS = {
    "kp": (1, 2000),  # N m / rad
    "kd": (0, 20),  # N m s / rad
    "friction": (0, 2),  # N m
    "armature": (0.001, 0.5),  # kg m^2
}
#: N m / rad, of the softer servos.
SOFT_KP = 20
#: N m s / rad, of the softer servos.
SOFT_KD = 0.5


class SysidLog(NamedTuple):
    """The types are quoted because ``mujoco.sysid`` is empty without its extra."""

    initial_state: np.ndarray
    controls: "sysid.TimeSeries"
    readings: "sysid.TimeSeries"


def joint_values(model, joint):
    """By quantity of BOUNDS."""
    bias = model.actuator(joint).biasprm
    return {
        "kp": -bias[1],
        "kd": -bias[2],
        "friction": model.joint(joint).frictionloss[0],
        "armature": model.joint(joint).armature[0],
    }


def set_joint_value(spec, joint, quantity, value):
    actuator = spec.actuator(joint)
    if quantity == "kp":
        actuator.gainprm[0] = value
        actuator.biasprm[1] = -value
    elif quantity == "kd":
        actuator.biasprm[2] = -value
    elif quantity == "friction":
        spec.joint(joint).frictionloss = value
    else:
        spec.joint(joint).armature = value


def apply_parameter(spec, parameter, *, joint, quantity):
    set_joint_value(spec, joint, quantity, parameter.value[0])


def save_model(spec, path):
    spec.compile()  # A spec can be written only as it was last compiled.
    spec.to_file(path)


def add_joint_sensors(spec, joints):
    """All positions and then all velocities, which is the order of a SysidLog's readings."""
    for sensor_type in (mujoco.mjtSensor.mjSENS_JOINTPOS, mujoco.mjtSensor.mjSENS_JOINTVEL):
        for joint in joints:
            spec.add_sensor(
                name=f"{joint}_{sensor_type.name}",
                type=sensor_type,
                objtype=mujoco.mjtObj.mjOBJ_JOINT,
                objname=joint,
            )


def sysid_parameters(model, joints):
    parameters = sysid.ParameterDict()
    for joint in joints:
        for quantity, value in joint_values(model, joint).items():
            modifier = partial(apply_parameter, joint=joint, quantity=quantity)
            parameters.add(
                sysid.Parameter(f"{joint}/{quantity}", value, *BOUNDS[quantity], modifier=modifier)
            )
    return parameters


def concatenate_series(parts):
    times = np.concatenate([part.times for part in parts])
    return Series(times, np.concatenate([part.rows for part in parts]))


def read_sysid_log(setup, model, name):
    layout = setup.robot.layout
    joint_count = len(layout.joints)
    frames = list(open_logs([DATA / ROBOT / name], setup.config, layout)[0].frames())
    states = concatenate_series([frame.state for frame in frames])
    commands = concatenate_series([frame.command for frame in frames])
    positions = states.rows[:, layout.of_joints("position")]
    velocities = states.rows[:, layout.of_joints("velocity")]

    data = mujoco.MjData(model)
    data.qpos[:joint_count] = positions[0]
    data.qvel[:joint_count] = velocities[0]

    # Each physics step holds the latest command.
    step_times = np.arange(0, states.times[-1] / 1e9, model.opt.timestep)
    latest = np.maximum(commands.times.searchsorted(step_times * 1e9, "right") - 1, 0)
    controls = np.zeros((len(step_times), model.nu))
    controls[:, :joint_count] = commands.rows[latest]
    return SysidLog(
        sysid.create_initial_state(model, data.qpos, data.qvel, data.act),
        sysid.TimeSeries(step_times, controls),
        sysid.TimeSeries.from_names(states.times / 1e9, np.hstack([positions, velocities]), model),
    )


def fit_with_sysid(initial_model, fitted_model, max_iterations):
    """Read the file ``initial_model``, and write the file ``fitted_model``."""
    setup = Setup.load(CONFIG, [f"model.path={initial_model}"])
    joints = setup.robot.layout.joints
    spec = load_model(setup.config.model).spec
    add_joint_sensors(spec, joints)
    model = spec.compile()
    parameters = sysid_parameters(model, joints)
    logs = [read_sysid_log(setup, model, name) for name in TRAINING_LOGS]
    sequences = sysid.ModelSequences(
        ROBOT,
        spec,
        TRAINING_LOGS,
        [log.initial_state for log in logs],
        [log.controls for log in logs],
        [log.readings for log in logs],
    )
    residual = sysid.build_residual_fn(models_sequences=[sequences])
    fitted, _ = sysid.optimize(parameters, residual, verbose=False, max_iters=max_iterations)
    for joint in joints:
        for quantity in BOUNDS:
            set_joint_value(spec, joint, quantity, fitted[f"{joint}/{quantity}"].value[0])
    save_model(spec, fitted_model)


def print_held_out_errors(method, model_path, seconds):
    overrides = {"model.path": model_path}
    result = gap_monitor.replay(CONFIG, DATA / ROBOT / HELD_OUT_LOG, overrides=overrides)
    position = pooled_rms(result, "/position")
    velocity = pooled_rms(result, "/velocity")
    print(f"  {method}: {1e3 * position:.1f} mrad, {velocity:.3f} rad/s, {seconds:.0f} s")


def compare(initial_model, out, max_iterations):
    start = time.monotonic()
    options = ["--no-residual", "--set", f"model.path={initial_model}", "--only", *BOUNDS]
    fit_recordings(ROBOT, TRAINING_LOGS, out, *options)
    fit_seconds = time.monotonic() - start

    start = time.monotonic()
    fit_with_sysid(initial_model, f"{out}/sysid.xml", max_iterations)
    sysid_seconds = time.monotonic() - start

    print_held_out_errors("fit", f"{out}/model.xml", fit_seconds)
    print_held_out_errors("mujoco.sysid", f"{out}/sysid.xml", sysid_seconds)
    print(f"  fit takes {fit_seconds / sysid_seconds:.2f} of the time", flush=True)


def write_soft_model(config, path):
    spec = load_model(config.model).spec
    for joint in config.joints:
        set_joint_value(spec, joint, "kp", SOFT_KP)
        set_joint_value(spec, joint, "kd", SOFT_KD)
    save_model(spec, path)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("max_iterations", nargs="?", type=int, default=10, help="of mujoco.sysid")
    args = parser.parse_args()
    config = Setup.load(CONFIG).config
    with tempfile.TemporaryDirectory() as out:
        print("From the model as published")
        compare(config.model.path, out, args.max_iterations)
        write_soft_model(config, f"{out}/soft.xml")
        print(f"From kp {SOFT_KP} and kd {SOFT_KD}")
        compare(f"{out}/soft.xml", out, args.max_iterations)


if __name__ == "__main__":
    main()
