"""Why the residual has changed: a pure function of one window."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from gap_monitor.checks.dynamics.baseline import Baseline, FittedGap
from gap_monitor.checks.results import Diagnosis
from gap_monitor.config.schema import Config
from gap_monitor.diagnosis import signatures
from gap_monitor.diagnosis.fitting import Fit, Fitter, cost_of, costs_of
from gap_monitor.diagnosis.measures import (
    SMALL,
    against_healthy,
    against_holding,
    level,
)
from gap_monitor.diagnosis.ranking import (
    HEALTHY_COST,
    best_fits,
    describe,
    explained,
    granted,
    yardstick,
)
from gap_monitor.diagnosis.window import Window
from gap_monitor.signals.time import SECOND, nanoseconds
from gap_monitor.twin.robot import Robot
from gap_monitor.utils.jit import Floats

#: The share of the excess that must be explained: by one cause; by that of a brief change; by a
#: push, which is never as steady as its hypothesis; and by two causes.
EXPLAINING, BRIEFLY_EXPLAINING, KNOCK_EXPLAINS, TWO_EXPLAIN = 0.7, 0.9, 0.6, 0.85
#: And the cost must fall by this much.
SIGNIFICANT = 30.0
#: s. A change that is over within this is a knock.
BRIEF = 0.6


def explain_change(
    config: Config,
    robot: Robot,
    window: Window,
    healthy: Baseline,
    known: Sequence[FittedGap],
    *,
    over: bool,
) -> list[Diagnosis]:
    """One cause, two if one is not enough, or none.

    ``known`` are the unit's standing gaps, and ``over`` says that the change has already passed.
    """
    fitter = Fitter(config, robot, window)
    errors = against_healthy(healthy, fitter.plain, whitened=False)(fitter.plain)
    if leap := signatures.leap(fitter, errors):
        return [leap]
    fitter = fitter.within(_under_the_fault(fitter, errors))
    brief = over or fitter.window.seconds < BRIEF
    noise = signatures.noise(fitter, healthy, errors)
    given = granted(fitter, known)
    fitter = Fitter(config, robot, fitter.window, given) if given else fitter
    # With the standing gaps in the twin, the healthy residual, which is mostly theirs, is gone.
    usual = None if given else healthy

    fitter, fits = _search(fitter, usual, brief=brief)
    before = yardstick(fitter, usual)(fitter.plain)
    share = explained(before, fits[0].errors) if fits else 0.0
    if not brief:
        if noise and share < EXPLAINING:
            return [noise]
        if 0.25 < share < TWO_EXPLAIN and (pair := _pair(fitter, usual, fits, share)):
            return pair
    if not fits or not _convinces(fits, before, brief=brief):
        return []
    best = fits[0].hypothesis
    if (
        not usual
        and best.cause.startswith("sensor")
        and (abs(fits[0].sizes) < 1.2 * abs(best.probe[0])).all()
    ):
        return []  # With no healthy self to go by, any sensor is that far off.
    cause = describe(fits, before)
    if cause.cause == "command_delay" and usual:  # Its total includes the unit's own.
        total = fitter.confirm(fits[0], against_holding(robot, fitter.plain))
        whole = describe([total], before)
        cause = replace(cause, estimate=whole.estimate, low=whole.low, high=whole.high)
    return [cause]


def _search(fitter: Fitter, healthy: Baseline | None, *, brief: bool) -> tuple[Fitter, list[Fit]]:
    """The fits, and the part of the window that they are of."""
    errors = yardstick(fitter, healthy)(fitter.plain)
    if not healthy and level(errors) <= SMALL:
        return fitter, []
    costs = costs_of(errors).sum(axis=1)
    has_passed = bool(costs[-len(costs) // 4 :].mean() < 0.1 * costs.mean())
    fits = best_fits(fitter, healthy, knocks=brief or has_passed)
    if fits and fits[0].hypothesis.cause == "sensor_drift":
        # A step in mid-window looks like a drift too, but does not go on growing.
        ticks, rate = fitter.window.ticks, fits[0].hypothesis.estimated
        late = fitter.within(fitter.window.between(ticks[len(ticks) // 2], ticks[-1]))
        again = late.confirm(fits[0], yardstick(late, healthy))
        if abs(rate(again.sizes)) < 0.5 * abs(rate(fits[0].sizes)):
            return late, best_fits(late, healthy)
    return fitter, fits


def _convinces(fits: list[Fit], before: Floats, *, brief: bool) -> bool:
    best, share = fits[0], explained(before, fits[0].errors)
    if cost_of(before) - best.cost < SIGNIFICANT:
        return False
    if best.hypothesis.cause == "external_force":
        return share >= KNOCK_EXPLAINS
    if not brief:
        return share >= EXPLAINING
    # Almost anything can be fitted to a moment's knock, so it must be sound and far ahead of one.
    if _is_slight(best) or np.isin(best.sizes, best.hypothesis.bounds).any():
        return False
    pushes = [explained(before, f.errors) for f in fits if f.hypothesis.cause == "external_force"]
    return share >= min(max(max(pushes, default=1.0) + 0.4, EXPLAINING), BRIEFLY_EXPLAINING)


def _is_slight(fit: Fit) -> bool:
    """Whether any unit might have that much."""
    return bool(abs(fit.sizes[0]) < (fit.hypothesis.least or 0))


def _pair(
    fitter: Fitter, healthy: Baseline | None, first: list[Fit], share: float
) -> list[Diagnosis]:
    """The best cause of what ``first`` leaves, and the best of those again beside it."""
    measure = yardstick(fitter, healthy)
    second = best_fits(fitter.granting(first[0]), healthy)
    second = [fit for fit in second if fit.hypothesis.cause != first[0].hypothesis.cause]
    both = explained(measure(fitter.plain), second[0].errors) if second else 0.0
    if both < max(TWO_EXPLAIN, share + 0.15):
        return []
    if explained(first[0].errors, second[0].errors) < EXPLAINING:
        return []
    if _is_slight(first[0]) or _is_slight(second[0]):
        return []
    alone = fitter.granting(second[0])
    again = sorted((alone.confirm(fit, measure) for fit in first[:3]), key=lambda fit: fit.cost)
    causes = describe(again, measure(alone.plain)), describe(second, first[0].errors)
    return [replace(cause, explained=both) for cause in causes]


def _under_the_fault(fitter: Fitter, errors: Floats) -> Window:
    """Without the healthy time before it and after it, and without its first jolt."""
    times, costs = fitter.plain.times, costs_of(errors)
    usual = np.count_nonzero(errors, axis=0) * HEALTHY_COST
    loud = costs.sum(axis=0) >= min(1.0, (costs.sum(axis=0) / (usual + 1e-9)).max()) * usual
    energy = costs[:, loud].sum(axis=1)

    def above(limit: float) -> Floats:
        return np.concatenate([[0.0], np.cumsum(np.minimum(energy, 3 * energy.mean()) - limit)])

    quiet = 0.25 * energy.mean()
    healthy = np.clip(2 * HEALTHY_COST * loud.sum(), quiet, 0.6 * energy.mean())
    first = int(above(healthy)[: (len(times) + 1) // 2].argmin())
    last = first + int(above(quiet)[first:].argmax()) - 1
    if last - first < 5:
        first, last = max(0, first - 1), min(len(times) - 1, max(last, first + 4))
    # What follows the last large error belongs to the fault too, unless that was only brief.
    brief = times[last] - times[first] < min(nanoseconds(BRIEF), (times[-1] - times[first]) // 2)
    return fitter.window.between(times[first], times[last] if brief else times[-1] + SECOND)
