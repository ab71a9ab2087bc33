"""Fitting one hypothesis to a window: a linear guess, then steps that real reruns confirm."""

import copy
from typing import Any, NamedTuple, TypeVar

import numpy as np
from numpy.typing import NDArray

from gap_monitor.checks.dynamics.rerun import Rerun, rerun
from gap_monitor.checks.dynamics.residual_model import ResidualModel
from gap_monitor.checks.dynamics.sampling import Sampling
from gap_monitor.config.schema import Config
from gap_monitor.diagnosis.costs import Loss, LossOfUnknownScale
from gap_monitor.diagnosis.weighting import AgainstBaseline, Weighting, against_holding
from gap_monitor.twin.parameters.hypothesis import Hypothesis, Variant
from gap_monitor.twin.parameters.scenario import Scenario, Window
from gap_monitor.twin.physics import DivergedError
from gap_monitor.twin.predictor import Detail
from gap_monitor.twin.robot import Robot
from gap_monitor.utils.jit import Floats

#: Steps that ``refine`` tries at most. Each costs a rerun.
MAX_ITERATIONS = 4
#: ``refine`` stops once a step promises under this share of the gain so far, which is well within
#: the lead that a cause needs over its rivals.
CONVERGED_SHARE = 0.005
#: Friction and saturation leave plateaus in the cost. So a fit of one parameter ends by trying a
#: fault that is this many times as large.
PLATEAU_FACTOR = 1.5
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

#: In a fit to part of the window, each parameter keeps this share of the whole's information.
ANCHOR_SHARE = 0.01
#: The share of its strength at which a motor is also tried outright.
FAILED_STRENGTH = 0.25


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
    loss: Loss

    @property
    def cause(self) -> str:
        return self.hypothesis.cause

    @property
    def cost(self) -> float:
        return self.loss.total(self.errors)

    @property
    def estimate(self) -> float:
        return self.hypothesis.estimate(self.parameters)

    @property
    def is_notable(self) -> bool:
        """Whether it is worth a standing alert, even if all that is in doubt is taken off it."""
        min_notable, (below, above) = self.hypothesis.min_notable, self.hypothesis.doubt
        if self.stiffens and (self.parameters >= self.hypothesis.bounds[1]).any():
            return False  # No gain is high enough, so the robot has another kind of controller.
        certain = self.parameters - np.clip(self.parameters, -above, below)
        return bool(min_notable and np.linalg.norm(certain) >= min_notable)

    @property
    def stiffens(self) -> bool:
        """Whether it makes a motor stronger, or a servo stiffer."""
        return self.cause in ("actuator_strength", "gains") and self.estimate > 1

    def held_out_errors(self) -> Floats:
        """The errors in each quarter of the window, with parameters fitted to the other three."""
        if not self.hypothesis.steps:
            return self.errors
        errors, quarters = self.errors.copy(), np.arange(len(self.errors)) * 4 // len(self.errors)
        # Data that hardly constrain a parameter must not send it far off.
        anchor = ANCHOR_SHARE * np.square(self.jacobian).sum(axis=(1, 2))
        for unseen in (quarters == quarter for quarter in range(4)):
            seen = self._replace(errors=self.errors[~unseen], jacobian=self.jacobian[:, ~unseen])
            step = gauss_newton_step(seen, anchor).parameters - self.parameters
            errors[unseen] += np.tensordot(step, self.jacobian[:, unseen], 1)
        return errors

    def has_significant_size(self) -> bool:
        """Whether the interval of the fault's size excludes that there is no fault."""
        if not self.hypothesis.steps:
            return True
        low, high = self.interval()
        no_fault = self.hypothesis.estimate(np.zeros_like(self.parameters))
        is_limit = bool(self.hypothesis.grid)
        return is_limit or not low <= no_fault <= high

    def interval(self) -> tuple[float, float]:
        """The confidence interval of ``estimate``; NaN if the hypothesis has no ``steps``.

        Errors are correlated in time, so the width comes from the scatter between blocks of the
        window.
        """
        if not self.hypothesis.steps:
            return np.nan, np.nan
        weights = self.loss.weights(self.errors)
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


Fitter = TypeVar("Fitter", bound="WindowFitter")


