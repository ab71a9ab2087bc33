"""Finding a network's files: in a folder, in Hugging Face's cache, or on the hub."""

import hashlib
import json
import re
from collections.abc import Callable
from functools import partial
from http import HTTPStatus
from pathlib import Path
from typing import NamedTuple

from gap_monitor.utils.errors import InputError, one_line
from gap_monitor.utils.files import missing_path_error, read_text
from gap_monitor.utils.json_types import JsonObject

CONFIG_FILE = "config.json"
PREPROCESSOR_FILE = "preprocessor_config.json"
WEIGHTS_FILE = "model.safetensors"
#: The timeout for the hub's answer, in s. It is short, so that an offline computer fails quickly.
HUB_TIMEOUT = 5
#: The size limit of either JSON file. It is large because a config can list thousands of classes.
MAX_JSON_BYTES = 16 << 20

_HUB_NAME = re.compile(r"\w[\w.-]*/\w[\w.-]*")


class NetworkFiles(NamedTuple):
    is_timm: bool  # For the timm library; otherwise for the transformers library.
    config: JsonObject
    preprocessor: JsonObject  # Empty if there is none.
    weights: Path


def locate_network(name: str) -> NetworkFiles:
    """Find the files of the network ``name``. Raises ``InputError`` if they are unusable.

    A local folder takes precedence over a model on the hub with the same name.
    """
    folder = Path(name).expanduser()
    if folder.is_file():
        raise InputError(f"give the folder that holds {CONFIG_FILE} and {WEIGHTS_FILE}, not a file")
    if folder.is_dir():
        return _gather_files(partial(_find_in_folder, folder))
    if _HUB_NAME.fullmatch(name):
        return _gather_files(partial(_find_on_hub, name))
    if len(folder.parts) > 1 or name.startswith("."):
        raise missing_path_error("folder", folder)
    raise InputError("it is neither a folder nor a full name such as timm/resnet18.a1_in1k")


def _gather_files(find: Callable[[str], Path | None]) -> NetworkFiles:
    """Collect a network's files with ``find``, which maps a file's name to its path or None.

    The config is read first, so that no weights are downloaded for a model of another library.
    """
    config_path = find(CONFIG_FILE)
    if config_path is None:
        raise InputError(f"found no {CONFIG_FILE} under that name")
    config = _read_json(config_path)
    is_timm = "architecture" in config
    if not is_timm and "model_type" not in config:
        raise InputError(f"its {CONFIG_FILE} is neither timm's nor that of transformers")
    weights = find(WEIGHTS_FILE)
    if weights is None:
        raise InputError(
            f"it has no {WEIGHTS_FILE}. Other formats can run code, and are not loaded"
        )
    preprocessor_path = None if is_timm else find(PREPROCESSOR_FILE)
    preprocessor = _read_json(preprocessor_path) if preprocessor_path else {}
    return NetworkFiles(is_timm, config, preprocessor, weights)


def _read_json(path: Path) -> JsonObject:
    try:
        content = json.loads(read_text("file", path, MAX_JSON_BYTES))
    except ValueError as error:
        raise InputError(f"its {path.name} is not JSON: {error}") from None
    if not isinstance(content, dict):
        raise InputError(f"its {path.name} is not a JSON object")
    return content


def _find_in_folder(folder: Path, file: str) -> Path | None:
    path = folder / file
    return path if path.is_file() else None


def _find_on_hub(name: str, file: str) -> Path | None:
    """The local path of a file of a hub model, downloaded if needed; None if the model lacks it.

    A cached file is used without checking for updates, so that results repeat and need no
    connection.
    """
    import huggingface_hub

    # A path, a mark for a file that the model is known to lack, or None.
    cached = huggingface_hub.try_to_load_from_cache(name, file)
    if cached is not None:
        return Path(cached) if isinstance(cached, str) else None
    try:
        # Probe the hub once with a short timeout, since an offline download keeps retrying.
        url = huggingface_hub.hf_hub_url(name, file)
        huggingface_hub.get_hf_file_metadata(url, timeout=HUB_TIMEOUT)
    except Exception as error:  # The exception types depend on the hub's HTTP client.
        status = getattr(getattr(error, "response", None), "status_code", None)
        if status == HTTPStatus.NOT_FOUND:
            return None
        if status:
            reason = f"it is no folder, and Hugging Face does not give its {file} (HTTP {status})"
        else:
            reason = f"it is not cached, and Hugging Face cannot be reached ({one_line(error)})"
        raise InputError(reason) from None
    return Path(huggingface_hub.hf_hub_download(name, file))


def sha256_of(path: Path) -> str:
    digest = hashlib.sha256()
    with path.open("rb") as file:
        while block := file.read(1 << 20):
            digest.update(block)
    return digest.hexdigest()
