"""Reading the user's model: MJCF or URDF, from a file or a topic."""

from dataclasses import dataclass
from pathlib import Path

import mujoco

from gap_monitor.config.mechanics import ModelConfig
from gap_monitor.twin.loading.assets import allow_flat_meshes, resolve_assets
from gap_monitor.twin.loading.contacts import exclude_contacts, separate_jointed_links
from gap_monitor.twin.loading.identity import ModelIdentity, identify
from gap_monitor.twin.loading.size_limits import check_size
from gap_monitor.twin.loading.source import MAX_BYTES, ModelSource, read_source
from gap_monitor.twin.loading.urdf import is_urdf, prepare_urdf, with_element_named
from gap_monitor.utils.errors import InputError, one_line


@dataclass(frozen=True)
class LoadedModel:
    spec: mujoco.MjSpec  # May be edited, and compiled again.
    name: str  # The model's path or topic, for messages.
    identity: ModelIdentity
    notes: list[str]  # What was lost in loading it, for the user to know.
    is_urdf: bool = False  # A URDF does not say whether its base is fixed.

    def compile(self) -> mujoco.MjModel:
        try:
            return self.spec.compile()
        except (ValueError, mujoco.FatalError) as error:
            raise InputError(f"model {self.name}: {one_line(error)}") from None


def load_model(
    settings: ModelConfig | None,
    description: str = "",
    *,
    whole: bool = False,
    with_visuals: bool = False,
) -> LoadedModel:
    """Load the user's MJCF or URDF model as a MuJoCo spec.

    Raises ``InputError`` for a model that is missing, invalid or too large.

    Args:
        settings: With None the model is empty, which is all that a drive needs.
        description: The text of the model's topic, which is used if the settings have no path.
        whole: Keep the textures, lights and sensors, which a twin has no use for.
        with_visuals: Also keep a URDF's ``visual`` elements, to draw the robot.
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
        spec, notes = _parse(source, path, with_visuals)
        notes += resolve_assets(spec, source.folder, settings.packages, whole)
        if from_urdf := is_urdf(source.text()):
            allow_flat_meshes(spec)
            separate_jointed_links(spec, spec.worldbody, deep=True)
    except (ValueError, mujoco.FatalError, InputError) as error:
        raise InputError(f"model {name}: {one_line(error)}") from None
    exclude_contacts(spec, settings.no_contact)
    _add_sites(spec, settings)
    return LoadedModel(spec, name, identify(source, spec), notes, from_urdf)


def _add_sites(spec: mujoco.MjSpec, settings: ModelConfig) -> None:
    for name, position in settings.sites.items():
        if not spec.worldbody.bodies or spec.site(name):
            raise InputError(f"model.sites: the model has a site {name!r} already, or has no body")
        spec.worldbody.bodies[0].add_site(name=name, pos=position)


def _parse(
    source: ModelSource, path: Path | None, with_visuals: bool
) -> tuple[mujoco.MjSpec, list[str]]:
    """The model, and a note on each flaw of its file that was mended."""
    text = source.text()
    if text.lstrip().startswith("<?xml"):
        # The text is decoded already, so the encoding in the XML declaration does not apply.
        text = text.partition(">")[2]
    check_size(text, source.folder)
    if is_urdf(text):
        text, notes = prepare_urdf(text, with_visuals=with_visuals)
        try:
            return mujoco.MjSpec.from_string(text), notes
        except ValueError as error:
            raise InputError(with_element_named(str(error), text)) from None
    if path and path.suffix == ".xml" and source.encoding.startswith("utf-8"):
        return mujoco.MjSpec.from_file(str(path)), []  # Only ``from_file`` finds included files.
    return mujoco.MjSpec.from_string(text), []
