"""The robust least-squares cost that a fit lowers.

Its unknowns ``x`` are each parameter's distance from the model's value, in steps. The cost is the
sum of squares of the data's residuals and of the prior's, both under Cauchy's loss.
"""

import copy
from collections.abc import Callable, Iterable, Sequence
from itertools import compress, zip_longest
from typing import Any, NamedTuple

import numpy as np

from gap_monitor.twin.identification.jacobian import Block, Jacobian
from gap_monitor.twin.identification.limbs import TRUNK, Limbs
from gap_monitor.twin.identification.shooting import Shooting
from gap_monitor.twin.parameters.parameter import Parameter, with_values
from gap_monitor.twin.residuals import CONTEXT
from gap_monitor.twin.robot import Robot
from gap_monitor.utils.jit import Flags, Floats, Ints

#: The scale of the Cauchy loss on the data, in sigmas. Larger errors get ever less weight, so that
#: a push on the robot in a log does not bias the fit.
OUTLIER_SIGMAS = 3.0
#: The error assigned to a simulation that blew up, in sigmas, so that the solver avoids the
#: parameter values that caused it.
DIVERGED_SIGMAS = 30.0
#: The squared scale of the Cauchy loss on the prior, in steps². The prior's tails are heavy, since
#: a few of a model's values are often far off and must not drag the others along.
PRIOR_SCALE_SQUARED = 3.0
#: The furthest that a parameter may move from the model's value, in steps. This keeps the bounds
#: finite for a parameter with no physical limit.
MAX_STEPS = 50
#: The smallest finite-difference increment for a lag, in steps. A lag far below the integration
#: time step has no effect.
MIN_LAG_DIFFERENCE = 0.08
#: This many horizons count as one independent observation, since successive errors are correlated.
HORIZONS_PER_OBSERVATION = 2
#: The most independent observations that one channel counts as, since part of any model's error is
#: systematic and does not average out.
MAX_OBSERVATIONS = 60
#: A floor on a channel's sigma, in the channel's unit. Smaller errors are rounding, and must not
#: earn the channel an unbounded weight.
MIN_SIGMA = 1e-5
#: When a sigma is estimated, errors are winsorized (clipped) at this many sigmas, so that outliers
#: barely count.
WINSOR_SIGMAS = 2.0
#: The iterations of the winsorized estimate. Each clips at the sigma from the iteration before.
WINSOR_ROUNDS = 10
#: This share of a channel's variance over all logs is added to its variance in each log. Without
#: it, a log of the robot at rest would outweigh the others.
POOLED_VARIANCE_SHARE = 0.03


#: Applies a function to each of some points, perhaps in parallel, and keeps their order.
MapOver = Callable[[Callable[[Any], Any], Sequence[Any]], Iterable[Any]]


class CauchyResiduals(NamedTuple):
    values: Floats
    derivatives: Floats  # The derivative of each value with respect to its error.


def cauchy(errors: Floats, scale_squared: float) -> CauchyResiduals:
    """Residuals whose squares are Cauchy's loss, ``s² log(1 + errors² / s²)``."""
    squares = np.maximum(errors**2 / scale_squared, 1e-12)
    shrinkage = np.sqrt(np.log1p(squares) / squares)
    return CauchyResiduals(errors * shrinkage, 1 / (1 + squares) / shrinkage)


def prior(x: Floats) -> CauchyResiduals:
    """The prior's residuals, whose squares are the cost of moving ``x`` from the model's values."""
    return cauchy(x, PRIOR_SCALE_SQUARED)


def posterior_covariance(x: Floats, jacobian: Jacobian) -> Floats:
    return np.asarray(np.linalg.inv(jacobian.gram + np.diag(prior_precision(x))))


def prior_precision(x: Floats) -> Floats:
    """The precision of each parameter's prior: 1 within a step of the model's value, less beyond.

    A fitted value that is far from the model's shows that the model's value was only a guess.
    """
    return np.asarray(1 / np.maximum(np.abs(x), 1) ** 2)


def robot_at(robot: Robot, parameters: Sequence[Parameter], x: Floats) -> Robot:
    """A copy of an adjustable ``robot``, with each parameter at its entry of ``x``, in steps."""
    values = [
        parameter.value(steps) for parameter, steps in zip(parameters, x.tolist(), strict=True)
    ]
    return with_values(robot, parameters, values)


