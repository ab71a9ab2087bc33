"""A Panda in PyBullet, moving between random poses under a joint impedance controller.

As on the real arm, its joints have friction and rotor inertia that the published model lacks.
"""

import numpy as np
import pybullet

from rigs.bullet.plant import BulletPlant
from rigs.field import DATA

#: rad by which each joint's target may differ from the home pose.
REACH = np.array([1.2, 0.6, 0.8, 0.6, 1.2, 0.6, 1.2])
#: The ranges, in s, of the time that a move takes and of the rest after it.
MOVE_TIME = (1.5, 3.0)
REST_TIME = (0.0, 0.8)


class BulletPanda(BulletPlant):
    CONFIG = DATA / "panda_touch/config.yaml"
    OVERRIDES = ()

    JOINTS = tuple(f"joint{number}" for number in range(1, 8))
    HOME = np.array([0.0, 0.0, 0.0, -1.7, 0.0, 1.8, 0.0])
    KP = np.array([3000.0, 3000, 3000, 2500, 2500, 2000, 2000])
    KD = np.array([100.0, 100, 80, 70, 30, 25, 15])
    EFFORT_LIMIT = np.array([87.0] * 4 + [12.0] * 3)
    FRICTION = np.array([0.8] * 4 + [0.3] * 3)
    DAMPING = 0.2
    ROTOR_INERTIA = np.array([0.4, 0.4, 0.3, 0.3, 0.07, 0.07, 0.07])
    NOISE = (3e-6, 1e-3, 0.03)
    CARRIER, LOAD_POSITION = "link7", (0.02, 0.0, 0.18)
    IS_FIXED = True
    COMMAND_TOPIC, SAMPLES_PER_COMMAND = "commands", 1

    def __init__(self, model, faults=(), seed=0, run=0):
        super().__init__(model, faults, seed, run)
        self._as_modelled = self.load(model, np.ones(model.nbody))
        self._from = self._to = self.HOME
        self._started, self._move_time, self._next_move = 0.0, 1.0, 0.3

    def sense(self, stamp, position, velocity):
        """The controller compensates the weight that the model has."""
        rest = [0.0] * len(position)
        weight = pybullet.calculateInverseDynamics(self._as_modelled, list(position), rest, rest)
        self.feedforward = np.array(weight)
        return []

    def control(self, time):
        if time >= self._next_move:
            self._from, self._to = self._to, self.HOME + self.rng.uniform(-REACH, REACH)
            self._started, self._move_time = time, self.rng.uniform(*MOVE_TIME)
            self._next_move = time + self._move_time + self.rng.uniform(*REST_TIME)
        phase = min(1.0, (time - self._started) / self._move_time)
        minimum_jerk = phase**3 * (10 - 15 * phase + 6 * phase**2)
        return self._from + minimum_jerk * (self._to - self._from), []
