"""Unitree's G1 under its published policy, on ``lowstate`` and ``lowcmd`` at 500 Hz."""

import struct

import mujoco
import numpy as np
import onnxruntime
import yaml

from gap_monitor.monitor.setup import Setup
from rigs import go1
from rigs.messages import message

FOLDER = go1.FOLDER.with_name("policy_g1_unitree")
CONFIG = go1.ROOT / "test/field/policy_g1_unitree.yaml"


def _observation(q, v, stick, pose, action):
    gravity = np.empty(3)
    mujoco.mju_rotVecQuat(gravity, np.array([0, 0, -1.0]), q[3:7] * np.array([1, -1, -1, -1.0]))
    terms = [v[3:6], gravity, np.minimum(stick, 1), q[7:] - pose, v[6:], action]
    return np.concatenate(terms).astype(np.float32)[None]


def traffic(seconds, kp_factor=1.0):
    """As Unitree's controller runs it: the gamepad smoothed, and each command sent again."""
    deploy = yaml.safe_load((FOLDER / "deploy.yaml").read_text())
    pose = np.array(deploy["default_joint_pos"])
    scale = deploy["actions"]["JointPositionAction"]["scale"]
    kp, kd = np.array(deploy["stiffness"]), deploy["damping"]
    session = onnxruntime.InferenceSession(str(FOLDER / "policy.onnx"))
    model = Setup.load(CONFIG).robot.model
    model.opt.timestep = 0.002
    data = mujoco.MjData(model)
    data.qpos[2] = 0.79
    data.qpos[7:] = pose
    action = np.zeros(29)
    stick = np.zeros(3)
    for i in range(round(500 * seconds)):
        time = i / 500
        q, v = data.qpos.astype(np.float32), data.qvel.astype(np.float32)
        forward = min(0.6 * time, 1.2)
        right = 0.3 * np.sin(4 * time)
        pushed = np.array([forward, 0, -right])
        pushed[np.abs(pushed) < 0.01] = 0.0
        for _ in range(2):  # The gamepad's filter runs at 1 kHz.
            stick += 0.03 * (pushed - stick)
        if i % 10 == 0:
            (actions,) = session.run(None, {"obs": _observation(q, v, stick, pose, action)})
            action = actions[0]
        target = pose + scale * action

        state = {"tick": 2 * i + 1, "imu_state": (q[3:7], v[3:6])}
        state["motor_state"] = [(1, *motor) for motor in zip(q[7:], v[6:], strict=True)]
        state["wireless_remote"] = list(struct.pack("<4x5f", 0, right, 0, 0, forward))
        servos = zip(target, kp * kp_factor, kd, strict=True)
        sent = [(1, position, 0.0, 0.0, *gains) for position, *gains in servos]
        yield message("/lowstate", "unitree_hg/LowState", time, **state)
        yield message("/lowcmd", "unitree_hg/LowCmd", time + 1e-4, motor_cmd=sent)
        data.ctrl[:] = kp * target
        mujoco.mj_step(model, data)
