"""A controller for the test robot, written plainly, with each feature that a contract can have."""

from collections import deque

import mujoco
import numpy as np
import onnx
from onnx import helper, numpy_helper

from rigs.leg import JOINTS, MODEL
from rigs.messages import header, message

#: The share of a recurrent network's hidden state that is left after a step.
HIDDEN_DECAY = 0.8
#: The rate, in Hz, at which the robot is simulated and sampled.
SAMPLE_RATE = 500


def _tensors(sizes):
    return [
        helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, ["batch", size])
        for name, size in sizes.items()
    ]


def _network_graph(inputs, weights, hidden, outputs):
    nodes = [
        helper.make_node("Concat", list(inputs), ["all"], axis=1),
        helper.make_node("MatMul", ["all", "w"], ["sum"]),
    ]
    results = {"actions": outputs}
    if hidden:
        nodes += [
            helper.make_node("MatMul", ["all", "u"], ["new"]),
            helper.make_node("Mul", ["h_in", "keep"], ["old"]),
            helper.make_node("Add", ["new", "old"], ["h_out"]),
            helper.make_node("MatMul", ["h_out", "v"], ["more"]),
            helper.make_node("Add", ["sum", "more"], ["both"]),
        ]
        inputs = inputs | {"h_in": hidden}
        results = {"h_out": hidden} | results
    nodes.append(helper.make_node("Tanh", ["both" if hidden else "sum"], ["actions"]))
    constants = [
        numpy_helper.from_array(value.astype(np.float32), name) for name, value in weights.items()
    ]
    return helper.make_graph(nodes, "test", _tensors(inputs), _tensors(results), constants)


def save_network(path, inputs, *, hidden=0, outputs=2, metadata=None, seed=0):
    """Writes a random ONNX policy, and returns the same network as a NumPy function.

    ``inputs`` gives each input's size by name. The action is ``tanh(x @ w + h @ v)``, where the
    state ``h`` has ``hidden`` entries and follows ``h = HIDDEN_DECAY * h + x @ u``.
    """
    rng = np.random.default_rng(seed)
    input_size = sum(inputs.values())
    weights = {"w": rng.normal(0, 0.7 / np.sqrt(input_size), (input_size, outputs))}
    if hidden:
        weights["u"] = rng.normal(0, 0.05, (input_size, hidden))
        weights["keep"] = np.array(HIDDEN_DECAY)
        weights["v"] = rng.normal(0, 0.5, (hidden, outputs))
    model = helper.make_model(
        _network_graph(inputs, weights, hidden, outputs),
        opset_imports=[helper.make_opsetid("", 13)],
        ir_version=8,
    )
    helper.set_model_props(model, metadata or {})
    onnx.save(model, path)
    state = np.zeros(hidden)

    def run(observation):
        if not hidden:
            return np.tanh(observation @ weights["w"])
        state[:] = HIDDEN_DECAY * state + observation @ weights["u"]
        return np.tanh(observation @ weights["w"] + state @ weights["v"])

    return run


class Memory:
    """What a controller may keep between steps."""

    def __init__(self):
        self.steps = 0
        self.action = np.zeros(2)
        self.command = np.zeros(2)
        self._rows = deque(maxlen=3)

    def stacked(self, *terms):
        """The last three steps of each term, oldest first, shaped (step, term, entry)."""
        self._rows.extend([terms] * (1 if self._rows else 3))
        return np.array(self._rows)


def deploy(controller, seconds=5.0, *, seed=0, start=0.0, every=1, resend=False, period=10):
    """The messages of the leg under a controller, from ``start`` s to ``seconds`` s.

    ``controller(position, velocity, goal, memory)`` returns the command, and may return its
    observation too. It runs about every ``period`` samples, on one that is up to three samples old.
    Each ``every``-th sample is published. ``resend`` repeats the command with every sample.
    """
    model = mujoco.MjModel.from_xml_string(MODEL)
    data = mujoco.MjData(model)
    rng = np.random.default_rng(seed)
    memory = Memory()
    messages = []
    samples = []
    next_step = 3

    def publish(topic, kind, **fields):
        if time >= start:
            messages.append(message(topic, kind, time, **fields))

    for i in range(round(seconds * SAMPLE_RATE)):
        time = i / SAMPLE_RATE
        position = data.qpos + rng.normal(0, 1e-3, 2)
        velocity = data.qvel + rng.normal(0, 0.05, 2)
        samples.append((position, velocity))
        if i % every == 0:
            state = {"name": JOINTS, "position": position, "velocity": velocity}
            publish("/joint_states", "sensor_msgs/JointState", header=header(time), **state)
        if i % 300 == 0:
            goal = rng.uniform(-1, 1, 2)
        if i % 50 == 0:
            publish("/goal", "sensor_msgs/JointState", name=JOINTS, position=goal)
        is_step = i == next_step
        if is_step:
            age = rng.integers(4)
            command = controller(*samples[-1 - age], goal, memory)
            if isinstance(command, tuple):
                command, observation = command
                publish("/observation", "std_msgs/Float32MultiArray", data=observation)
            memory.steps += 1
            memory.command = command
            data.ctrl[:] = command
            next_step = i + period + int(rng.integers(-1, 2))
        if is_step or (resend and i > 3):
            publish("/commands", "std_msgs/Float64MultiArray", data=memory.command)
        mujoco.mj_step(model, data)
    return messages
