"""A load whose mass changes in normal work."""

import mujoco
import numpy as np

from gap_monitor.config import mechanics
from gap_monitor.twin.parts.bodies import frame_body
from gap_monitor.utils.errors import InputError
from gap_monitor.utils.jit import Floats

#: The model's mass moves in this many steps over the range, as each change costs a recomputation.
STEPS = 200
#: Shares: of the range that a trial adds, and of its error that the estimate takes up in a horizon.
TRIAL, FOLLOWING = 0.1, 0.3
#: An estimate that is off by this many trials is of a load that is changing.
CHANGING = 0.3
#: Share of the range by which the estimate may leave it, as no model is exact.
MARGIN = 0.04


class Load:
    """Its mass is kept in the twin's state, at ``slot``."""

    def __init__(self, model: mujoco.MjModel, settings: mechanics.Load, slot: int) -> None:
        self.slot = slot
        self.body = frame_body(model, settings.body, "load.body")
        self.empty = float(model.body_mass[self.body])
        self.margin = margin = MARGIN * (settings.max_mass - settings.min_mass)
        self._range = (
            settings.min_mass - min(margin, (self.empty + settings.min_mass) / 2),
            settings.max_mass + margin,
        )
        self._step = (settings.max_mass - settings.min_mass) / STEPS
        if self.empty + settings.min_mass <= 0 or not model.body_weldid[self.body]:
            raise InputError(f"load: {settings.body!r} must move, and keep some mass at min_mass")

    def apply(self, model: mujoco.MjModel, data: mujoco.MjData, state: Floats) -> None:
        mass = self.empty + self._step * round(state[self.slot] / self._step)
        if mass != model.body_mass[self.body]:
            model.body_mass[self.body] = mass
            mujoco.mj_setConst(model, data)

    def trial(self, state: Floats) -> Floats:
        """The same state with more load."""
        heavier = state.copy()
        heavier[self.slot] += TRIAL * STEPS * self._step
        return heavier

    def explain(self, start: Floats, state: Floats, forces: Floats, effect: Floats) -> None:
        """Take out of ``forces`` what a load within the range explains, and update ``state``.

        ``effect`` is that of a trial. While a load is being taken up or set down, the forces that
        it moves are not judged at all.
        """
        known, size = ~np.isnan(forces + effect), TRIAL * STEPS * self._step
        trials = forces[known] @ effect[known] / (effect[known] @ effect[known] + 1e-12)
        before = self._step * round(start[self.slot] / self._step)
        mass = min(max(before + trials * size, self._range[0]), self._range[1])
        state[self.slot] += FOLLOWING * (mass - state[self.slot])
        forces -= effect * (mass - before) / size
        if abs(mass - before) > CHANGING * size:
            state[self.slot] = mass
            forces[np.abs(effect) > 1e-3 * np.abs(effect[known]).max()] = np.nan
