"""Faults that are recognized by the pattern of the residuals, with no hypothesis to fit."""

import numpy as np

from gap_monitor.checks.dynamics.kernels import OUTLIER, RAW_NOISE, USUAL_ROUGHNESS
from gap_monitor.checks.dynamics.rerun import Rerun
from gap_monitor.checks.dynamics.residual_model import ResidualModel
from gap_monitor.checks.results import Diagnosis
from gap_monitor.diagnosis.costs import costs_of
from gap_monitor.twin.feature_kernels import FORCE, ROUGHNESS
from gap_monitor.twin.residuals import EFFORT, POSITION
from gap_monitor.twin.robot import Robot
from gap_monitor.utils.jit import Flags, Floats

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


def pose_jump(robot: Robot, nominal: Rerun, model: ResidualModel) -> Diagnosis | None:
    """Diagnose a jump of the base's pose but not its velocity, as when localization corrects it."""
    if "base/position_x" not in robot.layout.index["state"]:
        return None
    squares = model.raw_errors(nominal.features) ** 2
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


def touch(robot: Robot, nominal: Rerun, model: ResidualModel) -> list[Diagnosis]:
    """The strongest force on a robot at rest, at the torque sensor that feels it most, if any.

    A twin whose stiffness is a guess cannot reproduce a touch, but a torque sensor shows it.
    """
    errors = model.raw_errors(nominal.features) * (robot.kinds == EFFORT)
    sample, c = np.unravel_index(np.abs(errors).argmax(), errors.shape)
    if abs(errors[sample, c]) < OUTLIER:
        return []
    force = errors[sample, c] * model.sigmas(nominal.features, RAW_NOISE)[sample, c]
    signal = robot.signals[c]
    size = float(-force)  # The joint pushes back.
    where = signal.name.rpartition("/")[0]
    return [_unfitted("external_force", where, size, signal.force_unit, None)]


def noisy_sensor(robot: Robot, nominal: Rerun, model: ResidualModel) -> Diagnosis | None:
    """Diagnose a part whose sensor jitters far more than when healthy, and more than any other."""
    ratios, errors = _jitter_ratios(model, nominal.features), model.raw_errors(nominal.features)
    # White noise is uncorrelated between horizons, so its first differences have a larger sum of
    # squares than the noise itself.
    is_white = (np.diff(errors, axis=0) ** 2).sum(axis=0) > (errors**2).sum(axis=0)
    # Noise is on every reading. A coarse sensor that steps now and then is smooth in between.
    is_white &= _is_mostly_rough(model, nominal.features)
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


def _is_mostly_rough(model: ResidualModel, features: Floats) -> Flags:
    """(channels,): whether most of a channel's samples are rougher than they are when healthy."""
    is_read = ~np.isnan(features[..., FORCE])
    is_rough = is_read & (features[..., ROUGHNESS] > model.sigmas(features, USUAL_ROUGHNESS))
    return np.asarray(2 * is_rough.sum(axis=0) > is_read.sum(axis=0))


def _jitter_ratios(model: ResidualModel, features: Floats) -> Floats:
    """Each channel's jitter over its healthy jitter, (channels,); NaN where that is not known."""
    healthy = model.sigmas(features, USUAL_ROUGHNESS)
    is_known = ~np.isnan(features[..., FORCE]) & (healthy > MIN_HEALTHY_ROUGHNESS)

    def sum_by_part(roughness: Floats) -> Floats:
        parts = np.array_split(np.where(is_known, roughness, 0.0), JITTER_PARTS)
        return np.array([part.sum(axis=0) for part in parts])

    observed, expected = sum_by_part(features[..., ROUGHNESS]), sum_by_part(healthy)
    by_part = (observed / np.where(expected > 0, expected, np.nan)) ** 2
    ratios: Floats = np.minimum(by_part.mean(axis=0), MAX_OVER_CALMEST * by_part.min(axis=0))
    return ratios


def _unfitted(cause: str, where: str, size: float, unit: str, share: float | None) -> Diagnosis:
    low, high = sorted(factor * size for factor in INTERVAL_FACTORS)
    return Diagnosis(
        cause=cause, where=where, estimate=size, low=low, high=high, unit=unit, explained=share
    )
