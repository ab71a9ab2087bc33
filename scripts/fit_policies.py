"""Fit the demo robots' policies, and write ``config/ROBOT/policy.onnx``.

Each has a teacher that knows the model. The student, one tanh layer beside a linear path, is fitted
to it by ridge regression. Usage: python scripts/fit_policies.py [ROBOT ...]
"""

import sys
from pathlib import Path

import mujoco
import numpy as np
import onnx
from onnx import helper, numpy_helper

from gap_monitor.demo import arm, drone, quadruped

CONFIG = Path(__file__).parents[1] / "config"
SAMPLES, HIDDEN = 40_000, 192


def teach_arm(rng):
    """Lead the arm towards its goal at a bounded pace, and cancel gravity."""
    lead, blend, scale = 0.3, 0.5, np.array(arm.ACTION_SCALE)
    model = mujoco.MjModel.from_xml_path(str(CONFIG / "arm/arm.xml"))
    data, size = mujoco.MjData(model), (SAMPLES, len(scale))
    position = rng.uniform(-2.6, 2.6, size) * scale
    error = rng.normal(0, 2, size) * rng.choice([0.05, 0.3, 1.0], size) * scale
    last = position / scale + rng.normal(0, 0.6, size)
    sag = np.zeros(size)
    for own, offset in zip(sag, position, strict=True):
        data.qpos[:5] = arm.HOME + offset
        mujoco.mj_kinematics(model, data)
        mujoco.mj_comPos(model, data)
        mujoco.mj_fwdVelocity(model, data)
        own[:4] = data.qfrc_bias[:4] / model.actuator_gainprm[:4, 0]
    target = position + lead * np.tanh(0.7 * error / lead) + sag
    observation = np.hstack([position, arm.VELOCITY_SCALE * rng.normal(0, 2, size), error, last])
    # Half of the units look at the pose, for gravity; the others at one joint's error each.
    weights, half = np.zeros((observation.shape[1], HIDDEN)), HIDDEN // 2
    weights[:4, :half] = rng.normal(0, 0.5, (4, half))
    weights[10 + np.arange(half) % 4, half + np.arange(half)] = rng.uniform(1, 4, half)
    return observation, blend * last + (1 - blend) * target / scale, weights


def teach_quadruped(rng):
    """A trot: diagonal feet swing together, and the legs level the trunk."""
    period, link, height, lift, blend = quadruped.GAIT_STEPS / 50, 0.2, 0.28, 0.09, 0.2
    spin, tilt = rng.normal(0, 0.7, (SAMPLES, 3)), rng.normal(0, 0.08, (SAMPLES, 2))
    goal = 1.1 * rng.uniform(quadruped.SLOWEST, quadruped.FASTEST, (SAMPLES, 3))
    phase, last = rng.uniform(0, 2 * np.pi, SAMPLES), rng.normal(0, 0.6, (SAMPLES, 12))
    legs, creep = [], 0.15  # m/s at which soft legs would otherwise drift backwards.
    for x, y in [(0.19, 0.12), (0.19, -0.12), (-0.19, 0.12), (-0.19, -0.12)]:
        own = phase + np.pi * (x * y < 0)
        swing = -np.cos(own) * period / 4
        ahead = swing * (creep + goal[:, 0] - goal[:, 2] * y) - 0.02
        aside = swing * (goal[:, 1] + goal[:, 2] * x)
        level = 0.3 * (x * tilt[:, 0] + y * tilt[:, 1]) + 0.01 * (x * spin[:, 1] - y * spin[:, 0])
        down = height - lift * np.maximum(0, np.sin(own)) ** 1.3 + level
        half_bend = np.arccos(np.sqrt(ahead**2 + aside**2 + down**2) / (2 * link))
        lean = np.arctan2(ahead, np.hypot(aside, down))
        legs += [np.arctan2(aside, down), half_bend - lean, -2 * half_bend]
    action = (np.array(legs).T - quadruped.HOME) / quadruped.ACTION_SCALE
    gravity = np.column_stack([tilt, -np.sqrt(1 - (tilt**2).sum(axis=1))])
    observation = np.column_stack([spin, gravity, goal, np.sin(phase), np.cos(phase), last])
    weights = np.zeros((observation.shape[1], HIDDEN))
    weights[6:11] = rng.normal(0, 1, (5, HIDDEN)) * [[0.6], [1.0], [0.4], [1.0], [1.0]]
    return observation, blend * last + (1 - blend) * action, weights


