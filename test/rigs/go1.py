"""A Go1 stand-in under MuJoCo Playground's policy, as a real one is deployed.

Its state comes at 500 Hz on three topics. Its policy loop jitters and sees samples of varying age,
and it goes through passive and stand modes.
Usage: PYTHONPATH=test python -m rigs.go1 SEED [CAUSE AT] [ROS ARGS]
"""

import os
import sys
from collections import deque
from pathlib import Path
from typing import ClassVar, NamedTuple

import mujoco
import numpy as np

from gap_monitor.demo import wire
from gap_monitor.demo.deployment import DeployedPolicy
from gap_monitor.demo.faults import make_imperfect, sizes_at
from gap_monitor.demo.plant import SECOND, Plant
from gap_monitor.demo.sensors import Encoders, StateEstimator

ROOT = Path(__file__).parents[2]
FOLDER = Path(os.environ.get("GAP_MONITOR_DATA", ROOT / "../shared/data")) / "policy_go1"
CONFIG = ROOT / "test/field/policy_go1.yaml"
OVERRIDES = [
    *(f"state.{i}.rate=500" for i in range(3)),
    "state.2.type=Twist",
    "modes={passive: {topic: mode, checks: []}, standing_up: {topic: mode}, policy: {topic: mode}}",
]
JOINTS = tuple(
    f"{leg}_{j}_joint" for leg in ("FR", "FL", "RR", "RL") for j in ("hip", "thigh", "calf")
)
#: The standing pose, in rad.
HOME = np.array([0.1, 0.9, -1.8, -0.1, 0.9, -1.8] * 2)


class Stage(NamedTuple):
    """A part of the cycle that the robot repeats."""

    #: In s from the start of the cycle.
    start: float
    mode: str
    #: As a multiple of the policy's stiffness.
    stiffness: float


#: The length of the cycle, in s.
CYCLE = 60.0
STAGES = (
    Stage(0, "passive", 0),
    Stage(1, "standing_up", 2),
    Stage(2.5, "policy", 1),
    Stage(58.5, "standing_up", 2),
)
#: When in the cycle the goal becomes zero, in s, so that the robot halts before the policy ends.
HALT_TIME = STAGES[-1].start - 1


