"""Refusing an ONNX model that takes weights from a file outside its own folder.

Older releases of onnxruntime open any file that a model names. The onnx package can list those
files, but importing it adds 16 MB to a process for good, so a short-lived subprocess lists them.
"""

import hashlib
import json
import subprocess
import sys
from pathlib import Path, PurePosixPath

#: Timeout for listing the weight files, in s. Most of the time goes on importing onnx, which is
#: slow on a busy robot.
TIMEOUT = 120.0

#: A model names a weight file under this key, which protobuf stores as plain bytes. So a model that
#: does not contain these bytes names no file.
_LOCATION_KEY = b"location"
#: Run by its path, because ``python -m`` would import from the working folder.
_LISTING_SCRIPT = Path(__file__).with_name("list_weight_files.py")
#: Hashes of the models that have passed. Loading a config may read its policy more than once.
_passed: set[bytes] = set()


def check_weight_files(model: bytes) -> None:
    """Raises ``ValueError`` unless all files that the model names lie in or below its folder."""
    if _LOCATION_KEY not in model:
        return
    model_hash = hashlib.sha256(model).digest()
    if model_hash in _passed:
        return
    for name in _list_weight_files(model):
        # onnxruntime takes a name that starts with a star for an address in memory.
        if name.startswith(("/", "*")) or ".." in PurePosixPath(name).parts:
            raise ValueError(f"it names weights outside its folder, in {name[:200]!r}")
    _passed.add(model_hash)


def _list_weight_files(model: bytes) -> list[str]:
    """The weight files that the model names. Raises ``ValueError`` if the listing fails."""
    command = [sys.executable, str(_LISTING_SCRIPT)]
    try:
        child = subprocess.run(command, input=model, capture_output=True, timeout=TIMEOUT)
    except (OSError, subprocess.TimeoutExpired) as error:
        raise ValueError(f"its weight files could not be listed: {error}") from None
    if child.returncode:
        lines = child.stderr.decode(errors="replace").splitlines()
        raise ValueError(lines[-1] if lines else "its weight files could not be listed")
    names: list[str] = json.loads(child.stdout)
    return names
