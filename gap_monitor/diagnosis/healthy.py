"""What healthy looks like on one unit, and how far from it counts as a change.

Each channel's smoothed residual is explained by the motion (a small inverse-dynamics regression),
and the spread of what remains by how active the robot is. The threshold comes from the tail of
scores on data that each fit did not see.
"""

from dataclasses import dataclass

import numpy as np

from gap_monitor.core import detector
from gap_monitor.core.detector import MEAN_TERMS, SPREAD_TERMS
from gap_monitor.core.jit import Floats
from gap_monitor.core.residuals import ACTIVITY, FORCE, INERTIAL, LOAD, ONE

#: s. Smoothed residuals this far apart are nearly independent.
BLOCK = 0.5
FOLDS = 5
RIDGE = 0.02
#: The spread is at least this share of the forces at work, and this share of its own average.
#: Without the first, a noiseless simulator would alert on rounding.
LEAST_OF_FORCE = 0.003
LEAST_OF_AVERAGE = 0.25
#: Scores are in spreads; no budget or lucky baseline lowers the threshold below this.
LEAST_THRESHOLD = 5.0
_MEAN_TO_SPREAD = np.sqrt(np.pi / 2)


@dataclass(frozen=True)
class Healthy:
    """Arrays have one row for each channel; see ``core.detector.score``."""

    mean: Floats
    spread: Floats
    doubt: Floats
    tail_start: float  # A score that only the highest of the blocks' peaks exceed.
    tail_power: float  # From 1 to 2: scores raised to this have an exponential tail.
    tail_scale: float  # Its scale.
    tail_count: float  # How many did.
    seconds: float  # Of healthy running behind all this.

    def threshold(self, false_alerts_per_hour: float) -> float:
        """The score that peaks pass at that rate, by the Weibull tail that was fitted to them.

        Its scale is itself an estimate from few peaks. Averaging over that doubt makes the tail
        heavier, which raises the threshold of a short baseline and leaves a long one's alone.
        """
        rarity = max(1.0, 3600 * self.tail_count / self.seconds / false_alerts_per_hour)
        excess = self.tail_scale * self.tail_count * (rarity ** (1 / self.tail_count) - 1)
        score = (self.tail_start**self.tail_power + excess) ** (1 / self.tail_power)
        return max(LEAST_THRESHOLD, float(score))


def learn(rows: Floats, row_seconds: float) -> Healthy:
    """Fit smoothed features, shaped (time, channel, feature) and ``row_seconds`` apart."""
    per_block = max(1, round(BLOCK / row_seconds))
    block = np.arange(len(rows)) // per_block
    # Folds take turns in runs of two blocks, so each sees all of the motion but not its noise.
    fold = block // 2 % FOLDS
    scores = np.zeros(len(rows))
    out = np.empty((2, rows.shape[1]))
    for left_out in np.unique(fold):
        model = _fit(rows[fold != left_out], per_block)
        for i in np.flatnonzero(fold == left_out):
            detector.score(rows[i], *model, out)
            scores[i] = out[1].max()
    peaks = np.maximum.reduceat(scores, np.arange(0, len(rows), per_block))
    return Healthy(*_fit(rows, per_block), *_fit_tail(peaks), len(rows) * row_seconds)


def _fit_tail(peaks: Floats) -> tuple[float, float, float, int]:
    """Start, most likely power, scale and count of the highest peaks."""
    count = min(len(peaks) // 2, round(4 * np.sqrt(len(peaks))))
    highest = np.maximum(np.sort(peaks)[-count - 1 :], 1e-6)
    start, above = highest[0], highest[1:]
    powers = np.linspace(1, 2, 11)
    scales = (above[:, None] ** powers - start**powers).mean(axis=0) + 1e-9
    likelihood = np.log(powers / scales) + (powers - 1) * np.log(above).mean()
    best = likelihood.argmax()
    return float(start), float(powers[best]), float(scales[best]), count


def _fit(rows: Floats, per_block: int) -> tuple[Floats, Floats, Floats]:
    channels = rows.shape[1]
    mean, spread = np.zeros((channels, MEAN_TERMS)), np.zeros((channels, SPREAD_TERMS))
    doubt = np.zeros((channels, MEAN_TERMS, MEAN_TERMS))
    for c in range(channels):
        own = rows[~np.isnan(rows[:, c, FORCE]), c]
        if len(own) >= 2 * MEAN_TERMS:
            mean[c], spread[c], doubt[c] = _fit_channel(own, per_block)
    return mean, spread, doubt


def _fit_channel(rows: Floats, per_block: int) -> tuple[Floats, Floats, Floats]:
    force, terms = rows[:, FORCE], rows[:, ONE:ACTIVITY]
    drivers = np.column_stack([np.ones(len(rows)), rows[:, ACTIVITY:]])
    at_work = float(np.sqrt(np.mean((rows[:, LOAD] + rows[:, INERTIAL]) ** 2))) + 1e-6
    # A term that hardly varied gets a loose prior instead of a fit: friction no larger than the
    # forces at work, masses off by no more than themselves, and a delay under a tenth of a second.
    prior = np.diag([0.0, at_work**-2, at_work**-2, 1.0, 1.0, 0.1**-2]) * per_block
    width = np.full(len(rows), force.std() + LEAST_OF_FORCE * at_work)
    for _ in range(3):
        weighted = terms / width[:, None]
        normal = weighted.T @ weighted
        ridge = RIDGE * np.diag(weighted.var(axis=0) * len(rows))
        inverse = np.linalg.inv(normal + ridge + prior)
        mean = inverse @ weighted.T @ (force / width)
        error = np.abs(force - terms @ mean) * _MEAN_TO_SPREAD
        least = max(LEAST_OF_FORCE * at_work, LEAST_OF_AVERAGE * float(error.mean()))
        spread = _non_negative_fit(drivers / width[:, None], (error - least) / width)
        spread[0] += least
        width = drivers @ spread
    return mean, spread, inverse * per_block


def _non_negative_fit(terms: Floats, target: Floats) -> Floats:
    """Least squares, dropping the most negative term until none is left."""
    normal, moment = terms.T @ terms, terms.T @ target
    sizes = np.sqrt(np.diag(normal))
    kept = np.flatnonzero(sizes > 0)
    result = np.zeros(len(sizes))
    while len(kept):
        square = normal[np.ix_(kept, kept)]
        solution = np.linalg.solve(square + 1e-3 * np.diag(np.diag(square)), moment[kept])
        if solution.min() >= 0:
            result[kept] = solution
            break
        kept = np.delete(kept, (solution * sizes[kept]).argmin())
    return result
