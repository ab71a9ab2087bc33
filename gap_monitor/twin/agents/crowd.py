"""The simulated doubles of the real agents. ``crowd_kernels`` says how they move."""

from dataclasses import dataclass

import numpy as np

from gap_monitor.config.agents import AgentsConfig
from gap_monitor.twin.agents.crowd_kernels import (
    MEASURES,
    METER_SIZE,
    PROGRESS_SIZE,
    SAMPLE_SIZE,
    follow_crowd,
)
from gap_monitor.twin.agents.scene import AGENT_SIZE, NUMBER, Scene, parameters_of
from gap_monitor.utils.jit import Floats
from gap_monitor.utils.state import ComponentState


@dataclass
class CrowdState(ComponentState):
    doubles: Floats
    progresses: Floats
    meters: Floats

    @classmethod
    def empty(cls, rows: int) -> "CrowdState":
        shapes = (rows, AGENT_SIZE), (rows, PROGRESS_SIZE), (rows, 2, METER_SIZE)
        return cls(*map(np.zeros, shapes))


class Crowd:
    def __init__(self, settings: AgentsConfig) -> None:
        self.model = parameters_of(settings)
        self.state = CrowdState.empty(settings.max_count)
        self._samples = np.empty((MEASURES * settings.max_count, SAMPLE_SIZE))

    @property
    def agents(self) -> Floats:
        """(agents, AGENT_SIZE): a copy of the doubles that there are now."""
        doubles = self.state.doubles
        return np.asarray(doubles[doubles[:, NUMBER] > 0])

    def reset(self) -> None:
        self.state.doubles[:, NUMBER] = 0

    def step(self, scene: Scene, twin: Floats) -> Floats:
        """The samples that this scene completes, in a view that the next call overwrites.

        ``twin`` is the outline that the doubles meet: the robot's, or its shadow twin's.
        """
        state, robots = self.state, np.array([scene.robot, twin])
        arrays = state.doubles, state.progresses, state.meters, self._samples
        return self._samples[
            : follow_crowd(scene.agents, robots, scene.seconds, self.model, *arrays)
        ]
