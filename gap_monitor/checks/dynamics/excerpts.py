"""The short stretches of healthy data that a twin is calibrated on, and its errors on them."""

from collections.abc import Sequence

import numpy as np

from gap_monitor.checks.dynamics.baseline import MIN_SECONDS
from gap_monitor.checks.dynamics.rerun import Rerun, rerun
from gap_monitor.checks.dynamics.sampling import Sampling, is_moving
from gap_monitor.config.schema import Config
from gap_monitor.twin.feature_kernels import BIAS_FORCE, CONSTANT
from gap_monitor.twin.identification.shooting import Shooting
from gap_monitor.twin.parameters.scenario import Scenario, Window
from gap_monitor.twin.physics import DivergedError
from gap_monitor.twin.predictor import Detail
from gap_monitor.twin.residuals import EFFORT
from gap_monitor.twin.robot import Robot
from gap_monitor.utils.jit import Flags, Floats

#: The calibration's time grows in proportion to this.
MAX_EXCERPTS = 6


def choose_excerpts(config: Config, robot: Robot, windows: Sequence[Window]) -> list[Window]:
    """Stretches that are spread over the robot's motion. None if it has hardly moved.

    Fast motion shows inertia and delay, and slow motion friction. So a stretch counts by the root
    of its speed.
    """
    length = ExcerptShooting.HORIZONS * Sampling(config).stride
    stretches = [
        window.between(ticks[0], ticks[-1])
        for window in windows
        for ticks in np.array_split(window.ticks, max(1, len(window.ticks) // length))
    ]
    velocities = [np.array([*map(robot.velocities, stretch.states)]) for stretch in stretches]
    in_motion = [v[1:][is_moving(v[1:], v[:-1])] for v in velocities]
    if 2 * sum(map(len, in_motion)) < MIN_SECONDS * config.rate:
        return []
    totals = np.cumsum([np.sqrt(np.abs(v).sum(axis=1)).sum() for v in in_motion])
    chosen = totals.searchsorted((np.arange(MAX_EXCERPTS) + 0.5) / MAX_EXCERPTS * totals[-1])
    return [stretches[index] for index in np.unique(chosen)]


class ExcerptShooting(Shooting):
    """Reruns of the step twin on ``excerpts``. Making one raises ``DivergedError``."""

    HORIZONS = 30

    def __init__(self, config: Config, robot: Robot, excerpts: Sequence[Window]) -> None:
        super().__init__(config)
        self._excerpts, self._stride = excerpts, Sampling(config).stride
        runs = self.reruns(robot)
        #: All excerpts in a row, with the model's values.
        self.nominal = Rerun._make(map(np.concatenate, zip(*runs, strict=True)))
        self.window_of_row = np.repeat(np.arange(len(runs)), [len(run.times) for run in runs])
        self.log_of_window = np.zeros(len(runs), np.int64)
        is_judged = (robot.kinds < EFFORT) & [bool(s.force_unit) for s in robot.signals]
        self.is_compared: Flags = ~np.isnan(self.nominal.residual) & is_judged

        # The baseline's regression takes up a steady force and an error in gravity. Left in, they
        # would be lowered by inertia that the robot does not have. Rotors are to explain them.
        is_taken_up = self.is_compared[..., None] & (robot.actuation.rotors is None)
        steady = np.nan_to_num(self.nominal.features[..., [CONSTANT, BIAS_FORCE]])
        self._patterns = (steady * is_taken_up).swapaxes(0, 1)  # (channels, samples, 2)
        self._inverses = np.linalg.pinv(self._patterns)

    def errors(self, robot: Robot, *, half_timestep: bool = False) -> Floats:
        config = self._config_for(robot, half_timestep=half_timestep)
        try:
            runs = self._reruns(config, robot, Detail.COMPARISON)
        except DivergedError:
            return np.full(self.is_compared.shape, np.nan)
        errors = np.nan_to_num(np.concatenate([run.residual for run in runs])).T[..., None]
        errors -= self._patterns @ (self._inverses @ errors)
        return np.where(self.is_compared, errors[..., 0].T, np.nan)

    def reruns(self, robot: Robot) -> list[Rerun]:
        """One for each excerpt, with all features. Raises ``DivergedError``."""
        return self._reruns(self._config, robot, Detail.ALL_FEATURES)

    def _reruns(self, config: Config, robot: Robot, detail: Detail) -> list[Rerun]:
        return [
            rerun(config, Scenario.of(robot, window), window, self._stride, detail)
            for window in self._excerpts
        ]
