"""A pretrained network that turns a picture into features."""

import hashlib
from importlib.util import find_spec
from pathlib import Path
from typing import NamedTuple

import numpy as np

from gap_monitor.io.pictures import Pixels
from gap_monitor.tools.images import backbones, weights
from gap_monitor.tools.images.distances import Array
from gap_monitor.tools.images.pixels import PEAK, resized
from gap_monitor.utils.errors import InputError, one_line

DEFAULT = "facebook/dinov2-small"
MOST_LAYERS = 5


class Features(NamedTuple):
    vector: Array
    layers: list[Array]


class Network:
    def __init__(self, name: str, files: weights.Files) -> None:
        from safetensors.torch import load_file

        tensors, self.notes = load_file(files.weights), []
        if files.is_timm:
            self._backbone = backbones.of_timm(files.config, tensors)
        else:
            self._backbone = backbones.of_transformers(files.config, tensors, files.preprocessor)
            if not files.preprocessor:
                self.notes.append(
                    f"{name} has no {weights.PREPROCESSOR}, so colours are scaled as for ImageNet."
                )
        self.name = name
        probe = np.random.default_rng(0).integers(0, PEAK, (32, 32, 3), np.uint8)
        once, again = self.features(probe), self.features(probe)
        if not np.allclose(once.vector, again.vector, atol=1e-4):
            raise InputError("it gives other features each time for the same picture")
        self.about = {
            "name": name,
            "library": self._backbone.library,
            "sha256": _sha256(files.weights),
            "input_size": list(self._backbone.size),
            "dimensions": len(once.vector),
            "layers": len(once.layers),
        }

    def features(self, pixels: Pixels) -> Features:
        """Of the whole picture: a crop would hide the gap at its edges."""
        import torch

        own = self._backbone
        scaled = (resized(pixels, own.size) / PEAK - np.array(own.mean)) / np.array(own.std)
        with torch.inference_mode():
            vector, layers = own.run(torch.from_numpy(scaled).float().permute(2, 0, 1)[None])
        chosen = np.linspace(0, len(layers) - 1, min(MOST_LAYERS, len(layers))).round()
        # A copy, because a view of one token would keep its whole layer in memory.
        found = Features(vector.numpy().flatten(), [layers[int(i)].numpy() for i in chosen])
        if not all(np.isfinite(part).all() for part in (found.vector, *found.layers)):
            raise InputError(f"{self.name} gives features that are not finite")
        return found


def load(name: str) -> Network:
    try:
        if not find_spec("torch") or not (find_spec("timm") or find_spec("transformers")):
            raise ModuleNotFoundError("the images extra is not installed")
        return Network(name, weights.locate(name))
    except ModuleNotFoundError as error:
        reason = f'{one_line(error)}. Run pip install ".[images]" in a clone of gap_monitor'
    except Exception as error:  # A config can make the libraries raise anything.
        reason = one_line(error)
    raise InputError(f"cannot load the network {name}: {reason}")


def _sha256(path: Path) -> str:
    digest = hashlib.sha256()
    with path.open("rb") as file:
        while block := file.read(1 << 20):
            digest.update(block)
    return digest.hexdigest()