class WindowFitter:
    """Fits hypotheses to one window by rerunning the twin. It needs no baseline.

    ``nominal`` is the rerun with only the gaps that it is ``assuming``, and ``weighting`` is set up
    from that, and gives it the ``nominal_errors``. Making a fitter raises ``DivergedError`` if that
    rerun diverges.
    """

    #: Whether it looks for a change from the healthy robot, and not for a standing gap.
    seeks_change = False
    #: Whether candidates may be screened on a part of the window, and how many of one cause pass.
    may_be_shortened = True
    max_refined_of_cause = 2
    #: Whether the mistakes of a first run are tried on every joint, and not only on the worst.
    suspects_all_joints = False
    loss = Loss()
    _detail = Detail.COMPARISON

    def __init__(self, config: Config, robot: Robot, window: Window) -> None:
        self.config = config
        self.robot = robot
        self.window = window
        self._assumed: tuple[AssumedGap, ...] = ()
        self._stride = Sampling(config).stride if self.seeks_change else config.horizon_ticks
        self._prepare()

    def _prepare(self) -> None:
        self._run_nominal()
        self.nominal_errors = self.weighting(self.nominal)

    def _run_nominal(self) -> None:
        self.nominal = self.rerun()
        self.weighting = against_holding(self.robot, self.nominal)

    def between(self: Fitter, start: int, end: int, following: Rerun | None = None) -> Fitter:
        """A fitter for the part of the window from ``start`` to ``end``, in ns.

        Its twin starts from the live twin's estimate, or else from that of the rerun ``following``.
        """
        fitter = copy.copy(self)
        fitter.window = self.window.between(start, end)
        if following is not None:
            fitter.window.states[0] = following.estimates[following.times.searchsorted(start)]
        fitter._prepare()
        return fitter

    def assuming(self: Fitter, *gaps: AssumedGap | HypothesisFit) -> Fitter:
        fitter = copy.copy(self)
        fitter._assumed += tuple(AssumedGap(gap.hypothesis, gap.parameters) for gap in gaps)
        fitter._prepare()
        return fitter

    def _without_gap(self, weighting: Weighting) -> Floats:
        return self.nominal_errors if weighting is self.weighting else weighting(self.nominal)

    def errors(self, hypothesis: Hypothesis, parameters: Floats, weighting: Weighting) -> Floats:
        try:
            return weighting(self.rerun(AssumedGap(hypothesis, parameters)))
        except DivergedError:
            return np.full_like(weighting(self.nominal), DIVERGED_ERROR)

    def guess(self, hypothesis: Hypothesis, weighting: Weighting) -> HypothesisFit:
        """A first, rough fit of ``hypothesis``: the best point of its grid.

        With no grid, it is one Gauss-Newton step from zero, whose errors are extrapolated linearly
        and not confirmed by a rerun.
        """
        zeros, errors = np.zeros(hypothesis.parameter_count), self._without_gap(weighting)
        if not hypothesis.grid:
            jacobian = self._jacobian(hypothesis, zeros, errors, weighting)
            return gauss_newton_step(HypothesisFit(hypothesis, zeros, errors, jacobian, self.loss))
        points = [zeros, *(np.array([value]) for value in hypothesis.grid)]
        outcomes = [errors, *(self.errors(hypothesis, point, weighting) for point in points[1:])]
        best, second = sorted(range(len(points)), key=lambda i: self.loss.total(outcomes[i]))[:2]
        slope = (outcomes[second] - outcomes[best]) / (points[second] - points[best])[0]
        return HypothesisFit(hypothesis, points[best], outcomes[best], slope[None], self.loss)

    def refine(
        self, start: HypothesisFit, weighting: Weighting, iterations: int = MAX_ITERATIONS
    ) -> HypothesisFit:
        """``improve`` the fit ``start``, which may be a guess or be from another window."""
        errors = self.errors(start.hypothesis, start.parameters, weighting)
        return self.improve(start._replace(errors=errors), weighting, iterations)

    def improve(
        self, best: HypothesisFit, weighting: Weighting, iterations: int = MAX_ITERATIONS
    ) -> HypothesisFit:
        """Take damped Gauss-Newton steps from ``best``, whose errors are from a real rerun.

        So are the result's. With one parameter this is the secant method. With more, the first
        Jacobian is kept.
        """
        hypothesis = best.hypothesis
        if not hypothesis.steps:
            return best
        jacobian = self._jacobian(hypothesis, best.parameters, best.errors, weighting)
        best = best._replace(jacobian=jacobian)
        step_length, nominal_cost = 1.0, self.loss.total(self._without_gap(weighting))
        for _ in range(iterations):
            linear = gauss_newton_step(best)
            if best.cost - linear.cost <= CONVERGED_SHARE * max(nominal_cost - best.cost, 0.0):
                break
            step = step_length * (linear.parameters - best.parameters)
            errors = self.errors(hypothesis, best.parameters + step, weighting)
            if len(step) == 1:
                best = best._replace(jacobian=((errors - best.errors) / step[0])[None])
            if self.loss.total(errors) < best.cost:
                best = best._replace(parameters=best.parameters + step, errors=errors)
            else:
                step_length /= 2
        if hypothesis.parameter_count == 1 and iterations > 1:
            farther = np.clip(PLATEAU_FACTOR * best.parameters, *hypothesis.bounds)
            beyond = best._replace(
                parameters=farther, errors=self.errors(hypothesis, farther, weighting)
            )
            if beyond.cost < best.cost:
                return self.improve(beyond, weighting, iterations // 2)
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

    def rerun(self, *tried: AssumedGap, detail: Detail | None = None) -> Rerun:
        scenario = Scenario.of(self.robot, self.window)
        for hypothesis, parameters in (*self._assumed, *tried):
            hypothesis.apply(scenario, parameters)
        return rerun(self.config, scenario, self.window, self._stride, detail or self._detail)


class ChangeFitter(WindowFitter):
    """A fitter that judges by the baseline's ``model``. ``robot`` is the calibrated one."""

    seeks_change = True
    loss = LossOfUnknownScale()
    _detail = Detail.MOTION
    weighting: AgainstBaseline

    def __init__(self, config: Config, robot: Robot, window: Window, model: ResidualModel) -> None:
        self.model = model
        self.change_seconds = window.seconds  # Also for the fitter of a part of the window.
        self.is_from_start = False  # Whether the change may have been there since the run began.
        super().__init__(config, robot, window)

    def guess(self, hypothesis: Hypothesis, weighting: Weighting) -> HypothesisFit:
        """A motor that has all but failed is too far from a healthy one for a linear guess."""
        guess = super().guess(hypothesis, weighting)
        if hypothesis.cause != "actuator_strength" or hypothesis.variant is not Variant.NONE:
            return guess
        failed = np.log([FAILED_STRENGTH]).clip(*hypothesis.bounds)
        gross = guess._replace(parameters=failed, errors=self.errors(hypothesis, failed, weighting))
        return min(guess, gross, key=lambda fit: fit.cost)

    def _run_nominal(self) -> None:
        self.nominal = self.rerun(detail=Detail.ALL_FEATURES)
        gain = Sampling(self.config).low_pass_gain
        self.weighting = AgainstBaseline(self.model, gain, self.nominal)


def gauss_newton_step(fit: HypothesisFit, damping: Floats | float = 0.0) -> HypothesisFit:
    """The best fit within the bounds, if the errors were linear in the parameters.

    ``damping`` is added to the diagonal of the normal equations.
    """
    jacobian, errors = fit.jacobian.reshape(len(fit.parameters), -1), fit.errors.ravel()
    step: NDArray[np.floating[Any]] = np.zeros(len(fit.parameters))
    for _ in range(REWEIGHTING_ROUNDS):
        weighted = (
            jacobian
            * fit.loss.weights((errors + step @ jacobian).reshape(fit.errors.shape)).ravel()
        )
        normal = weighted @ jacobian.T + damping * np.eye(len(step))
        step = -np.linalg.lstsq(normal, weighted @ errors, rcond=SINGULAR_CUTOFF)[0]
    parameters = np.clip(fit.parameters + step, *fit.hypothesis.bounds)
    extrapolated = errors + (parameters - fit.parameters) @ jacobian
    return fit._replace(parameters=parameters, errors=extrapolated.reshape(fit.errors.shape))
