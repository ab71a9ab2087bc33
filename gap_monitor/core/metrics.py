"""The episode evaluator's tick. The robot and the shadow twin both go through it."""

import math

from gap_monitor.core.jit import Floats, kernel

SECONDS, ERROR_SQUARES, ERROR_SECONDS, LAST_ERROR, ENERGY, PEAK_EFFORT, PEAK_SPEED = range(7)
EFFORT_SECONDS, SPEED_SECONDS, ENERGY_SECONDS = range(7, 10)
TOTALS = 10


@kernel("void(f8, f8[:, :], f8[:])")
def evaluate(seconds: float, joints: Floats, totals: Floats) -> None:
    """Add one tick. The rows of ``joints`` are position, velocity, effort and reference.

    NaN marks what a joint does not report, so each total counts its own seconds.
    """
    position, velocity, effort, reference = joints[0], joints[1], joints[2], joints[3]
    squares, power = 0.0, 0.0
    tracked, pushing, moving, working = 0, False, False, False
    for j in range(len(position)):
        error = position[j] - reference[j]
        if not math.isnan(error):
            squares += error * error
            tracked += 1
        if not math.isnan(effort[j]):
            totals[PEAK_EFFORT] = max(totals[PEAK_EFFORT], abs(effort[j]))
            pushing = True
        if not math.isnan(velocity[j]):
            totals[PEAK_SPEED] = max(totals[PEAK_SPEED], abs(velocity[j]))
            moving = True
        if not math.isnan(effort[j] * velocity[j]):
            power += abs(effort[j] * velocity[j])
            working = True
    totals[SECONDS] += seconds
    totals[ENERGY] += power * seconds
    totals[EFFORT_SECONDS] += seconds * pushing
    totals[SPEED_SECONDS] += seconds * moving
    totals[ENERGY_SECONDS] += seconds * working
    if tracked:
        totals[ERROR_SQUARES] += squares / tracked * seconds
        totals[ERROR_SECONDS] += seconds
        totals[LAST_ERROR] = math.sqrt(squares / tracked)


@kernel("void(f8, f8[:, :, :], f8[:, :])")
def track(seconds: float, vectors: Floats, totals: Floats) -> None:
    """Add one tick of vectors, shaped (measured and reference, vector, axis).

    The rows of ``totals`` are each one's integral of squared distance, and its seconds.
    """
    for v in range(vectors.shape[1]):
        squares, known = 0.0, False
        for axis in range(vectors.shape[2]):
            error = vectors[0, v, axis] - vectors[1, v, axis]
            if not math.isnan(error):
                squares, known = squares + error * error, True
        totals[0, v] += squares * seconds
        totals[1, v] += known * seconds
