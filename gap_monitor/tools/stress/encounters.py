"""The search over behaviour: the crossing or the cut-in in which the policy hits someone."""

import math
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
from scipy.optimize import differential_evolution

from gap_monitor.config.agents import AgentsConfig
from gap_monitor.config.schema import Config
from gap_monitor.tools.fit.agents.results import NAMES, agent_ranges
from gap_monitor.tools.parallel import Jobs, parallel_map
from gap_monitor.tools.stress.results import WorstEncounter
from gap_monitor.tools.stress.what_if import WhatIf
from gap_monitor.twin.agents import scene
from gap_monitor.twin.agents.crowd_kernels import nearest_and_soonest
from gap_monitor.twin.agents.model_kernels import advance
from gap_monitor.twin.agents.tracker import RobotOutline
from gap_monitor.twin.calibration import Estimate
from gap_monitor.twin.robot import Robot
from gap_monitor.utils.jit import Floats

#: By name: the angles in degrees between the agent's course and the robot's, to either side.
APPROACHES = {"cut_in": (15.0, 60.0), "crossing": (60.0, 120.0), "head_on": (120.0, 180.0)}
#: The agent aims at where the robot would be after this share of the trial.
MEETING_SHARES = (0.3, 0.9)
#: Its speed lies within this many standard deviations of the model's.
SPEED_SIGMAS = 2
#: m/s. A slower robot has stopped, and is not to blame for what walks into it.
MIN_STRIKING_SPEED = 0.1
#: m that must be free at the start, since no policy can avoid what appears on top of it.
MIN_FIRST_CLEARANCE = 2.0
#: Of differential evolution: its members for each searched number, and its rounds.
POPULATION, GENERATIONS = 3, 6
#: The parameters of each kind that are searched within their fitted ranges.
_REACTIONS = {
    scene.PERSON: (scene.VEHICLE_REPULSION, scene.VEHICLE_RANGE, scene.LOOK_AHEAD),
    scene.VEHICLE: (scene.TIME_GAP, scene.MIN_GAP, scene.DECELERATION),
}
_SPEEDS = {scene.PERSON: scene.WALKING_SPEED, scene.VEHICLE: scene.DRIVING_SPEED}


class Visitor:
    """One simulated agent in a trial, or none. It is the ``company`` of ``WhatIf.run``."""

    def __init__(self, config: Config, robot: Robot, agents: Floats, model: Floats) -> None:
        self._outline, self._period = RobotOutline(config, robot), 1 / config.rate
        self._agents, self._model = agents, model
        self.path: list[Floats] = []  # The robot's outline on each tick.
        self.first_clearance = self.clearance = math.inf  # m; the second while the robot moves.
        self.striking_speed = 0.0  # m/s of the robot, if it has touched the agent.

    def step(self, readings: Floats) -> Floats:
        seconds, outline = self._period if self.path else 0.0, self._outline.outline
        self._outline.move(readings, seconds)
        advance(self._agents, outline, self._model, seconds)
        clearance = nearest_and_soonest(self._agents, outline, self._model)[0]
        self.first_clearance = self.first_clearance if self.path else clearance
        if (speed := math.hypot(outline[scene.VX], outline[scene.VY])) > MIN_STRIKING_SPEED:
            self.clearance = min(self.clearance, clearance)
            self.striking_speed = self.striking_speed or (0.0 if clearance else speed)
        self.path.append(outline.copy())
        return self._agents[:, : scene.YAW]


