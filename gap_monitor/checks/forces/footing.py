"""Feet that slide. Two feet that both bear weight keep their distance, unless one of them slips.

The encoders show that distance, so this needs no velocity of the base.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import mujoco
import numpy as np

from gap_monitor.checks.forces.contacts import ContactMeter
from gap_monitor.checks.forces.ticks import ForceTick
from gap_monitor.signals.time import SECOND
from gap_monitor.twin.robot import Robot
from gap_monitor.utils.jit import Floats
from gap_monitor.utils.state import ComponentState

#: The speed is a mean over about this many s in which two feet bore weight.
MEMORY = 1.0


@dataclass
class FootingState(ComponentState):
    distances: Floats  # (feet, feet) m on the last tick; NaN unless both bore weight.
    slid: float = 0.0  # m; this and ``seconds`` decay.
    seconds: float = 0.0
    time: int = 0  # ns


class FootingMeter:
    def __init__(self, robot: Robot, feet: Sequence[ContactMeter]) -> None:
        assert robot.feet is not None
        model = robot.model
        self._robot, self._feet, self._data = robot, feet, mujoco.MjData(model)
        links = model.body_weldid[model.geom_bodyid[robot.feet.geoms]].tolist()
        self._geoms = [robot.feet.geoms[links.index(model.body_weldid[f.body])] for f in feet]
        self.state = FootingState(np.full((len(feet), len(feet)), np.nan))

    def reset(self) -> None:
        self.state.distances[:] = np.nan

    def step(self, tick: ForceTick) -> None:
        state, model = self.state, self._robot.model
        self._data.qpos[:] = tick.state[1 : 1 + model.nq]
        mujoco.mj_kinematics(model, self._data)
        # A sensor that is late still has contact as its foot swings, so the twin must agree.
        bears = np.array([f.state.has_contact and f.state.twin_has_contact for f in self._feet])
        places = np.where(bears[:, None], self._data.geom_xpos[self._geoms], np.nan)
        distances = np.linalg.norm(places[:, None] - places, axis=2)
        changes = np.abs(distances - state.distances)[np.triu_indices(len(bears), 1)]
        if np.isfinite(changes).any():
            seconds = (tick.time - state.time) / SECOND
            kept = math.exp(-seconds / MEMORY)
            state.slid = kept * state.slid + float(np.nanmax(changes))
            state.seconds = kept * state.seconds + seconds
        state.distances[:], state.time = distances, tick.time

    @property
    def speed(self) -> float:
        """m/s at which they have lately moved apart or together; 0 until that is known."""
        state = self.state
        return state.slid / state.seconds if state.seconds > MEMORY / 2 else 0.0
