"""Fitting the healthy model.

Each channel's smoothed residual is explained by the motion (a small inverse-dynamics regression),
and the spread of what remains by how active the robot is. Thresholds come from the tail of scores
on data that each fit did not see.
"""

import numpy as np

from gap_monitor.core import detector
from gap_monitor.core.detector import FAST, JITTER, MEAN_TERMS, SIZE, SPREAD_TERMS, STATISTICS
from gap_monitor.core.jit import Flags, Floats, Ints
from gap_monitor.core.residuals import ACTIVITY, FORCE, INERTIAL, JOLT, LINGERING, LOAD, ONE, ROUGH
from gap_monitor.diagnosis.healthy import FAMILIES, FAMILY, Healthy, Pace, shortness

#: s. Smoothed residuals this far apart are nearly independent. Folds take turns of this long.
BLOCK, TURN, FOLDS = 0.5, 1.0, 8
#: Rows that a regression takes at most, and the s between them at least.
MOST_ROWS, ROW_SECONDS = 6000, 0.04
RIDGE = 0.02
#: It takes this many peaks to show a tail that is heavier than exponential.
MANY_PEAKS = 80
#: Added to the healthy correlation's diagonal, so that no mix of channels is trusted too far.
SHRINKING = 0.05
#: The spread is at least this share of the forces at work, and this share of its own average.
#: Without the first, a noiseless simulator would alert on rounding.
LEAST_OF_FORCE, LEAST_OF_AVERAGE = 0.006, 0.25
#: The least scale of each statistic: of the fast one, of size, of jitter, and of the others.
LEAST_SCALES = np.select([FAMILY == FAST, FAMILY == SIZE, FAMILY == JITTER], [1, 0.15, 0.075], 0.2)
#: Activity up to this many times the most that was seen counts as known.
REACH = 1.25
#: The statistics whose healthy value is not zero, since the regression does not remove it.
_CENTRED = np.isin(np.arange(STATISTICS), (SIZE, JITTER, STATISTICS - 1))
_MEAN_TO_SPREAD = np.sqrt(np.pi / 2)


