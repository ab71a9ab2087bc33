"""The sim side of a panel: the policy on one of its cases, in the twin, from a seeded start."""

import zlib
from collections.abc import Iterator, Mapping

import mujoco
import numpy as np

from gap_monitor.config.episodes import CaseConfig
from gap_monitor.config.schema import Config
from gap_monitor.episodes.evaluator import Evaluator, signal_row
from gap_monitor.episodes.solo import SoloRollout, readings_by_name, resting_state
from gap_monitor.episodes.task import Task
from gap_monitor.policy.contract import Policy, PolicyError
from gap_monitor.signals.conditions import matching
from gap_monitor.signals.time import SECOND
from gap_monitor.twin.physics import DivergedError
from gap_monitor.twin.robot import Robot
from gap_monitor.utils.errors import InputError
from gap_monitor.utils.jit import Floats

#: The largest random offset of a hinge joint's start position, in rad, unless the panel gives a
#: ``spread``. That is about a degree, so trials differ but still start as the case says.
HINGE_SPREAD = 0.02
#: The largest random offset of a sliding joint's start position, in m.
SLIDE_SPREAD = 0.001


class PanelRunner:
    """Runs trials of a panel's cases with the policy in the twin, and scores them."""

    def __init__(self, config: Config, robot: Robot, policy: Policy, task: Task) -> None:
        assert task.panel is not None
        self._config = config
        self._robot = robot
        self._policy = policy
        self._task = task
        self._period = 1 / config.rate
        self._start_spread = self._by_signal("spread", task.panel.spread or _default_spread(robot))
        self._noise_sigma = self._by_signal("noise", task.panel.noise)
        self._evaluator = Evaluator(config, robot, task)
        #: What went wrong in the trials so far.
        self.notes: list[str] = []

    def run(self, case: CaseConfig, seed: int) -> dict[str, float]:
        """Run one trial, and return its metrics. It fails if the twin or the policy breaks down."""
        robot, evaluator = self._robot, self._evaluator
        rng = np.random.default_rng([seed, zlib.crc32(case.id.encode())])
        nominal = readings_by_name(robot, resting_state(robot, self._policy, case.start))
        state = self._perturbed_start(nominal, rng)
        evaluator.start(case.id)
        rollout = None
        for goal in self._goals(case, nominal):
            if rollout is None:
                rollout = self._start_rollout(state, goal)
            twin = rollout.twin
            rollout.set_goal(goal)
            twin.readings[:] += self._noise_sigma * rng.normal(size=len(nominal))
            try:
                rollout.step()
            except DivergedError as error:
                return self._fail(case, seed, rollout.time, f"the twin diverged: {error}")
            except PolicyError as error:
                return self._fail(case, seed, rollout.time, f"the policy {error}")
            row = signal_row(twin.readings, twin.command, goal)
            evaluator.step(self._period, row, row)
            evaluator.add_commands(rollout.time, twin.sent)
        metrics = evaluator.results()
        self.notes += evaluator.user_metrics.problems
        return {name: metrics[name] for name in self._task.metrics if name in metrics}

    def _by_signal(self, key: str, values: Mapping[str, float]) -> Floats:
        """Expand ``values``, keyed by signal name patterns, to shape (channels,), 0 elsewhere."""
        signals = self._robot.layout.state
        row = np.zeros(len(signals))
        for pattern, value in values.items():
            row[matching(f"the panel's {key}", pattern, signals)] = value
        return row

    def _perturbed_start(self, nominal: Mapping[str, float], rng: np.random.Generator) -> Floats:
        offsets = self._start_spread * rng.uniform(-1, 1, len(nominal))
        readings = np.array(list(nominal.values())) + offsets
        pose = dict(zip(nominal, readings.tolist(), strict=True))
        return resting_state(self._robot, self._policy, pose)

    def _goals(self, case: CaseConfig, start: Mapping[str, float]) -> Iterator[Floats]:
        """Yield the goal of each tick. A signal with no goal keeps its value in ``start``."""
        goal = {signal: float(np.nan_to_num(value)) for signal, value in start.items()}
        stages = sorted(case.goal, key=lambda stage: stage.get("at", 0))
        for tick in range(round(self._task.duration(case.id) / self._period)):
            while stages and stages[0].get("at", 0) <= (tick + 0.5) * self._period:
                goal |= stages.pop(0)
            yield np.array([goal.get(signal, 0.0) for signal in self._robot.layout.goal])

    def _start_rollout(self, state: Floats, goal: Floats) -> SoloRollout:
        rollout = SoloRollout(self._config, self._robot, self._policy, state, goal)
        if rollout.missing_input:
            raise InputError(f"the twin cannot run the policy without {rollout.missing_input}")
        return rollout

    def _fail(self, case: CaseConfig, seed: int, time: int, reason: str) -> dict[str, float]:
        """Note a trial that broke down, and return its metrics."""
        self.notes.append(f"{case.id}, seed {seed}, {time / SECOND:.2f} s: {reason}")
        return {"success": 0.0} if self._task.success_rule(case.id) else {}


def _default_spread(robot: Robot) -> dict[str, float]:
    spread = {}
    for joint in robot.layout.joints:
        slides = robot.model.joint(joint).type == int(mujoco.mjtJoint.mjJNT_SLIDE)
        spread[f"{joint}/position"] = SLIDE_SPREAD if slides else HINGE_SPREAD
    return spread
