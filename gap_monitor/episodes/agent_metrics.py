"""An episode's metrics of the real agents beside the robot, and of doubles beside its twin."""

import math
from dataclasses import dataclass, field

import numpy as np

from gap_monitor.checks.results import SwarmCompared
from gap_monitor.config.schema import Config
from gap_monitor.signals.sightings import Sighting, planar_motion
from gap_monitor.twin.agents import crowd_kernels
from gap_monitor.twin.agents.crowd import Crowd, CrowdState
from gap_monitor.twin.agents.scene import YAW, Scene
from gap_monitor.twin.agents.tracker import RobotOutline
from gap_monitor.twin.robot import Robot
from gap_monitor.utils.jit import Floats
from gap_monitor.utils.state import ComponentState

#: The metrics that are the means of a measure's samples.
_MEANS = {crowd_kernels.SPEED: "agent_speed", crowd_kernels.GIVING_WAY: "giving_way"}


@dataclass
class Tally:
    """One side's metrics so far, by name."""

    least: dict[str, float] = field(default_factory=dict)
    sums: dict[str, float] = field(default_factory=dict)
    weights: dict[str, float] = field(default_factory=dict)  # Of those sums that give a mean.

    def lower(self, name: str, value: float) -> None:
        self.least[name] = min(self.least.get(name, math.inf), value)

    def add(self, name: str, total: float, weight: float | None = None) -> None:
        self.sums[name] = self.sums.get(name, 0.0) + total
        if weight is not None:
            self.weights[name] = self.weights.get(name, 0.0) + weight

    def results(self) -> dict[str, float]:
        weights = {name: self.weights.get(name, 1.0) for name in self.sums}
        means = {name: self.sums[name] / weight for name, weight in weights.items() if weight}
        return means | self.least


@dataclass
class AgentMetricsState(ComponentState):
    crowd: CrowdState
    twin: Floats  # The shadow twin's outline.
    peers: Floats  # (peers, 4): the newest x, y, vx and vy of each; NaN before the first.
    real: Tally = field(default_factory=Tally)
    sim: Tally = field(default_factory=Tally)
    started_at: int = 0  # ns
    has_scene: bool = False  # In this episode.


class AgentMetrics:
    def __init__(self, config: Config, robot: Robot) -> None:
        assert config.agents is not None
        self._sources = config.agents.sources
        self.crowd, self._twin = Crowd(config.agents), RobotOutline(config, robot)
        peers = np.full((len(config.agents.peers), YAW), np.nan)
        self.state = AgentMetricsState(self.crowd.state, self._twin.outline, peers)

    def start(self, time: int) -> None:
        self.crowd.reset()
        self.state.started_at = time
        self.state.real, self.state.sim, self.state.has_scene = Tally(), Tally(), False

    @property
    def others(self) -> Floats:
        """(n, 4): what the twin's policy sees. Those are the doubles, and the real peers."""
        peers = self.state.peers
        return np.concatenate([self.crowd.agents[:, :YAW], peers[~np.isnan(peers[:, 0])]])

    def see_peers(self, sightings: tuple[Sighting, ...]) -> None:
        for sighting in sightings:
            _, peer, is_goal = self._sources[sighting.source]
            if peer is not None and not is_goal and len(sighting.rows):
                self.state.peers[peer] = planar_motion(sighting.rows[0])

    def step(self, scene: Scene, twin_readings: Floats | None) -> None:
        """With no ``twin_readings``, the doubles meet the real robot."""
        state, twin = self.state, scene.robot
        if twin_readings is not None:
            if state.has_scene:
                self._twin.move(twin_readings, scene.seconds)
            else:
                state.twin[:] = scene.robot
            twin = state.twin
        state.has_scene = True
        for measure, _, _, real, sim in self.crowd.step(scene, twin).tolist():
            if name := _MEANS.get(int(measure)):
                state.real.add(name, real, 1.0)
                state.sim.add(name, sim, 1.0)
        doubles = state.crowd.doubles[: len(scene.agents)]
        for tally, agents, robot in (
            (state.real, scene.agents, scene.robot),
            (state.sim, doubles, twin),
        ):
            nearest, soonest = crowd_kernels.nearest_and_soonest(agents, robot, self.crowd.model)
            if math.isfinite(nearest):
                tally.lower("clearance", nearest)
                tally.lower("time_to_collision", soonest)

    def take(self, compared: SwarmCompared) -> None:
        """Only a window that lies within the episode counts."""
        state, delay = self.state, max(compared.delays.values(), default=None)
        if compared.start < state.started_at:
            return
        for tally, figures in (state.real, compared.real), (state.sim, compared.sim):
            if figures:
                tally.lower("spacing", figures.spacing)
                tally.add("near_misses", figures.near_misses)
                if figures.formation_error is not None:
                    tally.add("formation_error", figures.formation_error, 1.0)
                if delay is not None:
                    tally.add("peer_delay", delay if tally is state.real else 0.0, 1.0)
