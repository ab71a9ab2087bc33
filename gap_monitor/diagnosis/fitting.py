"""Fitting one hypothesis to a window: a linear guess, then steps that real reruns confirm."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from gap_monitor.checks.dynamics.baseline import Baseline
from gap_monitor.config.schema import Config
from gap_monitor.diagnosis.costs import costs_of, robust_weights, total_cost
from gap_monitor.diagnosis.rerun import Rerun, rerun
from gap_monitor.diagnosis.weighting import Weighting, against_baseline, against_holding
from gap_monitor.twin.parameters.hypothesis import Hypothesis, Variant
from gap_monitor.twin.parameters.scenario import Scenario, Window
from gap_monitor.twin.physics import DivergedError
from gap_monitor.twin.robot import Robot
from gap_monitor.utils.jit import Floats

#: Steps that ``refine`` tries at most. Each costs a rerun.
MAX_ITERATIONS = 3
#: ``refine`` stops once a step is under this share of each parameter, which is well within the
#: confidence interval.
CONVERGED_STEP = 0.03
#: Rounds of reweighting in one linear step.
REWEIGHTING_ROUNDS = 4
#: Singular values under this share of the largest are dropped. They belong to parameters that the
#: window does not constrain.
SINGULAR_CUTOFF = 1e-9
#: Every error of a rerun that diverged is set to this many sigmas, so that its fit ranks last.
DIVERGED_ERROR = 1e6

#: A confidence interval is estimated from the scatter between this many blocks of the window.
INTERVAL_BLOCKS = 6
#: The interval's half-width, in standard errors: Student's t for 95% with five degrees of freedom,
#: rounded.
INTERVAL_T = 2.6
#: This share of each parameter is added to its half-width in quadrature, for systematic errors that
#: all blocks share.
SYSTEMATIC_SHARE = 0.1

#: An impulse is tried as a Gaussian pulse centred on each of ``PULSE_CENTRES`` times. The pulses'
#: standard deviations are ``PULSE_SIGMAS``, as shares of the window's length.
PULSE_CENTRES = 11
PULSE_SIGMAS = (0.1, 0.2, 0.4)
#: An impulse is also tried as a rectangular pulse around the costliest horizon. That pulse extends
#: as far as the cost exceeds ``BURST_SHARE`` times the ``BURST_QUANTILE`` quantile of all horizons'
#: costs.
BURST_SHARE = 0.25
BURST_QUANTILE = 0.9


class AssumedGap(NamedTuple):
    """A hypothesis that is put into the twin with fixed parameters."""

    hypothesis: Hypothesis
    parameters: Floats


class HypothesisFit(NamedTuple):
    """A hypothesis with its fitted parameters, and the errors that remain with them."""

    hypothesis: Hypothesis
    parameters: Floats
    errors: Floats  # (horizons, channels), with those parameters.
    jacobian: Floats  # (parameters, horizons, channels), of the errors.

    @property
    def cause(self) -> str:
        return self.hypothesis.cause

    @property
    def cost(self) -> float:
        return total_cost(self.errors)

    @property
    def estimate(self) -> float:
        return self.hypothesis.estimate(self.parameters)

    def interval(self) -> tuple[float, float]:
        """The confidence interval of ``estimate``; NaN if the hypothesis has no ``steps``.

        Errors are correlated in time, so the width comes from the scatter between blocks of the
        window.
        """
        if not self.hypothesis.steps:
            return np.nan, np.nan
        weights = robust_weights(self.errors)
        weighted = (self.jacobian * np.sqrt(weights)).reshape(len(self.parameters), -1)
        covariance = np.linalg.pinv(weighted @ weighted.T)
        gradients = (self.jacobian * weights * self.errors).sum(axis=2)  # (parameters, horizons)
        blocks = np.array_split(gradients, INTERVAL_BLOCKS, axis=1)
        shifts = np.array([covariance @ block.sum(axis=1) for block in blocks])
        standard_errors = np.sqrt(INTERVAL_BLOCKS * shifts.var(axis=0, ddof=1))
        half_widths = np.hypot(INTERVAL_T * standard_errors, SYSTEMATIC_SHARE * self.parameters)
        ends = [
            self.hypothesis.estimate(
                np.clip(self.parameters + sign * (step + doubt), *self.hypothesis.bounds)
            )
            for step in np.diag(half_widths)
            for sign, doubt in zip((-1, 1), self.hypothesis.doubt, strict=True)
        ]
        return min(ends), max(ends)


class WindowFitter:
    """Fits hypotheses to one window by rerunning the twin, always with the ``assumed`` gaps in it.

    ``nominal`` is the rerun with only the assumed gaps. The constructor raises ``DivergedError`` if
    that rerun diverges.
    """

    def __init__(
        self, config: Config, robot: Robot, window: Window, assumed: Sequence[AssumedGap] = ()
    ) -> None:
        self.config = config
        self.robot = robot
        self.window = window
        self._assumed = tuple(assumed)
        self.nominal = self._rerun()

    def between(self, start: int, end: int) -> "WindowFitter":
        """A fitter for the part of the window from ``start`` to ``end``, in ns."""
        return WindowFitter(self.config, self.robot, self.window.between(start, end), self._assumed)

    def assuming(self, *gaps: AssumedGap | HypothesisFit) -> "WindowFitter":
        more = [AssumedGap(gap.hypothesis, gap.parameters) for gap in gaps]
        return WindowFitter(self.config, self.robot, self.window, [*self._assumed, *more])

    def weighting(self, baseline: Baseline | None) -> Weighting:
        """The weighting ``against_baseline`` if there is a baseline, else ``against_holding``."""
        if baseline:
            return against_baseline(baseline, self.nominal)
        return against_holding(self.robot, self.nominal)

    def errors(self, hypothesis: Hypothesis, parameters: Floats, weighting: Weighting) -> Floats:
        try:
            return weighting(self._rerun(AssumedGap(hypothesis, parameters)))
        except DivergedError:
            return np.full(self.nominal.residual.shape, DIVERGED_ERROR)

    def guess(self, hypothesis: Hypothesis, weighting: Weighting) -> HypothesisFit:
        """A first, rough fit of ``hypothesis``: the best point of its grid.

        With no grid, it is one Gauss-Newton step from zero, whose errors are extrapolated linearly
        and not confirmed by a rerun.
        """
        zeros, errors = np.zeros(hypothesis.parameter_count), weighting(self.nominal)
        if not hypothesis.grid:
            jacobian = self._jacobian(hypothesis, zeros, errors, weighting)
            return _gauss_newton_step(HypothesisFit(hypothesis, zeros, errors, jacobian))
        points = [zeros, *(np.array([value]) for value in hypothesis.grid)]
        outcomes = [errors, *(self.errors(hypothesis, point, weighting) for point in points[1:])]
        best, second = sorted(range(len(points)), key=lambda i: total_cost(outcomes[i]))[:2]
        slope = (outcomes[second] - outcomes[best]) / (points[second] - points[best])[0]
        return HypothesisFit(hypothesis, points[best], outcomes[best], slope[None])

    def guess_impulse(self, push: Hypothesis, weighting: Weighting) -> HypothesisFit:
        """Fit the force ``push`` as an impulse, by trying several pulse shapes in time.

        Each horizon starts afresh from the readings, so the effect of such a force is that of a
        steady one times its shape in time. No shape needs a rerun of its own.
        """
        steady, errors = self.guess(push, weighting), weighting(self.nominal)
        impulse, zeros = replace(push, variant=Variant.IMPULSE), np.zeros(push.parameter_count)
        fits = (
            _gauss_newton_step(
                HypothesisFit(impulse, zeros, errors, steady.jacobian * shape[:, None])
            )
            for shape in _pulse_shapes(errors)
        )
        return min(fits, key=lambda fit: fit.cost)

    def refine(
        self, start: HypothesisFit, weighting: Weighting, iterations: int = MAX_ITERATIONS
    ) -> HypothesisFit:
        """Refine the fit ``start`` by damped Gauss-Newton steps.

        ``start`` may have been fitted to another window. The result's errors come from a real
        rerun.

        With one parameter this is the secant method. With more, the first Jacobian is kept.
        """
        hypothesis = start.hypothesis
        best = start._replace(errors=self.errors(hypothesis, start.parameters, weighting))
        if not hypothesis.steps:
            return best
        jacobian = self._jacobian(hypothesis, best.parameters, best.errors, weighting)
        best = best._replace(jacobian=jacobian)
        step_length = 1.0
        for _ in range(iterations):
            step = step_length * (_gauss_newton_step(best).parameters - best.parameters)
            if (np.abs(step) < CONVERGED_STEP * np.abs(best.parameters)).all() or not step.any():
                break
            errors = self.errors(hypothesis, best.parameters + step, weighting)
            if len(step) == 1:
                best = best._replace(jacobian=((errors - best.errors) / step[0])[None])
            if total_cost(errors) < best.cost:
                best = best._replace(parameters=best.parameters + step, errors=errors)
            else:
                step_length /= 2
        return best

    def _jacobian(
        self, hypothesis: Hypothesis, parameters: Floats, errors: Floats, weighting: Weighting
    ) -> Floats:
        """The forward-difference Jacobian at ``parameters``, where the errors are ``errors``."""
        derivatives = [
            (self.errors(hypothesis, parameters + step, weighting) - errors) / step.sum()
            for step in np.diag(hypothesis.steps)
        ]
        return np.array(derivatives)

    def _rerun(self, *tried: AssumedGap) -> Rerun:
        scenario = Scenario.of(self.robot, self.window)
        for hypothesis, parameters in (*self._assumed, *tried):
            hypothesis.apply(scenario, parameters)
        return rerun(self.config, scenario, self.window)


def _gauss_newton_step(fit: HypothesisFit) -> HypothesisFit:
    """The best fit within the bounds, if the errors were linear in the parameters."""
    jacobian, errors = fit.jacobian.reshape(len(fit.parameters), -1), fit.errors.ravel()
    step: NDArray[np.floating[Any]] = np.zeros(len(fit.parameters))
    for _ in range(REWEIGHTING_ROUNDS):
        weighted = jacobian * robust_weights(errors + step @ jacobian)
        step = -np.linalg.lstsq(weighted @ jacobian.T, weighted @ errors, rcond=SINGULAR_CUTOFF)[0]
    parameters = np.clip(fit.parameters + step, *fit.hypothesis.bounds)
    extrapolated = errors + (parameters - fit.parameters) @ jacobian
    return fit._replace(parameters=parameters, errors=extrapolated.reshape(fit.errors.shape))


def _pulse_shapes(errors: Floats) -> list[Floats]:
    """The pulse shapes in time that an impulse is tried with, each (horizons,) with a peak of 1."""
    count = len(errors)
    shapes = [
        np.exp(-0.5 * ((np.arange(count) - centre) / (sigma * count)) ** 2)
        for centre in np.linspace(0, count - 1, PULSE_CENTRES)
        for sigma in PULSE_SIGMAS
    ]
    costs = costs_of(errors).sum(axis=1)
    is_high = costs > BURST_SHARE * np.quantile(costs, BURST_QUANTILE)
    burst_number = np.cumsum(~is_high)
    in_worst_burst = is_high & (burst_number == burst_number[costs.argmax()])
    return [*shapes, in_worst_burst.astype(float)]
