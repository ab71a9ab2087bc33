"""What the PyBullet robots have in common: servos, encoders, faults, and a stream of messages."""

import tempfile
from abc import ABC, abstractmethod
from collections import deque
from pathlib import Path

import numpy as np
import pybullet

from gap_monitor.demo import wire
from gap_monitor.demo.faults import ActiveFaults
from gap_monitor.demo.robots import EPOCH
from rigs.bullet.urdf import LOAD, as_urdf

#: s. The physics and the servos take steps of this length. Joint states come every fifth step.
TIMESTEP = 0.002
STEPS_PER_SAMPLE = 5
#: s from a command's publication to its effect, when healthy.
COMMAND_DELAY = 0.002
#: The ranges of the factors by which one unit differs from the model.
MASS_FACTORS = (0.97, 1.03)
FRICTION_FACTORS = (0.85, 1.15)
#: The range of the factor on joint friction from one run of a unit to the next, as with its warmth.
RUN_FRICTION_FACTORS = (0.95, 1.05)
#: The cause of a fault that makes a motor lose a share of its strength every second.
WEAR = "wear"


class BulletPlant(ABC):
    """A robot with position servos. ``seed`` picks the unit, and ``run`` its task and its noise.

    A subclass sets the class attributes. Those of the joints are a number, or one for each.
    A new plant replaces the one before it in PyBullet's world.
    """

    JOINTS: tuple
    HOME: np.ndarray  # rad
    KP: np.ndarray  # N m/rad
    KD: np.ndarray  # N m s/rad
    EFFORT_LIMIT: np.ndarray  # N m
    FRICTION: np.ndarray  # N m
    DAMPING: np.ndarray  # N m s/rad
    ROTOR_INERTIA: np.ndarray  # kg m²
    NOISE: tuple  # The standard deviations of position, velocity and effort readings.
    CARRIER: str  # The body that takes a payload or a push.
    LOAD_POSITION: tuple  # m, in that body's frame.
    IS_FIXED: bool
    IS_VISIBLE = False  # To PyBullet's camera.
    COMMAND_TOPIC: str
    SAMPLES_PER_COMMAND: int

    def __init__(self, model, faults, seed, run):
        if not pybullet.isConnected():
            pybullet.connect(pybullet.DIRECT)
        pybullet.resetSimulation()
        pybullet.setGravity(0, 0, -9.81)
        pybullet.setTimeStep(TIMESTEP)
        self.rng = np.random.default_rng([seed, run + 1])
        self.faults = ActiveFaults()
        self._pending = sorted(faults, key=lambda fault: fault.start)

        unit = np.random.default_rng([seed, 0])
        self.robot = self.load(model, unit.uniform(*MASS_FACTORS, model.nbody))
        infos = [
            pybullet.getJointInfo(self.robot, index)
            for index in range(pybullet.getNumJoints(self.robot))
        ]
        self.link_of = {info[12].decode(): info[0] for info in infos}
        index_of = {info[1].decode(): info[0] for info in infos}
        self._joints = [index_of[name] for name in self.JOINTS]
        for joint, angle in zip(self._joints, self.HOME, strict=True):
            pybullet.resetJointState(self.robot, joint, angle)
        for link in range(-1, len(infos)):
            pybullet.changeDynamics(self.robot, link, linearDamping=0, angularDamping=0)

        self._friction = self.FRICTION * unit.uniform(*FRICTION_FACTORS, len(self.JOINTS))
        self._friction *= self.rng.uniform(*RUN_FRICTION_FACTORS)
        self._set_friction()
        self._target = self.HOME.copy()
        self._in_transit = deque()
        self._effort = np.zeros(len(self.JOINTS))
        self.feedforward = np.zeros(len(self.JOINTS))  # N m

    def load(self, model, mass_factors):
        """Adds a copy of the robot to the world, and returns its id."""
        rotors = np.broadcast_to(self.ROTOR_INERTIA, len(self.JOINTS))
        rotors = dict(zip(self.JOINTS, rotors, strict=True))
        text = as_urdf(
            model, mass_factors, rotors, self.CARRIER, self.LOAD_POSITION, self.IS_VISIBLE
        )
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder, "robot.urdf")
            path.write_text(text)
            flags = pybullet.URDF_USE_INERTIA_FROM_FILE
            return pybullet.loadURDF(str(path), useFixedBase=self.IS_FIXED, flags=flags)

    @abstractmethod
    def sense(self, stamp, position, velocity):
        """Takes the encoders' readings. Returns the topic and the bytes of any other sensors."""

    @abstractmethod
    def control(self, time):
        """Returns the joints' targets, and the topic and the bytes of any goals and modes."""

    def messages(self, seconds):
        """Runs the robot, and yields the topic, the time in ns and the bytes of each message."""
        for sample in range(round(seconds / TIMESTEP / STEPS_PER_SAMPLE)):
            time = self.faults.now = sample * STEPS_PER_SAMPLE * TIMESTEP
            stamp = EPOCH + round(time * 1e9)
            while self._pending and self._pending[0].start <= time:
                self.start_fault(self._pending.pop(0))
            truth = np.array([*self._encoders(), self._effort])
            readings = self.rng.normal(truth, np.array(self.NOISE)[:, None])
            messages = [("joint_states", wire.joint_state(stamp, self.JOINTS, *readings))]
            messages += self.sense(stamp, *readings[:2])
            if sample % self.SAMPLES_PER_COMMAND == 0:
                target, others = self.control(time)
                messages += [*others, (self.COMMAND_TOPIC, wire.float_array(target))]
                delay = self.faults.size("command_delay", self.COMMAND_TOPIC, COMMAND_DELAY)
                self._in_transit.append((time + delay, target))
            for topic, raw in messages:
                yield topic, stamp, raw
            self._advance(time)

    def start_fault(self, fault):
        self.faults.add(fault)
        if fault.cause == "payload":
            inertia = [1e-3 * fault.size] * 3
            link = self.link_of[LOAD]
            pybullet.changeDynamics(self.robot, link, mass=fault.size, localInertiaDiagonal=inertia)
        elif fault.cause == "joint_friction":
            self._friction[self.JOINTS.index(fault.where)] += fault.size
            self._set_friction()

    def _set_friction(self):
        """Dry friction is a motor that tries to hold the joint still, with a limited effort."""
        pybullet.setJointMotorControlArray(
            self.robot, self._joints, pybullet.VELOCITY_CONTROL, forces=self._friction
        )

    def _encoders(self):
        """The joints' positions and velocities. The servos see an encoder's offset too."""
        states = pybullet.getJointStates(self.robot, self._joints)
        position, velocity = np.array([state[:2] for state in states]).T
        return position + self.faults.sizes("sensor_bias", self.JOINTS, 0), velocity

    def _advance(self, time):
        """Steps the physics from one sample to the next. Motors report the effort that is asked."""
        faults, joints = self.faults, self.JOINTS
        kp = self.KP * faults.sizes("gains", joints, 1)
        limit = np.minimum(self.EFFORT_LIMIT, faults.sizes("saturation", joints, np.inf))
        strength = faults.sizes("actuator_strength", joints, 1)
        strength = strength - faults.sizes(WEAR, joints, 0) * faults.age(WEAR)
        push = faults.size("external_force", self.CARRIER, 0)
        for step in range(STEPS_PER_SAMPLE):
            while self._in_transit and self._in_transit[0][0] < time + (step + 0.5) * TIMESTEP:
                self._target = self._in_transit.popleft()[1]
            position, velocity = self._encoders()
            effort = kp * (self._target - position) - self.KD * velocity + self.feedforward
            self._effort = np.minimum(np.maximum(effort, -limit), limit)
            torque = strength * self._effort - self.DAMPING * velocity
            pybullet.setJointMotorControlArray(
                self.robot, self._joints, pybullet.TORQUE_CONTROL, forces=torque
            )
            if push:
                link = self.link_of[LOAD]
                point = pybullet.getLinkState(self.robot, link)[0]
                force = 0, push, 0
                pybullet.applyExternalForce(self.robot, link, force, point, pybullet.WORLD_FRAME)
            pybullet.stepSimulation()
