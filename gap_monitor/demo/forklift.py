"""The stand-in forklift: it fetches pallets of any weight and sets them down elsewhere."""

import math
from collections.abc import Iterator
from typing import ClassVar

import mujoco
import numpy as np

from gap_monitor.demo import wire
from gap_monitor.demo.faults import Floats, at, make_imperfect
from gap_monitor.demo.plant import SECOND, Plant, Publish, config_folder
from gap_monitor.demo.sensors import Encoders
from gap_monitor.demo.truck import WHEELBASE, Truck

JOINTS = ("lift", "steering")
NOISE = [[1e-4, 3e-4], [1e-3, 5e-3], [20.0, 0.0]]
HEAVIEST = 800.0  # kg
#: m. Heights of the forks: under a pallet, touching it, bearing it all, and for driving.
LOWERED, TOUCHING, BEARING, RAISED = 0.05, 0.12, 0.15, 0.4
LIFT_SPEED, FLOOR = 0.3, 6.0  # m/s; m from the hall's middle within which pallets stand.


class Forklift(Plant):
    TOPICS: ClassVar = {
        "joint_states": wire.JOINT_STATE,
        "odom": wire.ODOMETRY,
        "cmd_vel": wire.TWIST,
        "lift_controller/commands": wire.FLOAT_ARRAY,
    }
    FAULTS: ClassVar = {
        "command_delay": at(["cmd_vel"], 0.11),
        "payload": at(["forks"], HEAVIEST + 140),
        "actuator_strength": at(["base"], 0.7),
        "geometry": at(["base"], 1.1),
        "actuator_lag": at(["base"], 0.1),
        "saturation": at(["base"], 0.7),
        "control_rate": at(["cmd_vel"], 12.5),
        "sensor_bias": at(["steering"], 0.05),
        "sensor_scale": at(["base"], 1.2),
        "sensor_noise": at(["base"], 3.0),
        "sensor_stale": at(["odom"], 1.0),
        "localization": at(["base"], 0.3),
    }
    TIMESTEP = SECOND // 500
    SENSOR_PERIOD = SECOND // 50
    CONTROL_PERIOD = SECOND // 25
    COMMAND_DELAY = SECOND // 100

    def build(self, unit: np.random.Generator) -> mujoco.MjModel:
        self.truck = Truck(unit, self.struck)
        self._encoders = Encoders(JOINTS, NOISE, self.struck)
        self._place = np.zeros(3)
        self._pallet = self.carried = 0.0  # kg
        self._height = LOWERED
        self._task = self._work()
        spec = mujoco.MjSpec.from_file(str(config_folder() / "forklift/mast.xml"))
        return make_imperfect(spec, unit, lag=0.002)

    def actuate(self, command: Floats) -> None:
        self.truck.command(*command[:2])
        self.data.ctrl[:] = command[2]

    def step(self, steps: int) -> None:
        borne = min(max((self.data.qpos[0] - TOUCHING) / (BEARING - TOUCHING), 0.0), 1.0)
        # An overload takes the pallet's place, and stays on the forks.
        if (
            carried := borne * self._pallet * ("payload" not in self.struck.faults)
        ) != self.carried:
            self.model.body("forks").mass[0] += carried - self.carried
            mujoco.mj_setConst(self.model, mujoco.MjData(self.model))
            self.carried = carried
        super().step(steps)
        for _ in range(steps):
            self.truck.step(self.TIMESTEP / SECOND, self.carried)

    def sense(self, stamp: int, publish: Publish) -> None:
        data, truck = self.data, self.truck
        mast = data.qpos[0], data.qvel[0], data.qfrc_actuator[0]
        truth = np.array([mast, (truck.steering, truck.steering_rate, 0.0)]).T
        publish(
            "joint_states", wire.joint_state(stamp, JOINTS, *self._encoders.read(truth, self.rng))
        )
        noise = self.struck.size("sensor_noise", "base", 1) * self.rng.normal(0, 3e-4, 5)
        noise[0] += self.struck.size("localization", "base", 0)
        x, y, yaw = self._place = truck.place + noise[:3]
        speed = self.struck.size("sensor_scale", "base", 1) * truck.speed + 10 * noise[3]
        turn = truck.turn + 10 * noise[4]
        facing = [math.cos(yaw / 2), 0, 0, math.sin(yaw / 2)]
        publish("odom", wire.odometry(stamp, [x, y, 0], facing, [speed, 0, 0], [0, 0, turn]))

    def control(self, stamp: int, publish: Publish) -> tuple[Floats, list[tuple[str, bytes]]]:
        speed, turn, height = next(self._task)
        step = LIFT_SPEED * self.CONTROL_PERIOD / SECOND
        self._height += min(max(0.3 * (height - self._height), -step), step)
        messages = [
            ("cmd_vel", wire.twist([speed, 0, 0], [0, 0, turn])),
            ("lift_controller/commands", wire.float_array([self._height])),
        ]
        return np.array([speed, turn, self._height]), messages

    def _work(self) -> Iterator[tuple[float, float, float]]:
        """The speed, turn rate and height of the forks to ask for, on each step."""
        while True:
            yield from self._drive(LOWERED)
            self._pallet = self.rng.uniform(0.05, 1.0) * HEAVIEST
            while self._height < BEARING + 0.05:
                yield 0.0, 0.0, RAISED
            yield from self._drive(RAISED + self.rng.uniform(0.0, 0.3))
            while self._height > LOWERED + 0.02:
                yield 0.0, 0.0, LOWERED
            self._pallet = 0.0

    def _drive(self, height: float) -> Iterator[tuple[float, float, float]]:
        """To some place a few metres off; in reverse if ahead there is no room."""
        x, y, yaw = self._place
        bearing = self.rng.uniform(0.3, 0.8) * self.rng.choice([-1, 1]) + yaw
        way = self.rng.uniform(2.5, 4.0) * np.array([math.cos(bearing), math.sin(bearing)])
        sign = -1.0 if np.hypot(*(way + self._place[:2])) > FLOOR else 1.0
        goal, fastest = np.array([x, y]) + sign * way, self.rng.uniform(1.0, 1.6)
        for _ in range(12 * SECOND // self.CONTROL_PERIOD):
            x, y, yaw = self._place
            distance = math.hypot(goal[0] - x, goal[1] - y)
            if distance < 0.3:
                return
            aside = math.sin(math.atan2(goal[1] - y, goal[0] - x) - yaw)
            speed = sign * min(fastest, math.sqrt(1.2 * (distance - 0.25)))
            bend = min(max(3 * aside / max(distance, 1.0), -1.5 / WHEELBASE), 1.5 / WHEELBASE)
            yield speed, speed * bend, height
