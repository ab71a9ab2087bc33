"""The change detector's tick: statistics of each channel's residual, against the healthy model."""

import math

import numpy as np
from numpy.typing import NDArray

from gap_monitor.core.jit import Floats, kernel
from gap_monitor.core.residuals import (
    ACTIVITY,
    APPLIED,
    FEATURES,
    FORCE,
    JOLT,
    LINGERING,
    ONE,
    ROUGH,
    SPEED,
    SURGE,
)

#: The expected force is linear in the feature columns from ONE up to ACTIVITY.
MEAN_TERMS = ACTIVITY - ONE
#: An expected spread is a constant, plus a term for each column from ACTIVITY up to ROUGH.
SPREAD_TERMS = 1 + ROUGH - ACTIVITY
#: A channel has such a model for its smoothed force, for its raw force, and for its roughness.
OF_SMOOTHED, OF_RAW, OF_ROUGHNESS = range(3)
#: The statistics. FAST is the smoothed excess in healthy spreads. The others are slow means of the
#: raw one: as it is, of its size, of the sensor's roughness, along each term of the motion, and
#: lastly along the applied effort, which is where a weak motor shows.
FAST, SLOW, SIZE, JITTER, ALONG = range(5)
STATISTICS = ALONG + MEAN_TERMS
#: Healthy spreads. No one tick adds more than this to a slow mean.
LARGEST = 4.0
#: s by which a command's moment differs from one start of the robot to the next.
TIMING = 0.001


@kernel("void(f8[:, :], f8[:], f8[:, :, :])")
def smooth(features: Floats, gains: Floats, poles: Floats) -> None:
    """Advance two first-order low-passes in series, with a gain for each column.

    ``poles[1]`` is the result, NaN until a channel's first reading. All columns then rise from
    zero together, so a linear relation between them holds from the first tick.
    """
    for c in range(len(features)):
        if math.isnan(features[c, FORCE]):
            continue
        if math.isnan(poles[0, c, FORCE]):
            poles[:, c] = 0.0
        for f in range(features.shape[1]):
            poles[0, c, f] += gains[f] * (features[c, f] - poles[0, c, f])
            poles[1, c, f] += gains[f] * (poles[0, c, f] - poles[1, c, f])


@kernel("f8(f8[:], f8[:])")
def excess(row: Floats, mean: Floats) -> float:
    """The force beyond the healthy one."""
    left = row[FORCE]
    for i in range(MEAN_TERMS):
        left -= mean[i] * row[ONE + i]
    return float(left)


@kernel("f8(f8[:], f8[:], f8[:])")
def spread(row: Floats, smoothed: Floats, terms: Floats) -> float:
    width = terms[0] + terms[1] * row[ACTIVITY] + terms[2] * smoothed[LINGERING]
    return float(width + terms[3] * row[JOLT])


@kernel("f8(f8[:], f8[:, :], f8, f8[:])")
def strangeness(smoothed: Floats, doubt: Floats, width: float, reach: Floats) -> float:
    """The factor by which spreads widen for motion unlike that learned from; 1 for the usual.

    ``doubt`` is the covariance of the mean's terms, and ``reach`` the most activity and jolt seen.
    """
    leverage = 0.0
    for i in range(MEAN_TERMS):
        for j in range(MEAN_TERMS):
            leverage += smoothed[ONE + i] * doubt[i, j] * smoothed[ONE + j]
    beyond = max(1.0, smoothed[ACTIVITY] / reach[0], smoothed[JOLT] / reach[1])
    return float(beyond * math.sqrt(1 + max(leverage, 0.0) / width**2))


_MODEL = "f8[:, :], f8[:, :, :], f8[:, :, :], f8[:], f8[:, :], f8"


