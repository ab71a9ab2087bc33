"""Adapters that give models from the timm and transformers libraries one interface.

Each model is built from its config and given its tensors. The libraries never get a path or a name
to load from, so they cannot fall back on a pickle or fetch code.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

from gap_monitor.utils.errors import InputError
from gap_monitor.utils.json_types import JsonObject

if TYPE_CHECKING:
    from torch import Tensor

#: The mean and standard deviation of red, green and blue in ImageNet, by which most networks
#: normalize their input.
IMAGENET_MEAN = (0.485, 0.456, 0.406)
IMAGENET_STD = (0.229, 0.224, 0.225)
#: Pixels along a side of the input, if a model's files do not say.
DEFAULT_INPUT_SIDE = 224


class Backbone(NamedTuple):
    """A loaded network, with the size and the normalization that its input must have."""

    library: str
    input_size: tuple[int, int]  # Width and height.
    mean: Sequence[float]  # Of each colour, as a share of full scale.
    std: Sequence[float]
    #: Maps a batch of one picture to its pooled feature vector and the outputs of the inner layers,
    #: each of shape (positions, channels).
    run: Callable[[Tensor], tuple[Tensor, list[Tensor]]]


def timm_backbone(config: JsonObject, tensors: dict[str, Tensor]) -> Backbone:
    """Build a timm model from the content of its ``config.json`` and from its weights."""
    import timm

    architecture = config["architecture"]
    if architecture not in timm.list_models():
        raise InputError(f"timm {timm.__version__} has no architecture {architecture!r}")
    options = {key: config[key] for key in ("num_classes", "global_pool") if key in config}
    options.update(config.get("model_args", {}))
    model = timm.models.model_entrypoint(architecture)(pretrained=False, **options).eval()
    _refuse_missing(model.load_state_dict(tensors, strict=False).missing_keys)
    if not hasattr(model, "forward_intermediates"):
        raise InputError(f"timm does not give the inner layers of {architecture}")

    def run(batch: Tensor) -> tuple[Tensor, list[Tensor]]:
        last, layers = model.forward_intermediates(batch)
        return model.forward_head(last, pre_logits=True), [_by_position(layer) for layer in layers]

    preprocessing = {**model.pretrained_cfg, **config.get("pretrained_cfg", config)}
    _, height, width = preprocessing["input_size"]
    return Backbone("timm", (width, height), preprocessing["mean"], preprocessing["std"], run)


def transformers_backbone(
    config: JsonObject, tensors: dict[str, Tensor], preprocessor: JsonObject
) -> Backbone:
    """Build a model of the transformers library from its config and its weights.

    ``config`` is the content of ``config.json``, and ``preprocessor`` that of
    ``preprocessor_config.json``, which may be empty.
    """
    model_class, model_config = _find_encoder(config)
    # Setting ``attn_implementation`` overrides a config that asks for a kernel from the hub.
    model, loading_info = model_class.from_pretrained(
        None,
        config=model_config,
        state_dict=tensors,
        attn_implementation="eager",
        output_loading_info=True,
    )
    model = model.float().eval()
    # A classifier's weights have no pooler, so transformers initializes one at random.
    missing_keys = loading_info["missing_keys"]
    _refuse_missing([key for key in missing_keys if not key.startswith("pooler.")])
    is_pooler_random = bool(missing_keys)

    def run(batch: Tensor) -> tuple[Tensor, list[Tensor]]:
        output = model(pixel_values=batch, output_hidden_states=True)
        vector = None if is_pooler_random else getattr(output, "pooler_output", None)
        if vector is None:
            vector = _pool(output.last_hidden_state)
        return vector, [_by_position(layer) for layer in output.hidden_states[1:]]

    side = _input_side(getattr(model_config, "image_size", None), preprocessor)
    if preprocessor.get("do_normalize", True):
        mean = preprocessor.get("image_mean", IMAGENET_MEAN)
        std = preprocessor.get("image_std", IMAGENET_STD)
    else:
        mean = (0, 0, 0)
        std = (1, 1, 1)
    return Backbone("transformers", (side, side), mean, std, run)


def _find_encoder(config: JsonObject) -> tuple[Any, Any]:
    """The transformers model class for ``config``, and ``config`` as a transformers object."""
    import transformers

    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    model_type = config["model_type"]
    if model_type not in transformers.CONFIG_MAPPING:
        raise InputError(
            f"transformers {transformers.__version__} has no model type {model_type!r}, "
            "and a model's own code is not run"
        )
    no_encoder = InputError(f"a model of type {model_type!r} is not a plain encoder of pictures")
    # Detectors and the like fetch a second network by name while they are built.
    if config.get("backbone") or config.get("backbone_config"):
        raise no_encoder
    model_config = transformers.CONFIG_MAPPING[model_type].from_dict(config)
    model_class = transformers.MODEL_MAPPING.get(type(model_config), None)
    if getattr(model_class, "main_input_name", None) != "pixel_values":
        raise no_encoder
    return model_class, model_config


def _input_side(trained_size: Any, preprocessor: JsonObject) -> int:
    """The side of the network's square input, in pixels.

    A model's files give the size as a number, a list, or an object with ``height`` or
    ``shortest_edge``.
    """
    crop_size = preprocessor.get("crop_size") if preprocessor.get("do_center_crop") else None
    size = crop_size or preprocessor.get("size") or trained_size or DEFAULT_INPUT_SIDE
    if isinstance(size, dict):
        size = size.get("height") or size["shortest_edge"]
    return int(size[0] if isinstance(size, list | tuple) else size)


def _pool(layer: Tensor) -> Tensor:
    """One vector for a layer: its class token if it has one, or else the mean over positions."""
    positions = _by_position(layer)
    has_class_token = layer.ndim == 3 and len(positions) < layer.shape[1]
    return layer[0, 0] if has_class_token else positions.mean(0)


def _by_position(layer: Tensor) -> Tensor:
    """Reshape a layer's output to (positions, channels).

    ``layer`` has shape (1, channels, height, width) or (1, tokens, channels).
    """
    if layer.ndim == 4:
        return layer[0].flatten(1).T
    # The patches make a square, after a few class and register tokens.
    patches = math.isqrt(layer.shape[1]) ** 2
    return layer[0, -patches:]


def _refuse_missing(missing_keys: Sequence[str]) -> None:
    if missing_keys:
        raise InputError(f"its weights do not fit its config: they lack {min(missing_keys)}")
