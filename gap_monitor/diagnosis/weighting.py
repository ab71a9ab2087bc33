"""Two ways to turn a rerun's residuals into errors in sigmas.

``AgainstBaseline`` uses the robot's baseline. ``against_holding`` needs no baseline, and scales by
the residuals of *holding*: the prediction that nothing changes. Each is set up from the *nominal*
rerun, in which no hypothesis is tried.
"""

from collections.abc import Callable

import numpy as np

from gap_monitor.checks.dynamics.kernels import BANDS, EXCESS
from gap_monitor.checks.dynamics.rerun import Rerun
from gap_monitor.checks.dynamics.residual_model import ResidualModel
from gap_monitor.checks.dynamics.stored_arrays import SMALLEST
from gap_monitor.twin.feature_kernels import (
    ACCELERATION,
    FORCE,
    FRICTION_SIGN,
    INERTIAL_FORCE,
    LOADED_FRICTION,
    SPEED,
    STEADY,
)
from gap_monitor.twin.residuals import EFFORT, POSITION, VELOCITY
from gap_monitor.twin.robot import Robot
from gap_monitor.utils.jit import Floats

#: A function from a rerun to its errors. They have a row for each sample, and start with a column
#: for each channel. They are zero where nothing was compared.
Weighting = Callable[[Rerun], Floats]

#: In ``against_holding``, one sigma is this share of the rms hold error. A good twin's error is
#: about that large.
GOOD_TWIN_SHARE = 0.1
#: Up to this ``error_level`` under ``against_holding``, which is two sigmas squared, a twin counts
#: as good.
GOOD_TWIN_LEVEL = 4.0
#: A channel's motion (its rms hold error) is floored at this share of the largest among channels of
#: the same unit, so that a channel which hardly moves counts for little.
MIN_MOTION_SHARE = 0.3
#: The least motion, in a channel's own unit, for which the channel is judged.
MIN_MOTION = 1e-9
#: A position's sigma is this many times as wide where its velocity is measured: it is then largely
#: the same information, and carries offsets too.
REDUNDANT_POSITION_FACTOR = 2

_OF_THE_RUN = [FORCE, SPEED, FRICTION_SIGN, ACCELERATION, LOADED_FRICTION]


