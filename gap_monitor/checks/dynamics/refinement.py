"""Refining the joints' mechanics by Gauss-Newton steps on reruns of the twin.

The regression that finds them first takes each residual for a steady force. That is far off for a
light joint under a stiff servo, and for one that sticks or saturates. Reruns have no such error.
"""

from collections.abc import Callable, Sequence

import numpy as np

from gap_monitor.checks.dynamics.rerun import Rerun
from gap_monitor.checks.dynamics.stored_arrays import SMALLEST
from gap_monitor.twin.feature_kernels import BIAS_FORCE, CONSTANT
from gap_monitor.utils.jit import Flags, Floats

#: The weight of the prior on each parameter, in steps, against that of one channel's mean error. It
#: holds what the motion does not excite near the model's value.
PRIOR_WEIGHT = 1e-3
#: An error under this share of its channel's mean costs its square, and a larger one its magnitude.
QUADRATIC_SHARE = 0.3
_REWEIGHTINGS = 8


class Refinement:
    """The twin's errors as a function of some parameters, and the step that lowers them.

    Args:
        simulate: Reruns the twin with the given parameters.
        nominal: Its reruns at the start, with all features.
        is_judged: (channels,)
    """

    def __init__(
        self,
        simulate: Callable[[Floats], Sequence[Rerun]],
        nominal: Sequence[Rerun],
        is_judged: Flags,
    ) -> None:
        self._simulate = simulate
        is_compared = ~np.isnan(np.concatenate([run.residual for run in nominal]))
        self._channels = is_judged & is_compared.any(axis=0)
        features = np.concatenate([run.features for run in nominal])[:, self._channels]
        steady = np.nan_to_num(features[..., [CONSTANT, BIAS_FORCE]])
        #: (channels, samples, 2). The baseline's regression takes up errors along these patterns.
        #: Left in, they would be lowered by inertia that the robot does not have.
        self._patterns = (steady * is_compared[:, self._channels, None]).swapaxes(0, 1)
        self._inverses = np.linalg.pinv(self._patterns)

    def errors(self, parameters: Floats) -> Floats:
        """(channels, samples). Raises ``DivergedError``."""
        residuals = np.concatenate([run.residual for run in self._simulate(parameters)])
        errors = np.nan_to_num(residuals[:, self._channels]).T[..., None]
        return np.asarray((errors - self._patterns @ (self._inverses @ errors))[..., 0])

    def improved(self, parameters: Floats, steps: Floats, least: Floats) -> tuple[Floats, float]:
        """Better ``parameters``, and by how much they lower the mean logarithm of the errors.

        ``steps`` are the finite differences, and ``least`` the lower bounds. Raises
        ``DivergedError``.
        """
        errors = self.errors(parameters)
        scales = np.abs(errors).mean(axis=1, keepdims=True) + SMALLEST
        jacobian = np.array([self.errors(parameters + step) - errors for step in np.diag(steps)])
        move = steps * _bounded_step(
            errors / scales, jacobian / scales, parameters / steps, least / steps
        )

        def gain_of(trial: Floats) -> float:
            after = np.abs(self.errors(trial)).mean(axis=1, keepdims=True) + SMALLEST
            return float(np.log(scales / after).mean())

        trials = [(trial, gain_of(trial)) for trial in (parameters + move, parameters + move / 2)]
        return max(trials, key=lambda pair: pair[1])


def _bounded_step(errors: Floats, jacobian: Floats, start: Floats, least: Floats) -> Floats:
    """The step that minimizes the linearized errors' magnitudes and the prior, by reweighting.

    A parameter that reaches its bound stays there.
    """
    samples, errors, jacobian = errors.shape[1], errors.ravel(), jacobian.reshape(len(start), -1)
    step, is_free = np.zeros(len(start)), np.ones(len(start), bool)
    for _ in range(_REWEIGHTINGS):
        weighted = (
            jacobian / np.maximum(np.abs(errors + step @ jacobian), QUADRATIC_SHARE) / samples
        )
        normal = weighted @ jacobian.T + PRIOR_WEIGHT * np.eye(len(start))
        gradient = weighted @ errors + PRIOR_WEIGHT * start + normal @ (step * ~is_free)
        step[is_free] = -np.linalg.solve(normal[np.ix_(is_free, is_free)], gradient[is_free])
        is_free &= start + step > least
        step = np.maximum(step, least - start)
    return step
