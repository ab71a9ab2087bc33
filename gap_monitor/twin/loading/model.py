"""Reading the user's model: MJCF or URDF, from a file or a topic."""

import hashlib
import re
from dataclasses import dataclass
from pathlib import Path

import mujoco

from gap_monitor.config.mechanics import Model
from gap_monitor.twin.loading.assets import settle_assets
from gap_monitor.twin.loading.bounds import MAX_BYTES, check_size
from gap_monitor.twin.loading.urdf import is_urdf, prepare_urdf
from gap_monitor.utils.errors import InputError, one_line
from gap_monitor.utils.files import encoding_of, read_bytes

_INCLUDE = re.compile(rb"<include\s[^>]*?file\s*=\s*[\"']([^\"']+)")


@dataclass(frozen=True)
class Loaded:
    spec: mujoco.MjSpec
    name: str  # For messages.
    hash: str
    notes: list[str]  # What was lost, for the user to know.

    def compile(self) -> mujoco.MjModel:
        try:
            return self.spec.compile()
        except (ValueError, mujoco.FatalError) as error:
            raise InputError(f"model {self.name}: {one_line(error)}") from None


def load_model(settings: Model | None, description: str = "", *, whole: bool = False) -> Loaded:
    """``description`` is the text of the model's topic. With no settings, the model is empty.

    ``whole`` keeps the looks and sensors that a twin has no use for.
    """
    # Without a callback MuJoCo writes MUJOCO_LOG.TXT. The twins read ``data.warning`` instead.
    mujoco.set_mju_user_warning(lambda _text: None)
    if settings is None:
        return Loaded(mujoco.MjSpec(), "", "", [])
    path, name = settings.path, str(settings.path or settings.topic)
    content = read_bytes("model", path, MAX_BYTES) if path else description.encode()
    if len(content) > MAX_BYTES:
        raise InputError(f"model {name} is over the limit of {MAX_BYTES >> 20} MB")
    encoding = encoding_of(content)
    text = re.sub(r"^\s*<\?xml[^>]*>", "", content.decode(encoding, errors="replace"))
    folder = path.parent if path else Path.cwd()
    try:
        check_size(text, folder)
        if is_urdf(text):
            spec = mujoco.MjSpec.from_string(prepare_urdf(text))
        elif path and encoding.startswith("utf-8") and path.suffix == ".xml":
            spec = mujoco.MjSpec.from_file(str(path))  # Only this finds included files.
        else:
            spec = mujoco.MjSpec.from_string(text)
        notes = settle_assets(spec, folder, settings.packages, whole)
    except (ValueError, mujoco.FatalError, InputError) as error:
        raise InputError(f"model {name}: {one_line(error)}") from None
    return Loaded(spec, name, _hash(content, folder), notes)


def _hash(content: bytes, folder: Path) -> str:
    """SHA-256 of the model's XML and all that it includes, whatever their line endings."""
    digest, seen, files = hashlib.sha256(), set(), [(content, folder)]
    for own, beside in files:
        digest.update(own.replace(b"\r\n", b"\n"))
        for name in _INCLUDE.findall(own):
            for place in (folder, beside):
                included = (place / name.decode(errors="replace")).resolve()
                if included.is_file() and included not in seen:
                    seen.add(included)
                    files.append((read_bytes("model", included, MAX_BYTES), included.parent))
    return digest.hexdigest()