def learn(rows: Floats, pace: Pace, dofs: Ints) -> Healthy:
    """Fit raw features, shaped (time, channel, feature), with a row of NaN at each interruption.

    ``dofs`` has each channel's degree of freedom.
    """
    smoothed = detector.smooth_all(rows, pace.gains)
    index, broken = np.arange(len(rows)), np.isnan(rows[:, 0, ONE])
    settled = index - np.maximum.accumulate(np.where(broken, index, -1)) > pace.settling
    fold = (index * pace.seconds // TURN).astype(int) % FOLDS
    unseen = np.zeros((len(rows), rows.shape[1] + 1, STATISTICS), np.float32)
    for own in (fold == i for i in range(FOLDS)):
        model = _fit(rows, smoothed, settled & ~own, pace, dofs)[:5]
        unseen[own] = detector.watch_all(rows, smoothed, *model, pace.slow_gain)[own]
    unseen = unseen[settled]
    # The scale is from the tail, so that a channel with rare bursts sets no other's threshold.
    centre = np.where(_CENTRED, np.median(unseen, axis=0), 0).astype(float)
    unseen -= centre
    distances = np.where(np.isin(FAMILY, (SIZE, JITTER)), np.maximum(unseen, 0), np.abs(unseen))
    scale = np.maximum(np.quantile(distances, 0.995, axis=0) / 2.8, LEAST_SCALES).astype(float)
    scores = (distances / scale).max(axis=1)
    starts = np.arange(0, len(scores), max(1, round(BLOCK / pace.seconds)))
    peaks = np.maximum.reduceat(scores, starts)
    tails = [_fit_tail(peaks[:, family == FAMILY].max(axis=1)) for family in range(FAMILIES)]
    mean, spreads, doubt, reach, mixing, correlation = _fit(rows, smoothed, settled, pace, dofs)
    seconds = float(settled.sum() * pace.seconds)
    return Healthy(
        mean, spreads, doubt, reach, mixing, centre, scale, np.array(tails), correlation, seconds
    )


def raw_excess(
    rows: Floats, lingering: Floats, mean: Floats, spreads: Floats
) -> tuple[Floats, Floats]:
    """For each row and channel: the healthy force, and the spread of the raw force around it."""
    terms = spreads[:, detector.OF_RAW].T
    drivers = 1.0, rows[..., ACTIVITY], lingering, rows[..., JOLT]
    width = sum(term * driver for term, driver in zip(terms, drivers, strict=True))
    return (rows[..., ONE:ACTIVITY] * mean).sum(axis=-1), np.where(width > 0, width, np.nan)


def _correlation(rows: Floats, smoothed: Floats, mean: Floats, spreads: Floats) -> Floats:
    usual, width = raw_excess(rows, smoothed[..., LINGERING], mean, spreads)
    scores = np.clip(np.nan_to_num((rows[..., FORCE] - usual) / width), -4, 4)
    products: Floats = scores.T @ scores / len(scores)
    return products


def _fit_tail(peaks: Floats) -> tuple[float, float, float, int]:
    """Start, most likely power, scale and count of the highest peaks."""
    count = max(1, min(len(peaks) // 2, round(4 * np.sqrt(len(peaks)))))
    highest = np.maximum(np.sort(peaks)[-count - 1 :], 1e-6).astype(float)
    start, above = highest[0], highest[-count:]
    powers = np.linspace(0.3 if count >= MANY_PEAKS else 1.0, 2, 18)
    scales = (above[:, None] ** powers - start**powers).mean(axis=0) + 1e-9
    likelihood = np.log(powers / scales) + (powers - 1) * np.log(above).mean()
    best = likelihood.argmax()
    return float(start), float(powers[best]), float(scales[best]), count


def _fit(
    rows: Floats, smoothed: Floats, used: Flags, pace: Pace, dofs: Ints
) -> tuple[Floats, Floats, Floats, Floats, Floats, Floats]:
    """``Healthy.model``, and the correlation."""
    every = max(1, round(ROW_SECONDS / pace.seconds), int(used.sum()) // MOST_ROWS)
    # Not evenly spaced, which could fall in step with a gait.
    picked = np.flatnonzero(used & (np.arange(len(rows)) * 0.6180339887 % 1 < 1 / every))
    rows, smoothed, channels = (
        rows[picked].astype(float),
        smoothed[picked].astype(float),
        rows.shape[1],
    )
    mean, spreads = np.zeros((channels, MEAN_TERMS)), np.zeros((channels, 3, SPREAD_TERMS))
    doubt = np.zeros((channels, MEAN_TERMS, MEAN_TERMS))
    for c in range(channels):
        known = ~np.isnan(rows[:, c, FORCE])
        if known.sum() >= 2 * MEAN_TERMS:
            per_block = max(1.0, BLOCK / pace.seconds / every)
            mean[c], spreads[c], doubt[c] = _fit_channel(
                rows[known, c], smoothed[known, c], per_block, shortness(used.sum() * pace.seconds)
            )
    reach = np.fmax.reduce(smoothed[..., [ACTIVITY, JOLT]].reshape(-1, 2), initial=0.0)
    correlation = _correlation(rows, smoothed, mean, spreads)
    return mean, spreads, doubt, REACH * reach + 1e-6, _mixing(correlation, dofs), correlation


def _mixing(correlation: Floats, dofs: Ints) -> Floats:
    """Each channel less its regression on the other joints', at its own former spread.

    A footfall that the twin mistimes shows on a whole leg, and a weak motor on one joint.
    """
    mixing = np.eye(len(dofs))
    for c, dof in enumerate(dofs):
        others = np.flatnonzero(dofs != dof)
        among = correlation[others][:, others] + SHRINKING * np.eye(len(others))
        mixing[c, others] = -np.linalg.solve(among, correlation[c, others])
        left = mixing[c] @ correlation @ mixing[c]
        mixing[c] *= np.sqrt((correlation[c, c] + 1e-9) / (left + 1e-9))
    return mixing


def _fit_channel(
    raw: Floats, rows: Floats, per_block: float, short: float
) -> tuple[Floats, Floats, Floats]:
    force, terms = rows[:, FORCE], rows[:, ONE:ACTIVITY]
    drivers = np.column_stack([np.ones(len(rows)), rows[:, ACTIVITY:ROUGH]])
    at_work = float(np.sqrt(np.mean((rows[:, LOAD] + rows[:, INERTIAL]) ** 2))) + 1e-6
    # A term that hardly varied gets a loose prior instead of a fit: friction no larger than the
    # forces at work, masses off by no more than themselves, and a delay under a tenth of a second.
    prior = np.diag([0.0, at_work**-2, at_work**-2, 1.0, 1.0, 0.1**-2]) * per_block
    least = LEAST_OF_FORCE * at_work
    width = np.full(len(rows), force.std() + least)
    for _ in range(3):
        weighted = terms / width[:, None]
        ridge = RIDGE * np.diag(weighted.var(axis=0) * len(rows))
        inverse = np.linalg.inv(weighted.T @ weighted + ridge + prior)
        mean = inverse @ weighted.T @ (force / width)
        smooth = _fit_spread(np.abs(force - terms @ mean) * _MEAN_TO_SPREAD, drivers, width, least)
        width = drivers @ smooth
    drivers[:, [1, 3]] = raw[:, [ACTIVITY, JOLT]]
    errors = np.abs(raw[:, FORCE] - raw[:, ONE:ACTIVITY] @ mean) * _MEAN_TO_SPREAD
    spreads = [smooth]
    for sizes, floor in ((errors, least * (1 + 1.5 * short)), (raw[:, ROUGH], 1e-4)):
        own = _fit_spread(sizes, drivers, np.ones(len(sizes)), floor)
        spreads.append(_fit_spread(sizes, drivers, drivers @ own, floor))
    return mean, np.array(spreads), inverse * per_block


def _fit_spread(sizes: Floats, drivers: Floats, width: Floats, least: float) -> Floats:
    """Least squares, weighted by ``width``, dropping the most negative term until none is left."""
    least = max(least, LEAST_OF_AVERAGE * float(sizes.mean()))
    terms = drivers / width[:, None]
    normal, moment = terms.T @ terms, terms.T @ ((sizes - least) / width)
    norms = np.sqrt(np.diag(normal))
    kept, result = np.flatnonzero(norms > 0), np.zeros(len(norms))
    while len(kept):
        square = normal[kept][:, kept]
        solution = np.linalg.solve(square + 1e-3 * np.diag(np.diag(square)), moment[kept])
        if solution.min() >= 0:
            result[kept] = solution
            break
        kept = np.delete(kept, (solution * norms[kept]).argmin())
    result[0] += least
    return result
