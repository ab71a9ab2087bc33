"""Whether a baseline of rest still applies: it does until the robot is told to move."""

from dataclasses import dataclass

import numpy as np

from gap_monitor.checks.dynamics.alarm import MIN_HOLD
from gap_monitor.checks.dynamics.baseline import Baseline
from gap_monitor.checks.dynamics.channels import ChannelTraits
from gap_monitor.checks.dynamics.estimator import RECENT
from gap_monitor.checks.dynamics.sampling import Sampling
from gap_monitor.twin.feature_kernels import FORCE, TOTAL_EFFORT_RATE, TOTAL_SPEED
from gap_monitor.utils.jit import Floats
from gap_monitor.utils.state import ComponentState

#: The commands stand still while they change at most this many times as fast as in the baseline.
RATE_MARGIN = 2.0


@dataclass
class RestState(ComponentState):
    #: (channels,): the mean residual forces while the commands last stood still; NaN before.
    forces: Floats
    commanded: float = 0.0  # N m by which the commanded efforts have changed since.
    answering_for: float = 0.0  # s for which the commands may still be answering a touch.
    has_ended: bool = False


class Rest:
    """A policy answers a touch, so changing commands alone do not end the rest.

    A model's error is no larger than the change of the commanded effort that brings it out. The
    rest ends once that change could account for the change of the residual forces.
    """

    def __init__(self, sampling: Sampling, traits: ChannelTraits) -> None:
        self._period, self._memory = sampling.period, sampling.memories[RECENT]
        self._traits = traits
        self.state = RestState(np.full(len(traits.vectors), np.nan))

    def step(self, features: Floats, baseline: Baseline, *, is_alarmed: bool) -> None:
        """Take in a sample (channels, features)."""
        state, forces = self.state, features[:, FORCE]
        speed, effort_rate = features[0, [TOTAL_SPEED, TOTAL_EFFORT_RATE]]
        state.answering_for = MIN_HOLD if is_alarmed else state.answering_for - self._period
        if self._traits.has_wheels and speed > baseline.residuals.top_speed:
            state.has_ended = True  # A drive's commands are speeds, not efforts.
        elif effort_rate <= RATE_MARGIN * baseline.top_effort_rate + 1e-9:
            averaged = forces + self._memory * (state.forces - forces)
            state.forces[:] = np.where(np.isnan(averaged), forces, averaged)
            state.commanded *= self._memory
        elif state.answering_for <= 0:
            state.commanded += float(effort_rate) * self._period
            is_force = ~self._traits.disagreements(baseline.residuals.is_modelled)
            felt = np.fmax.reduce(np.abs(forces - state.forces)[is_force], initial=0.0)
            state.has_ended = bool(state.commanded > felt)
