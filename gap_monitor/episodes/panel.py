"""The sim side of a panel: the policy on each case in the twin, once for each seed."""

import zlib
from collections.abc import Mapping

import mujoco
import numpy as np

from gap_monitor.config.episodes import Case
from gap_monitor.config.schema import Config
from gap_monitor.episodes.evaluator import Evaluator, row_of
from gap_monitor.episodes.solo import Solo, resting_state
from gap_monitor.episodes.task import Task
from gap_monitor.policy.contract import Policy, PolicyError
from gap_monitor.signals.conditions import matching
from gap_monitor.signals.time import SECOND
from gap_monitor.twin.physics import DivergedError
from gap_monitor.twin.robot import Robot
from gap_monitor.utils.errors import InputError
from gap_monitor.utils.jit import Floats

#: rad and m that a seed moves each joint's start, unless the panel says otherwise.
SPREAD, SLIDE_SPREAD = 0.02, 0.001


class PanelRunner:
    def __init__(self, config: Config, robot: Robot, policy: Policy, task: Task) -> None:
        assert task.panel is not None
        self._config, self._robot, self._policy, self._task = config, robot, policy, task
        sliding = int(mujoco.mjtJoint.mjJNT_SLIDE)
        usual = {
            f"{joint}/position": SLIDE_SPREAD
            if robot.model.joint(joint).type == sliding
            else SPREAD
            for joint in robot.layout.joints
        }
        self._spread = self._by_signal("spread", task.panel.spread or usual)
        self._noise = self._by_signal("noise", task.panel.noise)
        self._evaluator = Evaluator(config, robot, task)
        self.notes: list[str] = []

    def _by_signal(self, key: str, sizes: Mapping[str, float]) -> Floats:
        row = np.zeros(len(self._robot.layout.state))
        for pattern, size in sizes.items():
            row[matching(f"the panel's {key}", pattern, self._robot.layout.state)] = size
        return row

    def run(self, case: Case, seed: int) -> dict[str, float]:
        """The metrics of one trial. One in which the twin or the policy breaks down has failed."""
        robot, evaluator, period = self._robot, self._evaluator, 1 / self._config.rate
        rng, names = np.random.default_rng([seed, zlib.crc32(case.id.encode())]), robot.layout.state
        meant = robot.observe(resting_state(robot, self._policy, case.start)[None])[0]
        moved = meant + self._spread * rng.uniform(-1, 1, len(names))
        state = resting_state(robot, self._policy, dict(zip(names, moved.tolist(), strict=True)))
        # A goal that the case does not give is to stay where it starts.
        goal = dict(zip(names, np.nan_to_num(meant).tolist(), strict=True))
        stages, solo = sorted(case.goal, key=lambda stage: stage.get("at", 0)), None
        evaluator.start(case.id)
        for tick in range(round(self._task.duration(case.id) / period)):
            while stages and stages[0].get("at", 0) <= (tick + 0.5) * period:
                goal |= stages.pop(0)
            aim = np.array([goal.get(name, 0.0) for name in robot.layout.goal])
            solo = solo or Solo(self._config, robot, self._policy, state, aim)
            if solo.lacks:
                raise InputError(f"the twin cannot run the policy without {solo.lacks}")
            solo.aim(aim)
            solo.twin.readings += self._noise * rng.normal(size=len(names))
            try:
                solo.step()
            except (DivergedError, PolicyError) as error:
                what = "the twin diverged:" if isinstance(error, DivergedError) else "the policy"
                self.notes.append(
                    f"{case.id}, seed {seed}, {solo.time / SECOND:.2f} s: {what} {error}"
                )
                return {"success": 0.0} if self._task.success(case.id) else {}
            row = row_of(solo.twin.readings, solo.twin.command, aim)
            evaluator.step(period, row, row)
            evaluator.follow(solo.time, solo.twin.sent)
        found = evaluator.results()
        self.notes += evaluator.own.problems
        return {name: found[name] for name in self._task.metrics if name in found}
