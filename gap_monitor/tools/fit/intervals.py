"""How far each fitted value can be trusted."""

from typing import NamedTuple

import numpy as np
from scipy.special import stdtrit

from gap_monitor.twin.identification.jacobian import Jacobian
from gap_monitor.twin.identification.problem import (
    FitProblem,
    posterior_covariance,
    prior_precision,
)
from gap_monitor.utils.jit import Floats

#: Half the width of a normal distribution's 95% interval, in sigmas.
Z_95 = 1.96
#: The number of blocks in the sandwich estimate. A block is a run of neighbouring windows, and
#: different blocks are taken to have independent errors. More blocks would give a steadier estimate
#: of their scatter, but would be less independent.
BLOCKS = 16
#: A parameter is identifiable if the data narrow its interval to less than this share of the prior.
IDENTIFIABLE_SHARE = 0.5
#: This is added to each interval's half width, in steps (prior standard deviations), since sensors
#: and twins have small errors that no log reveals.
MIN_HALF_WIDTH = 0.02


class Intervals(NamedTuple):
    """The 95% interval of each parameter."""

    half_widths: Floats  # In steps.
    share_of_prior: Floats  # The interval's width over the width of the prior's interval.
    share_alone: Floats  # See ``Estimate``.


def confidence_intervals(problem: FitProblem, x: Floats, jacobian: Jacobian) -> Intervals:
    """Each parameter's 95% interval at the optimum ``x``: statistical plus integration error."""
    residuals = problem.residuals(x)
    precision = prior_precision(x)
    covariance = posterior_covariance(x, jacobian)
    sandwich = _sandwich_variance(problem, residuals, jacobian, covariance)
    variance = np.maximum(sandwich + np.square(covariance) @ precision, covariance.diagonal())

    # Richardson extrapolation: shrinking the time step to zero would move a value twice as far as
    # halving the time step does.
    refinement = problem.residuals_at_half_timestep(x) - residuals
    integration_error = 2 * np.abs(covariance @ jacobian.transposed_times(refinement))
    estimated = Z_95 * np.sqrt(variance) + integration_error
    half_widths = estimated + MIN_HALF_WIDTH

    timestep = problem.shooting.timestep(problem.robot)
    for i, parameter in enumerate(problem.parameters):
        if parameter.unit == "s":  # The twin resolves a time only to half of its time step.
            half_widths[i] += timestep / 2 / parameter.sigma

    conditional_variance = 1 / (jacobian.gram.diagonal() + precision)
    from_others = estimated * (1 - np.sqrt(conditional_variance / covariance.diagonal()))
    return Intervals(
        half_widths=half_widths,
        share_of_prior=half_widths * np.sqrt(precision) / Z_95,
        share_alone=1 - from_others / half_widths,
    )


def _sandwich_variance(
    problem: FitProblem, residuals: Floats, jacobian: Jacobian, covariance: Floats
) -> Floats:
    """Each parameter's cluster-robust variance, which allows any correlation within a block.

    The variance is inflated by Student's t, since the blocks are few.
    """
    _, window_rank = np.unique(problem.window_of, return_inverse=True)
    windows = int(window_rank.max()) + 1
    blocks = min(BLOCKS, windows)
    block_of = window_rank * blocks // windows
    scores = [jacobian.transposed_times(residuals * (block_of == block)) for block in range(blocks)]
    influences = np.array(scores) @ covariance
    degrees_of_freedom = max(blocks - 1, 1)
    scatter = np.square(influences - influences.mean(axis=0)).sum(axis=0)
    inflation = (stdtrit(degrees_of_freedom, 0.975) / Z_95) ** 2
    return np.asarray(scatter * blocks / degrees_of_freedom * inflation)
