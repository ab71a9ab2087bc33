"""The arrays that hold agents, the robot among them, and their model's parameters."""

from typing import NamedTuple

import numpy as np

from gap_monitor.config.agents import AgentsConfig
from gap_monitor.utils.jit import Floats

# The columns of an agent. A row keeps its agent for as long as that is followed.
X, Y, VX, VY = range(4)
#: A real agent's mean velocity over the last seconds. A simulated one tries to keep it.
COURSE_X, COURSE_Y = 4, 5
KIND = 6
NUMBER = 7  # It counts the agents from 1. A row with 0 has no agent.
UNSEEN = 8  # s since the agent was last seen.
AGENT_SIZE = 9

PERSON, VEHICLE = range(2)  # As in ``config.agents.KINDS``.

# An *outline* is a moving rectangle, such as the robot. It starts with X, Y, VX and VY too.
YAW, HALF_LENGTH, HALF_WIDTH = range(4, 7)
OUTLINE_SIZE = 7

#: The section and the key in the config of each parameter of the model.
PARAMETERS = (
    ("people", "speed"),
    ("people", "speed_spread"),
    ("people", "relaxation_time"),
    ("people", "repulsion"),
    ("people", "repulsion_range"),
    ("people", "vehicle_repulsion"),
    ("people", "vehicle_range"),
    ("people", "look_ahead"),
    ("vehicles", "speed"),
    ("vehicles", "speed_spread"),
    ("vehicles", "time_gap"),
    ("vehicles", "min_gap"),
    ("vehicles", "acceleration"),
    ("vehicles", "deceleration"),
    ("vehicles", "length"),
    ("vehicles", "width"),
)
WALKING_SPEED, WALKING_SPREAD, RELAXATION_TIME, REPULSION, REPULSION_RANGE = range(5)
VEHICLE_REPULSION, VEHICLE_RANGE, LOOK_AHEAD = range(5, 8)
DRIVING_SPEED, DRIVING_SPREAD, TIME_GAP, MIN_GAP, ACCELERATION, DECELERATION = range(8, 14)
VEHICLE_LENGTH, VEHICLE_WIDTH = 14, 15

PERSON_RADIUS = 0.25  # m
#: m/s. A slower agent stands, whatever its tracker's noise says.
MIN_SPEED = 0.3
#: s. Nothing is measured on an agent across a longer gap in its track.
MAX_UNSEEN = 0.5


class Scene(NamedTuple):
    """The real agents and the robot at one moment."""

    seconds: float  # Since the scene before; 0 after a break.
    agents: Floats  # (rows, AGENT_SIZE)
    robot: Floats  # (OUTLINE_SIZE,)


def parameters_of(settings: AgentsConfig) -> Floats:
    return np.array([getattr(getattr(settings, section), key) for section, key in PARAMETERS])
