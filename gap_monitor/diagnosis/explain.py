"""Why the residuals have left the baseline: a pure function of one window."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from gap_monitor.checks.dynamics.baseline import Baseline, FittedGap
from gap_monitor.checks.results import Diagnosis
from gap_monitor.config.schema import Config
from gap_monitor.diagnosis.candidates import as_assumed
from gap_monitor.diagnosis.costs import costs_of, error_level, explained_share, total_cost
from gap_monitor.diagnosis.fault_span import BRIEF_TIME, fault_span
from gap_monitor.diagnosis.fitting import HypothesisFit, WindowFitter
from gap_monitor.diagnosis.ranking import best_fits, describe
from gap_monitor.diagnosis.signatures import noisy_sensor, pose_jump
from gap_monitor.diagnosis.weighting import GOOD_TWIN_LEVEL, against_baseline, against_holding
from gap_monitor.twin.parameters.scenario import Window
from gap_monitor.twin.robot import Robot
from gap_monitor.utils.jit import Floats

# The shares below are of the cost beyond a healthy robot's (see ``explained_share``). Raising such
# a threshold leaves more changes ``unknown``, and lowering it names more wrong causes.

#: The share that a cause must explain. A push needs less: it is never as steady as its hypothesis.
MIN_SHARE = 0.7
MIN_PUSH_SHARE = 0.6
#: Almost any hypothesis can be fitted to a brief impulse. So a cause other than a push must explain
#: a share of a brief change that is ``LEAD_OVER_PUSH`` above the best push's, or that reaches
#: ``SURE_BRIEF_SHARE``.
LEAD_OVER_PUSH = 0.4
SURE_BRIEF_SHARE = 0.9
#: The cost, in squared sigmas, by which a cause must lower the errors. Less can be chance.
MIN_GAIN = 30.0

#: A second cause is looked for if the first explains between ``MIN_FIRST_SHARE`` and
#: ``MIN_PAIR_SHARE``. The two together must explain at least ``MIN_PAIR_SHARE``.
MIN_FIRST_SHARE = 0.25
MIN_PAIR_SHARE = 0.85
#: The second cause must add this much to the explained share, since any further parameter adds a
#: little.
MIN_SECOND_SHARE = 0.15
#: This many of the best fits for the first cause are fitted again with the second cause in the
#: twin.
REFITTED = 3

#: The window is split into ``WINDOW_PARTS`` parts. The change has passed if the last part's mean
#: cost is under ``PASSED_COST_SHARE`` of the whole window's. An impulse is then tried too.
WINDOW_PARTS = 4
PASSED_COST_SHARE = 0.1
#: A drift is real if a fit to the window's second half gives at least this share of the drift rate.
MIN_LATE_DRIFT_SHARE = 0.5
#: With no baseline, a sensor error under this many times its hypothesis's step
#: (``Hypothesis.steps``) is taken as ordinary, and is not reported.
ORDINARY_SENSOR_STEPS = 1.2


def explain_change(
    config: Config,
    robot: Robot,
    window: Window,
    baseline: Baseline,
    standing_gaps: Sequence[FittedGap],
    *,
    is_over: bool,
) -> list[Diagnosis]:
    """Diagnose the change in ``window``: one cause, two if one is not enough, or none.

    ``is_over`` says that the change has already passed.
    """
    fitter = WindowFitter(config, robot, window)
    errors = against_baseline(baseline, fitter.nominal, whitened=False)(fitter.nominal)
    if jump := pose_jump(robot, fitter.nominal, errors):
        return [jump]
    fitter = fitter.between(*fault_span(fitter.nominal.times, errors))
    is_brief = is_over or fitter.window.seconds < BRIEF_TIME
    noise = noisy_sensor(robot, fitter.nominal, baseline, errors)
    if assumed := as_assumed(fitter, standing_gaps):
        # The baseline's healthy force is mostly that of these gaps. With them in the twin it is
        # gone, so the baseline no longer applies.
        return _best_explanation(fitter.assuming(*assumed), None, noise, is_brief=is_brief)
    return _best_explanation(fitter, baseline, noise, is_brief=is_brief)


def _best_explanation(
    fitter: WindowFitter, baseline: Baseline | None, noise: Diagnosis | None, *, is_brief: bool
) -> list[Diagnosis]:
    """The diagnoses that best explain the fitter's window; empty if none is convincing.

    ``noise`` is the diagnosis of a noisy sensor, if any. It is returned only if no hypothesis
    explains enough.
    """
    fitter, fits = _search(fitter, baseline, is_brief=is_brief)
    before = fitter.weighting(baseline)(fitter.nominal)
    share = explained_share(before, fits[0].errors) if fits else 0.0
    if not is_brief and noise and share < MIN_SHARE:
        return [noise]
    may_be_two = not is_brief and MIN_FIRST_SHARE < share < MIN_PAIR_SHARE
    if may_be_two and (pair := _two_causes(fitter, baseline, fits, share)):
        return pair
    if not fits or not _is_convincing(fits, before, is_brief=is_brief):
        return []
    if not baseline and _is_ordinary_sensor_error(fits[0]):
        return []
    diagnosis = describe(fits, before)
    if diagnosis.cause == "command_delay" and baseline:
        # The baseline hides the delay that the robot always had, and the alert gives the total.
        total = describe(
            [fitter.refine(fits[0], against_holding(fitter.robot, fitter.nominal))], before
        )
        diagnosis = replace(diagnosis, estimate=total.estimate, low=total.low, high=total.high)
    return [diagnosis]


def _search(
    fitter: WindowFitter, baseline: Baseline | None, *, is_brief: bool
) -> tuple[WindowFitter, list[HypothesisFit]]:
    """The part of the window that was fitted, and the best fits to it."""
    errors = fitter.weighting(baseline)(fitter.nominal)
    if not baseline and error_level(errors) <= GOOD_TWIN_LEVEL:
        return fitter, []
    costs = costs_of(errors).sum(axis=1)
    last_part = costs[-len(costs) // WINDOW_PARTS :]
    has_passed = bool(last_part.mean() < PASSED_COST_SHARE * costs.mean())
    fits = best_fits(fitter, baseline, with_impulses=is_brief or has_passed)
    if fits and fits[0].cause == "sensor_drift":
        # A step in mid-window looks like a drift too, but does not go on growing.
        ticks = fitter.window.ticks
        second_half = fitter.between(ticks[len(ticks) // 2], ticks[-1])
        late_drift = second_half.refine(fits[0], second_half.weighting(baseline))
        if abs(late_drift.estimate) < MIN_LATE_DRIFT_SHARE * abs(fits[0].estimate):
            return second_half, best_fits(second_half, baseline)
    return fitter, fits


def _is_convincing(fits: Sequence[HypothesisFit], before: Floats, *, is_brief: bool) -> bool:
    """Whether the first fit is good enough to be named."""
    best = fits[0]
    share = explained_share(before, best.errors)
    if total_cost(before) - best.cost < MIN_GAIN:
        return False
    if best.cause == "external_force":
        return share >= MIN_PUSH_SHARE
    if not is_brief:
        return share >= MIN_SHARE
    is_at_bound = np.isin(best.parameters, best.hypothesis.bounds).any()
    if _is_slight(best) or is_at_bound:
        return False
    pushes = [fit for fit in fits if fit.cause == "external_force"]
    push_share = max((explained_share(before, push.errors) for push in pushes), default=1.0)
    return share >= min(max(push_share + LEAD_OVER_PUSH, MIN_SHARE), SURE_BRIEF_SHARE)


def _is_slight(fit: HypothesisFit) -> bool:
    """Whether the fitted gap is so small that any healthy robot might have it."""
    return bool(np.linalg.norm(fit.parameters) < (fit.hypothesis.min_notable or 0))


def _is_ordinary_sensor_error(fit: HypothesisFit) -> bool:
    if not fit.cause.startswith("sensor"):
        return False
    return bool((abs(fit.parameters) < ORDINARY_SENSOR_STEPS * abs(fit.hypothesis.steps[0])).all())


def _two_causes(
    fitter: WindowFitter,
    baseline: Baseline | None,
    first_fits: Sequence[HypothesisFit],
    first_share: float,
) -> list[Diagnosis]:
    """Explain the change by two causes, or return an empty list if no pair is convincing.

    The second cause is the best fit to the errors that the first leaves. The first is then refitted
    with the second in the twin.
    """
    weighting, first = fitter.weighting(baseline), first_fits[0]
    second_fits = best_fits(fitter.assuming(first), baseline)
    second_fits = [fit for fit in second_fits if fit.cause != first.cause]
    if not second_fits:
        return []
    second = second_fits[0]
    pair_share = explained_share(weighting(fitter.nominal), second.errors)
    if pair_share < max(MIN_PAIR_SHARE, first_share + MIN_SECOND_SHARE):
        return []
    if explained_share(first.errors, second.errors) < MIN_SHARE:
        return []
    if _is_slight(first) or _is_slight(second):
        return []
    with_second = fitter.assuming(second)
    refitted = [with_second.refine(fit, weighting) for fit in first_fits[:REFITTED]]
    refitted.sort(key=lambda fit: fit.cost)
    pair = describe(refitted, weighting(with_second.nominal)), describe(second_fits, first.errors)
    return [replace(diagnosis, explained=pair_share) for diagnosis in pair]