class _Search(NamedTuple):
    """One approach of one kind of agent. A *point* has a value for each of ``bounds``."""

    what_if: WhatIf
    approach: str
    kind: int
    model: Floats
    path: Floats  # (ticks, OUTLINE_SIZE): the robot's, with nobody around.
    bounds: dict[str, tuple[float, float]]

    def trial(self, point: Floats) -> tuple[Visitor, str]:
        angle, side, time, ahead, speed, *_ = point.tolist()
        config, robot = self.what_if.setup.config, self.what_if.setup.robot
        meeting = self.path[min(round(time * config.rate), len(self.path) - 1)]
        heading = np.exp(1j * meeting[scene.YAW])
        velocity = speed * heading * np.exp(1j * math.copysign(math.radians(angle), side))
        start = complex(*meeting[:2]) + ahead * heading - time * velocity
        agents, model = np.zeros((1, scene.AGENT_SIZE)), self.model.copy()
        agents[0, : scene.KIND] = np.array([start, velocity, velocity]).view(float)
        agents[0, scene.KIND], agents[0, scene.NUMBER] = self.kind, 1
        for name, value in zip(self.bounds, point, strict=True):
            if name in NAMES:
                model[NAMES.index(name)] = value
        visitor = Visitor(config, robot, agents, model)
        failure = self.what_if.run((), company=visitor.step).failure
        # A robot that gives way is late, so only a trial that was cut short has failed.
        return visitor, failure if len(visitor.path) < len(self.path) else ""

    def cost(self, point: Floats) -> float:
        visitor, event = self.trial(point)
        if visitor.first_clearance < MIN_FIRST_CLEARANCE:
            return 1e3
        return -1e3 if event else min(visitor.clearance, 1e2) - visitor.striking_speed

    def worst(self) -> WorstEncounter:
        bounds = list(self.bounds.values())
        point = differential_evolution(
            self.cost, bounds, maxiter=GENERATIONS, popsize=POPULATION, seed=0, polish=False
        ).x
        visitor, failure = self.trial(point)
        is_fair = visitor.first_clearance >= MIN_FIRST_CLEARANCE
        if visitor.striking_speed:
            failure = f"a collision at {visitor.striking_speed:.2g} m/s"
        angle, side, time, ahead, speed, *reactions = point.tolist()
        return WorstEncounter(
            agents=scene.PARAMETERS[_SPEEDS[self.kind]][0],
            approach=self.approach,
            angle=math.copysign(angle, side),
            time=time,
            ahead=ahead,
            speed=speed,
            parameters=dict(
                zip(list(self.bounds)[len(point) - len(reactions) :], reactions, strict=True)
            ),
            clearance=visitor.clearance if is_fair and math.isfinite(visitor.clearance) else None,
            failure=failure if is_fair else "",
        )


def find_encounters(
    what_if: WhatIf, fitted: Mapping[str, Estimate], jobs: Jobs
) -> list[WorstEncounter]:
    """The worst encounter of each approach, the worst of them first."""
    config = what_if.setup.config
    assert config.agents is not None
    ranges, model = agent_ranges(config.agents, fitted), scene.parameters_of(config.agents)
    for name in ranges:
        model[NAMES.index(name)] = fitted[name].value
    alone = Visitor(config, what_if.setup.robot, np.zeros((0, scene.AGENT_SIZE)), model)
    what_if.run((), company=alone.step)
    half_length = alone.path[0][scene.HALF_LENGTH]
    searches = []
    for kind in _kinds(config.agents, fitted):
        speed, spread = model[_SPEEDS[kind] : _SPEEDS[kind] + 2]
        reactions = [NAMES[index] for index in _REACTIONS[kind] if NAMES[index] in ranges]
        for approach, angles in APPROACHES.items():
            bounds = {
                "angle": angles,
                "side": (-1.0, 1.0),
                "time": (MEETING_SHARES[0] * what_if.seconds, MEETING_SHARES[1] * what_if.seconds),
                "ahead": (-half_length, half_length + 2.0),
                "speed": (
                    speed * math.exp(-SPEED_SIGMAS * spread),
                    speed * math.exp(SPEED_SIGMAS * spread),
                ),
                **{name: ranges[name].by_stage["wide"] for name in reactions},
            }
            searches.append(_Search(what_if, approach, kind, model, np.array(alone.path), bounds))
    found = parallel_map(_Search.worst, searches, jobs)
    return sorted(
        found, key=lambda each: (not each.failure, each.clearance is None, each.clearance or 0)
    )


def _kinds(settings: AgentsConfig, fitted: Mapping[str, Estimate]) -> list[int]:
    """People, unless all topics have only vehicles; and vehicles, if there seem to be any."""
    of_topics = {topic.kind for topic in settings.topics}
    has_vehicles = (
        "vehicle" in of_topics or "vehicles/speed" in fitted or settings.vehicles.model_fields_set
    )
    return [scene.PERSON] * (of_topics != {"vehicle"}) + [scene.VEHICLE] * bool(has_vehicles)
