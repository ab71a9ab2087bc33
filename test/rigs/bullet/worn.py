"""A worn Go1 in PyBullet, scored as those of ``rigs.worn`` are."""

import numpy as np

from gap_monitor.demo.deployment import DeployedPolicy
from gap_monitor.demo.faults import Fault
from gap_monitor.monitor.setup import Setup
from rigs.bullet.go1 import BulletGo1
from rigs.bullet.plant import COMMAND_DELAY
from rigs.worn import GO1_WEIGHTS, Scored, WornGo1


class WornBulletGo1(BulletGo1, Scored):
    POLICY, TOPICS = WornGo1.POLICY, WornGo1.TOPICS

    def __init__(self, wear, policy=None, run=0):
        self.start_scoring(wear, policy or self.POLICY)
        self.KP = self.KP * np.array(wear.strength)
        self.EFFORT_LIMIT = self.EFFORT_LIMIT * wear.strength
        self.FRICTION = self.FRICTION + wear.friction
        faults = [Fault("command_delay", 0, self.COMMAND_TOPIC, COMMAND_DELAY + wear.delay)]
        if wear.load:
            faults.append(Fault("payload", 0, self.CARRIER, wear.load))
        super().__init__(Setup.load(self.CONFIG, self.OVERRIDES).robot.model, faults, run=run)
        self._policy = DeployedPolicy(self.policy_file, self.JOINTS, self.HOME, 0.5, self.faults)

    def control(self, time):
        linear, angular, gravity, *_ = self._terms
        self.score(([*linear[:2], angular[2]] - self._goal) * GO1_WEIGHTS, -gravity[2])
        return super().control(time)
