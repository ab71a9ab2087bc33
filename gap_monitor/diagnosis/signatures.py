"""Faults that are recognized by the pattern of the residuals, with no hypothesis to fit.

``errors`` are those of the nominal rerun against the baseline, not whitened.
"""

import numpy as np

from gap_monitor.checks.dynamics.baseline import Baseline
from gap_monitor.checks.dynamics.kernels import USUAL_ROUGHNESS
from gap_monitor.checks.results import Diagnosis
from gap_monitor.diagnosis.costs import costs_of
from gap_monitor.diagnosis.rerun import Rerun
from gap_monitor.twin.residuals import FORCE, POSITION, ROUGHNESS, TOTAL_EFFORT_RATE, TOTAL_SPEED
from gap_monitor.twin.robot import Robot
from gap_monitor.utils.jit import Floats

#: The pose has jumped if its errors on one horizon make up this share of the window's squared
#: errors. Real motion would show in the velocities too, and for longer.
MIN_JUMP_SHARE = 0.8
#: A sensor is noisy if its jitter is at least this many times its healthy jitter. A lower threshold
#: would mistake rough motion for noise.
MIN_NOISE_RATIO = 1.7
#: The noisy part's jitter ratio must be this many times that of any other part, because a robot
#: that shakes jitters everywhere.
MIN_NOISE_LEAD = 1.25
#: The noisy part's mean cost must be at least this share of the costliest part's. Otherwise the
#: fault is elsewhere.
MIN_NOISE_COST_SHARE = 0.5
#: Sensor noise is constant, unlike shaking. So the window is split into ``JITTER_PARTS`` segments,
#: and the jitter ratio is capped at ``MAX_OVER_CALMEST`` times that of the calmest segment.
JITTER_PARTS = 3
MAX_OVER_CALMEST = 1.3
#: A channel with less healthy roughness than this has no noise to compare with.
MIN_HEALTHY_ROUGHNESS = 1e-3
#: These diagnoses have no fit to give an interval, so its ends are the estimate times these
#: factors.
INTERVAL_FACTORS = (0.8, 1.25)


def pose_jump(robot: Robot, nominal: Rerun, errors: Floats) -> Diagnosis | None:
    """Diagnose a jump of the base's pose but not its velocity, as when localization corrects it."""
    if "base/position_x" not in robot.layout.index["state"]:
        return None
    squares = errors**2
    is_pose = np.array(
        [signal.name.startswith("base/") and signal.kind == POSITION for signal in robot.signals]
    )
    worst = int(squares[:, is_pose].sum(axis=1).argmax())
    if squares[worst, is_pose].sum() < MIN_JUMP_SHARE * squares.sum():
        return None
    jump = np.where(is_pose, np.nan_to_num(nominal.residual[worst]), 0.0)
    unit = robot.layout.units[int(np.where(is_pose, squares[worst], 0.0).argmax())]
    size = float(np.linalg.norm(jump[np.array(robot.layout.units) == unit]))
    share = float(squares[worst].sum() / squares.sum())
    return _unfitted("localization", "base", size, unit, share)


def noisy_sensor(
    robot: Robot, nominal: Rerun, baseline: Baseline, errors: Floats
) -> Diagnosis | None:
    """Diagnose a part whose sensor jitters far more than when healthy, and more than any other."""
    ratios = _jitter_ratios(baseline, nominal.features)
    # White noise is uncorrelated between horizons, so its first differences have a larger sum of
    # squares than the noise itself.
    is_white = (np.diff(errors, axis=0) ** 2).sum(axis=0) > (errors**2).sum(axis=0)
    ratios = np.where(is_white, ratios, np.minimum(ratios, 1.0))

    parts = np.array([signal.name.rpartition("/")[0] for signal in robot.signals])
    ratio_of_part = {}
    for part in dict.fromkeys(parts.tolist()):
        known = ratios[(parts == part) & ~np.isnan(ratios)]
        if len(known):
            ratio_of_part[part] = float(np.sqrt(np.median(known) * known.max()))
    noisiest = max(ratio_of_part, key=ratio_of_part.__getitem__, default="")
    if not noisiest:
        return None
    largest = float(np.nanmax(ratios[parts == noisiest], initial=0.0))
    others = [ratio for part, ratio in ratio_of_part.items() if part != noisiest]
    if largest < MIN_NOISE_RATIO or ratio_of_part[noisiest] < MIN_NOISE_LEAD * max([1.0, *others]):
        return None

    costs = costs_of(errors).sum(axis=0)
    cost_of_part = {part: costs[parts == part].mean() for part in ratio_of_part}
    if cost_of_part[noisiest] < MIN_NOISE_COST_SHARE * max(cost_of_part.values()):
        return None
    return _unfitted("sensor_noise", noisiest, largest, "", None)


def _jitter_ratios(baseline: Baseline, features: Floats) -> Floats:
    """Each channel's jitter over its healthy jitter, (channels,); NaN where that is not known."""
    terms = baseline.sigma_coefficients[:, USUAL_ROUGHNESS].T
    constant, per_speed, per_recent_speed, per_effort_rate = terms
    healthy = (
        constant
        + (per_speed + per_recent_speed) * features[..., TOTAL_SPEED]
        + per_effort_rate * features[..., TOTAL_EFFORT_RATE]
    )
    is_known = ~np.isnan(features[..., FORCE]) & (healthy > MIN_HEALTHY_ROUGHNESS)

    def sum_by_part(roughness: Floats) -> Floats:
        parts = np.array_split(np.where(is_known, roughness, 0.0), JITTER_PARTS)
        return np.array([part.sum(axis=0) for part in parts])

    observed, expected = sum_by_part(features[..., ROUGHNESS]), sum_by_part(healthy)
    by_part = (observed / np.where(expected > 0, expected, np.nan)) ** 2
    ratios: Floats = np.minimum(by_part.mean(axis=0), MAX_OVER_CALMEST * by_part.min(axis=0))
    return ratios


def _unfitted(cause: str, where: str, size: float, unit: str, share: float | None) -> Diagnosis:
    low, high = (factor * size for factor in INTERVAL_FACTORS)
    return Diagnosis(
        cause=cause, where=where, estimate=size, low=low, high=high, unit=unit, explained=share
    )
