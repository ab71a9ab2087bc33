"""A controller for the test robot, written plainly, with each feature that a contract can have."""

from collections import deque

import mujoco
import numpy as np
import onnx
from onnx import helper, numpy_helper

from rigs.leg import JOINTS, MODEL
from rigs.messages import header, message


def save_network(path, inputs, *, hidden=0, outputs=2, metadata=None, seed=0):
    """action = tanh(inputs @ W + h), with h a slow memory if any. Returns it as a function."""
    rng, width = np.random.default_rng(seed), sum(inputs.values())
    weights = {"w": rng.normal(0, 0.7 / np.sqrt(width), (width, outputs))}
    ports = [(name, size) for name, size in inputs.items()]
    nodes = [
        helper.make_node("Concat", list(inputs), ["all"], axis=1),
        helper.make_node("MatMul", ["all", "w"], ["sum"]),
    ]
    results = [("actions", outputs)]
    if hidden:
        weights |= {
            "u": rng.normal(0, 0.05, (width, hidden)),
            "keep": np.array(0.8),
            "v": rng.normal(0, 0.5, (hidden, outputs)),
        }
        steps = [
            ("MatMul", "all u", "new"),
            ("Mul", "h_in keep", "old"),
            ("Add", "new old", "h_out"),
        ]
        steps += [("MatMul", "h_out v", "more"), ("Add", "sum more", "both")]
        nodes += [helper.make_node(kind, given.split(), [result]) for kind, given, result in steps]
        ports, results = [*ports, ("h_in", hidden)], [("h_out", hidden), *results]
    nodes.append(helper.make_node("Tanh", ["both" if hidden else "sum"], ["actions"]))
    ends = [
        [
            helper.make_tensor_value_info(n, onnx.TensorProto.FLOAT, ["batch", size])
            for n, size in group
        ]
        for group in (ports, results)
    ]
    constants = [
        numpy_helper.from_array(value.astype(np.float32), name) for name, value in weights.items()
    ]
    model = helper.make_model(
        helper.make_graph(nodes, "test", *ends, constants),
        opset_imports=[helper.make_opsetid("", 13)],
        ir_version=8,
    )
    helper.set_model_props(model, metadata or {})
    onnx.save(model, path)
    memory = np.zeros(hidden)

    def run(observation):
        if not hidden:
            return np.tanh(observation @ weights["w"])
        memory[:] = 0.8 * memory + observation @ weights["u"]
        return np.tanh(observation @ weights["w"] + memory @ weights["v"])

    return run


class Memory:
    """What a controller may keep between steps."""

    def __init__(self):
        self.steps, self.action, self.command = 0, np.zeros(2), np.zeros(2)
        self._rows = deque(maxlen=3)

    def stacked(self, *terms):
        """The last three steps of each term, oldest first, shaped (step, term, entry)."""
        self._rows.extend([terms] * (1 if self._rows else 3))
        return np.array(self._rows)


def deploy(controller, seconds=5.0, *, seed=0, start=0.0, every=1, resend=False, period=10):
    """Messages from ``start`` on. The robot is sampled at 500 Hz, and each ``every``-th published.

    ``controller(q, v, goal, memory)`` returns the command, and may return its observation too.
    It runs about every ``period`` samples, on one that is up to three samples old.
    """
    model = mujoco.MjModel.from_xml_string(MODEL)
    data, rng, memory = mujoco.MjData(model), np.random.default_rng(seed), Memory()
    found, samples, due = [], [], 3
    for i in range(round(seconds * 500)):
        time, sent = i / 500, []
        samples.append((data.qpos + rng.normal(0, 1e-3, 2), data.qvel + rng.normal(0, 0.05, 2)))
        if i % every == 0:
            fields = dict(zip(("position", "velocity"), samples[-1], strict=True))
            sent.append(
                (
                    "/joint_states",
                    "sensor_msgs/JointState",
                    {"header": header(time), "name": JOINTS, **fields},
                )
            )
        if i % 300 == 0:
            goal = rng.uniform(-1, 1, 2)
        if i % 50 == 0:
            sent.append(("/goal", "sensor_msgs/JointState", {"name": JOINTS, "position": goal}))
        if stepped := i == due:
            result = controller(*samples[-1 - rng.integers(4)], goal, memory)
            if isinstance(result, tuple):
                result, observation = result
                sent.append(("/observation", "std_msgs/Float32MultiArray", {"data": observation}))
            memory.steps, memory.command = memory.steps + 1, result
            data.ctrl[:], due = result, i + period + int(rng.integers(-1, 2))
        if stepped or (resend and i > 3):
            sent.append(("/commands", "std_msgs/Float64MultiArray", {"data": memory.command}))
        found += [
            message(topic, kind, time, **fields) for topic, kind, fields in sent if time >= start
        ]
        mujoco.mj_step(model, data)
    return found