class Go1(Plant):
    """The robot with its sensors and its controller."""

    TOPICS: ClassVar = {
        "joint_states": wire.JOINT_STATE,
        "imu": wire.IMU,
        "velocity_estimate": wire.TWIST,
        "joint_targets": wire.FLOAT_ARRAY,
        "cmd_vel": wire.TWIST,
        "mode": wire.STRING,
    }
    FAULTS: ClassVar = {
        "action_scale": sizes_at(["RL_thigh_joint", *JOINTS[:10]], 0.8),
        "payload": sizes_at(["trunk"], 2.0),
        "command_delay": sizes_at(["joint_targets"], 0.01),
        "actuator_strength": sizes_at(JOINTS[::-1], 0.7),
        "surface_friction": sizes_at(["floor"], 0.3),
        "sensor_bias": sizes_at(JOINTS[1:] + JOINTS[:1], 0.05),
    }
    TIMESTEP = SECOND // 1000
    SENSOR_PERIOD = SECOND // 500
    VELOCITY_PERIOD = SENSOR_PERIOD
    COMMAND_DELAY = SECOND // 2000

    def build(self, unit):
        spec = mujoco.MjSpec.from_file(str(FOLDER / "scene_mjx_feetonly_flat_terrain.xml"))
        mesh_geoms = [geom for geom in spec.geoms if geom.meshname]
        for element in [*mesh_geoms, *spec.meshes, *spec.sensors]:
            spec.delete(element)
        spec.body("trunk").add_geom(
            type=mujoco.mjtGeom.mjGEOM_BOX, size=[0.2, 0.1, 0.1], mass=0, contype=1, conaffinity=1
        )
        spec.option.integrator = mujoco.mjtIntegrator.mjINT_IMPLICITFAST
        spec.option.iterations = 50
        spec.option.ls_iterations = 50
        for actuator in spec.actuators:
            actuator.name = actuator.target
        self._policy = DeployedPolicy(
            FOLDER / "go1_policy.onnx", JOINTS, HOME, 0.5, self.active_faults
        )
        self._encoders = Encoders(JOINTS, [2e-4, 0.05, 0.2], self.active_faults)
        self._imu = StateEstimator([0, 2e-3, 0.02, 0.02], self.active_faults)
        self._recent_terms = deque(maxlen=4)
        self._mode = ""
        self._stiffness = 1.0
        self._goal = np.zeros(3)
        self._goal_until = 0
        self._start_pose = HOME
        return make_imperfect(spec, unit, lag=0.001)

    def sense(self, stamp, publish):
        data = self.data
        imu = self._imu
        truth = np.array([data.qpos[7:], data.qvel[6:], data.qfrc_actuator[6:]])
        position, velocity, _ = self._encoders.read(truth, self.rng)
        imu.read(data.qpos[:7], data.qvel[:6], self.rng)
        publish("joint_states", wire.joint_state(stamp, JOINTS, position, velocity))
        publish("imu", wire.imu(stamp, imu.orientation, imu.angular, [0, 0, 0]))
        if self.every(self.VELOCITY_PERIOD):
            self._linear_velocity = imu.linear + np.cross(
                data.qvel[3:6], self.model.site("imu").pos
            )
            publish("velocity_estimate", wire.twist(self._linear_velocity, [0, 0, 0]))
        self._recent_terms.append(
            (
                self._linear_velocity,
                imu.angular,
                imu.in_body_frame([0, 0, -1]),
                position - HOME,
                velocity,
            )
        )

    def control(self, stamp, publish):
        self.control_period = round(self.CONTROL_PERIOD * self.rng.uniform(0.85, 1.15))
        time = (stamp - self.epoch) / SECOND % CYCLE
        stage = next(stage for stage in reversed(STAGES) if time >= stage.start)
        if stage.mode != self._mode:
            self._mode = stage.mode
            self._start_pose = self._encoders.readings[0]
            self._policy.action = np.zeros_like(HOME)
            self._set_stiffness(max(stage.stiffness, 1e-3))
        publish("mode", wire.string(stage.mode))
        if stamp >= self._goal_until or time > HALT_TIME:
            self._goal = self.rng.uniform([-0.6, -0.4, -0.8], [1.0, 0.4, 0.8])
            if time >= HALT_TIME:
                self._goal *= 0
            self._goal_until = stamp + round(self.rng.uniform(1.5, 4) * SECOND)
        publish("cmd_vel", wire.twist([*self._goal[:2], 0], [0, 0, self._goal[2]]))
        if stage.mode == "policy":
            target = self._policy_target()
        else:
            target = self._start_pose + (HOME - self._start_pose) * min(1.0, time - stage.start)
        return target, [("joint_targets", wire.float_array(target))]

    def _policy_target(self):
        """Joint readings are up to two samples old, and the base's are at times one older."""
        joint_age = int(self.rng.integers(3))
        base_age = joint_age + 1 if self.rng.random() < 0.1 else joint_age
        base_terms = self._recent_terms[-1 - base_age][:3]
        joint_terms = self._recent_terms[-1 - joint_age][3:]
        terms = [*base_terms, *joint_terms, self._policy.action, self._goal]
        return self._policy.command(dict(enumerate(terms)))

    def _set_stiffness(self, share):
        for values in (self.model.actuator_gainprm, self.model.actuator_biasprm):
            values[:] *= share / self._stiffness
        self._stiffness = share


if __name__ == "__main__":
    from gap_monitor.ros.stand_in import run_stand_in

    split = sys.argv.index("--ros-args")
    seed, cause, start = [*sys.argv[1:split], "none", 0][:3]
    run_stand_in(Go1(Go1.plan(cause, float(start)), int(seed)), sys.argv[split:])
