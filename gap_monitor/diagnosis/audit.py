"""How the robot differs from the model as trained: a pure function of one window, no baseline."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from gap_monitor.checks.results import Diagnosis
from gap_monitor.config.schema import Config
from gap_monitor.diagnosis import of_robot
from gap_monitor.diagnosis.fitting import Fit, Fitter, Measure, cost_of
from gap_monitor.diagnosis.measures import GOOD_TWIN, SMALL, against_holding, level
from gap_monitor.diagnosis.ranking import best_fits, describe, granted
from gap_monitor.diagnosis.window import Window
from gap_monitor.twin.robot import Robot
from gap_monitor.utils.jit import Floats

#: The share of the cost that a delay must explain, and any other gap of what the delay leaves.
EXPLAINING, OTHER_EXPLAINING = 0.5, 0.7
#: Below this level of errors, no gap is looked for.
NEGLIGIBLE = 0.5
#: A delay alone must bring it below that of "nothing changes", or it stands in for something else.
HOLDING = 1 / GOOD_TWIN**2
#: Estimates that differ by less than this ratio are averaged, over at most this many windows.
AGREEING, POOLED = 1.5, 4
#: The share of its gain by which another cause must fit better to refute it.
MARGIN = 0.03
#: A known gap is gone once granting it makes the cost this many times worse.
REFUTED = 1.3


def audit(
    config: Config, robot: Robot, window: Window, known: Sequence[Diagnosis]
) -> list[Diagnosis]:
    """A delay and one other cause. A window that says nothing leaves the ``known`` ones."""
    fitter = Fitter(config, robot, window)
    measure = against_holding(robot, fitter.plain)
    before = measure(fitter.plain)
    found = _search(fitter, measure) if level(before) > NEGLIGIBLE else []
    found = [_pooled(cause, known) for cause in found]
    for hypothesis, sizes in granted(fitter, known):
        left = cost_of(fitter.errors(hypothesis, sizes, measure)) / max(cost_of(before), 1e-9)
        is_delay = hypothesis.cause == "command_delay"
        old = [gap for gap in known if gap.key == hypothesis.key]
        new = [gap for gap in found if (gap.cause == "command_delay") == is_delay]
        # One window does not swap a gap that still helps for one of another cause.
        kept = left < 1 and new[0].cause != hypothesis.cause if new else left <= REFUTED
        if old and kept:
            found = [gap for gap in found if gap not in new] + old
    return found


def _pooled(new: Diagnosis, known: Sequence[Diagnosis]) -> Diagnosis:
    """A standing gap is constant, so each window is one more look at the same size."""
    old = next((gap for gap in known if gap.key == new.key and gap.estimate), None)
    if not old or not 1 / AGREEING < new.sizes[0] / old.sizes[0] < AGREEING:
        return new
    looks = min(old.looks + 1, POOLED)
    then, now = (np.array([gap.estimate, gap.low, gap.high, *gap.sizes]) for gap in (old, new))
    estimate, low, high, *sizes = (then + (now - then) / looks).tolist()
    return replace(new, estimate=estimate, low=low, high=high, sizes=tuple(sizes), looks=looks)


def _search(fitter: Fitter, measure: Measure) -> list[Diagnosis]:
    before = measure(fitter.plain)
    guess = fitter.guess(of_robot.delay(fitter.config, fitter.robot), measure)
    delay = fitter.confirm(guess, measure)
    if level(delay.errors) > SMALL:
        delayed = fitter.granting(delay)
        others = _others(delayed)
        if delay.sizes[0] and (not others or _share(delay.errors, others[0]) < EXPLAINING):
            others = _others(fitter)  # The delay may have been standing in for something else.
        if others:
            # Each is fitted again beside the other, and must explain its share of what that leaves.
            rest = fitter.granting(others[0])
            again = rest.confirm(rest.guess(delay.hypothesis, measure), measure)
            delayed = fitter.granting(again)
            fit = min((delayed.confirm(own, measure) for own in others[:3]), key=lambda f: f.cost)
            left = measure(delayed.plain)
            convinces = _share(left, fit) >= OTHER_EXPLAINING and _is_notable(fit)
            if convinces and (others := _unless_bettered(delayed, fit, measure)):
                return _kept([again], measure(rest.plain)) + _kept(others, left)
    return _kept([delay], before) if level(delay.errors) < HOLDING else []


def _others(fitter: Fitter, *, standing: bool = True) -> list[Fit]:
    fits = best_fits(fitter, None, standing=standing)
    return [fit for fit in fits if fit.hypothesis.cause != "command_delay"]


def _unless_bettered(fitter: Fitter, fit: Fit, measure: Measure) -> list[Fit]:
    """It and its rivals. Nothing if friction or the like, which every unit has, fits better."""
    fits = [fitter.confirm(own, measure, 0) for own in _others(fitter, standing=False)[:4]]
    margin = MARGIN * (cost_of(measure(fitter.plain)) - fit.cost)
    return [] if any(own.cost < fit.cost - margin for own in fits) else [fit, *fits]


def _share(before: Floats, fit: Fit) -> float:
    return 1 - fit.cost / max(cost_of(before), 1e-9)


def _is_notable(fit: Fit) -> bool:
    return bool(fit.hypothesis.least and abs(fit.sizes[0]) >= fit.hypothesis.least)


def _kept(fits: Sequence[Fit], before: Floats) -> list[Diagnosis]:
    share = _share(before, fits[0])
    return [replace(describe(fits, before), explained=share)] * (
        share >= EXPLAINING and _is_notable(fits[0])
    )
