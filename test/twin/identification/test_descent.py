"""The estimator against planted truth, on errors that need no simulation."""

from types import SimpleNamespace

import numpy as np
import pytest
from scipy.optimize import minimize

from gap_monitor.twin.identification import problem as problem_module
from gap_monitor.twin.identification.descent import optimize
from gap_monitor.twin.identification.problem import FitProblem
from gap_monitor.twin.identification.shooting import Shooting
from gap_monitor.twin.parameters.parameter import Parameter
from gap_monitor.twin.parameters.variables import CustomVariable
from gap_monitor.twin.residuals import VELOCITY

SAMPLES, CHANNELS = 400, 2


class CurvedErrors(Shooting):
    """Errors that level off far from the ``truth``, with noise and a few spikes."""

    HORIZONS = 20
    DIFFERENCE_STEP = 0.01

    def __init__(self, truth, seed, unexcited=()):
        rng = np.random.default_rng(seed)
        self._truth, self._effects = truth, rng.normal(size=(SAMPLES, CHANNELS, len(truth)))
        self._effects[..., list(unexcited)] = 0.0
        self._noise = rng.normal(0, 0.02, (SAMPLES, CHANNELS))
        self._noise[::50] += 5.0
        self.window_of_row = np.arange(SAMPLES) // self.HORIZONS
        self.log_of_window = np.zeros(SAMPLES // self.HORIZONS, int)

    def errors(self, robot, *, half_timestep=False):
        return np.arctan(self._effects @ (self._truth - robot)) + self._noise


@pytest.fixture
def problem_for(monkeypatch):
    """A robot is here no more than its parameters' values."""
    monkeypatch.setattr(problem_module, "with_values", lambda _, __, values: np.array(values))

    def make(shooting, minimum=-np.inf):
        variable = CustomVariable(0.0, "", None)
        parameters = [Parameter(name, variable, sigma=1.0, minimum=minimum) for name in "abc"]
        robot = SimpleNamespace(signals=[SimpleNamespace(force_unit="N", kind=VELOCITY)] * CHANNELS)
        return FitProblem(robot, parameters, shooting, np.zeros(3))

    return make


def optimum_of(problem, directions=None):
    return optimize(problem, np.zeros(3), np.eye(3) if directions is None else directions, 8).x


@pytest.mark.parametrize("seed", range(5))
def test_the_truth_is_found_beside_spikes(problem_for, seed):
    truth = np.random.default_rng(seed).uniform(-3, 3, 3)
    assert optimum_of(problem_for(CurvedErrors(truth, seed))) == pytest.approx(truth, abs=0.02)


def test_the_optimum_at_a_bound_is_the_one_that_scipy_finds(problem_for):
    problem = problem_for(CurvedErrors(np.array([0.5, -0.3, 1.0]), 0), minimum=0.0)
    found = optimum_of(problem)
    reference = minimize(problem.cost, np.ones(3), bounds=problem.bounds.T)
    assert found[1] == 0.0
    assert found == pytest.approx(reference.x, abs=0.02)


def test_what_the_data_do_not_excite_stays_at_the_models_value(problem_for):
    found = optimum_of(problem_for(CurvedErrors(np.array([1.0, 2.0, -1.0]), 0, unexcited=[1])))
    assert found == pytest.approx([1.0, 0.0, -1.0], abs=0.02)


def test_only_the_given_directions_move(problem_for):
    problem = problem_for(CurvedErrors(np.array([1.0, 1.0, 0.2]), 0))
    first, second, third = optimum_of(problem, np.array([[1.0, 1.0, 0.0]]))
    assert (first, third) == (second, 0.0)
    assert first == pytest.approx(1.0, abs=0.05)
