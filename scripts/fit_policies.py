"""Fit the demo robots' policies, and write ``config/ROBOT/policy.onnx``.

Each robot has a teacher: a controller that knows the model. The policy imitates it on random
observations. It is one tanh layer of fixed random weights beside a linear path, so only its output
layer is fitted, by ridge regression.

Usage: python scripts/fit_policies.py [ROBOT ...]
"""

import sys
from pathlib import Path
from typing import NamedTuple

import mujoco
import numpy as np
import onnx
from onnx import helper, numpy_helper

from gap_monitor.demo import arm, drone, quadruped
from gap_monitor.demo.faults import Floats
from gap_monitor.demo.plant import SECOND

CONFIG = Path(__file__).parents[1] / "config"
SAMPLES = 40_000
HIDDEN_UNITS = 192
RIDGE = 0.1
GRAVITY = 9.81  # m/s²

ARM_MAX_LEAD = 0.3  # rad by which a target may be ahead of its joint, which bounds the speed.
ARM_SMOOTHING = 0.5  # The share of the last action that the next one keeps.

GAIT_PERIOD = quadruped.GAIT_STEPS * quadruped.Quadruped.CONTROL_PERIOD / SECOND  # s
HIP_POSITIONS = [(0.19, 0.12), (0.19, -0.12), (-0.19, 0.12), (-0.19, -0.12)]  # m, x and y.
STANCE_HEIGHT = 0.28  # m from a hip down to its foot.
FOOT_LIFT = 0.09  # m
CREEP_SPEED = 0.15  # m/s at which the soft legs would otherwise drift backwards.
LEG_SMOOTHING = 0.2  # The share of the last action that the next one keeps.


class TrainingSet(NamedTuple):
    observations: Floats  # (SAMPLES, inputs)
    actions: Floats  # (SAMPLES, outputs): the teacher's.
    hidden_weights: Floats  # (inputs, HIDDEN_UNITS): random, and suited to the task.


def teach_arm(rng: np.random.Generator) -> TrainingSet:
    """Lead the arm towards its goal at a bounded pace, and cancel gravity."""
    scale = np.array(arm.ACTION_SCALE)
    shape = (SAMPLES, len(scale))
    position = rng.uniform(-2.6, 2.6, shape) * scale  # From the home pose.
    goal_error = rng.normal(0, 2, shape) * rng.choice([0.05, 0.3, 1.0], shape) * scale
    last_action = position / scale + rng.normal(0, 0.6, shape)
    velocity = rng.normal(0, 2, shape)
    observations = np.hstack([position, arm.VELOCITY_SCALE * velocity, goal_error, last_action])

    lead = ARM_MAX_LEAD * np.tanh(0.7 * goal_error / ARM_MAX_LEAD)
    target = position + lead + gravity_sag(position)
    actions = ARM_SMOOTHING * last_action + (1 - ARM_SMOOTHING) * target / scale

    # Half of the units look at the pose, for gravity; the others at one hinge's error each.
    half, hinges, first_error = HIDDEN_UNITS // 2, len(arm.HINGES), 2 * len(arm.JOINTS)
    weights = np.zeros((observations.shape[1], HIDDEN_UNITS))
    weights[:hinges, :half] = rng.normal(0, 0.5, (hinges, half))
    units = np.arange(half)
    weights[first_error + units % hinges, half + units] = rng.uniform(1, 4, half)
    return TrainingSet(observations, actions, weights)


def gravity_sag(positions: Floats) -> Floats:
    """How far gravity pulls each of the arm's hinges from its target, in rad, at each pose."""
    model = mujoco.MjModel.from_xml_path(str(CONFIG / "arm/arm.xml"))
    data = mujoco.MjData(model)
    hinges = slice(len(arm.HINGES))
    sag = np.zeros(positions.shape)
    for sample, position in enumerate(positions):
        data.qpos[: len(arm.JOINTS)] = arm.HOME + position
        mujoco.mj_kinematics(model, data)
        mujoco.mj_comPos(model, data)
        mujoco.mj_fwdVelocity(model, data)
        sag[sample, hinges] = data.qfrc_bias[hinges] / model.actuator_gainprm[hinges, 0]
    return sag


def teach_quadruped(rng: np.random.Generator) -> TrainingSet:
    """A trot: diagonal feet swing together, and the legs level the trunk."""
    gyro = rng.normal(0, 0.7, (SAMPLES, 3))
    tilt = rng.normal(0, 0.08, (SAMPLES, 2))  # Gravity's x and y in the body's frame.
    goal = 1.1 * rng.uniform(quadruped.MIN_GOAL, quadruped.MAX_GOAL, (SAMPLES, 3))
    phase = rng.uniform(0, 2 * np.pi, SAMPLES)
    last_action = rng.normal(0, 0.6, (SAMPLES, len(quadruped.JOINTS)))
    gravity = np.column_stack([tilt, -np.sqrt(1 - (tilt**2).sum(axis=1))])
    observations = np.column_stack([gyro, gravity, goal, np.sin(phase), np.cos(phase), last_action])

    targets = []
    for x, y in HIP_POSITIONS:
        leg_phase = phase + np.pi if x * y < 0 else phase
        swing = -np.cos(leg_phase) * GAIT_PERIOD / 4  # s: times a speed, the foot's offset.
        ahead = swing * (CREEP_SPEED + goal[:, 0] - goal[:, 2] * y) - 0.02
        aside = swing * (goal[:, 1] + goal[:, 2] * x)
        level = 0.3 * (x * tilt[:, 0] + y * tilt[:, 1]) + 0.01 * (x * gyro[:, 1] - y * gyro[:, 0])
        down = STANCE_HEIGHT - FOOT_LIFT * np.maximum(0, np.sin(leg_phase)) ** 1.3 + level
        targets += leg_angles(ahead, aside, down)
    action = (np.array(targets).T - quadruped.HOME) / quadruped.ACTION_SCALE
    actions = LEG_SMOOTHING * last_action + (1 - LEG_SMOOTHING) * action

    # The units look at the goal and the phase, whose products make the stride.
    weights = np.zeros((observations.shape[1], HIDDEN_UNITS))
    weights[6:11] = rng.normal(0, 1, (5, HIDDEN_UNITS)) * [[0.6], [1.0], [0.4], [1.0], [1.0]]
    return TrainingSet(observations, actions, weights)


