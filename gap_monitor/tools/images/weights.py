"""Finding a network's files: in a folder, in Hugging Face's cache, or on the hub."""

import json
import re
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from gap_monitor.utils.errors import InputError, one_line
from gap_monitor.utils.files import missing, read_text

CONFIG, PREPROCESSOR, WEIGHTS = "config.json", "preprocessor_config.json", "model.safetensors"
ANSWER_SECONDS, MAX_SETTINGS = 5, 16 << 20


class Files(NamedTuple):
    is_timm: bool
    config: dict[str, Any]
    preprocessor: dict[str, Any]
    weights: Path


def locate(name: str) -> Files:
    """A folder goes before a model on the hub with the same name."""
    folder = Path(name).expanduser()
    if folder.is_file():
        raise InputError(f"give the folder that holds {CONFIG} and {WEIGHTS}, not a file")
    if folder.is_dir():
        return _gathered(lambda file: folder / file if (folder / file).is_file() else None)
    if re.fullmatch(r"\w[\w.-]*/\w[\w.-]*", name):
        return _gathered(partial(_from_hub, name))
    if len(folder.parts) > 1 or name.startswith("."):
        raise missing("folder", folder)
    raise InputError("it is neither a folder nor a full name such as timm/resnet18.a1_in1k")


def _gathered(find: Callable[[str], Path | None]) -> Files:
    if not (path := find(CONFIG)):
        raise InputError(f"found no {CONFIG} under that name")
    config = _settings(path)
    is_timm = "architecture" in config
    if not is_timm and "model_type" not in config:
        raise InputError(f"its {CONFIG} is neither timm's nor that of transformers")
    if not (weights := find(WEIGHTS)):
        raise InputError(f"it has no {WEIGHTS}. Other formats can run code, and are not loaded")
    path = None if is_timm else find(PREPROCESSOR)
    return Files(is_timm, config, _settings(path) if path else {}, weights)


def _settings(path: Path) -> dict[str, Any]:
    try:
        settings = json.loads(read_text("file", path, MAX_SETTINGS))
    except ValueError as error:
        raise InputError(f"its {path.name} is not JSON: {error}") from None
    if not isinstance(settings, dict):
        raise InputError(f"its {path.name} is not a JSON object")
    return settings


def _from_hub(name: str, file: str) -> Path | None:
    """What is cached is used as it is, so that results repeat and need no connection."""
    import huggingface_hub as hub

    # A path, a mark for a file that the model is known to lack, or None.
    if (known := hub.try_to_load_from_cache(name, file)) is not None:
        return Path(known) if isinstance(known, str) else None
    try:
        # One short try, since a download without a connection tries again and again.
        hub.get_hf_file_metadata(hub.hf_hub_url(name, file), timeout=ANSWER_SECONDS)
    except Exception as error:  # Their types depend on the hub's HTTP client.
        status = getattr(getattr(error, "response", None), "status_code", None)
        if status == 404:
            return None
        if status:
            reason = f"it is no folder, and Hugging Face does not give its {file} (HTTP {status})"
        else:
            reason = f"it is not cached, and Hugging Face cannot be reached ({one_line(error)})"
        raise InputError(reason) from None
    return Path(hub.hf_hub_download(name, file))
