"""Reading the user's model: MJCF or URDF, from a file or a topic."""

from dataclasses import dataclass
from pathlib import Path

import mujoco

from gap_monitor.config.mechanics import ModelConfig
from gap_monitor.twin.loading.assets import resolve_assets
from gap_monitor.twin.loading.identity import ModelIdentity, identify
from gap_monitor.twin.loading.size_limits import check_size
from gap_monitor.twin.loading.source import MAX_BYTES, ModelSource, read_source
from gap_monitor.twin.loading.urdf import is_urdf, prepare_urdf
from gap_monitor.utils.errors import InputError, one_line


@dataclass(frozen=True)
class LoadedModel:
    spec: mujoco.MjSpec  # May be edited, and compiled again.
    name: str  # The model's path or topic, for messages.
    identity: ModelIdentity
    notes: list[str]  # What was lost in loading it, for the user to know.

    def compile(self) -> mujoco.MjModel:
        try:
            return self.spec.compile()
        except (ValueError, mujoco.FatalError) as error:
            raise InputError(f"model {self.name}: {one_line(error)}") from None


def load_model(
    settings: ModelConfig | None, description: str = "", *, whole: bool = False
) -> LoadedModel:
    """Load the user's MJCF or URDF model as a MuJoCo spec.

    Raises ``InputError`` for a model that is missing, invalid or too large.

    Args:
        settings: With None the model is empty, which is all that a drive needs.
        description: The text of the model's topic, which is used if the settings have no path.
        whole: Keep the textures, lights and sensors, which a twin has no use for.
    """
    # Without a callback MuJoCo writes MUJOCO_LOG.TXT. The twins read ``data.warning`` instead.
    mujoco.set_mju_user_warning(lambda _text: None)
    if settings is None:
        return LoadedModel(mujoco.MjSpec(), name="", identity=ModelIdentity(), notes=[])
    path = settings.path
    name = str(path or settings.topic)
    source = read_source(path) if path else ModelSource(description.encode(), Path.cwd())
    if len(source.content) > MAX_BYTES:
        raise InputError(f"model {name} is over the limit of {MAX_BYTES >> 20} MB")
    try:
        spec = _parse(source, path)
        notes = resolve_assets(spec, source.folder, settings.packages, whole)
    except (ValueError, mujoco.FatalError, InputError) as error:
        raise InputError(f"model {name}: {one_line(error)}") from None
    return LoadedModel(spec, name, identify(source, spec), notes)


def _parse(source: ModelSource, path: Path | None) -> mujoco.MjSpec:
    text = source.text()
    if text.lstrip().startswith("<?xml"):
        # The text is decoded already, so the encoding in the XML declaration does not apply.
        text = text.partition(">")[2]
    check_size(text, source.folder)
    if is_urdf(text):
        return mujoco.MjSpec.from_string(prepare_urdf(text))
    if path and path.suffix == ".xml" and source.encoding.startswith("utf-8"):
        return mujoco.MjSpec.from_file(str(path))  # Only ``from_file`` finds included files.
    return mujoco.MjSpec.from_string(text)
