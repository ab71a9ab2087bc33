"""``fit`` beside ``mujoco.sysid``, on the same SO-101 logs and the same twenty parameters.

``mujoco.sysid`` runs each log in one shot, for ten iterations at most. Both start from the model as
published, whose servos saturate, and then from softer ones. Results are judged by ``replay`` on a
third log. It needs ``pip install "mujoco[sysid]"``.
Usage: python benchmarks/beside_sysid.py [MOST_ITERATIONS]
"""

import sys
import tempfile
import time

import mujoco
import numpy as np
from mujoco import sysid

import calibration
import gap_monitor
from field import DATA, ROOT, pooled
from gap_monitor.monitor.setup import Setup
from gap_monitor.recording.opening import open_logs
from gap_monitor.twin.loading.model import load_model

FOLDER = "so101_arm"
CONFIG = ROOT / f"test/field/{FOLDER}.yaml"
FITTED, (JUDGED, *_), _ = calibration.SPLITS[FOLDER]
BOUNDS = {"kp": (1, 2000), "kd": (0, 20), "friction": (0, 2), "armature": (0.001, 0.5)}


def put(spec, joint, quantity, value):
    actuator = spec.actuator(joint)
    if quantity == "kp":
        actuator.gainprm[0], actuator.biasprm[1] = value, -value
    elif quantity == "kd":
        actuator.biasprm[2] = -value
    else:
        setattr(spec.joint(joint), {"friction": "frictionloss"}.get(quantity, quantity), value)


def sequence(setup, model, log):
    """The start, the commands and the readings."""
    layout, joints = setup.robot.layout, len(setup.robot.layout.joints)
    frames = list(open_logs([DATA / FOLDER / log], setup.config, layout)[0].frames())
    (times, rows), (sent_at, sent) = (
        [np.concatenate([getattr(frame, group)[i] for frame in frames]) for i in (0, 1)]
        for group in ("state", "command")
    )
    readings = np.hstack([rows[:, layout.of_joints(own)] for own in ("position", "velocity")])
    data = mujoco.MjData(model)
    data.qpos[:joints], data.qvel[:joints] = readings[0].reshape(2, -1)
    steps = np.arange(0, times[-1] / 1e9, model.opt.timestep)
    controls = np.zeros((len(steps), model.nu))
    controls[:, :joints] = sent[np.maximum(sent_at.searchsorted(steps * 1e9, "right") - 1, 0)]
    return (
        sysid.create_initial_state(model, data.qpos, data.qvel, data.act),
        sysid.TimeSeries(steps, controls),
        sysid.TimeSeries.from_names(times / 1e9, readings, model),
    )


def with_sysid(start, path, iterations):
    setup = Setup.load(CONFIG, [f"model.path={start}"])
    spec, joints = load_model(setup.config.model).spec, setup.robot.layout.joints
    for kind in (mujoco.mjtSensor.mjSENS_JOINTPOS, mujoco.mjtSensor.mjSENS_JOINTVEL):
        for joint in joints:
            spec.add_sensor(
                name=f"{joint}_{kind.name}",
                type=kind,
                objtype=mujoco.mjtObj.mjOBJ_JOINT,
                objname=joint,
            )
    model, parameters = spec.compile(), sysid.ParameterDict()
    for joint in joints:
        bias, own = model.actuator(joint).biasprm, model.joint(joint)
        for quantity, value in zip(
            BOUNDS, (-bias[1], -bias[2], own.frictionloss[0], own.armature[0]), strict=True
        ):

            def modify(spec, parameter, joint=joint, quantity=quantity):
                put(spec, joint, quantity, parameter.value[0])

            parameters.add(
                sysid.Parameter(f"{joint}/{quantity}", value, *BOUNDS[quantity], modifier=modify)
            )
    starts, controls, readings = map(
        list, zip(*(sequence(setup, model, log) for log in FITTED), strict=True)
    )
    residual = sysid.build_residual_fn(
        models_sequences=[sysid.ModelSequences(FOLDER, spec, FITTED, starts, controls, readings)]
    )
    found, _ = sysid.optimize(parameters, residual, verbose=False, max_iters=iterations)
    for joint in joints:
        for quantity in BOUNDS:
            put(spec, joint, quantity, found[f"{joint}/{quantity}"].value[0])
    spec.compile()
    spec.to_file(path)


def compare(start, out, iterations):
    began = time.monotonic()
    options = "--no-residual", "--set", f"model.path={start}", "--only", *BOUNDS
    calibration.fit(FOLDER, FITTED, out, *options)
    between = time.monotonic()
    with_sysid(start, f"{out}/sysid.xml", iterations)
    seconds = {"model.xml": between - began, "sysid.xml": time.monotonic() - between}
    for name, model in (("fit", "model.xml"), ("mujoco.sysid", "sysid.xml")):
        result = gap_monitor.replay(
            CONFIG, DATA / FOLDER / JUDGED, overrides={"model.path": f"{out}/{model}"}
        )
        position, velocity = pooled(result, "/position"), pooled(result, "/velocity")
        print(f"  {name}: {1e3 * position:.1f} mrad, {velocity:.3f} rad/s, {seconds[model]:.0f} s")
    print(f"  fit takes {seconds['model.xml'] / seconds['sysid.xml']:.2f} of the time", flush=True)


def main(iterations):
    config = Setup.load(CONFIG).config
    spec = load_model(config.model).spec
    with tempfile.TemporaryDirectory() as out:
        print("From the model as published")
        compare(config.model.path, out, iterations)
        for joint in config.joints:
            put(spec, joint, "kp", 20)
            put(spec, joint, "kd", 0.5)
        spec.compile()
        spec.to_file(f"{out}/soft.xml")
        print("From kp 20 and kd 0.5")
        compare(f"{out}/soft.xml", out, iterations)


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 10)
