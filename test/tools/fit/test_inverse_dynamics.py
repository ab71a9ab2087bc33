"""Fitting an arm under torque commands, whose logged torque is noisy."""

import mujoco
import numpy as np
import pytest

from rigs.field import DATA
from rigs.fitting import fit_recordings, run_fit
from rigs.leg import MODEL

#: N m, N m s/rad and kg m² of both joints. The model has no friction, 0.1 and 0.01.
TRUTH = {"friction": 0.4, "damping": 0.5, "armature": 0.08}
#: The friction that the UR10e's authors identified, in N m and N m s/rad.
UR10E = {
    "shoulder_pan_joint/friction": 12.5,
    "shoulder_pan_joint/damping": 21.3,
    "shoulder_lift_joint/friction": 13.3,
    "shoulder_lift_joint/damping": 20.2,
}


def tracked_sines(seconds, torque_noise):
    """Rows of the leg's log, under a stiff controller whose torque is logged with slow noise."""
    model = mujoco.MjModel.from_xml_string(MODEL)
    model.opt.disableflags |= mujoco.mjtDisableBit.mjDSBL_ACTUATION
    model.dof_frictionloss[:], model.dof_damping[:], model.dof_armature[:] = TRUTH.values()
    data, rng, rows = mujoco.MjData(model), np.random.default_rng(0), []
    frequencies = np.array([[1.1, 1.7], [3.7, 2.9]])  # rad/s
    for tick in range(round(seconds * 100)):
        goal = 0.5 * np.sin(frequencies * data.time).sum(axis=0)
        torque = 60 * (goal - data.qpos) - 3 * data.qvel
        if tick % 4 == 0:
            noise = rng.normal(0, torque_noise, 2)
        rows.append([data.time, *data.qpos, *data.qvel, 0, 0, *(torque + noise), *goal])
        data.qfrc_applied[:] = torque
        mujoco.mj_step(model, data, 5)
    return np.array(rows)


def values_of(result):
    return {parameter["name"]: parameter["value"] for parameter in result["parameters"]}


@pytest.mark.slow
def test_noise_on_the_torque_does_not_pass_for_inertia(rig):
    csv = {
        "state": {"{joint}/position": "q_{joint}", "{joint}/velocity": "v_{joint}"},
        "command": {"{joint}/effort": "u_{joint}"},
    }
    command = {"topic": "commands", "rate": 100}
    rig.configure(actuators={"mode": "torque"}, csv=csv, command=command)
    log = rig.log(tracked_sines(40, torque_noise=0.4))
    values = values_of(run_fit(rig.config, log, "-o", rig.folder / "fit", "--only", *TRUTH))
    for joint in ("hip", "knee"):
        fitted = {quantity: values[f"{joint}/{quantity}"] for quantity in TRUTH}
        assert fitted == pytest.approx(TRUTH, rel=0.25)


@pytest.mark.usefixtures("data")
def test_the_ur10e_has_its_authors_friction_and_a_possible_rotor(tmp_path):
    logs = sorted((DATA / "ur10e_payload/healthy").glob("*[23]0sec*"))
    result = fit_recordings("ur10e_payload", logs, tmp_path)
    values = values_of(result)
    assert {name: values[name] for name in UR10E} == pytest.approx(UR10E, rel=0.3)
    assert all(0.1 < value < 10 for name, value in values.items() if name.endswith("/armature"))
    assert all(0.7 < value < 1.3 for name, value in values.items() if name.endswith("/strength"))
