"""Two ways to turn a rerun's residuals into errors in sigmas.

``against_baseline`` uses the robot's baseline. ``against_holding`` needs no baseline, and scales by
the residuals of *holding*: the prediction that nothing changes. Each is set up from the *nominal*
rerun, in which no hypothesis is tried.
"""

from collections.abc import Callable

import numpy as np

from gap_monitor.checks.dynamics.baseline import Baseline
from gap_monitor.checks.dynamics.regression import SHRINKAGE, healthy_force_and_sigma
from gap_monitor.diagnosis.rerun import Rerun
from gap_monitor.twin.residuals import EFFORT, FORCE, POSITION, TOTAL_SPEED, VELOCITY
from gap_monitor.twin.robot import Robot
from gap_monitor.utils.jit import Floats

#: A function from a rerun to its errors, shaped (horizons, channels), which are zero where nothing
#: was compared.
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
_TINY = 1e-12  # Keeps a projection on a zero vector finite.


def against_baseline(baseline: Baseline, nominal: Rerun, *, whitened: bool = True) -> Weighting:
    """A weighting whose errors are the residual forces minus the baseline's, in healthy sigmas.

    If ``whitened``, the errors are decorrelated, so that errors that usually come together count
    once.
    """
    healthy_force, sigma = healthy_force_and_sigma(
        nominal.features,
        nominal.features[..., TOTAL_SPEED],
        baseline.force_coefficients,
        baseline.sigma_coefficients,
    )
    correlation = baseline.correlation
    whitening = _inverse_square_root(correlation) if whitened else np.eye(len(correlation))

    def errors_of(run: Rerun) -> Floats:
        force = run.features[..., FORCE]
        errors: Floats = np.nan_to_num((force - healthy_force) / sigma) @ whitening
        if run.command_delay != nominal.command_delay:
            # Much of the healthy force may come from the robot's usual delay, which a rerun with
            # another delay already accounts for. So give back the share of it that fits best.
            subtracted = np.where(np.isfinite(force), healthy_force, np.nan)
            direction = np.nan_to_num(subtracted / sigma) @ whitening
            projection = (errors * direction).sum() / ((direction**2).sum() + _TINY)
            errors -= direction * np.clip(projection, -1, 0)
        return errors

    return errors_of


def _inverse_square_root(correlation: Floats) -> Floats:
    eigenvalues, eigenvectors = np.linalg.eigh(correlation)
    root: Floats = eigenvectors / np.sqrt(np.maximum(eigenvalues, 0) + SHRINKAGE) @ eigenvectors.T
    return root


def against_holding(robot: Robot, nominal: Rerun) -> Weighting:
    """A weighting that divides the position and velocity residuals by those of a good twin."""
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
    sigma = np.where(is_judged, GOOD_TWIN_SHARE * motion * widening, np.nan)
    return lambda run: np.nan_to_num(run.residual / sigma)