class AgainstBaseline:
    """The detector's own measure: the excess forces, in healthy sigmas.

    The errors are (samples, 2 channels): the slow band, and then the fast one.
    What a healthy run's shifts could explain is discounted, so that the squares sum to the
    likelihood with those shifts integrated out. Errors that usually come together count once.
    """

    def __init__(self, model: ResidualModel, low_pass_gain: float, nominal: Rerun) -> None:
        self._model, self._gain = model, low_pass_gain
        self._nominal, self._force_gains = nominal.features, nominal.force_gains + SMALLEST
        accelerations, forces = np.nan_to_num(self._nominal[..., [ACCELERATION, INERTIAL_FORCE]]).T
        self._inertias = (accelerations * forces).sum(axis=1) / (
            (accelerations**2).sum(axis=1) + SMALLEST
        )
        rise = _rise(np.isnan(nominal.features[:, 0, STEADY]), low_pass_gain)
        self._rise = np.repeat(np.column_stack([rise, rise > 0]), len(model.noise), axis=1)
        regressors = self._rows(nominal)[..., :EXCESS] * self._rise[..., None]
        variances, axes = np.linalg.eigh(model.covariance * model.sample_weights[:, None, None])
        effects = regressors.swapaxes(0, 1) @ (axes * np.sqrt(np.maximum(variances, 0))[:, None])
        #: (rows, samples, shifts): the patterns that shifts make, and how much of each is theirs.
        self._patterns, sizes, _ = np.linalg.svd(effects, full_matrices=False)
        self._discounts = 1 - 1 / np.hypot(1, sizes)
        directions = self._discounted(regressors)
        norms = np.sqrt(np.square(directions).sum(axis=0) + 1 / model.fault_variances)
        self._directions = directions * np.sqrt(model.sample_weights)[:, None] / norms
        #: How many samples one independent observation takes.
        self.correlated_samples = 1 / float(
            model.sample_weights[np.flatnonzero(model.is_modelled)].mean()
        )

    def __call__(self, run: Rerun) -> Floats:
        excesses = self.undiscounted(run)
        discounted = self._discounted(excesses[..., None])[..., 0] * (excesses != 0)
        bands = zip(np.hsplit(discounted, BANDS), self._model.whitenings, strict=True)
        return np.hstack([errors @ whitening * (errors != 0) for errors, whitening in bands])

    def statistics(self, errors: Floats) -> Floats:
        """(rows, regressors): the detector's statistics over a whole window, in sigmas."""
        return np.asarray((self._directions * errors[..., None]).sum(axis=0))

    def highest_statistic(self, errors: Floats) -> float:
        return float(np.abs(self.statistics(errors)).max())

    def _discounted(self, signals: Floats) -> Floats:
        """``signals`` (samples, rows, n), less what a healthy run's shifts account for."""
        by_channel = signals.swapaxes(0, 1)
        shares = self._discounts[..., None] * (self._patterns.swapaxes(1, 2) @ by_channel)
        return np.asarray((by_channel - self._patterns @ shares).swapaxes(0, 1))

    def undiscounted(self, run: Rerun) -> Floats:
        """The errors as they are before that, each of which depends only on the past.

        A lighter or softer twin turns the same noise into a smaller force. That is undone, or a
        weak motor would always fit better than a load.
        """
        as_nominal = np.tile(self._force_gains / (run.force_gains + SMALLEST), BANDS)
        return np.asarray(self._rows(run)[..., EXCESS] * self._rise * as_nominal)

    def _rows(self, run: Rerun) -> Floats:
        """Only the force and the motion are taken from ``run``.

        No hypothesis may gain by widening the sigmas, or by changing the model's masses under the
        baseline's coefficients.
        """
        features = self._nominal.copy()
        features[..., _OF_THE_RUN] = run.features[..., _OF_THE_RUN]
        faster = features[..., ACCELERATION] - self._nominal[..., ACCELERATION]
        features[..., INERTIAL_FORCE] += self._inertias * faster
        features[np.isnan(features).any(axis=2), FORCE] = np.nan
        return self._model.rows(features, self._gain)


def _rise(is_restart: Floats, gain: float) -> Floats:
    """(samples,): how far the low-pass filter has risen since its last restart, from 0 to 1."""
    index = np.arange(len(is_restart))
    count = index - np.maximum.accumulate(np.where(is_restart, index, -1))
    return np.asarray(1 - (1 + count * gain) * (1 - gain) ** count)


def against_holding(robot: Robot, nominal: Rerun) -> Weighting:
    """A weighting that divides the position and velocity residuals by those of a good twin."""
    sigmas = good_twin_errors(robot, nominal)
    return lambda run: np.nan_to_num(run.residual / sigmas)


def good_twin_errors(robot: Robot, nominal: Rerun) -> Floats:
    """(channels,): the rms residual that a good twin would have. NaN where none is judged."""
    is_compared = ~np.isnan(nominal.residual + nominal.hold_residual)
    squares = np.where(is_compared, nominal.hold_residual**2, 0).sum(axis=0)
    hold_rms = np.sqrt(squares / np.maximum(is_compared.sum(axis=0), 1))
    units = np.array(robot.layout.units)
    liveliest = np.array([hold_rms[units == unit].max() for unit in units])
    motion = np.maximum(hold_rms, MIN_MOTION_SHARE * liveliest)

    has_force = np.array([bool(signal.force_unit) for signal in robot.signals])
    is_judged = (robot.kinds < EFFORT) & (motion > MIN_MOTION) & has_force
    has_velocity = is_judged & (robot.kinds == VELOCITY) & is_compared.any(axis=0)
    is_redundant = (robot.kinds == POSITION) & np.isin(robot.dofs, robot.dofs[has_velocity])
    widening = np.where(is_redundant, REDUNDANT_POSITION_FACTOR, 1)
    return np.where(is_judged, GOOD_TWIN_SHARE * motion * widening, np.nan)
