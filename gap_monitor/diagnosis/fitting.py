"""Fitting hypotheses to a window: ranked by their sensitivities, then confirmed by reruns."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from gap_monitor.config.schema import Config
from gap_monitor.diagnosis.hypothesis import Hypothesis
from gap_monitor.diagnosis.window import Rerun, Trial, Window, rerun
from gap_monitor.twin.physics import DivergedError
from gap_monitor.twin.robot import Robot
from gap_monitor.utils.jit import Floats

#: From a rerun to its errors in spreads, shaped (time, channel). Zero where nothing was compared.
Measure = Callable[[Rerun], Floats]
#: Spreads from which an error counts by its size, not by its square.
OUTLIER = 4.0
#: Hypotheses that are confirmed, at most; of one cause, at most; and reruns for each.
CONFIRMED, OF_ONE_CAUSE, ROUNDS = 7, 2, 3
#: One that promises less than this share of the best one's gain is not confirmed.
PROMISING = 0.4
BLOCKS = 6


class Fit(NamedTuple):
    hypothesis: Hypothesis
    sizes: Floats
    errors: Floats
    slopes: Floats  # Of the errors, for each size.

    @property
    def cost(self) -> float:
        return cost_of(self.errors)

    def interval(self) -> tuple[float, float]:
        """Of the estimate, from how far blocks of the window disagree, and never under a tenth."""
        estimate, count = self.hypothesis.estimated, len(self.sizes)
        if not self.hypothesis.probe:
            return np.nan, np.nan
        slopes = self.slopes * np.sqrt(_weights(self.errors))
        normal = np.linalg.pinv(slopes.reshape(count, -1) @ slopes.reshape(count, -1).T)
        pulls = (self.slopes * _weights(self.errors) * self.errors).sum(axis=2)
        blocks = np.array(
            [normal @ own.sum(axis=1) for own in np.array_split(pulls, BLOCKS, axis=1)]
        )
        reach = np.hypot(2.6 * np.sqrt(BLOCKS * blocks.var(axis=0, ddof=1)), 0.1 * self.sizes)
        ends = [
            estimate(np.clip(self.sizes + sign * step, *self.hypothesis.bounds))
            for step in np.diag(reach)
            for sign in (-1, 1)
        ]
        return min(ends), max(ends)


def costs_of(errors: Floats) -> Floats:
    costs: Floats = 2 * OUTLIER**2 * (np.sqrt(1 + (errors / OUTLIER) ** 2) - 1)
    return costs


def cost_of(errors: Floats) -> float:
    return float(costs_of(errors).sum())


def _weights(errors: Floats) -> Floats:
    weights: Floats = 1 / np.sqrt(1 + (errors / OUTLIER) ** 2)
    return weights


class Fitter:
    """Reruns one window, always with the gaps that are ``given``."""

    def __init__(
        self,
        config: Config,
        robot: Robot,
        window: Window,
        given: Sequence[tuple[Hypothesis, Floats]] = (),
    ) -> None:
        self.config, self.robot, self.window, self.given = config, robot, window, list(given)
        self.plain = self._run([])

    def within(self, window: Window) -> "Fitter":
        return Fitter(self.config, self.robot, window, self.given)

    def granting(self, fit: Fit) -> "Fitter":
        return Fitter(
            self.config, self.robot, self.window, [*self.given, (fit.hypothesis, fit.sizes)]
        )

    def _run(self, more: list[tuple[Hypothesis, Floats]]) -> Rerun:
        trial = Trial.of(self.robot, self.window)
        for hypothesis, sizes in (*self.given, *more):
            hypothesis.apply(trial, sizes)
        return rerun(self.config, trial, self.window)

    def errors(self, hypothesis: Hypothesis, sizes: Floats, measure: Measure) -> Floats:
        try:
            return measure(self._run([(hypothesis, sizes)]))
        except DivergedError:
            return np.full(self.plain.residual.shape, 1e6)

    def rank(self, hypotheses: Sequence[Hypothesis], measure: Measure) -> list[Fit]:
        """The most promising, each with errors that are only extrapolated."""
        before, kept = cost_of(measure(self.plain)), list[Fit]()
        fits = sorted((self.guess(own, measure) for own in hypotheses), key=lambda fit: fit.cost)
        for fit in fits:
            alike = sum(own.hypothesis.cause == fit.hypothesis.cause for own in kept)
            # One with a grid has been tried only coarsely, so promises less than it will keep.
            share = PROMISING / (2 if fit.hypothesis.grid else 1)
            if before - fit.cost > share * (before - fits[0].cost) and alike < OF_ONE_CAUSE:
                kept.append(fit)
        return kept[:CONFIRMED]

    def guess(self, hypothesis: Hypothesis, measure: Measure) -> Fit:
        plain, count = measure(self.plain), max(1, len(hypothesis.probe))
        if hypothesis.grid:
            tried = [(np.zeros(1), plain)]
            for size in hypothesis.grid:
                tried.append((np.array([size]), self.errors(hypothesis, np.array([size]), measure)))
            (sizes, errors), (other, there) = sorted(tried, key=lambda own: cost_of(own[1]))[:2]
            return Fit(hypothesis, sizes, errors, ((there - errors) / (other - sizes)[0])[None])
        steps = np.diag(hypothesis.probe)
        slopes = np.array(
            [(self.errors(hypothesis, own, measure) - plain) / own.sum() for own in steps]
        )
        return _stepped(Fit(hypothesis, np.zeros(count), plain, slopes))

    def knock(self, hypothesis: Hypothesis, measure: Measure) -> Fit:
        """A force that comes and goes. Each horizon starts afresh, so its effect does too."""
        steady, plain = self.guess(hypothesis, measure), measure(self.plain)
        rows = np.arange(len(plain))[:, None]
        start = Fit(replace(hypothesis, variant="knock"), 0 * steady.sizes, plain, steady.slopes)
        shapes = [
            np.exp(-0.5 * ((rows - centre) / (share * len(rows))) ** 2)
            for centre in np.linspace(0, len(rows) - 1, 11)
            for share in (0.1, 0.2, 0.4)
        ]
        shapes.append(_loudest_run(costs_of(plain).sum(axis=1))[:, None])
        fits = (_stepped(start._replace(slopes=steady.slopes * shape)) for shape in shapes)
        return min(fits, key=lambda fit: fit.cost)

    def confirm(self, start: Fit, measure: Measure, rounds: int = ROUNDS) -> Fit:
        """Secant steps from a guess, which may come from another window. The errors are real."""
        hypothesis = start.hypothesis
        best = start._replace(errors=self.errors(hypothesis, start.sizes, measure))
        if not hypothesis.probe:
            return best
        steps = np.diag(hypothesis.probe)
        slopes = [
            (self.errors(hypothesis, best.sizes + own, measure) - best.errors) / own.sum()
            for own in steps
        ]
        best, reach = best._replace(slopes=np.array(slopes)), 1.0
        for _ in range(rounds):
            step = reach * (_stepped(best).sizes - best.sizes)
            if (np.abs(step) < 0.03 * np.abs(best.sizes)).all() or not step.any():
                break
            errors = self.errors(hypothesis, best.sizes + step, measure)
            if len(step) == 1:
                best = best._replace(slopes=((errors - best.errors) / step[0])[None])
            if cost_of(errors) < best.cost:
                best = best._replace(sizes=best.sizes + step, errors=errors)
            else:
                reach /= 2
        return best


def _stepped(fit: Fit) -> Fit:
    """The robust least-squares step, were the errors linear in the sizes."""
    slopes, errors = fit.slopes.reshape(len(fit.sizes), -1), fit.errors.ravel()
    step: NDArray[np.floating[Any]] = np.zeros(len(fit.sizes))
    for _ in range(4):
        weighted = slopes * _weights(errors + step @ slopes)
        step = -np.linalg.lstsq(weighted @ slopes.T, weighted @ errors, rcond=1e-9)[0]
    sizes = np.clip(fit.sizes + step, *fit.hypothesis.bounds)
    return fit._replace(
        sizes=sizes, errors=(errors + (sizes - fit.sizes) @ slopes).reshape(fit.errors.shape)
    )


def _loudest_run(costs: Floats) -> Floats:
    """Ones on the rows around the highest cost that have a good part of it."""
    loud = costs > 0.25 * np.quantile(costs, 0.9)
    run = np.cumsum(~loud)
    ones: Floats = 1.0 * (loud & (run == run[costs.argmax()]))
    return ones
