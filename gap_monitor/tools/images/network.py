"""A pretrained network that turns a picture into features. PyTorch is imported only on use."""

from importlib.util import find_spec
from typing import NamedTuple

import numpy as np

from gap_monitor.io.pictures import Pixels
from gap_monitor.tools.images.backbones import timm_backbone, transformers_backbone
from gap_monitor.tools.images.distances import FeatureArray
from gap_monitor.tools.images.pixel_metrics import FULL_SCALE, resize
from gap_monitor.tools.images.results import NetworkInfo
from gap_monitor.tools.images.weights import (
    PREPROCESSOR_FILE,
    NetworkFiles,
    locate_network,
    sha256_of,
)
from gap_monitor.utils.errors import InputError, one_line

DEFAULT_NETWORK = "facebook/dinov2-small"
#: The most layers that the perceptual distance uses. They are evenly spaced through the network.
MAX_LAYERS = 5
#: The absolute tolerance between two runs on the same picture. A larger difference in the features
#: is randomness in the network, not rounding error.
REPEATABILITY_TOLERANCE = 1e-4


class NetworkFeatures(NamedTuple):
    vector: FeatureArray  # (dimensions,), pooled over the picture.
    layers: list[FeatureArray]  # Each of shape (positions, channels).


class FeatureNetwork:
    """A pretrained network that extracts a picture's features on the CPU.

    The constructor runs it on a test picture, so that an unusable network fails early.
    """

    def __init__(self, name: str, files: NetworkFiles) -> None:
        from safetensors.torch import load_file

        self._name = name
        self.notes: list[str] = []  # Sentences for the user.
        tensors = load_file(files.weights)
        if files.is_timm:
            self._backbone = timm_backbone(files.config, tensors)
        else:
            self._backbone = transformers_backbone(files.config, tensors, files.preprocessor)
            if not files.preprocessor:
                self.notes.append(
                    f"{name} has no {PREPROCESSOR_FILE}, so colours are scaled as for ImageNet."
                )
        sample = self._check_repeatable()
        self.info = NetworkInfo(
            name=name,
            library=self._backbone.library,
            sha256=sha256_of(files.weights),
            input_size=self._backbone.input_size,
            dimensions=len(sample.vector),
            layers=len(sample.layers),
        )

    def _check_repeatable(self) -> NetworkFeatures:
        """Check that two runs on a test picture give the same features, and return them."""
        picture = np.random.default_rng(0).integers(0, FULL_SCALE, (32, 32, 3), np.uint8)
        first, second = self.features(picture), self.features(picture)
        if not np.allclose(first.vector, second.vector, atol=REPEATABILITY_TOLERANCE):
            raise InputError("it gives other features each time for the same picture")
        return first

    def features(self, pixels: Pixels) -> NetworkFeatures:
        """The features of the whole picture, resized to the network's input size.

        The picture is not cropped, because a crop would hide a gap at its edge.
        """
        import torch

        backbone = self._backbone
        shares = resize(pixels, backbone.input_size) / FULL_SCALE
        normalized = (shares - np.array(backbone.mean)) / np.array(backbone.std)
        with torch.inference_mode():
            batch = torch.from_numpy(normalized).float().permute(2, 0, 1)[None]
            vector, layers = backbone.run(batch)
        chosen = np.linspace(0, len(layers) - 1, min(MAX_LAYERS, len(layers))).round()
        features = NetworkFeatures(
            # A copy, because a view of one token would keep its whole layer in memory.
            vector=vector.numpy().flatten(),
            layers=[layers[int(index)].numpy() for index in chosen],
        )
        if not all(np.isfinite(part).all() for part in (features.vector, *features.layers)):
            raise InputError(f"{self._name} gives features that are not finite")
        return features


def load_network(name: str) -> FeatureNetwork:
    """Load a network by its Hugging Face name or its folder. Raises ``InputError`` on failure."""
    try:
        if not find_spec("torch") or not (find_spec("timm") or find_spec("transformers")):
            raise ModuleNotFoundError("the images extra is not installed")
        return FeatureNetwork(name, locate_network(name))
    except ModuleNotFoundError as error:
        reason = f'{one_line(error)}. Run pip install ".[images]" in a clone of gap_monitor'
    except Exception as error:  # A config can make the libraries raise anything.
        reason = one_line(error)
    raise InputError(f"cannot load the network {name}: {reason}")
