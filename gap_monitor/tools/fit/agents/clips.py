"""The scenes of a log, as a fit keeps them."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from gap_monitor.config.schema import Config
from gap_monitor.signals.frame import Frame
from gap_monitor.signals.kernels import hold_latest
from gap_monitor.twin.agents.scene import Scene
from gap_monitor.twin.agents.tracker import AgentTracker
from gap_monitor.twin.robot import Robot
from gap_monitor.utils.jit import Floats, Ints

#: A clip has at most this many scenes, which is half a minute.
CLIP_SCENES = 300
#: The most rows of agents that are fitted. Beyond that, clips are left out evenly.
MAX_ROWS = 60_000


class Clip(NamedTuple):
    """Scenes in a row, end to end for a kernel. Its errors count as one observation."""

    seconds: Floats  # (scenes,)
    robots: Floats  # (scenes, OUTLINE_SIZE)
    agents: Floats  # (rows, AGENT_SIZE)
    starts: Ints  # (scenes + 1,): the first row of each scene.

    @classmethod
    def of(cls, scenes: Sequence[Scene]) -> "Clip":
        return cls(
            seconds=np.array([0.0, *(scene.seconds for scene in scenes[1:])]),
            robots=np.array([scene.robot for scene in scenes]),
            agents=np.concatenate([scene.agents for scene in scenes]),
            starts=np.cumsum([0, *(len(scene.agents) for scene in scenes)]),
        )


def thinned(clips: list[Clip]) -> list[Clip]:
    while len(clips) > 1 and sum(len(clip.agents) for clip in clips) > MAX_ROWS:
        clips = clips[::2]
    return clips


class ClipCutter:
    """Follows the agents through one log, in bounded memory."""

    def __init__(self, config: Config, robot: Robot) -> None:
        self._tracker = AgentTracker(config, robot)
        self._readings = np.full(len(robot.layout.state), np.nan)
        self._scenes: list[Scene] = []
        self._clips: list[Clip] = []
        self._count, self._stride = 0, 1

    def step(self, frame: Frame) -> Frame:
        """Returns the frame."""
        if frame.jumped or not frame.has_state:
            self._tracker.reset()
        if frame.has_state:
            hold_latest(frame.state.rows, self._readings)
            if scene := self._tracker.step(frame, self._readings):
                self._scenes.append(scene)
                if len(self._scenes) == CLIP_SCENES or not len(scene.agents):
                    self._cut()
        return frame

    def clips(self) -> list[Clip]:
        self._cut()
        return self._clips

    def _cut(self) -> None:
        scenes, self._scenes = self._scenes, []
        if len(scenes) < 2:
            return
        if self._count % self._stride == 0:
            self._clips.append(Clip.of(scenes))
        self._count += 1
        if len(self._clips) > 1 and sum(len(clip.agents) for clip in self._clips) > MAX_ROWS:
            self._clips, self._stride = self._clips[::2], 2 * self._stride
