"""An arm in PyBullet that picks and places a part, with a wrist sensor and two tactile pads."""

import json
from pathlib import Path

import mujoco
import numpy as np
import pybullet
import yaml
from scipy.spatial.transform import Rotation

from gap_monitor.demo import wire
from gap_monitor.demo.picking import HOME, pick_and_place
from gap_monitor.demo.plant import config_folder
from rigs.bullet.plant import BulletPlant

PART_MASS = 0.15  # kg. Each run's part differs by up to a tenth.
#: The standard deviations of a force in N, a torque in N m, and a taxel in the pad's own counts.
FORCE_NOISE, TORQUE_NOISE, TAXEL_NOISE = 0.08, 0.003, 0.3
COUNTS_PER_NEWTON = 12.0
#: The standard deviations of the part's tracked position in m, and of its orientation in rad.
TRACKER_NOISE = 3e-4, 4e-3
#: m from the middle of a pad to each of its 4 x 4 taxels, and how far its rubber spreads a force.
TAXELS = 0.006 * (np.indices((4, 4))[::-1].reshape(2, -1).T - 1.5)
SPREAD = 0.003
#: s. The moves of the demo's arm take this many times as long here.
SLOWER = 1.3


class BulletPicker(BulletPlant):
    CONFIG = Path(__file__).with_name("picker.yaml")
    OVERRIDES = ()
    #: With these, the twin has no part. It takes what the hand holds for a load.
    WITHOUT_TRACKER = (
        f"state={json.dumps(yaml.safe_load(CONFIG.read_text())['state'][:-1])}",
        "model.no_contact=[[left_finger, part], [right_finger, part]]",
        "load={body: hand, max_mass: 0.25}",
    )

    JOINTS = ("waist", "shoulder", "elbow", "wrist", "left_slide", "right_slide")
    HOME = np.append(HOME, HOME[-1])
    KP = np.array([150.0, 300, 200, 40, 1000, 1000])
    KD = np.array([8.0, 12, 6, 1.5, 15, 15])
    EFFORT_LIMIT = np.array([30.0, 40, 30, 8, 30, 30])
    FRICTION = np.array([0.1, 0.1, 0.1, 0.02, 0.2, 0.2])
    DAMPING = np.array([0.3, 0.3, 0.3, 0.05, 2, 2])
    ROTOR_INERTIA = 0.03
    NOISE = (2e-5, 2e-3, 0.03)
    CARRIER, LOAD_POSITION = "hand", (0.04, 0.0, 0.0)
    IS_FIXED = True
    COMMAND_TOPIC, SAMPLES_PER_COMMAND = "commands", 2

    def __init__(self, model=None, faults=(), seed=0, run=0):
        spec = mujoco.MjSpec.from_file(str(config_folder() / "picker/picker.xml"))
        spec.delete(spec.keys[0])
        spec.delete(spec.body("part"))
        self._model = spec.compile()
        super().__init__(self._model, faults, seed, run)
        table = pybullet.createMultiBody(0, pybullet.createCollisionShape(pybullet.GEOM_PLANE))
        box = pybullet.createCollisionShape(pybullet.GEOM_BOX, halfExtents=[0.025, 0.02, 0.025])
        self._part_mass = PART_MASS * self.rng.uniform(0.9, 1.1)
        self._part = pybullet.createMultiBody(self._part_mass, box, basePosition=[0.38, 0, 0.025])
        for body in table, self._part:
            pybullet.changeDynamics(body, -1, lateralFriction=1.0)
        self._set_pad_friction(0.9)
        pybullet.enableJointForceTorqueSensor(self.robot, self.link_of["flange"])
        # A sensor has an offset of its own, which drifts a little between runs.
        self._offset = np.random.default_rng(seed).normal(0, [2.0] * 3 + [0.1] * 3)
        self._offset += self.rng.normal(0, [0.05] * 3 + [0.002] * 3)
        self._moves = pick_and_place(self._part_position, self.rng)
        self._from = self._to = self.HOME
        self._started, self._duration = 0.0, 0.5

    def _part_position(self):
        """The part is put back if it has been dropped, and turned to face the arm."""
        (x, y, _), _ = pybullet.getBasePositionAndOrientation(self._part)
        bearing, radius = np.clip(np.arctan2(y, x), -0.9, 0.9), np.clip(np.hypot(x, y), 0.3, 0.45)
        position = radius * np.cos(bearing), radius * np.sin(bearing), 0.025
        facing = pybullet.getQuaternionFromEuler([0, 0, bearing])
        pybullet.resetBasePositionAndOrientation(self._part, position, facing)
        return np.array(position)

    def _set_pad_friction(self, friction):
        for finger in "left_finger", "right_finger":
            link = self.link_of[finger]
            rubber = {"contactStiffness": 2e4, "contactDamping": 30, "frictionAnchor": True}
            pybullet.changeDynamics(self.robot, link, lateralFriction=friction, **rubber)

    def start_fault(self, fault):
        if fault.where == "part":
            pybullet.changeDynamics(self._part, -1, mass=self._part_mass + fault.size)
        elif fault.cause == "slip":
            self._set_pad_friction(fault.size)
        else:
            super().start_fault(fault)

    def sense(self, stamp, position, velocity):
        wrench = self._offset - pybullet.getJointState(self.robot, self.link_of["flange"])[2]
        wrench[:3] += self.faults.sizes("sensor_bias", [f"force_{axis}" for axis in "xyz"], 0)
        wrench = self.rng.normal(wrench, [FORCE_NOISE] * 3 + [TORQUE_NOISE] * 3)
        place, xyzw = pybullet.getBasePositionAndOrientation(self._part)
        turn = Rotation.from_rotvec(self.rng.normal(0, TRACKER_NOISE[1], 3))
        wxyz = np.roll((Rotation.from_quat(xyzw) * turn).as_quat(), 1)
        return [
            ("wrench", wire.wrench(stamp, wrench[:3], wrench[3:])),
            *((pad, wire.float_array(self._taxels(pad))) for pad in ("left_pad", "right_pad")),
            ("part/pose", wire.pose(stamp, self.rng.normal(place, TRACKER_NOISE[0]), wxyz)),
        ]

    def _taxels(self, pad):
        link, forces = self.link_of[pad.replace("pad", "finger")], np.zeros(len(TAXELS))
        origin, xyzw = pybullet.getLinkState(self.robot, link)[:2]
        axes = Rotation.from_quat(xyzw) * Rotation.from_quat(
            np.roll(self._model.site(pad).quat, -1)
        )
        for contact in pybullet.getContactPoints(self.robot, self._part, link):
            point = axes.inv().apply(np.subtract(contact[5], origin))[:2]
            shares = np.exp(-np.square(TAXELS - point).sum(axis=1) / (2 * SPREAD**2)) + 1e-12
            forces += contact[9] * shares / shares.sum()
        is_alive = not self.faults.size("sensor_frozen", pad, 0)
        return self.rng.normal(is_alive * COUNTS_PER_NEWTON * forces, TAXEL_NOISE)

    def control(self, time):
        if time >= self._started + self._duration:
            move = next(self._moves)
            self._from, self._to = self._to, np.append(move.goal, move.goal[-1])
            self._started, self._duration = time, SLOWER * move.duration
        phase = min(1.0, 1.2 * (time - self._started) / self._duration)
        minimum_jerk = phase**3 * (10 - 15 * phase + 6 * phase**2)
        return self._from + minimum_jerk * (self._to - self._from), []
