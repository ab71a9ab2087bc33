"""Worn units under any policy, and how well each follows its goals.

Each is a stand-in that differs from the twin in structure: it has backlash, a motor whose torque
falls with its speed, wind, or another physics engine.
"""

from dataclasses import dataclass

import mujoco
import numpy as np

from gap_monitor.demo.deployment import DeployedPolicy
from gap_monitor.demo.drone import ACTION_SCALE, HOVER_THROTTLE, ROTORS, Drone
from gap_monitor.demo.faults import update_constants
from gap_monitor.demo.plant import SECOND, config_folder
from gap_monitor.demo.robots import simulate
from gap_monitor.io.messages.definitions import typestore
from rigs import go1
from rigs.bags import write_bag

#: A robot has fallen if the cosine of its tilt is below this.
FALLEN_UPRIGHTNESS = 0.5
#: The weights of the errors in vx, vy and the yaw rate.
GO1_WEIGHTS = np.array([1, 1, 0.5])


@dataclass(frozen=True)
class Wear:
    strength: float | tuple = 1.0  # A factor on all motors, or one for each.
    friction: float = 0.0  # N m more on each joint.
    delay: float = 0.0  # s more.
    load: float = 0.0  # kg
    backlash: float = 0.0  # rad


class Scored:
    """A unit that keeps its ``errors`` from the goal on each policy step, and whether it fell."""

    def start_scoring(self, wear, policy):
        self.wear, self.policy_file = wear, policy
        self.errors, self.has_fallen = [], False

    def score(self, error, uprightness):
        self.has_fallen |= bool(uprightness < FALLEN_UPRIGHTNESS)
        if not self.has_fallen:
            self.errors.append(error)

    def messages(self, seconds):
        return simulate(self, seconds)

    def record(self, path, seconds):
        messages = (
            (f"/{topic}", self.TOPICS[topic], time, raw)
            for topic, time, raw in self.messages(seconds)
        )
        return write_bag(path, messages, store=typestore())

    def run_for(self, seconds):
        for _ in self.messages(seconds):
            if self.has_fallen:
                break
        return self


class WornGo1(Scored, go1.Go1):
    CONFIG, OVERRIDES = go1.CONFIG, go1.OVERRIDES
    POLICY = go1.FOLDER / "go1_policy.onnx"
    #: rad/s at which a motor has no torque left.
    NO_LOAD_SPEED = 30.0
    LOAD_POSITION = np.array([-0.03, 0.01, 0.07])  # m

    def __init__(self, wear, policy=None, run=0):
        self.start_scoring(wear, policy or self.POLICY)
        self.BACKLASH = wear.backlash
        super().__init__(run=run)
        self.command_delay += round(wear.delay * SECOND)

    def build(self, unit):
        model, wear = super().build(unit), self.wear
        self._policy = DeployedPolicy(
            self.policy_file, go1.JOINTS, go1.HOME, 0.5, self.active_faults
        )
        strength = np.broadcast_to(wear.strength, model.nu)[:, None]
        model.actuator_gainprm[:] *= strength
        model.actuator_biasprm[:] *= strength
        self._stall_torques = model.actuator_forcerange * strength
        model.dof_frictionloss[6:] += wear.friction
        trunk = model.body("trunk")
        trunk.mass[:] += wear.load
        trunk.ipos[:] += (self.LOAD_POSITION - trunk.ipos) * wear.load / trunk.mass
        update_constants(model)
        return model

    def step(self, steps):
        share_left = 1 - np.minimum(abs(self.data.qvel[6:]) / self.NO_LOAD_SPEED, 0.9)
        self.model.actuator_forcerange[:] = self._stall_torques * share_left[:, None]
        super().step(steps)

    def _policy_target(self):
        twist, imu = np.zeros(6), self.model.site("imu").id
        mujoco.mj_objectVelocity(self.model, self.data, mujoco.mjtObj.mjOBJ_SITE, imu, twist, 1)
        self.score((twist[[3, 4, 2]] - self._goal) * GO1_WEIGHTS, self.data.site_xmat[imu, 8])
        return super()._policy_target()


class WornDrone(Scored, Drone):
    CONFIG, OVERRIDES = config_folder() / "drone.yaml", ()
    POLICY = config_folder() / "drone/policy.onnx"

    def __init__(self, wear, policy=None, run=0):
        self.start_scoring(wear, policy or self.POLICY)
        super().__init__(run=run)
        self.command_delay += round(wear.delay * SECOND)

    def build(self, unit):
        model = super().build(unit)
        self._policy = DeployedPolicy(
            self.policy_file, tuple(ROTORS), HOVER_THROTTLE, ACTION_SCALE, self.active_faults
        )
        model.actuator_gainprm[:, 0] *= self.wear.strength
        model.body("frame").mass[:] += self.wear.load
        update_constants(model)
        return model

    def control(self, stamp, publish):
        output = super().control(stamp, publish)
        self.score(self.data.qpos[:3] - self.goal, self.data.body("frame").xmat[8])
        return output
