"""A load whose mass changes in normal work, and which the step twin therefore estimates.

Each horizon is simulated a second time with a little more mass. The difference is the signature of
mass in the residual forces, and a least-squares fit of that signature gives the error of the mass.
"""

import mujoco
import numpy as np

from gap_monitor.config.mechanics import LoadConfig
from gap_monitor.twin.parts.bodies import body_of_frame
from gap_monitor.utils.errors import InputError
from gap_monitor.utils.jit import Floats

#: The model's mass is rounded to this many steps over the declared range, as each change of it
#: makes MuJoCo recompute its constants.
MASS_STEPS = 200
#: The *trial mass*, which the second simulation adds, as a share of the declared range.
TRIAL_SHARE = 0.1
#: The share of the mass error that each prediction corrects. A higher gain is faster and noisier.
TRACKING_GAIN = 0.3
#: A mass error above this many trial masses means that the load is being picked up or set down.
CHANGE_THRESHOLD = 0.3
#: The estimate may leave the declared range by this share of the range, as no model is exact.
RANGE_MARGIN = 0.04
#: The load counts as affecting a channel if its effect there is over this share of its largest.
MIN_EFFECT_SHARE = 1e-3


class CarriedLoad:
    """A load of varying mass on one body. The estimated mass, in kg, is part of the twin's state.

    Attributes:
        slot: The index of the mass in the state.
        body: The id of the body that carries the load.
        empty_mass: kg of that body with no load.
        margin: kg by which the estimate may leave the declared range.
    """

    def __init__(self, model: mujoco.MjModel, settings: LoadConfig, slot: int) -> None:
        self.slot = slot
        self.body = body_of_frame(model, settings.body, "load.body")
        self.empty_mass = float(model.body_mass[self.body])
        lightest = self.empty_mass + settings.min_mass
        if lightest <= 0 or not model.body_weldid[self.body]:
            raise InputError(f"load: {settings.body!r} must move, and keep some mass at min_mass")
        mass_range = settings.max_mass - settings.min_mass
        self.margin = RANGE_MARGIN * mass_range
        self._min_mass = settings.min_mass - min(self.margin, lightest / 2)
        self._max_mass = settings.max_mass + self.margin
        self._mass_step = mass_range / MASS_STEPS
        self._trial_mass = TRIAL_SHARE * MASS_STEPS * self._mass_step

    def apply(self, model: mujoco.MjModel, data: mujoco.MjData, state: Floats) -> None:
        """Give the model the load of this state."""
        mass = self.empty_mass + self._simulated_mass(state)
        if mass != model.body_mass[self.body]:
            model.body_mass[self.body] = mass
            mujoco.mj_setConst(model, data)

    def with_trial_mass(self, state: Floats) -> Floats:
        heavier = state.copy()
        heavier[self.slot] += self._trial_mass
        return heavier

    def update(self, start: Floats, estimate: Floats, forces: Floats, trial_forces: Floats) -> None:
        """Update the mass, and take out of the residual forces what a load in range explains.

        Args:
            start: The state that the prediction started from.
            estimate: The state at its end, whose mass is updated in place.
            forces: (channels,) residuals as forces, changed in place. While the load is changing,
                the forces that it affects become NaN, and so are not judged.
            trial_forces: (channels,) the effect of the trial mass, in the same form.
        """
        known = ~np.isnan(forces + trial_forces)
        signature = trial_forces[known]
        error_in_trials = float(forces[known] @ signature / (signature @ signature + 1e-12))
        simulated = self._simulated_mass(start)
        mass = simulated + error_in_trials * self._trial_mass
        mass = min(max(mass, self._min_mass), self._max_mass)

        forces -= trial_forces * (mass - simulated) / self._trial_mass
        if abs(mass - simulated) > CHANGE_THRESHOLD * self._trial_mass:
            estimate[self.slot] = mass
            forces[np.abs(trial_forces) > MIN_EFFECT_SHARE * np.abs(signature).max()] = np.nan
        else:
            estimate[self.slot] += TRACKING_GAIN * (mass - estimate[self.slot])

    def _simulated_mass(self, state: Floats) -> float:
        steps: int = round(state[self.slot] / self._mass_step)
        return self._mass_step * steps
