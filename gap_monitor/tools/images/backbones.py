"""Models of timm and transformers behind one call.

Each is built from its config and handed its tensors. The libraries never get a path or a name
to load from, so they cannot fall back on a pickle or fetch code.
"""

import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from gap_monitor.utils.errors import InputError

IMAGENET_MEAN, IMAGENET_STD = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)
USUAL_SIDE = 224
Settings = dict[str, Any]


class Backbone(NamedTuple):
    library: str
    size: tuple[int, int]  # Width and height.
    mean: Sequence[float]
    std: Sequence[float]
    #: From a batch of one picture to its vector, and its layers as places by channels.
    run: Callable[[Any], tuple[Any, list[Any]]]


def of_timm(config: Settings, tensors: Settings) -> Backbone:
    import timm

    architecture = config["architecture"]
    if architecture not in timm.list_models():
        raise InputError(f"timm {timm.__version__} has no architecture {architecture!r}")
    options = {key: config[key] for key in ("num_classes", "global_pool") if key in config}
    options.update(config.get("model_args", {}))
    model = timm.models.model_entrypoint(architecture)(pretrained=False, **options).eval()
    _require_all(model.load_state_dict(tensors, strict=False).missing_keys)
    if not hasattr(model, "forward_intermediates"):
        raise InputError(f"timm does not give the inner layers of {architecture}")

    def run(batch: Any) -> tuple[Any, list[Any]]:
        last, layers = model.forward_intermediates(batch)
        return model.forward_head(last, pre_logits=True), [_places(own) for own in layers]

    given = {**model.pretrained_cfg, **config.get("pretrained_cfg", config)}
    _, height, width = given["input_size"]
    return Backbone("timm", (width, height), given["mean"], given["std"], run)


def of_transformers(config: Settings, tensors: Settings, preprocessor: Settings) -> Backbone:
    import transformers

    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    kind = config["model_type"]
    if kind not in transformers.CONFIG_MAPPING:
        raise InputError(
            f"transformers {transformers.__version__} has no model type {kind!r}, "
            "and a model's own code is not run"
        )
    no_encoder = InputError(f"a model of type {kind!r} is not a plain encoder of pictures")
    # Detectors and the like fetch a second network by name while they are built.
    if config.get("backbone") or config.get("backbone_config"):
        raise no_encoder
    settings = transformers.CONFIG_MAPPING[kind].from_dict(config)
    family = transformers.MODEL_MAPPING.get(type(settings), None)
    if getattr(family, "main_input_name", None) != "pixel_values":
        raise no_encoder
    # Naming the attention overrides a config that asks for a kernel from the hub.
    model, report = family.from_pretrained(
        None,
        config=settings,
        state_dict=tensors,
        attn_implementation="eager",
        output_loading_info=True,
    )
    model = model.float().eval()
    # A classifier's file has no pooler, and the one that is made up for it is random.
    absent = report["missing_keys"]
    _require_all([key for key in absent if not key.startswith("pooler.")])

    def run(batch: Any) -> tuple[Any, list[Any]]:
        output = model(pixel_values=batch, output_hidden_states=True)
        vector = None if absent else getattr(output, "pooler_output", None)
        if vector is None:
            last = output.last_hidden_state
            has_class_token = last.ndim == 3 and len(_places(last)) < last.shape[1]
            vector = last[0, 0] if has_class_token else _places(last).mean(0)
        return vector, [_places(own) for own in output.hidden_states[1:]]

    side = _side(getattr(settings, "image_size", None), preprocessor)
    mean = preprocessor.get("image_mean", IMAGENET_MEAN)
    std = preprocessor.get("image_std", IMAGENET_STD)
    if not preprocessor.get("do_normalize", True):
        mean, std = (0, 0, 0), (1, 1, 1)
    return Backbone("transformers", (side, side), mean, std, run)


def _side(trained: Any, preprocessor: Settings) -> int:
    cropped = preprocessor.get("do_center_crop") and preprocessor.get("crop_size")
    size = cropped or preprocessor.get("size") or trained or USUAL_SIDE
    if isinstance(size, dict):
        size = size.get("height") or size["shortest_edge"]
    return int(size[0] if isinstance(size, list | tuple) else size)


def _places(layer: Any) -> Any:
    if layer.ndim == 4:
        return layer[0].flatten(1).T
    # The patches make a square, after a few class and register tokens.
    return layer[0, -(math.isqrt(layer.shape[1]) ** 2) :]


def _require_all(absent: Sequence[str]) -> None:
    if absent:
        raise InputError(f"its weights do not fit its config: they lack {min(absent)}")
