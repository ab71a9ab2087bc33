"""Robots with any number of joints, and logs of a unit that differs from its model on each."""

from typing import NamedTuple

import mujoco
import numpy as np
import yaml

JOINTS_PER_LIMB = 5
KP, LINK_LENGTH, LINK_MASS = 30.0, 0.1, 0.3
RATE = 100  # Hz, of the log's rows.
DELAY_ROWS = 2
#: Limbs on a fixed base, one hanging chain, or limbs on a base that stands on four short legs.
SHAPES = ("limbs", "chain", "standing")


class Recorded(NamedTuple):
    config: object
    log: object
    truth: dict  # By the name of ``fit``'s parameter.


def _add_chain(spec, parent, position, count, direction=-1):
    for _ in range(count):
        number = len(spec.actuators)
        parent = parent.add_body(name=f"link{number}", pos=position)
        axis = (0, 1, 0) if number % 2 else (1, 0, 0)
        parent.add_joint(name=f"joint{number}", axis=axis, armature=0.02, damping=0.1)
        position = (0, 0, direction * LINK_LENGTH)
        capsule = {"type": mujoco.mjtGeom.mjGEOM_CAPSULE, "size": (0.015, 0, 0), "mass": LINK_MASS}
        parent.add_geom(fromto=(0, 0, 0, *position), contype=0, conaffinity=0, **capsule)
        servo = spec.add_actuator(target=f"joint{number}", trntype=mujoco.mjtTrn.mjTRN_JOINT)
        servo.set_to_position(kp=KP, kv=1.0)
        servo.forcerange = -20, 20
    return parent


def model_spec(shape, joints):
    spec = mujoco.MjSpec()
    spec.option.integrator = mujoco.mjtIntegrator.mjINT_IMPLICITFAST
    base = spec.worldbody.add_body(name="trunk", pos=(0, 0, 2 * LINK_LENGTH + 0.02))
    base.add_geom(type=mujoco.mjtGeom.mjGEOM_BOX, size=(0.3, 0.3, 0.02), mass=8)
    if shape == "standing":
        spec.worldbody.add_geom(type=mujoco.mjtGeom.mjGEOM_PLANE, size=(0, 0, 1))
        base.add_freejoint()
        for x, y in (-0.3, -0.3), (-0.3, 0.3), (0.3, -0.3), (0.3, 0.3):
            shin = _add_chain(spec, base, (x, y, 0), 2)
            shin.add_geom(size=(0.02, 0, 0), pos=(0, 0, -LINK_LENGTH), mass=0.01)
    while left := joints - len(spec.actuators):
        count, angle = left if shape == "chain" else min(left, JOINTS_PER_LIMB), left
        place = 0.2 * np.cos(angle), 0.2 * np.sin(angle), 0
        _add_chain(spec, base, place, count, 1 if shape == "standing" else -1)
    return spec


def record(folder, shape, joints, seconds, alter=lambda model: None):
    """Write the model, the config and a log in which every joint follows sines of its own."""
    folder.mkdir(parents=True, exist_ok=True)
    spec, rng = model_spec(shape, joints), np.random.default_rng(0)
    model = spec.compile()
    (folder / "robot.xml").write_text(spec.to_xml())
    kp, friction = KP * rng.uniform(0.6, 1.4, joints), rng.uniform(0, 0.3, joints)
    model.actuator_gainprm[:, 0], model.actuator_biasprm[:, 1] = kp, -kp
    model.dof_frictionloss[-joints:] = friction
    alter(model)

    names = [f"joint{number}" for number in range(joints)]
    times = np.arange(round(seconds * RATE)) / RATE
    frequencies, phases = rng.uniform(1, 12, (3, joints)), rng.uniform(0, 7, (3, joints))
    commands = 0.1 * np.sin(times[:, None, None] * frequencies + phases).sum(axis=1)
    data, rows = mujoco.MjData(model), []
    for row, time in enumerate(times):
        readings = [data.qpos[-joints:], data.qvel[-joints:], data.qfrc_actuator[-joints:]]
        readings = rng.normal(readings, [[1e-4], [5e-3], [1e-2]]).ravel()
        imu = [*data.qpos[3:7], *rng.normal(data.qvel[3:6], 5e-3)] if shape == "standing" else []
        rows.append([time, *readings, *commands[row], *imu])
        data.ctrl[:] = commands[max(row - DELAY_ROWS, 0)]
        mujoco.mj_step(model, data, round(1 / RATE / model.opt.timestep))

    header = ["time", *(f"{kind}_{name}" for kind in ("q", "v", "tau", "u") for name in names)]
    state = {"{joint}/position": "q_{joint}", "{joint}/velocity": "v_{joint}"}
    state["{joint}/effort"] = "tau_{joint}"
    sources = [{"topic": "joint_states", "rate": RATE}]
    if shape == "standing":
        imu = [f"orientation_{axis}" for axis in "wxyz"]
        imu += [f"angular_velocity_{axis}" for axis in "xyz"]
        header += imu
        state |= {f"base/{name}": name + "_{axis}" for name in ("orientation", "angular_velocity")}
        sources.append({"topic": "imu", "type": "Imu", "rate": RATE})
    config = {
        "rate": 50,
        "model": "robot.xml",
        "state": sources,
        "command": {"topic": "commands", "rate": RATE},
        "twin": {"horizon": 0.04},
        "csv": {"state": state, "command": {"{joint}/position": "u_{joint}"}},
    }
    (folder / "robot.yaml").write_text(yaml.safe_dump(config))
    np.savetxt(folder / "log.csv", rows, "%.6g", ",", header=",".join(header), comments="")
    truth = {"command_delay": DELAY_ROWS / RATE}
    for quantity, values in ("kp", kp), ("friction", friction):
        truth |= {f"{name}/{quantity}": value for name, value in zip(names, values, strict=True)}
    return Recorded(folder / "robot.yaml", folder / "log.csv", truth)
