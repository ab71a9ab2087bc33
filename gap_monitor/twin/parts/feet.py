"""The feet of a robot that stands on the ground."""

import math

import mujoco
import numpy as np

from gap_monitor.twin.parts import foot_kernels
from gap_monitor.twin.parts.bodies import FreeBody
from gap_monitor.utils.jit import Floats

#: A geom is a foot if it is within this many m of the floor in the robot's home pose.
FOOT_REACH = 0.02
#: m. A healthy twin's feet stay nearer to its floor than this while the robot stands on them.
MAX_HOVER = 0.012
BIPED_FEET = 2


class Feet:
    """The feet on which ``base`` stands in the ``home`` state.

    Attributes:
        geoms: (feet,) the id of each foot's geom.
        sole_depths: (feet,) m from each geom's centre down to its sole.
        legs: (feet, nv) whether a dof moves the foot. The base's dofs move all feet.
        joints: The same without the base's dofs.
        links: The ids of the bodies that they are on, and ``link_count`` their number.
    """

    def __init__(self, model: mujoco.MjModel, base: FreeBody, home: Floats) -> None:
        standing, data = home.copy(), mujoco.MjData(model)
        base.put_on_ground(standing)
        geoms, distances = base.distances_to_floor(standing)
        is_foot = distances < FOOT_REACH
        self.geoms = geoms[is_foot]
        data.qpos[:] = standing[1 : 1 + model.nq]
        mujoco.mj_kinematics(model, data)
        self.sole_depths: Floats = data.geom_xpos[self.geoms, 2] - distances[is_foot]
        links = model.body_weldid[model.geom_bodyid[self.geoms]].tolist()
        self.links = set(links)
        self.link_count = len(self.links)
        self.legs = np.zeros((len(links), model.nv), bool)
        for leg, link in zip(self.legs, links, strict=True):
            dof = model.body_dofadr[link] + model.body_dofnum[link] - 1
            while dof >= 0:
                leg[dof], dof = True, model.dof_parentid[dof]
        self.joints = self.legs & (np.arange(model.nv) >= base.dof + 6)


class Stance:
    """Where the feet are in one state, and which bear weight. Call ``move_to`` first.

    It borrows a twin's ``data``, in which it overwrites only what follows from the positions.

    Attributes:
        heights: (feet,) m above the twin's floor.
    """

    def __init__(
        self, feet: Feet, base: FreeBody, model: mujoco.MjModel, data: mujoco.MjData
    ) -> None:
        self.feet, self._base, self._model, self._data = feet, base, model, data
        self.heights, self._lowest = np.empty(len(feet.geoms)), math.nan
        self._jacobians = np.empty((len(feet.geoms), 3, model.nv))
        weight = model.body_subtreemass[base.id] * math.hypot(*model.opt.gravity)
        self._bearing_force = float(weight) / max(1, len(feet.geoms))  # N
        self._qpos_slots = slice(1, 1 + model.nq)
        self._qvel_slots = slice(1 + model.nq, 1 + model.nq + model.nv)

        # Each access to a MuJoCo field builds a new NumPy view, so these views are cached.
        self._qpos, self._geom_positions, self._dof_motions = data.qpos, data.geom_xpos, data.cdof
        self._centre_of_mass = data.subtree_com[base.id]

    @property
    def is_aloft(self) -> bool:
        return self._lowest > MAX_HOVER

    def move_to(self, state: Floats) -> Floats:
        """Put the robot in ``state``. Returns ``heights``, which the next call overwrites."""
        self._qpos[:] = state[self._qpos_slots]
        mujoco.mj_kinematics(self._model, self._data)
        self._lowest = foot_kernels.read_heights(
            self._geom_positions, self.feet.geoms, self.feet.sole_depths, self.heights
        )
        return self.heights

    def ground(self, contact_forces: Floats) -> tuple[Floats, float]:
        """The ``heights`` of the feet that bear their share of the weight, and how far they differ.

        The other feet get NaN. ``contact_forces`` (nv,) are what the ground really does to each
        joint, in N m.
        """
        feet, heights = self.feet, self.heights.copy()
        mujoco.mj_comPos(self._model, self._data)
        foot_kernels.sole_jacobians(
            self._geom_positions,
            self._dof_motions,
            self._centre_of_mass,
            feet.geoms,
            feet.sole_depths,
            feet.legs,
            self._jacobians,
        )
        unevenness = foot_kernels.keep_bearing(
            self._jacobians, feet.joints, contact_forces, self._bearing_force, heights
        )
        return heights, unevenness

    def land(self, state: Floats, contact_forces: Floats) -> None:
        """Bring the lowest foot that really bears weight down to ``MAX_HOVER``, and stop it."""
        heights = self.ground(contact_forces)[0].tolist()
        if bearing := [height for height in heights if not math.isnan(height)]:
            rising = self._jacobians[heights.index(min(bearing)), 2] @ state[self._qvel_slots]
            self._base.lower(state, min(bearing) - MAX_HOVER, max(0.0, rising))

    def imbalance(self, residual: Floats, inertia: Floats) -> float:
        """See ``foot_kernels.imbalance``. Call ``ground`` first."""
        return foot_kernels.imbalance(self._jacobians, inertia, self._base.dof, residual)
