"""A policy as a stand-in's controller runs it, with the mistakes that deployments make."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from gap_monitor.demo.faults import ActiveFaults, Floats
from gap_monitor.utils.errors import InputError


def load_network(file: Path) -> Any:
    """An ONNX Runtime session that uses one thread."""
    try:
        import onnxruntime
    except ImportError:
        raise InputError("this demo needs onnxruntime; see docs/install.md") from None
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    options.inter_op_num_threads = 1
    return onnxruntime.InferenceSession(str(file), options)


class DeployedPolicy:
    """An ONNX policy whose command to ``joints`` is ``offset + scale * action``."""

    def __init__(
        self,
        file: Path,
        joints: Sequence[str],
        offset: ArrayLike,
        scale: ArrayLike,
        faults: ActiveFaults,
    ) -> None:
        self._session = load_network(file)
        self._joints = joints
        self._offset = np.array(offset, float)
        self._scale = np.array(scale, float)
        self._faults = faults
        self.action = np.zeros(len(joints))  # The network's last output, before any fault.

    def command(self, terms: dict[str, Floats]) -> Floats:
        """One policy step. ``terms`` has the blocks of the observation, by name and in order."""
        joints, faults = self._joints, self._faults
        blocks = [block * faults.size("observation", name, 1) for name, block in terms.items()]
        observation = np.concatenate(blocks).astype(np.float32)[None]
        self.action = self._session.run(None, {"obs": observation})[0][0].astype(float)

        action = self.action * faults.sizes("action_scale", joints, 1)
        if swap := faults.by_cause.get("joint_order"):
            first = joints.index(swap.where)
            second = (first + round(swap.size)) % len(joints)  # ``size`` is an index offset.
            action[[first, second]] = action[[second, first]]
        command: Floats = self._offset + self._scale * action
        return command + faults.sizes("action_offset", joints, 0)
