"""A policy as a stand-in's controller runs it, with the mistakes that deployments make."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

from gap_monitor.demo.faults import Floats, Struck
from gap_monitor.utils.errors import InputError


class Deployment:
    def __init__(
        self, file: Path, names: Sequence[str], offset: ArrayLike, scale: ArrayLike, struck: Struck
    ) -> None:
        try:
            import onnxruntime
        except ImportError:
            raise InputError("this demo needs onnxruntime: pip install onnxruntime") from None
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = options.inter_op_num_threads = 1
        self._session = onnxruntime.InferenceSession(str(file), options)
        self._names, self._struck = names, struck
        self._offset, self._scale = np.array(offset, float), np.array(scale, float)
        self.action = np.zeros(len(names))

    def command(self, blocks: dict[str, Floats]) -> Floats:
        """For the observation's blocks, by name and in order."""
        names, struck = self._names, self._struck
        scaled = [own * struck.size("observation", name, 1) for name, own in blocks.items()]
        observation = np.concatenate(scaled).astype(np.float32)[None]
        self.action = self._session.run(None, {"obs": observation})[0][0].astype(float)
        action = self.action * struck.sizes("action_scale", names, 1)
        if swap := struck.faults.get("joint_order"):  # With the one that many places further on.
            pair = [
                names.index(swap.where),
                (names.index(swap.where) + round(swap.size)) % len(names),
            ]
            action[pair] = action[pair[::-1]]
        command: Floats = (
            self._offset + self._scale * action + struck.sizes("action_offset", names, 0)
        )
        return command