def leg_angles(ahead: Floats, aside: Floats, down: Floats) -> list[Floats]:
    """The roll, hip and knee angles that put a foot this far from its hip."""
    distance = np.sqrt(ahead**2 + aside**2 + down**2)
    half_bend = np.arccos(distance / (2 * quadruped.LINK_LENGTH))
    lean = np.arctan2(ahead, np.hypot(aside, down))
    return [np.arctan2(aside, down), half_bend - lean, -2 * half_bend]


def teach_drone(rng: np.random.Generator) -> TrainingSet:
    """PD control of position, which tilts the thrust, around PD control of attitude."""
    shape = (SAMPLES, 3)
    goal_error = rng.uniform(-1, 1, shape) * drone.MAX_GOAL_ERROR
    velocity = 0.6 * goal_error + rng.normal(0, 0.9, shape)
    gyro = rng.normal(0, 1, shape)
    gravity = np.array([0, 0, -1]) + rng.normal(0, 0.25, shape) * [1, 1, 0]
    gravity /= np.linalg.norm(gravity, axis=1, keepdims=True)
    observations = np.hstack([goal_error, velocity, gyro, gravity])

    model = mujoco.MjModel.from_xml_path(str(CONFIG / "drone/drone.xml"))
    acceleration = 2.5 * goal_error - 2.2 * velocity - GRAVITY * gravity
    tilt = np.column_stack([-acceleration[:, 1], acceleration[:, 0], np.zeros(SAMPLES)]) / GRAVITY
    torque = (45 * tilt - [9, 9, 2] * gyro) * np.sort(model.body_inertia[1])
    wrench = np.column_stack([model.body_mass[1] * acceleration[:, 2], torque])
    # From the four thrusts to their sum and the torques about x, y and z.
    yaw_ratios = drone.TORQUE_RATIO * np.array(list(drone.ROTORS.values()))
    mixer = np.array([np.ones(4), model.site_pos[:, 1], -model.site_pos[:, 0], yaw_ratios])
    thrust = np.linalg.solve(mixer, wrench.T).T
    throttle = np.sqrt(np.clip(thrust / drone.MAX_THRUST, 0.02, 1))
    actions = (throttle - drone.HOVER_THROTTLE) / drone.ACTION_SCALE

    weights = rng.normal(0, 0.2, (12, HIDDEN_UNITS)) * np.repeat([1, 1, 0.5, 3], 3)[:, None]
    return TrainingSet(observations, actions, weights)


TEACHERS = {"arm": teach_arm, "quadruped": teach_quadruped, "drone": teach_drone}


def fit(robot: str) -> None:
    rng = np.random.default_rng(0)
    observations, actions, hidden_weights = TEACHERS[robot](rng)
    hidden_bias = rng.normal(0, 0.6, HIDDEN_UNITS)
    hidden = np.tanh(observations @ hidden_weights + hidden_bias)
    features = np.hstack([observations, hidden, np.ones((SAMPLES, 1))])
    normal_matrix = features.T @ features + RIDGE * np.eye(features.shape[1])
    output = np.linalg.solve(normal_matrix, features.T @ actions)
    print(f"{robot}: rms error {np.sqrt(np.mean((features @ output - actions) ** 2)):.4f}")
    parameters = {"w1": hidden_weights, "b1": hidden_bias, "w2": output[:-1], "b2": output[-1]}
    onnx.save(to_onnx(f"{robot}_policy", parameters), CONFIG / robot / "policy.onnx")


def to_onnx(name: str, parameters: dict[str, Floats]) -> onnx.ModelProto:
    """The network ``actions = [obs, tanh(obs w1 + b1)] w2 + b2``."""

    def port(port_name: str, width: int) -> onnx.ValueInfoProto:
        return helper.make_tensor_value_info(port_name, onnx.TensorProto.FLOAT, [1, width])

    graph = helper.make_graph(
        nodes=[
            helper.make_node("Gemm", ["obs", "w1", "b1"], ["sum"]),
            helper.make_node("Tanh", ["sum"], ["hidden"]),
            helper.make_node("Concat", ["obs", "hidden"], ["features"], axis=1),
            helper.make_node("Gemm", ["features", "w2", "b2"], ["actions"]),
        ],
        name=name,
        inputs=[port("obs", len(parameters["w1"]))],
        outputs=[port("actions", len(parameters["b2"]))],
        initializer=[
            numpy_helper.from_array(values.astype(np.float32), key)
            for key, values in parameters.items()
        ],
    )
    return helper.make_model(graph, opset_imports=[helper.make_opsetid("", 13)], ir_version=8)


if __name__ == "__main__":
    for robot_name in sys.argv[1:] or TEACHERS:
        fit(robot_name)
