"""LPIPS, FID and KID. Each is defined on particular weights, and no others are accepted."""

import io
import math
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from gap_monitor.io.pictures import Pixels
from gap_monitor.tools.images.distances import FeatureArray
from gap_monitor.tools.images.pixel_metrics import FULL_SCALE, resize
from gap_monitor.tools.images.weights import locate_network, sha256_of
from gap_monitor.utils.errors import InputError, one_line
from gap_monitor.utils.files import missing_path_error

#: torchvision's VGG-16, on which the authors of LPIPS calibrated it, and the hash of its weights.
LPIPS_BACKBONE = "timm/vgg16.tv_in1k"
LPIPS_BACKBONE_SHA256 = "57b026918159a6bf9faf8405c3a551903768e7138989d9c6224a14227203fad8"
#: VGG-16 halves a picture four times, so it needs this many pixels along each side.
LPIPS_MIN_SIDE = 16
#: A larger pair is shrunk to this many pixels, which take about 2 GB.
LPIPS_MAX_PIXELS = 1280 * 720
#: Of all Inception networks, only that of 2015-12-05, on which FID is defined, has so many classes.
FID_CLASSES = 1008


@contextmanager
def _loading(what: str) -> Iterator[None]:
    try:
        yield
    except ModuleNotFoundError as error:
        reason = f'{one_line(error)}. Run pip install ".[images]" in a clone of gap_monitor'
        raise InputError(f"cannot load {what}: {reason}") from None
    except Exception as error:  # A damaged file can make the libraries raise anything.
        raise InputError(f"cannot load {what}: {one_line(error)}") from None


def _as_batch(pixels: Pixels) -> Any:
    import torch

    return torch.tensor(pixels).permute(2, 0, 1)[None]


class Lpips:
    """LPIPS 0.1 on VGG-16 (Zhang et al., 2018), as TorchMetrics computes it."""

    def __init__(self, backbone: str) -> None:
        """``backbone`` is ``LPIPS_BACKBONE``, or a folder with its files. Raises ``InputError``."""
        with _loading(f"the weights for LPIPS from {backbone}"):
            from safetensors import safe_open

            # Its public classes would download the backbone themselves, as a pickle.
            from torchmetrics.functional.image.lpips import _NoTrainLpips

            path = locate_network(backbone).weights
            if sha256_of(path) != LPIPS_BACKBONE_SHA256:
                raise InputError(
                    f"they are not those of {LPIPS_BACKBONE}, on which LPIPS is defined"
                )
            self._network = _NoTrainLpips(net="vgg", pnet_rand=True)
            with safe_open(path, "pt") as stored:
                # "slice1.0.weight" there is "features.0.weight" in the file.
                names = self._network.net.state_dict()
                layers = {n: stored.get_tensor(f"features.{n.partition('.')[2]}") for n in names}
            self._network.net.load_state_dict(layers)

    def distance(self, first: Pixels, second: Pixels) -> float | None:
        """Of two pictures of one size. None if they are too small."""
        import torch

        height, width = first.shape[:2]
        factor = min(1.0, math.sqrt(LPIPS_MAX_PIXELS / (height * width)))
        size = round(factor * width), round(factor * height)
        if min(size) < LPIPS_MIN_SIDE:
            return None
        with torch.inference_mode():
            batches = (_as_batch(resize(pixels, size)) / FULL_SCALE for pixels in (first, second))
            return float(self._network(*batches, normalize=True))


class FidInception:
    """The features on which FID and KID are defined, as torch-fidelity computes them."""

    def __init__(self, path: Path) -> None:
        """``path`` has the weights as safetensors. Raises ``InputError``."""
        if not path.is_file():
            raise missing_path_error("file", path)
        with _loading(f"{path} as Inception's weights in safetensors"):
            import torch
            from safetensors.torch import load_file
            from torch_fidelity.feature_extractor_inceptionv3 import FeatureExtractorInceptionV3

            tensors = load_file(path)
            if len(tensors.get("fc.bias", ())) != FID_CLASSES:
                raise InputError("they are not those of 2015-12-05, on which FID is defined")
            if any((tensors[name] == 1).all() for name in tensors if name.endswith("running_var")):
                raise InputError("they have never been trained")
            # The library takes its weights only from a pickle, so it gets one made from these.
            torch.save(tensors, converted := io.BytesIO())
            converted.seek(0)
            self._network = FeatureExtractorInceptionV3("inception", ["2048"], converted)
        self.sha256 = sha256_of(path)

    def features(self, pixels: Pixels) -> FeatureArray:
        import torch

        with torch.inference_mode():
            (features,) = self._network(_as_batch(pixels))
        return np.asarray(features.numpy().flatten())