def teach_drone(rng):
    """Tilt the thrust towards the acceleration that the way and the speed call for."""
    model = mujoco.MjModel.from_xml_path(str(CONFIG / "drone/drone.xml"))
    way = rng.uniform(-1, 1, (SAMPLES, 3)) * drone.LARGEST_ERROR
    speed, spin = 0.6 * way + rng.normal(0, 0.9, way.shape), rng.normal(0, 1, way.shape)
    gravity = np.array([0, 0, -1]) + rng.normal(0, 0.25, way.shape) * [1, 1, 0]
    gravity /= np.linalg.norm(gravity, axis=1, keepdims=True)
    push = 2.5 * way - 2.2 * speed - 9.81 * gravity
    tilt = np.column_stack([-push[:, 1], push[:, 0], 0 * push[:, 2]]) / 9.81
    torque = (45 * tilt - [9, 9, 2] * spin) * np.sort(model.body_inertia[1])
    spins = drone.TORQUE_RATIO * np.array(list(drone.ROTORS.values()))
    wrench = np.array([np.ones(4), model.site_pos[:, 1], -model.site_pos[:, 0], spins])
    thrust = np.linalg.solve(wrench, np.column_stack([model.body_mass[1] * push[:, 2], torque]).T).T
    throttle = np.sqrt(np.clip(thrust / drone.MAX_THRUST, 0.02, 1))
    observation = np.hstack([way, speed, spin, gravity])
    weights = rng.normal(0, 0.2, (12, HIDDEN)) * np.repeat([1, 1, 0.5, 3], 3)[:, None]
    return observation, (throttle - drone.HOVER) / drone.ACTION_SCALE, weights


TEACHERS = {"arm": teach_arm, "quadruped": teach_quadruped, "drone": teach_drone}


def fit(robot):
    rng = np.random.default_rng(0)
    observations, actions, weights = TEACHERS[robot](rng)
    bias = rng.normal(0, 0.6, HIDDEN)
    hidden = np.tanh(observations @ weights + bias)
    features = np.hstack([observations, hidden, np.ones((SAMPLES, 1))])
    normal = features.T @ features + 0.1 * np.eye(features.shape[1])
    fitted = np.linalg.solve(normal, features.T @ actions)
    print(f"{robot}: rms error {np.sqrt(np.mean((features @ fitted - actions) ** 2)):.4f}")

    constants = {"w1": weights, "b1": bias, "w2": fitted[:-1], "b2": fitted[-1]}
    graph = helper.make_graph(
        [
            helper.make_node("Gemm", ["obs", "w1", "b1"], ["sum"]),
            helper.make_node("Tanh", ["sum"], ["hidden"]),
            helper.make_node("Concat", ["obs", "hidden"], ["features"], axis=1),
            helper.make_node("Gemm", ["features", "w2", "b2"], ["actions"]),
        ],
        f"{robot}_policy",
        [helper.make_tensor_value_info("obs", onnx.TensorProto.FLOAT, [1, len(weights)])],
        [helper.make_tensor_value_info("actions", onnx.TensorProto.FLOAT, [1, actions.shape[1]])],
        [numpy_helper.from_array(v.astype(np.float32), name) for name, v in constants.items()],
    )
    network = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 13)], ir_version=8)
    onnx.save(network, CONFIG / robot / "policy.onnx")


if __name__ == "__main__":
    for name in sys.argv[1:] or TEACHERS:
        fit(name)
