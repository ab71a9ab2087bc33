"""The cost that a fit lowers. Its unknowns are each parameter's steps from the model's value."""

from collections.abc import Sequence

import numpy as np

from gap_monitor.tools.fit.parameters import Parameter, changed
from gap_monitor.tools.fit.shooting import Shooting
from gap_monitor.tools.parallel import Jobs, each
from gap_monitor.twin.residuals import CONTEXT
from gap_monitor.twin.robot import Robot
from gap_monitor.utils.jit import Floats

#: In a channel's usual errors: beyond this an error counts ever less, and a lost one is this large.
OUTLYING, LOST = 3.0, 30.0
#: Steps by which a lag is moved to see its effect, as one far below the time step has none.
LAG_PROBE = 0.08
#: A channel counts as this many observations at most, since no model's errors are all chance.
MOST_OBSERVATIONS = 60
#: No channel is taken to be more exact than this, in its own unit.
FINEST = 1e-5
TAILS = 3.0
#: In finding the usual error, larger ones count as this many times it.
TRIMMED = 2.0
#: The share of a channel's mean square over all logs that is added to that in each.
POOLED = 0.03


class Problem:
    """A channel is weighed by its errors in each log. Two horizons count as one observation."""

    def __init__(
        self,
        robot: Robot,
        parameters: Sequence[Parameter],
        shooting: Shooting,
        x: Floats,
        jobs: Jobs,
    ) -> None:
        self.robot, self.parameters, self.shooting, self.jobs = robot, parameters, shooting, jobs
        self.bounds = np.clip([[p.steps(p.least), p.steps(p.most)] for p in parameters], -50, 50).T
        errors = shooting.errors(self.robot_at(x))
        judged = [bool(own.force_unit) and own.kind != CONTEXT for own in robot.signals]
        self._used = ~np.isnan(errors) & judged
        rows, self._channel_of = np.nonzero(self._used)
        self.segment_of = shooting.segment_of[rows]
        pairs = self.segment_of * len(judged) + self._channel_of
        shares = np.maximum(1, shooting.HORIZONS / 2) / np.bincount(pairs)[pairs]
        counts = np.bincount(self._channel_of, shares)[self._channel_of]
        self._weights = np.sqrt(shares * np.minimum(1, MOST_OBSERVATIONS / counts))
        self._group_of = shooting.log_of[self.segment_of] * len(judged) + self._channel_of
        self._latest = x.copy(), errors
        self.reweigh(x)

    def robot_at(self, x: Floats) -> Robot:
        values = [p.value(steps) for p, steps in zip(self.parameters, x.tolist(), strict=True)]
        return changed(self.robot, self.parameters, values)

    def reweigh(self, x: Floats) -> None:
        sizes = np.abs(np.nan_to_num(self._errors(x)[self._used]))
        self._scale = np.full(len(sizes), np.inf)
        for _ in range(10):
            squares = np.minimum(sizes, TRIMMED * self._scale) ** 2
            whole, own = (
                np.bincount(group, squares)[group] / np.bincount(group)[group]
                for group in (self._channel_of, self._group_of)
            )
            self._scale = np.sqrt(own + POOLED * whole) + FINEST

    def _errors(self, x: Floats) -> Floats:
        if not np.array_equal(x, self._latest[0]):
            self._latest = x.copy(), self.shooting.errors(self.robot_at(x))
        return self._latest[1]

    def _scaled(self, errors: Floats) -> Floats:
        return np.asarray(np.nan_to_num(errors[self._used] / self._scale, nan=LOST))

    def misfit(self, x: Floats, finer: bool = False) -> Floats:
        """Errors whose squares sum to Cauchy's loss."""
        errors = self.shooting.errors(self.robot_at(x), finer) if finer else self._errors(x)
        return np.asarray(self._weights * _tamed(self._scaled(errors), OUTLYING**2)[0])

    def cost(self, x: Floats) -> float:
        return float(np.square(self.misfit(x)).sum() + np.square(doubt(x)[0]).sum())

    def slopes(self, x: Floats, directions: Floats, checked: bool = False) -> Floats:
        """Of the misfit, with a column for each row of ``directions``.

        ``checked`` takes the lesser of the slopes on both sides, so that a contact which comes or
        goes does not pass for information.
        """
        here = self._scaled(self._errors(x))

        def slope(direction: Floats) -> Floats:
            lag = self.parameters[int(direction.argmax())].quantity == "lag"
            size, found = max(LAG_PROBE * lag, self.shooting.PROBE), list[Floats]()
            for step in (size, -size):
                there = x + step * direction
                within = (np.clip(there, *self.bounds) == there)[direction > 0].all()
                if within and (checked or not found):
                    found.append((self._scaled(self._errors(there)) - here) / step)
            return np.asarray(np.median([*found * (3 - len(found)), 0 * here], axis=0))

        rows = np.array(each(slope, list(directions), self.jobs))
        return np.asarray((rows * self._weights * _tamed(here, OUTLYING**2)[1]).T)


def doubt(x: Floats) -> tuple[Floats, Floats]:
    """What leaving the model's values costs, as errors, and their slopes.

    The tails are heavy, as a few values are often far off and must not drag the others along.
    """
    return _tamed(x, TAILS)


def _tamed(errors: Floats, knee: float) -> tuple[Floats, Floats]:
    """Values whose squares are ``knee * log(1 + errors² / knee)``, and their slopes."""
    squares = np.maximum(errors**2 / knee, 1e-12)
    shrunk = np.sqrt(np.log1p(squares) / squares)
    return errors * shrunk, 1 / (1 + squares) / shrunk
