"""A Go1 in PyBullet, walking on a level floor under MuJoCo Playground's policy."""

import numpy as np
import pybullet
from scipy.spatial.transform import Rotation

from gap_monitor.demo import wire
from gap_monitor.demo.deployment import DeployedPolicy
from rigs import go1
from rigs.bullet.plant import BulletPlant
from rigs.field import DATA

FLOOR_FRICTION = 0.7
#: The stiffness in N/m, and the damping in N s/m, of a rubber foot.
FOOT_STIFFNESS = 30_000
FOOT_DAMPING = 300
#: The standard deviations of the readings of tilt in rad, of the gyro, and of the velocity in m/s.
TILT_NOISE, GYRO_NOISE, VELOCITY_NOISE = 2e-3, 0.02, 0.02
#: The lowest and the highest goal: forward and sideways in m/s, and turning in rad/s.
GOAL_RANGE = ([-0.6, -0.4, -0.8], [1.0, 0.4, 0.8])


class BulletGo1(BulletPlant):
    CONFIG = DATA / "go1_second_engine/config.yaml"
    OVERRIDES = ("state.2.type=Twist",)

    JOINTS, HOME = go1.JOINTS, go1.HOME
    KP, KD, DAMPING = 35.0, 0.0, 0.5
    EFFORT_LIMIT = np.array([23.7, 23.7, 35.55] * 4)
    FRICTION = np.array([0.3, 0.3, 1.0] * 4)
    ROTOR_INERTIA = 0.005
    NOISE = (2e-4, 0.05, 0.2)
    CARRIER, LOAD_POSITION = "trunk", (0.02, 0.0, 0.07)
    IS_FIXED = False
    COMMAND_TOPIC, SAMPLES_PER_COMMAND = "joint_targets", 2

    def __init__(self, model, faults=(), seed=0, run=0):
        super().__init__(model, faults, seed, run)
        self._floor = pybullet.createMultiBody(
            0, pybullet.createCollisionShape(pybullet.GEOM_PLANE)
        )
        pybullet.changeDynamics(self._floor, -1, lateralFriction=FLOOR_FRICTION)
        for leg in ("FR", "FL", "RR", "RL"):
            pybullet.changeDynamics(
                self.robot,
                self.link_of[f"{leg}_calf"],
                lateralFriction=1.0,  # PyBullet multiplies the coefficients of the two bodies.
                contactStiffness=FOOT_STIFFNESS,
                contactDamping=FOOT_DAMPING,
            )
        # PyBullet gives the base's pose at its centre of mass, along its principal axes.
        centre, axes = pybullet.getDynamicsInfo(self.robot, -1)[3:5]
        pybullet.resetBasePositionAndOrientation(self.robot, np.add(centre, [0, 0, 0.29]), axes)
        self._to_trunk = Rotation.from_quat(axes).inv()
        self._imu_position = model.site("imu").pos - centre
        self._policy = DeployedPolicy(
            go1.FOLDER / "go1_policy.onnx", self.JOINTS, self.HOME, 0.5, self.faults
        )
        self._terms = ()
        self._goal, self._goal_until = np.zeros(3), 1.0

    def start_fault(self, fault):
        super().start_fault(fault)
        if fault.cause == "surface_friction":
            pybullet.changeDynamics(self._floor, -1, lateralFriction=fault.size)

    def specific_force(self):
        """This IMU has a placeholder."""
        return np.zeros(3)

    def sense(self, stamp, position, velocity):
        rng = self.rng
        orientation = Rotation.from_quat(pybullet.getBasePositionAndOrientation(self.robot)[1])
        orientation *= self._to_trunk
        linear, angular = np.array(pybullet.getBaseVelocity(self.robot)) @ orientation.as_matrix()
        linear = rng.normal(linear + np.cross(angular, self._imu_position), VELOCITY_NOISE)
        angular = rng.normal(angular, GYRO_NOISE)
        orientation *= Rotation.from_rotvec(rng.normal(0, TILT_NOISE, 3))
        gravity = -orientation.as_matrix()[2]
        self._terms = linear, angular, gravity, position - self.HOME, velocity
        return [
            (
                "imu",
                wire.imu(stamp, np.roll(orientation.as_quat(), 1), angular, self.specific_force()),
            ),
            ("velocity_estimate", wire.twist(linear, [0, 0, 0])),
        ]

    def control(self, time):
        if time >= self._goal_until:
            self._goal = self.rng.uniform(*GOAL_RANGE)
            self._goal_until = time + self.rng.uniform(1.5, 4)
        terms = *self._terms, self._policy.action, self._goal
        goal = wire.twist([*self._goal[:2], 0], [0, 0, self._goal[2]])
        others = [("mode", wire.string("policy")), ("cmd_vel", goal)]
        return self._policy.command(dict(enumerate(terms))), others
