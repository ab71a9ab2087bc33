"""Fitting the agents' model, so that it predicts positions and its crowds behave as real ones do.

Each parameter is fitted by its logarithm, with the config's value as a weak prior.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.optimize import least_squares

from gap_monitor.config.agents import AgentsConfig
from gap_monitor.tools.fit.agents.clips import Clip, thinned
from gap_monitor.tools.fit.agents.kernels import crowd_samples, forecast_errors
from gap_monitor.tools.fit.agents.results import NAMES, AgentFit, config_bounds
from gap_monitor.tools.fit.ranges import round_significant
from gap_monitor.twin.agents import crowd_kernels as crowd
from gap_monitor.twin.agents import forecast_kernels as forecast
from gap_monitor.twin.agents import scene
from gap_monitor.twin.calibration import Estimate
from gap_monitor.utils.jit import Floats, Ints

#: By kind, the parameters that are fitted. The first is the speed.
FITTED = {
    scene.PERSON: range(scene.WALKING_SPEED, scene.LOOK_AHEAD + 1),
    scene.VEHICLE: range(scene.DRIVING_SPEED, scene.DECELERATION + 1),
}
#: The fewest agents of a kind whose speed must be known, for its model to be fitted.
MIN_AGENTS = 5
#: The prior standard deviation of a parameter's logarithm.
PRIOR_SIGMA = 1.5
#: A parameter is identifiable if the logs leave less than this share of that.
IDENTIFIABLE_SHARE = 0.3
#: One sigma of a forecast's error, in m, over and above the tracker's noise.
FORECAST_SIGMA = 0.5
#: One sigma of each measure's quantiles. That of the speed is of its logarithm.
MEASURE_SIGMAS = {
    crowd.SPEED: 0.05,
    crowd.GIVING_WAY: 0.3,
    crowd.CLEARANCE: 0.25,
    crowd.TIME_TO_COLLISION: 0.8,
}
#: The search also starts from soft forces of long range. With stiff ones, people bounce off each
#: other, and the cost is too rough to descend.
GENTLE_START = {
    scene.RELAXATION_TIME: 1.0,
    scene.REPULSION: 0.2,
    scene.VEHICLE_REPULSION: 2.0,
    scene.VEHICLE_RANGE: 1.5,
}
#: The step of the finite differences, in a logarithm. A small one would see only a crowd's chaos.
DIFFERENCE = 0.05
MAX_EVALUATIONS = 25
#: The smallest value that is fitted, of a parameter that the config allows to be 0.
_SMALLEST = 1e-3


class Residuals(NamedTuple):
    values: Floats  # In sigmas.
    clips: Ints  # The clip that each is from.


def final_samples(clip: Clip, model: Floats) -> Floats:
    """The clip's samples of behaviour, with only the last speed of each agent."""
    samples = crowd_samples(*clip, model)
    is_speed = samples[:, crowd.MEASURE] == crowd.SPEED
    speeds = samples[is_speed][::-1]
    last = np.unique(speeds[:, crowd.SAMPLE_NUMBER], return_index=True)[1]
    return np.concatenate([speeds[last], samples[~is_speed]])


class AgentProblem:
    """The residuals of one kind of agent.

    Forecasts are compared one by one. Behaviour is compared by its quantiles, which gives the
    Wasserstein distance: a model need not know which person will hurry, only how many do.
    """

    def __init__(self, clips: Sequence[Clip], kind: int, horizon: float) -> None:
        self._clips, self._kind, self._horizon = clips, kind, horizon

    def samples(self, model: Floats) -> tuple[Floats, Ints]:
        by_clip = [final_samples(clip, model) for clip in self._clips]
        return _of_kind(by_clip, crowd.SAMPLE_KIND, self._kind)

    def errors(self, model: Floats) -> tuple[Floats, Ints]:
        by_clip = [forecast_errors(*clip, model, self._horizon) for clip in self._clips]
        return _of_kind(by_clip, forecast.ERROR_KIND, self._kind)

    def residuals(self, model: Floats) -> Residuals:
        errors, clips_of_errors = self.errors(model)
        scaled = errors[:, forecast.MODEL_ERROR : forecast.STRAIGHT_ERROR] / FORECAST_SIGMA
        # Their squares grow as a large error's length does, so that a sudden stop does not rule.
        scaled *= np.sqrt(2 / (1 + np.hypot(1, np.hypot(*scaled.T))))[:, None]
        values, clips = [scaled.ravel()], [np.repeat(clips_of_errors, 2)]
        samples, clips_of_samples = self.samples(model)
        for measure, sigma in MEASURE_SIGMAS.items():
            is_of_it = samples[:, crowd.MEASURE] == measure
            real, sim = samples[is_of_it, crowd.REAL_VALUE :].T
            if measure == crowd.SPEED:
                real, sim = np.log(np.maximum([real, sim], scene.MIN_SPEED))
            order = np.argsort(real)
            values.append((real[order] - np.sort(sim)) / sigma)
            clips.append(clips_of_samples[is_of_it][order])
        return Residuals(np.concatenate(values), np.concatenate(clips))


