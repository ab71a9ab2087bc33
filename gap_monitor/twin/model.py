"""Reading the user's model."""

import hashlib
import re
from pathlib import Path

import mujoco

from gap_monitor.errors import InputError, one_line
from gap_monitor.files import read_bytes

MAX_BYTES = 64 << 20
_INCLUDE = re.compile(rb"<include\s[^>]*?file\s*=\s*[\"']([^\"']+)")


def load_spec(path: Path) -> mujoco.MjSpec:
    # Without a callback MuJoCo writes MUJOCO_LOG.TXT. The twins read ``data.warning`` instead.
    mujoco.set_mju_user_warning(lambda _text: None)
    read_bytes("model", path, MAX_BYTES)
    try:
        return mujoco.MjSpec.from_file(str(path))
    except (ValueError, mujoco.FatalError) as error:
        raise InputError(f"model {path}: {one_line(error)}") from None


def compile_spec(spec: mujoco.MjSpec, origin: object) -> mujoco.MjModel:
    try:
        return spec.compile()
    except (ValueError, mujoco.FatalError) as error:
        raise InputError(f"model {origin}: {one_line(error)}") from None


def model_hash(path: Path) -> str:
    """SHA-256 of the model's XML and all that it includes, whatever their line endings."""
    digest, files = hashlib.sha256(), [path.resolve()]
    for file in files:
        content = read_bytes("model", file, MAX_BYTES)
        digest.update(content.replace(b"\r\n", b"\n"))
        for name in _INCLUDE.findall(content):
            for folder in (path.parent, file.parent):
                included = (folder / name.decode(errors="replace")).resolve()
                if included.is_file() and included not in files:
                    files.append(included)
    return digest.hexdigest()
