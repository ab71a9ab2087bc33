"""A model's geoms as Rerun's archetypes."""

from typing import Any

import mujoco
import numpy as np
import rerun as rr

from gap_monitor.utils.jit import Floats

#: Red, green, blue and opacity, each 0 to 255.
Colour = tuple[int, int, int, int]

_GEOM = mujoco.mjtGeom
_SOLID = rr.components.FillMode.Solid


def xyzw(wxyz: Floats) -> Floats:
    """Quaternions (..., 4) in Rerun's order."""
    return np.roll(wxyz, -1, axis=-1)


def solid_of(model: mujoco.MjModel, geom: int, colour: Colour) -> Any:
    """A geom in its own frame. One of an unusual type becomes its bounding box."""
    kind, size = _GEOM(model.geom_type[geom]), model.geom_size[geom]
    style: dict[str, Any] = {"colors": [colour], "fill_mode": _SOLID}
    if kind == _GEOM.mjGEOM_MESH:
        return _mesh(model, int(model.geom_dataid[geom]), colour)
    if kind == _GEOM.mjGEOM_CAPSULE:
        start = [0.0, 0.0, -size[1]]
        return rr.Capsules3D(lengths=2 * size[1], radii=size[0], translations=[start], **style)
    if kind == _GEOM.mjGEOM_CYLINDER:
        return rr.Cylinders3D(lengths=2 * size[1], radii=size[0], **style)
    centre, half_size = model.geom_aabb[geom].reshape(2, 3)
    if kind in (_GEOM.mjGEOM_SPHERE, _GEOM.mjGEOM_ELLIPSOID):
        return rr.Ellipsoids3D(half_sizes=[half_size], **style)
    return box(centre, half_size, colour)


def box(centre: Floats, half_size: Floats, colour: Colour) -> rr.Boxes3D:
    return rr.Boxes3D(centers=[centre], half_sizes=[half_size], colors=[colour], fill_mode=_SOLID)


def _mesh(model: mujoco.MjModel, mesh: int, colour: Colour) -> rr.Mesh3D:
    vertices = model.mesh_vert[model.mesh_vertadr[mesh] :][: model.mesh_vertnum[mesh]]
    faces = model.mesh_face[model.mesh_faceadr[mesh] :][: model.mesh_facenum[mesh]]
    # Rerun shades nothing without normals, and MuJoCo's are not by vertex.
    corners, normals = vertices[faces], np.zeros_like(vertices)
    of_faces = np.cross(corners[:, 1] - corners[:, 0], corners[:, 2] - corners[:, 0])
    np.add.at(normals, faces, of_faces[:, None])
    normals /= np.linalg.norm(normals, axis=1, keepdims=True) + np.finfo(np.float32).tiny
    return rr.Mesh3D(
        vertex_positions=vertices,
        triangle_indices=faces,
        vertex_normals=normals,
        albedo_factor=colour,
    )
