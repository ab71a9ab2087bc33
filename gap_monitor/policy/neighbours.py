"""The observation term ``nearest_agents``."""

import math

import numpy as np

from gap_monitor.config.policy import TermConfig
from gap_monitor.signals.layout import Layout
from gap_monitor.utils.jit import Floats

#: For each agent: its position and its velocity, along the base's heading and to the left of it.
QUANTITIES = ("x", "y", "vx", "vy")


def no_agents(term: TermConfig) -> Floats:
    """(count, 4): an empty place reads as an agent that stands ahead, at the limit of the range."""
    return np.tile([term.range, 0.0, 0.0, 0.0], (term.count, 1))


class Neighbours:
    def __init__(self, term: TermConfig, layout: Layout) -> None:
        self._term = term
        pose = ["base/position_x", "base/position_y", "base/orientation_z"]
        self._columns = layout.columns("state", pose)

    def entries(self, state: Floats, others: Floats) -> Floats:
        """The term, nearest first. ``others`` is (n, 4), as ``QUANTITIES`` but in the world."""
        x, y, yaw = state[self._columns].tolist() or (0.0, 0.0, 0.0)
        cos, sin = math.cos(yaw), math.sin(yaw)
        relative = others[:, :4] - [x, y, 0.0, 0.0]
        distances = np.hypot(relative[:, 0], relative[:, 1])
        nearest = distances.argsort()[: self._term.count]
        nearest = nearest[distances[nearest] < self._term.range]
        entries = no_agents(self._term)
        turned = relative[nearest].reshape(-1, 2) @ [[cos, -sin], [sin, cos]]
        entries[: len(nearest)] = turned.reshape(-1, 4)
        return entries.ravel()
