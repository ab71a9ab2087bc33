"""The leg under torques that are computed in NumPy, as a reference for the twin's actuators."""

import mujoco
import numpy as np

#: Steps of the simulation: in a second, from one command to the next, and between rows of the log.
STEPS_PER_SECOND = 2000
STEPS_PER_COMMAND = 40
STEPS_PER_ROW = 20


def simulated_log(model, torque, seconds=1.5):
    """Rows of the leg's log under sine commands, with ``torque(command, q, v, data)`` applied."""
    model.opt.timestep = 1 / STEPS_PER_SECOND
    model.opt.integrator = mujoco.mjtIntegrator.mjINT_IMPLICITFAST
    model.opt.disableflags |= mujoco.mjtDisableBit.mjDSBL_ACTUATION
    data = mujoco.MjData(model)
    q = data.qpos[:2]
    v = data.qvel[:2]
    rows = []
    for step in range(round(seconds * STEPS_PER_SECOND)):
        time = step / STEPS_PER_SECOND
        if step % STEPS_PER_COMMAND == 0:
            command = np.sin([3 * time, 5 * time])
        mujoco.mj_forward(model, data)
        data.qfrc_applied[:2] = torque(command, q, v, data)
        if step % STEPS_PER_ROW == 0:
            rows.append([time, *q, *v, np.nan, np.nan, *command, 0, 0])
        mujoco.mj_step(model, data)
    return np.array(rows)


def servo_torque(command, q, v, _data):
    """What the position servos of the leg's model do."""
    return [20, 10] * (command - q) - [1, 0.5] * v
