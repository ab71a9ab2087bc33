"""Why the residuals have left the baseline: a pure function of the data since the change."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from gap_monitor.checks.dynamics.baseline import Baseline
from gap_monitor.checks.dynamics.calibrated_robot import calibrated_robot
from gap_monitor.checks.dynamics.rerun import Rerun
from gap_monitor.checks.dynamics.sampling import MIN_MOVING_SPEED, Sampling
from gap_monitor.checks.results import Diagnosis
from gap_monitor.config.schema import Config
from gap_monitor.diagnosis.costs import costs_of, explained_share
from gap_monitor.diagnosis.fault_onset import fault_onset
from gap_monitor.diagnosis.fitting import ChangeFitter, HypothesisFit
from gap_monitor.diagnosis.naming import (
    EARLY_GAIN,
    SOME_SHARE,
    SURE_SHARE,
    Evidence,
    as_push,
    earned_name,
)
from gap_monitor.diagnosis.ranking import best_fits
from gap_monitor.diagnosis.short_cut import sure_fits
from gap_monitor.diagnosis.signatures import noisy_sensor, pose_jump, touch
from gap_monitor.signals.time import SECOND
from gap_monitor.twin.feature_kernels import TOTAL_SPEED
from gap_monitor.twin.parameters.scenario import Window
from gap_monitor.twin.robot import Robot

#: The change has passed if the mean cost in the window's last quarter is under this share of the
#: whole window's.
PASSED_COST_SHARE = 0.1
#: This many of the best fits for the first of two causes are fitted again with the second.
_REFITTED = 3


def explain_change(
    config: Config,
    robot: Robot,
    window: Window,
    baseline: Baseline,
    *,
    is_over: bool,
    begun_by: int = 0,
    is_from_start: bool = False,
    incumbent: Diagnosis | None = None,
) -> list[Diagnosis]:
    """Diagnose the change in ``window``: one cause, two if one is not enough, or none.

    ``is_over`` says that the change has already passed. The data before ``begun_by``, in ns, may be
    healthy. ``is_from_start`` says that the change may have been there since the run began.
    ``incumbent`` is a cause of which an earlier window has made sure.
    """
    twin = calibrated_robot(config, robot, baseline.calibration)
    fitter = ChangeFitter(config, twin, window, baseline.residuals)
    fitter.is_from_start = is_from_start
    if jump := pose_jump(twin, _each_horizon(fitter), baseline.residuals):
        return [jump]
    # The time after a burst stays in the window: a fault that lasts must show there too, if it can.
    errors, end = fitter.weighting.undiscounted(fitter.nominal), int(window.ticks[-1])
    onset = fault_onset(fitter.nominal.times, errors, begun_by)
    fitter = fitter.between(onset, end)
    fitter.change_seconds = min(window.seconds, (end - min(onset, begun_by)) / SECOND)
    has_faded = _has_faded(fitter)
    noise = [] if has_faded else _noise(fitter, baseline)
    is_at_rest = not twin.base and (baseline.is_of_rest or _is_at_rest(fitter))
    if is_at_rest and (is_over or not _is_steady(fitter)):
        pushes = best_fits(fitter, only=lambda h: h.cause == "external_force", with_impulses=True)
        return (
            as_push(Evidence(fitter), pushes, is_at_rest=True)
            or (noise if not is_over else [])
            or touch(twin, fitter.nominal, baseline.residuals)
        )
    return _explain_by_fitting(fitter, noise, incumbent, has_passed=is_over or has_faded)


def _explain_by_fitting(
    fitter: ChangeFitter, noise: list[Diagnosis], incumbent: Diagnosis | None, *, has_passed: bool
) -> list[Diagnosis]:
    """``noise`` is the diagnosis of a noisy sensor, if any. It holds unless a hypothesis fits."""
    with_impulses = has_passed or Evidence(fitter).is_early
    sure = sure_fits(fitter, incumbent, has_passed=has_passed)
    fits = sure or best_fits(fitter, with_impulses=with_impulses)
    if fits and fits[0].cause == "sensor_drift":
        fitter, fits = _without_mimicked_drift(fitter, fits)
    evidence = Evidence(fitter)
    named = earned_name(evidence, fits)
    is_named = bool(named) and named[0].cause != "unknown"
    leaves_much = bool(fits) and not sure and evidence.share(fits[0]) < SURE_SHARE
    is_tied = bool(named and named[0].rivals) and evidence.gain(fits[0]) >= EARLY_GAIN
    if has_passed and not is_named and not is_tied:
        # What comes and goes is a push, unless a fault that shows in bursts fits well.
        fits = [fit for fit in fits if fit.cause != "external_force" or fit.hypothesis.is_impulse]
        return as_push(evidence, fits) or ([] if named else noise)
    if leaves_much and not evidence.is_early and (pair := _two_causes(fitter, fits)):
        return pair
    return named or noise


def _noise(fitter: ChangeFitter, baseline: Baseline) -> list[Diagnosis]:
    noise = noisy_sensor(fitter.robot, _each_horizon(fitter), baseline.residuals)
    return [noise] if noise else []


def _each_horizon(fitter: ChangeFitter) -> Rerun:
    """The samples of the nominal rerun whose horizons do not overlap."""
    step = fitter.config.horizon_ticks // Sampling(fitter.config).stride
    return Rerun._make(array[::step] for array in fitter.nominal)


def _has_faded(fitter: ChangeFitter) -> bool:
    costs = costs_of(fitter.weighting.undiscounted(fitter.nominal)).sum(axis=1)
    return bool(np.array_split(costs, 4)[-1].mean() < PASSED_COST_SHARE * costs.mean())


def _is_at_rest(fitter: ChangeFitter) -> bool:
    speeds = np.nan_to_num(fitter.nominal.features[:, 0, TOTAL_SPEED])
    return bool(np.median(speeds) < MIN_MOVING_SPEED)


def _is_steady(fitter: ChangeFitter) -> bool:
    errors = fitter.weighting.undiscounted(fitter.nominal)
    return explained_share(errors, errors - np.median(errors, axis=0)) >= SURE_SHARE


def _without_mimicked_drift(
    fitter: ChangeFitter, fits: list[HypothesisFit]
) -> tuple[ChangeFitter, list[HypothesisFit]]:
    """A step in mid-window looks like a drift too, but the second half shows no growth."""
    ticks = fitter.window.ticks
    second_half = fitter.between(ticks[len(ticks) // 2], ticks[-1])
    late_drift = second_half.refine(fits[0], second_half.weighting)
    if abs(late_drift.estimate) < abs(fits[0].estimate) / 2:
        second_half.change_seconds = second_half.window.seconds
        return second_half, best_fits(second_half)
    return fitter, fits


def _two_causes(fitter: ChangeFitter, first_fits: Sequence[HypothesisFit]) -> list[Diagnosis]:
    """Explain the change by two causes, or return an empty list if no pair is convincing.

    The second cause is the best fit to the errors that the first leaves. Each must then earn its
    name with the other in the twin, and together they must leave next to nothing.
    """
    first, whole = first_fits[0], Evidence(fitter)
    if whole.share(first) < SOME_SHARE or first.hypothesis.is_impulse:
        return []
    with_first = fitter.assuming(first)
    second_fits = [fit for fit in best_fits(with_first) if fit.cause != first.cause]
    if not second_fits or (share := whole.share(second_fits[0])) < SURE_SHARE:
        return []
    if Evidence(with_first).gain(second_fits[0]) < EARLY_GAIN:
        return []
    with_second = fitter.assuming(second_fits[0])
    refitted = [with_second.refine(fit, with_second.weighting) for fit in first_fits[:_REFITTED]]
    refitted.sort(key=lambda fit: fit.cost)
    pair = [
        *earned_name(Evidence(with_second), refitted),
        *earned_name(Evidence(with_first), second_fits),
    ]
    is_named = len(pair) == 2 and all(diagnosis.cause != "unknown" for diagnosis in pair)
    return [replace(diagnosis, explained=share) for diagnosis in pair] if is_named else []
