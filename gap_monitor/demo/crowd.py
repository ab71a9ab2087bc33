"""A forklift that drives round a yard under an ONNX policy, which slows for the people there."""

import cmath
from typing import ClassVar

import mujoco
import numpy as np

from gap_monitor.demo import walkers, wire
from gap_monitor.demo.deployment import load_network
from gap_monitor.demo.faults import Floats, sizes_at
from gap_monitor.demo.forklift import LOWERED_HEIGHT, Forklift
from gap_monitor.demo.plant import SECOND, ControlOutput, Publish, config_folder

TRACKER_PERIOD = SECOND // 10
TRACKER_NOISE = 0.03  # m
#: The policy sees this many people, up to this many m away.
SEEN, SIGHT = 3, 8.0
#: Its way is a circle of this radius in m. Each goal lies this far on, and is replaced this near.
LAP_RADIUS, GOAL_DISTANCE, GOAL_REACHED = 30.0, 12.0, 6.0


class CrowdedForklift(Forklift):
    TOPICS: ClassVar = {
        "joint_states": wire.JOINT_STATE,
        "odom": wire.ODOMETRY,
        "cmd_vel": wire.TWIST,
        "goal": wire.POSE,
        "observation": wire.FLOAT_ARRAY,
        "people": wire.POSES,
    }
    FAULTS: ClassVar = {
        "hurrying": sizes_at([walkers.WHERE], 1.8),
        "not_giving_way": sizes_at([walkers.WHERE], 1.0),
    }
    CAUSES: ClassVar = {"hurrying": "agent_speed", "not_giving_way": "giving_way"}
    BASELINE_TIME = 240.0
    TIME_AFTER_FAULT = 30.0
    TIMESTEP = SECOND // 200

    def build(self, unit_rng: np.random.Generator) -> mujoco.MjModel:
        model = super().build(unit_rng)
        self.walkers = walkers.Walkers(self.rng.spawn(1)[0], self.active_faults)
        self._policy = load_network(config_folder() / "crowd/policy.onnx")
        self._goal = 0j
        return model

    def sense(self, stamp: int, publish: Publish) -> None:
        super().sense(stamp, publish)
        if self.every(TRACKER_PERIOD):
            x, y, yaw = self.truck.pose.tolist()
            heading = cmath.exp(1j * yaw)
            self.walkers.step(
                TRACKER_PERIOD / SECOND, complex(x, y), self.truck.speed * heading, heading
            )
            self.publish_people(stamp, publish)

    def publish_people(self, stamp: int, publish: Publish) -> None:
        places = [(walker.position.real, walker.position.imag) for walker in self.walkers.present]
        publish("people", wire.poses(stamp, self.rng.normal(places, TRACKER_NOISE)))

    def control(self, stamp: int, publish: Publish) -> ControlOutput:
        x, y, yaw = self._odometry_pose.tolist()
        here, to_base = complex(x, y), cmath.exp(-1j * yaw)
        if abs(self._goal - here) < GOAL_REACHED:
            centre = 1j * LAP_RADIUS
            angle = cmath.phase(here - centre) + GOAL_DISTANCE / LAP_RADIUS
            self._goal = centre + cmath.rect(LAP_RADIUS, angle)
            publish("goal", wire.pose(stamp, [self._goal.real, self._goal.imag, 0], [1, 0, 0, 0]))
        observation = self._observation(here, to_base)
        publish("observation", wire.float_array(observation))
        ((speed, yaw_rate),) = self._policy.run(
            None, {"obs": observation[None].astype(np.float32)}
        )[0].tolist()
        command = wire.twist([speed, 0, 0], [0, 0, yaw_rate])
        return np.array([speed, yaw_rate, LOWERED_HEIGHT]), [("cmd_vel", command)]

    def _observation(self, here: complex, to_base: complex) -> Floats:
        """The way to the goal, and the nearest people's places and velocities, along the base."""
        near = sorted(self.walkers.present, key=lambda walker: abs(walker.position - here))
        seen = [
            ((walker.position - here) * to_base, walker.velocity * to_base)
            for walker in near[:SEEN]
            if abs(walker.position - here) < SIGHT
        ]
        seen += [(SIGHT, 0)] * (SEEN - len(seen))
        return np.append((self._goal - here) * to_base, seen).view(float)