def _of_kind(by_clip: Sequence[Floats], column: int, kind: int) -> tuple[Floats, Ints]:
    kept = [rows[rows[:, column] == kind] for rows in by_clip]
    return np.concatenate(kept), np.repeat(np.arange(len(kept)), [len(rows) for rows in kept])


def fit_agents(settings: AgentsConfig, clips: list[Clip]) -> AgentFit:
    """Fit each kind of agent of which the clips show enough."""
    estimates: dict[int, Estimate] = {}
    model, notes, clips = scene.parameters_of(settings), [], thinned(clips)
    for kind, fitted in FITTED.items() if clips else ():
        problem, agents = (
            AgentProblem(clips, kind, settings.horizon),
            scene.PARAMETERS[fitted[0]][0],
        )
        samples, before = problem.samples(model)[0], problem.errors(model)[0]
        speeds = samples[samples[:, crowd.MEASURE] == crowd.SPEED, crowd.REAL_VALUE]
        if len(speeds) < MIN_AGENTS or not len(before):
            notes += [f"The logs have too few {agents} to fit their model."] if len(speeds) else []
            continue
        estimates |= _estimate(problem, settings, model, list(fitted), speeds)
        model[list(estimates)] = [estimate.value for estimate in estimates.values()]
        after = problem.errors(model)[0]
        notes.append(
            f"On the fitted logs, {len(speeds)} {agents} are predicted {settings.horizon:g} s "
            f"ahead to {_mean_error(after, forecast.MODEL_ERROR):.2f} m. It was "
            f"{_mean_error(before, forecast.MODEL_ERROR):.2f} m, and constant velocity gives "
            f"{_mean_error(after, forecast.STRAIGHT_ERROR):.2f} m."
        )
    if not (estimates or notes):
        notes.append(
            "The logs have no people or vehicles that move, so their model was not fitted."
        )
    return AgentFit({NAMES[index]: estimate for index, estimate in estimates.items()}, notes)


def _mean_error(errors: Floats, first: int) -> float:
    return float(np.hypot(errors[:, first], errors[:, first + 1]).mean())


def _estimate(
    problem: AgentProblem, settings: AgentsConfig, before: Floats, fitted: list[int], speeds: Floats
) -> dict[int, Estimate]:
    bounds = np.log(np.maximum([config_bounds(settings, NAMES[i]) for i in fitted], _SMALLEST)).T
    prior = np.log(np.maximum(before[fitted], _SMALLEST))
    prior[0] = math.log(np.median(speeds))  # A motorway's speed says nothing of a forklift's.

    def model_at(logarithms: Floats) -> Floats:
        model = before.copy()
        model[fitted] = np.exp(logarithms)
        return model

    def residuals(logarithms: Floats) -> Floats:
        of_logs = problem.residuals(model_at(logarithms)).values
        return np.concatenate([of_logs, (logarithms - prior) / PRIOR_SIGMA])

    def jacobian(logarithms: Floats) -> Floats:
        here = residuals(logarithms)
        steps = DIFFERENCE * np.eye(len(fitted))
        return np.column_stack([residuals(logarithms + step) - here for step in steps]) / DIFFERENCE

    gentle = [
        math.log(GENTLE_START[i]) if i in GENTLE_START else value
        for i, value in zip(fitted, prior, strict=True)
    ]
    fits = (
        least_squares(residuals, start, jacobian, bounds, ftol=1e-3, max_nfev=MAX_EVALUATIONS)
        for start in np.unique(np.clip([prior, gentle], bounds[0] + 1e-6, bounds[1] - 1e-6), axis=0)
    )
    fit = min(fits, key=lambda fit: fit.cost)
    sigmas = _standard_errors(fit.jac, problem.residuals(model_at(fit.x)))
    ends = np.exp(np.clip(fit.x + np.outer([-1.96, 0, 1.96], sigmas), *bounds))
    ends = np.vectorize(round_significant)(ends)
    return {
        index: Estimate(float(before[index]), value, low, high, bool(is_identifiable))
        for index, (low, value, high), is_identifiable in zip(
            fitted, ends.T.tolist(), sigmas < IDENTIFIABLE_SHARE * PRIOR_SIGMA, strict=True
        )
    }


def _standard_errors(jacobian: Floats, residuals: Residuals) -> Floats:
    """The larger of the plain ones, and those that take each clip for one observation."""
    covariance = np.linalg.inv(jacobian.T @ jacobian)
    scores = np.zeros((residuals.clips.max() + 1, len(covariance)))
    np.add.at(
        scores, residuals.clips, jacobian[: len(residuals.values)] * residuals.values[:, None]
    )
    by_clip = np.square(scores @ covariance).sum(axis=0) * len(scores) / max(len(scores) - 1, 1)
    return np.asarray(np.sqrt(np.maximum(np.diag(covariance), by_clip)))
