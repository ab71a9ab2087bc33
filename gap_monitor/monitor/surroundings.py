"""The stage of a tick that follows the other agents. A robot with none loads none of their code."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from gap_monitor.checks.base import NO_AGENTS, AgentsInput
from gap_monitor.config.schema import Config
from gap_monitor.signals.frame import Frame
from gap_monitor.signals.time import SECOND
from gap_monitor.twin.agents.scene import AGENT_SIZE
from gap_monitor.twin.robot import Robot
from gap_monitor.utils.jit import Floats
from gap_monitor.utils.state import ComponentState

if TYPE_CHECKING:
    from gap_monitor.twin.agents.tracker import AgentTracker

#: ns for which the scene counts as crowded after an agent has found no room.
CROWDED_TIME = 2 * SECOND
#: ns after which a silent peer is no longer drawn.
PEER_MEMORY = 2 * SECOND


@dataclass
class SurroundingsState(ComponentState):
    tracker: ComponentState | None


class Surroundings:
    """Tracks the people and vehicles for the checks, and keeps the peers' places for drawing.

    Attributes:
        peers: By name, the newest position of each, (3,) in m.
    """

    def __init__(self, config: Config, robot: Robot) -> None:
        self._settings = config.agents
        self._tracker: AgentTracker | None = None
        if config.agents and config.agents.topics:
            from gap_monitor.twin.agents import tracker

            self._tracker = tracker.AgentTracker(config, robot)
        self.state = SurroundingsState(self._tracker.state if self._tracker else None)
        self.peers: dict[str, Floats] = {}
        self._heard_at: dict[str, int] = {}

    @property
    def agents(self) -> Floats:
        """A row for each person and vehicle of the newest scene; see ``agents.scene``."""
        return self._tracker.present if self._tracker else np.zeros((0, AGENT_SIZE))

    def reset(self) -> None:
        if self._tracker:
            self._tracker.reset()

    def step(self, frame: Frame, readings: Floats) -> AgentsInput:
        if not self._settings:
            return NO_AGENTS
        for sighting in frame.agents:
            _, peer, is_goal = self._settings.sources[sighting.source]
            if peer is not None and not is_goal and len(sighting.rows):
                name = self._settings.peers[peer].name
                self.peers[name], self._heard_at[name] = sighting.rows[0, :3], frame.time
        for name, time in self._heard_at.items():
            if frame.time - time > PEER_MEMORY:
                self.peers.pop(name, None)
        if not self._tracker:
            return NO_AGENTS
        scene, crowded_at = self._tracker.step(frame, readings), self._tracker.state.crowded_at
        return AgentsInput(scene, crowded_at is not None and frame.time - crowded_at < CROWDED_TIME)
