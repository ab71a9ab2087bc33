"""A model's meshes and textures: found where ROS keeps them, or done without."""

import os
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import mujoco

from gap_monitor.utils.errors import InputError

_READABLE = (".stl", ".obj", ".msh")


def settle_assets(
    spec: mujoco.MjSpec, folder: Path, packages: Mapping[str, Path], whole: bool
) -> list[str]:
    """Drop what is not there, and unless ``whole`` what only shows. Notes any lost collisions."""
    if not (whole and _find_textures(spec, folder)):
        for looks in (*spec.geoms, *spec.sites, *spec.tendons, *spec.meshes):
            looks.material = ""
        for element in (*spec.skins, *spec.materials, *spec.textures):
            spec.delete(element)
    for element in () if whole else (*spec.sensors, *spec.lights):
        spec.delete(element)
    paired = {name for pair in spec.pairs for name in (pair.geomname1, pair.geomname2)}
    users: dict[str, list[Any]] = {}
    for geom in spec.geoms:
        users.setdefault(geom.meshname, []).append(geom)
    lost: dict[str, str] = {}
    for mesh in list(spec.meshes):
        if not mesh.file:
            continue
        geoms = users.get(mesh.name or Path(mesh.file).stem, [])
        heavy = [geom for geom in geoms if _gives_mass(spec, geom)]
        solid = [g for g in geoms if g.contype or g.conaffinity or g.name in paired]
        found = next(filter(_is_usable, _places(mesh.file, folder, spec.meshdir, packages)), None)
        if found and (heavy or solid or whole):
            mesh.name, mesh.file = mesh.name or Path(mesh.file).stem, str(found.absolute())
            continue
        if heavy:
            raise InputError(
                f"the mass of {heavy[0].parent.name!r} comes from the mesh {mesh.file}, which is "
                "missing or no STL or OBJ file. Add it, set model.packages, or state the inertia"
            )
        lost.update({geom.parent.name: mesh.file for geom in solid})
        names = {geom.name for geom in geoms}
        pairs = [pair for pair in spec.pairs if {pair.geomname1, pair.geomname2} & names]
        for element in (*pairs, *geoms, mesh):
            spec.delete(element)
    for field in spec.hfields:
        field.file = field.file and str((folder / spec.meshdir / field.file).absolute())
    if not lost:
        return []
    return [
        f"{', '.join(lost)} cannot collide in the twin: meshes such as {next(iter(lost.values()))} "
        "are missing, or are no STL or OBJ files"
    ]


def _find_textures(spec: mujoco.MjSpec, folder: Path) -> bool:
    """Make their paths absolute. Returns whether all are there."""
    for texture in spec.textures:
        texture.file = texture.file and str((folder / spec.texturedir / texture.file).absolute())
    return all(
        not any(t.cubefiles) and (not t.file or os.path.isfile(t.file)) for t in spec.textures
    )


def _gives_mass(spec: mujoco.MjSpec, geom: Any) -> bool:
    source, (low, high) = spec.compiler.inertiafromgeom, spec.compiler.inertiagrouprange
    inferred = source == mujoco.mjtInertiaFromGeom.mjINERTIAFROMGEOM_TRUE or (
        source == mujoco.mjtInertiaFromGeom.mjINERTIAFROMGEOM_AUTO
        and not geom.parent.explicitinertial
    )
    body = geom.parent
    while body is not None and not body.joints:
        body = body.parent
    weighs = geom.mass > 0 or (geom.mass != 0 and geom.density > 0)
    return bool(inferred and weighs and low <= geom.group <= high and body is not None)


def _is_usable(path: Path) -> bool:
    return path.suffix.lower() in _READABLE and os.path.isfile(path)


def _places(file: str, folder: Path, meshdir: str, packages: Mapping[str, Path]) -> Iterator[Path]:
    scheme, _, rest = file.replace("\\", "/").rpartition("://")
    if scheme not in ("package", "model"):
        yield from (folder / meshdir / rest, folder / rest)
        return
    package, _, inside = rest.partition("/")
    if package in packages:
        yield packages[package] / inside
    for variable, below in (("AMENT_PREFIX_PATH", "share"), ("ROS_PACKAGE_PATH", "")):
        for prefix in filter(None, os.environ.get(variable, "").split(os.pathsep)):
            yield Path(prefix, below, rest)
    # A checkout: the model lies in the package, or in one beside it.
    for parent in (folder, *folder.absolute().parents[:3]):
        yield from (parent / rest, parent / inside)
