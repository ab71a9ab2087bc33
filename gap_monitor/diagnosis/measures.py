"""Two yardsticks for a rerun's residuals: the unit's healthy self, and "nothing changes"."""

import numpy as np

from gap_monitor.checks.dynamics import kernels as detector
from gap_monitor.checks.dynamics.baseline import Baseline
from gap_monitor.checks.dynamics.regression import SHRINKAGE, healthy_force_and_sigma
from gap_monitor.diagnosis.fitting import Measure
from gap_monitor.diagnosis.window import Rerun
from gap_monitor.twin.residuals import (
    EFFORT,
    FORCE,
    POSITION,
    ROUGHNESS,
    TOTAL_EFFORT_RATE,
    TOTAL_SPEED,
    VELOCITY,
)
from gap_monitor.twin.robot import Robot
from gap_monitor.utils.jit import Floats

#: A twin whose error is this share of that of "nothing changes" errs by one spread.
GOOD_TWIN = 0.1
#: A twin whose errors against holding have a lower level than this is as good as twins get.
SMALL = 4.0


def against_healthy(healthy: Baseline, plain: Rerun, *, whitened: bool = True) -> Measure:
    """Forces beyond the healthy ones. Whitened, errors that usually come together count once."""
    usual, width = healthy_force_and_sigma(
        plain.features,
        plain.features[..., TOTAL_SPEED],
        healthy.force_coefficients,
        healthy.sigma_coefficients,
    )
    values, vectors = np.linalg.eigh(healthy.correlation)
    mixing = vectors / np.sqrt(np.maximum(values, 0) + SHRINKAGE) @ vectors.T
    mixing = mixing if whitened else np.eye(len(mixing))

    def measure(run: Rerun) -> Floats:
        own = run.features[..., FORCE]
        errors: Floats = np.nan_to_num((own - usual) / width) @ mixing
        if run.delay != plain.delay:
            # Much of the healthy force may be the unit's own delay, which this one replaces.
            along = np.nan_to_num((usual + 0 * own) / width) @ mixing
            errors -= along * np.clip((errors * along).sum() / ((along**2).sum() + 1e-12), -1, 0)
        return errors

    return measure


def against_holding(robot: Robot, plain: Rerun) -> Measure:
    """Residuals of positions and velocities. A channel that hardly moves counts for little."""
    known = ~np.isnan(plain.residual + plain.hold)
    hold = np.sqrt(np.where(known, plain.hold**2, 0).sum(axis=0) / np.maximum(known.sum(axis=0), 1))
    units = np.array(robot.layout.units)
    width = np.array(
        [max(own, 0.3 * hold[units == unit].max()) for own, unit in zip(hold, units, strict=True)]
    )
    judged = (
        (robot.kinds < EFFORT) & (width > 1e-9) & [bool(own.force_unit) for own in robot.signals]
    )
    # Where its velocity is measured, a position is largely the same news, and carries offsets too.
    second = (robot.kinds == POSITION) & np.isin(
        robot.dofs, robot.dofs[judged & (robot.kinds == VELOCITY) & known.any(axis=0)]
    )
    width = np.where(judged, GOOD_TWIN * width * (1 + second), np.nan)
    return lambda run: np.nan_to_num(run.residual / width)


def noise_ratios(healthy: Baseline, features: Floats) -> Floats:
    """Each channel's jitter over its healthy self's; NaN where that is not known.

    Noise is always there, unlike shaking, so this is the least of the window's thirds.
    """
    terms = healthy.sigma_coefficients[:, detector.USUAL_ROUGHNESS].T
    usual = (
        terms[0]
        + (terms[1] + terms[2]) * features[..., TOTAL_SPEED]
        + terms[3] * features[..., TOTAL_EFFORT_RATE]
    )
    known = ~np.isnan(features[..., FORCE]) & (usual > 1e-3)
    rough, usual = (
        np.array([third.sum(axis=0) for third in np.array_split(np.where(known, own, 0.0), 3)])
        for own in (features[..., ROUGHNESS], usual)
    )
    thirds = (rough / np.where(usual > 0, usual, np.nan)) ** 2
    ratios: Floats = np.minimum(thirds.mean(axis=0), 1.3 * thirds.min(axis=0))
    return ratios


def level(errors: Floats) -> float:
    """The mean square of the worst third of the channels that were compared."""
    counts = np.count_nonzero(errors, axis=0)
    means = np.sort((errors**2).sum(axis=0)[counts > 0] / counts[counts > 0])
    return float(means[-(len(means) // 3 + 1) :].mean()) if len(means) else 0.0