@kernel(f"f8(f8[:, :], f8[:, :], {_MODEL}, f8[:, :, :], f8[:, :])")
def watch(
    features: Floats,
    smoothed: Floats,
    mean: Floats,
    spreads: Floats,
    doubt: Floats,
    reach: Floats,
    mixing: Floats,
    gain: float,
    sums: Floats,
    out: Floats,
) -> float:
    """Advance the slow means in ``sums``, and give the statistics and the mean strangeness.

    Both have a row for each channel and a last one for all together. ``sums[1]`` holds the mean
    squares of the motion's terms. A row of ``mixing`` takes from a channel's raw excess what other
    joints' would lead one to expect. A channel with no model stays at zero.
    """
    channels, count, strange = len(features), 0, 0.0
    plain, widths = np.zeros(channels), np.zeros(channels)
    for c in range(channels + 1):
        out[c, FAST] = 0.0
    out[channels, SLOW] = 0.0
    for c in range(channels):
        row = features[c]
        width = spread(smoothed[c], smoothed[c], spreads[c, OF_SMOOTHED])
        if not width > 0.0:
            continue
        wider = strangeness(smoothed[c], doubt[c], width, reach)
        count, strange = count + 1, strange + wider
        timing = TIMING * smoothed[c, SURGE]
        out[c, FAST] = excess(smoothed[c], mean[c]) / math.sqrt((width * wider) ** 2 + timing**2)
        if not math.isnan(row[FORCE]):
            widths[c] = spread(row, smoothed[c], spreads[c, OF_RAW]) * wider
            plain[c] = excess(row, mean[c]) / widths[c]
            usual = spread(row, smoothed[c], spreads[c, OF_ROUGHNESS]) * math.sqrt(wider)
            sums[0, c, JITTER] += gain * (min(row[ROUGH] / usual, LARGEST) - 1 - sums[0, c, JITTER])
    for c in range(channels):
        own, squares = sums[0, c], sums[1, c]
        if widths[c]:
            z = 0.0
            for other in range(channels):
                z += mixing[c, other] * plain[other]
            z = min(max(z, -LARGEST), LARGEST)
            own[SLOW] += gain * (z - own[SLOW])
            own[SIZE] += gain * (abs(z) - 0.8 - own[SIZE])
            for i in range(STATISTICS - ALONG):
                term = features[c, SPEED + i if SPEED + i < ACTIVITY else APPLIED] / widths[c]
                own[ALONG + i] += gain * (z * term - own[ALONG + i])
                squares[ALONG + i] += gain * (term * term - squares[ALONG + i])
        for s in range(SLOW, STATISTICS):
            out[c, s] = own[s]
    for s in range(SIZE, STATISTICS):
        total, weight = 0.0, 0.0
        for c in range(channels):
            total, weight = total + out[c, s], weight + sums[1, c, s]
            if s >= ALONG:
                out[c, s] /= math.sqrt(sums[1, c, s]) + 1e-9
        out[channels, s] = total / (
            math.sqrt(weight * count) + 1e-9 if s >= ALONG else count + 1e-9
        )
    return strange / max(count, 1)


@kernel("UniTuple(f8, 2)(f8[:, :], f8[:, :], f8[:, :], f8[:, :])")
def standardize(
    statistics: Floats, centre: Floats, scale: Floats, out: Floats
) -> tuple[float, float]:
    """Each statistic's distance from its healthy centre. Less size or jitter is no departure.

    Returns the largest of the fast ones, and of the others.
    """
    fast = slow = 0.0
    for c in range(len(statistics)):
        for s in range(STATISTICS):
            distance = (statistics[c, s] - centre[c, s]) / scale[c, s]
            out[c, s] = max(distance, 0.0) if s in (SIZE, JITTER) else abs(distance)
            fast, slow = (max(fast, out[c, s]), slow) if s == FAST else (fast, max(slow, out[c, s]))
    return fast, slow


@kernel("void(f8[:, :], f8, f8[:, :])")
def gather(features: Floats, weight: float, sums: Floats) -> None:
    """Add what is not NaN."""
    for c in range(len(features)):
        for f in range(FEATURES):
            sums[c, f] += 0.0 if math.isnan(features[c, f]) else weight * features[c, f]


@kernel("f4[:, :, :](f4[:, :, :], f8[:])")
def smooth_all(rows: Floats, gains: Floats) -> Floats:
    """``smooth`` over a record of ticks. One whose ONE is NaN is an interruption."""
    out = np.empty_like(rows)
    poles = np.full((2, rows.shape[1], FEATURES), np.nan)
    for t in range(len(rows)):
        if math.isnan(rows[t, 0, ONE]):
            poles[:] = np.nan
        else:
            smooth(rows[t].astype(np.float64), gains, poles)
        out[t] = poles[1]
    return out


@kernel(f"f4[:, :, :](f4[:, :, :], f4[:, :, :], {_MODEL})")
def watch_all(
    rows: Floats,
    smoothed: Floats,
    mean: Floats,
    spreads: Floats,
    doubt: Floats,
    reach: Floats,
    mixing: Floats,
    gain: float,
) -> NDArray[np.float32]:
    """``watch`` over the same."""
    shape = (rows.shape[1] + 1, STATISTICS)
    out, sums, own = (
        np.zeros((len(rows), *shape), np.float32),
        np.zeros((2, *shape)),
        np.empty(shape),
    )
    for t in range(len(rows)):
        if math.isnan(rows[t, 0, ONE]):
            sums[:] = 0.0
            continue
        raw, slow = rows[t].astype(np.float64), smoothed[t].astype(np.float64)
        watch(raw, slow, mean, spreads, doubt, reach, mixing, gain, sums, own)
        out[t] = own
    return out