class FitProblem:
    """The cost over fixed shooting windows. It has a residual for each reading that is compared."""

    def __init__(
        self,
        robot: Robot,
        parameters: Sequence[Parameter],
        shooting: Shooting,
        x: Floats,
        map_over: MapOver = map,
    ) -> None:
        """The errors at ``x`` decide which readings are compared, and their first sigmas."""
        self.robot = robot
        self.parameters = parameters
        self.shooting = shooting
        self.map_over = map_over
        limits = [
            [parameter.steps(parameter.minimum), parameter.steps(parameter.maximum)]
            for parameter in parameters
        ]
        #: The lower and the upper bounds of ``x``, in steps: (2, parameters).
        self.bounds = np.clip(limits, -MAX_STEPS, MAX_STEPS).T

        errors = shooting.errors(robot_at(robot, parameters, x))
        self._cached_x = x.copy()
        self._cached_errors = errors
        is_dynamic = [
            bool(signal.force_unit) and signal.kind != CONTEXT for signal in robot.signals
        ]
        self._is_compared = ~np.isnan(errors) & is_dynamic
        rows, self._channel_of = np.nonzero(self._is_compared)
        #: The index of the shooting window that each residual belongs to.
        self.window_of = shooting.window_of_row[rows]
        logs = shooting.log_of_window[self.window_of]
        self._log_channel_of = logs * len(robot.signals) + self._channel_of
        self._weights = self._observation_weights()
        self.update_sigmas(x)

    def has_quantity(self, quantity: str) -> Flags:
        """For each parameter, whether it is that quantity of some part."""
        return np.array([parameter.quantity == quantity for parameter in self.parameters])

    def holding(self, is_held: Flags, x: Floats) -> "FitProblem":
        """The same problem in fewer parameters, with those of ``is_held`` fixed at ``x``."""
        smaller = copy.copy(self)
        smaller.robot = robot_at(self.robot, list(compress(self.parameters, is_held)), x[is_held])
        smaller.parameters = list(compress(self.parameters, ~is_held))
        smaller.bounds = self.bounds[:, ~is_held]
        smaller._cached_errors = self.errors(x)
        smaller._cached_x = x[~is_held]
        return smaller

    def _observation_weights(self) -> Floats:
        """Weights whose squares add up to the number of independent observations."""
        window_channel = self.window_of * len(self.robot.signals) + self._channel_of
        per_window = np.maximum(1, self.shooting.HORIZONS / HORIZONS_PER_OBSERVATION)
        shares = per_window / np.bincount(window_channel)[window_channel]
        per_channel = np.bincount(self._channel_of, shares)[self._channel_of]
        return np.asarray(np.sqrt(shares * np.minimum(1, MAX_OBSERVATIONS / per_channel)))

    def update_sigmas(self, x: Floats) -> None:
        """Scale each channel in each log by its typical error at ``x``."""
        magnitudes = np.abs(np.nan_to_num(self.errors(x)[self._is_compared]))
        self._sigmas = np.full(len(magnitudes), np.inf)
        for _ in range(WINSOR_ROUNDS):
            squares = np.minimum(magnitudes, WINSOR_SIGMAS * self._sigmas) ** 2
            in_log = _group_means(squares, self._log_channel_of)
            in_all_logs = _group_means(squares, self._channel_of)
            self._sigmas = np.sqrt(in_log + POOLED_VARIANCE_SHARE * in_all_logs) + MIN_SIGMA

    def residuals(self, x: Floats) -> Floats:
        """The data's weighted, robust residuals at ``x``. Their squares sum to the data's cost."""
        return self._robust(self.errors(x))

    def residuals_at_half_timestep(self, x: Floats) -> Floats:
        robot = robot_at(self.robot, self.parameters, x)
        return self._robust(self.shooting.errors(robot, half_timestep=True))

    def window_errors(self, x: Floats) -> Floats:
        """Each window's sum of squared errors at ``x``, in sigmas². Outliers count in full."""
        squares = np.square(self._standardized(self.errors(x)))
        return np.asarray(np.bincount(self.window_of, squares, len(self.shooting.log_of_window)))

    def cost(self, x: Floats) -> float:
        return float(np.square(self.residuals(x)).sum() + np.square(prior(x).values).sum())

    def jacobian(
        self, x: Floats, directions: Floats, limbs: Limbs | None = None, *, two_sided: bool = False
    ) -> Jacobian:
        """The finite-difference Jacobian of ``residuals`` along the rows of ``directions``.

        With ``limbs``, their parameters are taken to have no effect outside their own limb.
        ``two_sided`` takes the lesser of the forward and the backward difference, and zero if their
        signs differ, so that a contact which comes or goes does not pass for information.
        """
        limb_of_direction, limb_of_residual = self._limbs_of(directions, limbs)
        blocks = []
        for limb in np.unique(limb_of_residual):
            residuals = np.flatnonzero(limb_of_residual == limb)
            felt = np.flatnonzero(np.isin(limb_of_direction, (limb, TRUNK)))
            blocks.append(Block(residuals, felt, np.empty((len(felt), len(residuals)))))

        at_x = self._standardized(self.errors(x))
        scales = self._weights * cauchy(at_x, OUTLIER_SIGMAS**2).derivatives
        steps = [self._steps(x, direction)[: 2 if two_sided else 1] for direction in directions]

        def changes(group: list[int]) -> list[Floats]:
            moves = zip_longest(*(steps[index] for index in group), fillvalue=0.0)
            points = (x + np.array(move) @ directions[group] for move in moves)
            return [scales * (self._standardized(self.errors(point)) - at_x) for point in points]

        groups = _simultaneous_directions(limb_of_direction)
        for group, group_changes in zip(groups, self.map_over(changes, groups), strict=True):
            for residuals, felt, derivatives in blocks:
                for row in np.flatnonzero(np.isin(felt, group)):
                    pairs = zip(group_changes, steps[felt[row]], strict=False)
                    derivatives[row] = _least([change[residuals] / step for change, step in pairs])
        return Jacobian(blocks, len(directions))

    def _limbs_of(self, directions: Floats, limbs: Limbs | None) -> tuple[Ints, Ints]:
        """The limb of each direction, and of each residual."""
        if limbs is None:
            return np.full(len(directions), TRUNK), np.full(len(self._channel_of), TRUNK)
        of_parameter = limbs.of_parameters(self.parameters)
        moved = [set(of_parameter[direction > 0].tolist()) for direction in directions]
        of_direction = [limb.pop() if len(limb) == 1 else TRUNK for limb in moved]
        return np.array(of_direction), limbs.of_channels(self.robot.layout.state)[self._channel_of]

    def _steps(self, x: Floats, direction: Floats) -> list[float]:
        """Of the forward and the backward step along ``direction``, those within the bounds."""
        size = self.shooting.DIFFERENCE_STEP
        if self.parameters[int(direction.argmax())].quantity == "lag":
            size = max(size, MIN_LAG_DIFFERENCE)
        start, (lower, upper) = x[direction > 0], self.bounds[:, direction > 0]
        return [s for s in (size, -size) if ((lower <= start + s) & (start + s <= upper)).all()]

    def errors(self, x: Floats) -> Floats:
        """The shooting errors at ``x``. The last result is cached, as the solver repeats points."""
        if not np.array_equal(x, self._cached_x):
            self._cached_errors = self.shooting.errors(robot_at(self.robot, self.parameters, x))
            self._cached_x = x.copy()
        return self._cached_errors

    def _standardized(self, errors: Floats) -> Floats:
        in_sigmas = errors[self._is_compared] / self._sigmas
        return np.asarray(np.nan_to_num(in_sigmas, nan=DIVERGED_SIGMAS))

    def _robust(self, errors: Floats) -> Floats:
        residuals = cauchy(self._standardized(errors), OUTLIER_SIGMAS**2).values
        return np.asarray(self._weights * residuals)


def _simultaneous_directions(limb_of_direction: Ints) -> list[list[int]]:
    """Groups that can share a simulation: one direction of the trunk, or one from each limb."""
    by_limb = {
        limb: np.flatnonzero(limb_of_direction == limb).tolist()
        for limb in np.unique(limb_of_direction).tolist()
    }
    alone = [[index] for index in by_limb.pop(TRUNK, [])]
    together = zip_longest(*by_limb.values())
    return alone + [[index for index in group if index is not None] for group in together]


def _least(differences: Sequence[Floats]) -> Floats | float:
    """Of up to two difference quotients, the one nearer to zero; zero if their signs differ."""
    if len(differences) == 2:
        return np.asarray(np.median([*differences, np.zeros_like(differences[0])], axis=0))
    return differences[0] if differences else 0.0


def _group_means(values: Floats, groups: Ints) -> Floats:
    """For each value, the mean of those in its group."""
    return np.asarray(np.bincount(groups, values)[groups] / np.bincount(groups)[groups])
