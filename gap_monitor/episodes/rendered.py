"""An episode of the shadow twin under a camera policy. Rendering is too slow for the tick.

The job starts with the robot's episode, and plays the whole case at once. It cannot know when the
robot will stop, so it keeps the metrics as they stand at many moments.
"""

from collections import deque
from contextlib import closing
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from gap_monitor.checks.jobs import note_progress
from gap_monitor.checks.perception.cameras.sight import policy_views
from gap_monitor.checks.results import EpisodePlayed
from gap_monitor.config.schema import Config
from gap_monitor.episodes.evaluator import Evaluator, signal_row
from gap_monitor.episodes.solo import SoloRollout
from gap_monitor.episodes.task import Task
from gap_monitor.policy.camera import CameraPolicy
from gap_monitor.policy.contract import PolicyError
from gap_monitor.twin.physics import DivergedError
from gap_monitor.twin.rendering import RenderingError, TwinCameras, visual_model
from gap_monitor.twin.robot import Robot
from gap_monitor.utils.errors import InputError
from gap_monitor.utils.jit import Floats

#: The most moments at which the metrics are kept.
MAX_MOMENTS = 200


@dataclass(frozen=True)
class RenderedEpisodeJob:
    may_be_shed: ClassVar[bool] = True

    start: int  # ns. It identifies the robot's episode.
    case_id: str
    state: Floats  # The robot's full state then.
    readings: Floats  # NaN for what it does not measure, which the twin's metrics leave out too.
    goal: Floats
    policy_hash: str  # As it was loaded at the start. The job reads the file again.

    def run(self, config: Config, robot: Robot) -> EpisodePlayed:
        try:
            with closing(TwinCameras(visual_model(config, robot))) as cameras:
                return self._play(config, robot, cameras)
        except PolicyError as error:
            return EpisodePlayed(self.start, problem=f"the policy {error}")
        except (DivergedError, InputError, RenderingError) as error:
            return EpisodePlayed(self.start, problem=str(error))

    def _play(self, config: Config, robot: Robot, cameras: TwinCameras) -> EpisodePlayed:
        policy, task = CameraPolicy(config, robot.layout), Task(config, robot.layout)
        if policy.contract.hash != self.policy_hash:
            return EpisodePlayed(self.start, problem="its file has changed since the start")
        views, contract = policy_views(config, policy), policy.contract
        rollout = SoloRollout(config, robot, contract, self.state, self.goal)
        if rollout.missing_input:
            return EpisodePlayed(self.start, problem=f"the policy needs {rollout.missing_input}")
        twin, evaluator = rollout.twin, Evaluator(config, robot, task)
        evaluator.start(self.case_id)
        measured = signal_row(self.readings, np.zeros(len(twin.command)), self.goal)
        ticks = round(task.duration(self.case_id) * config.rate)
        stride = -(-ticks // MAX_MOMENTS)
        actions: deque[Floats] = deque()
        moments = []
        for tick in range(1, ticks + 1):
            memory = contract.observe(twin.state.policy_memory, twin.readings, self.goal)
            if not actions:
                note_progress()
                state = twin.physics_state
                pictures = {topic: cameras.picture(state, view) for topic, view in views.items()}
                actions.extend(policy.chunk(memory, pictures))
            contract.actuate(memory, twin.readings, actions.popleft())
            rollout.carry_out(memory, robot.voltage(self.readings))
            evaluator.step(
                1 / config.rate, signal_row(twin.readings, twin.command, self.goal), measured
            )
            evaluator.add_commands(rollout.time, twin.sent)
            if tick % stride == 0 or tick == ticks:
                moments.append((tick / config.rate, evaluator.results()))
        return EpisodePlayed(self.start, tuple(moments))
