"""Fit the demo arm's policy and write ``config/arm/policy.onnx``.

A teacher that knows the model leads the arm towards its goal at a bounded pace and cancels
gravity. The student, one tanh layer beside a linear path, is fitted to it by ridge regression.
"""

from pathlib import Path

import mujoco
import numpy as np
import onnx
from onnx import helper, numpy_helper

FOLDER = Path(__file__).parents[1] / "config/arm"
ACTION_SCALE, VELOCITY_SCALE = 0.5, 0.1
LEAD, BLEND = 0.3, 0.5  # rad that the target may lead the arm by; share of the last action kept
SAMPLES, HIDDEN = 40_000, 192


def examples(rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    model = mujoco.MjModel.from_xml_path(str(FOLDER / "arm.xml"))
    data, size = mujoco.MjData(model), (SAMPLES, model.nq)
    position = rng.uniform(-1.3, 1.3, size)
    velocity = rng.normal(0, 2, size)
    error = rng.normal(0, 1, size) * rng.choice([0.05, 0.3, 1.0], size)
    last = (position + rng.normal(0, 0.3, size)) / ACTION_SCALE
    sag = np.empty(size)
    for i, offset in enumerate(position):
        data.qpos[:] = model.key_qpos[0] + offset
        mujoco.mj_forward(model, data)
        sag[i] = data.qfrc_bias / model.actuator_gainprm[:, 0]
    target = position + LEAD * np.tanh(0.7 * error / LEAD) + sag
    action = BLEND * last + (1 - BLEND) * target / ACTION_SCALE
    return np.hstack([position, VELOCITY_SCALE * velocity, error, last]), action


def main() -> None:
    rng = np.random.default_rng(0)
    observations, actions = examples(rng)
    inputs, joints = observations.shape[1], actions.shape[1]
    # Half of the units look at the pose, for gravity; the others at one joint's error each.
    weights, half = np.zeros((inputs, HIDDEN)), HIDDEN // 2
    weights[:joints, :half] = rng.normal(0, 0.5, (joints, half))
    weights[2 * joints + np.arange(half) % joints, half + np.arange(half)] = rng.uniform(1, 4, half)
    bias = rng.normal(0, 0.6, HIDDEN)
    hidden = np.tanh(observations @ weights + bias)
    features = np.hstack([observations, hidden, np.ones((SAMPLES, 1))])
    normal = features.T @ features + 0.1 * np.eye(features.shape[1])
    fitted = np.linalg.solve(normal, features.T @ actions)
    print(f"rms error of the fit: {np.sqrt(np.mean((features @ fitted - actions) ** 2)):.4f}")

    constants = {"w1": weights, "b1": bias, "w2": fitted[:-1], "b2": fitted[-1]}
    graph = helper.make_graph(
        [
            helper.make_node("Gemm", ["obs", "w1", "b1"], ["sum"]),
            helper.make_node("Tanh", ["sum"], ["hidden"]),
            helper.make_node("Concat", ["obs", "hidden"], ["features"], axis=1),
            helper.make_node("Gemm", ["features", "w2", "b2"], ["actions"]),
        ],
        "arm_policy",
        [helper.make_tensor_value_info("obs", onnx.TensorProto.FLOAT, [1, inputs])],
        [helper.make_tensor_value_info("actions", onnx.TensorProto.FLOAT, [1, joints])],
        [numpy_helper.from_array(v.astype(np.float32), name) for name, v in constants.items()],
    )
    network = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 13)], ir_version=8)
    onnx.save(network, FOLDER / "policy.onnx")


if __name__ == "__main__":
    main()
