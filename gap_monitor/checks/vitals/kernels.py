"""Compiled loops that follow the position readings and their targets. Times are in ns."""

import math

import numpy as np

from gap_monitor.utils.jit import Flags, Floats, Ints, inner_kernel, kernel
from gap_monitor.utils.rotations import wrapped

#: Columns of ``limits``, which has a row for each channel. A reading outside LOWEST to HIGHEST is
#: impossible, as is a step of over LONGEST_STEP at a speed of over TOP_SPEED. Noise counts only if
#: most steps are over NOISE_STEP. WRAPS is 1 for an angle that wraps.
LOWEST, HIGHEST, LONGEST_STEP, TOP_SPEED, NOISE_STEP, WRAPS = range(6)
#: Columns of ``tracks``, which has a row for each channel. RECENT starts its last three distinct
#: readings, newest first. DISTANCES starts a reading's mean squared distances from those.
#: LARGE_SHARE is the share of steps over NOISE_STEP. IS_NOISE is 0 or 1. CHANGES counts the
#: distinct readings, and STEADY those since the last outlier. READ_AT is the last reading's time.
RECENT, DISTANCES, LARGE_SHARE, IS_NOISE, CHANGES, STEADY, READ_AT = 0, 3, 6, 7, 8, 9, 10
TRACK_SIZE = 11
LAGS = 3

#: The means follow about this many samples, and need as many after the start or an outlier.
NOISE_SAMPLES = 12
#: White noise is equally far from each earlier reading, whatever the lag. For a sine wave of any
#: frequency, the largest of the three rms distances is at least 1.41 times the smallest.
WHITE_RATIO = 1.2
#: The readings are a signal again at this ratio. For slow motion it is 3.
SIGNAL_RATIO = 2.2
#: A distance counts as at most this many times its rms, since one leap is equally far from each
#: earlier reading too.
OUTLIER_RATIO = 3.0
#: The shares of large steps at which noise begins, and at which it ends.
NOISY_SHARE = 0.6
QUIET_SHARE = 0.2


@inner_kernel
def _follow_noise(value: float, limits: Floats, track: Floats) -> None:
    """Add a reading that differs from the last to one channel's structure function."""
    if track[CHANGES] >= LAGS:
        # Once noise is found, the means remember twice as long, so that chance does not end it.
        memory = 2 * NOISE_SAMPLES if track[IS_NOISE] else NOISE_SAMPLES
        gain = 1 / min(track[CHANGES] - LAGS + 1, memory)
        for lag in range(LAGS):
            step = value - track[RECENT + lag]
            distance = abs(wrapped(step) if limits[WRAPS] else step)
            mean_square = track[DISTANCES + lag]
            largest = OUTLIER_RATIO**2 * max(mean_square, limits[NOISE_STEP] ** 2)
            track[DISTANCES + lag] += gain * (min(distance**2, largest) - mean_square)
            if distance**2 > largest:
                track[STEADY] = 0
            if lag == 0:
                track[LARGE_SHARE] += gain * ((distance > limits[NOISE_STEP]) - track[LARGE_SHARE])
    for lag in range(LAGS - 1, 0, -1):
        track[RECENT + lag] = track[RECENT + lag - 1]
    track[RECENT] = value
    track[CHANGES] += 1
    track[STEADY] += 1
    if track[CHANGES] >= LAGS + NOISE_SAMPLES and track[STEADY] > NOISE_SAMPLES:
        distances = track[DISTANCES : DISTANCES + LAGS]
        ratio = math.sqrt(distances.max() / distances.min())
        if track[LARGE_SHARE] > NOISY_SHARE and ratio < WHITE_RATIO:
            track[IS_NOISE] = 1.0
        elif track[LARGE_SHARE] < QUIET_SHARE or ratio > SIGNAL_RATIO:
            track[IS_NOISE] = 0.0


@kernel("Tuple((i8, f8, b1))(i8[:], f8[:, :], i8[:], f8[:, :], f8[:, :], b1[:])")
def follow_readings(
    times: Ints, rows: Floats, columns: Ints, limits: Floats, tracks: Floats, changed: Flags
) -> tuple[int, float, bool]:
    """Add state rows to the ``tracks`` of the channels in ``columns``.

    ``changed`` (channels,) is set to whether each channel's reading has changed at all.

    Returns a channel with an impossible reading, or -1; that reading; and whether any channel is
    noise.
    """
    impossible, impossible_value, any_noise = -1, 0.0, False
    for c in range(len(columns)):
        track, limit = tracks[c], limits[c]
        changed[c] = False
        for i in range(len(times)):
            value = rows[i, columns[c]]
            if math.isnan(value):
                continue
            step, seconds = abs(value - track[RECENT]), (times[i] - track[READ_AT]) * 1e-9
            has_leapt = step > limit[LONGEST_STEP] and step > limit[TOP_SPEED] * seconds
            if impossible < 0 and (has_leapt or not limit[LOWEST] <= value <= limit[HIGHEST]):
                impossible, impossible_value = c, value
            track[READ_AT] = times[i]
            if step > 0 or not track[CHANGES]:
                changed[c] = True
                _follow_noise(value, limit, track)
        any_noise = any_noise or track[IS_NOISE] > 0
    return impossible, impossible_value, any_noise


#: Columns of ``stimuli``: the lowest and the highest value since the readings last changed, and
#: the seconds for which the two have been far enough apart to have moved the robot.
STIMULUS_LOW, STIMULUS_HIGH, UNANSWERED, STIMULUS_SIZE = range(4)
#: A channel with no reading for this many ns is missing, and not frozen.
MAX_READING_AGE = 5e8


@kernel("f8(f8[:], i8[:], f8[:], b1[:, :], b1[:], f8[:, :], i8, f8, f8[:, :])")
def follow_stimuli(
    signals: Floats,
    sources: Ints,
    spans: Floats,
    witnesses: Flags,
    changed: Flags,
    tracks: Floats,
    time: int,
    seconds: float,
    stimuli: Floats,
) -> float:
    """Advance the ``stimuli`` by one tick of ``seconds``. Returns the highest UNANSWERED.

    Stimulus ``k`` is ``signals[sources[k]]``. Once that has varied by ``spans[k]``, one of the
    channels in ``witnesses[k]`` must change, unless none of them is measured.
    """
    longest = 0.0
    for k in range(len(sources)):
        value, stimulus = signals[sources[k]], stimuli[k]
        is_measured, has_changed = False, False
        for c in range(len(changed)):
            if witnesses[k, c]:
                is_measured = is_measured or time - tracks[c, READ_AT] < MAX_READING_AGE
                has_changed = has_changed or changed[c]
        if has_changed or not is_measured or math.isnan(stimulus[STIMULUS_LOW]):
            stimulus[STIMULUS_LOW] = stimulus[STIMULUS_HIGH] = value
            stimulus[UNANSWERED] = 0.0
        elif not math.isnan(value):
            stimulus[STIMULUS_LOW] = min(stimulus[STIMULUS_LOW], value)
            stimulus[STIMULUS_HIGH] = max(stimulus[STIMULUS_HIGH], value)
        if stimulus[STIMULUS_HIGH] - stimulus[STIMULUS_LOW] > spans[k]:
            stimulus[UNANSWERED] += seconds
        longest = max(longest, stimulus[UNANSWERED])
    return longest


@inner_kernel
def _clipped(value: float, low: float, high: float) -> float:
    """NaN stays NaN."""
    return low if value < low else high if value > high else value


@kernel("f8[::1](f8[:], i8[:], f8[:, :])")
def clipped_targets(command: Floats, columns: Ints, ranges: Floats) -> Floats:
    """(servos,): the ``columns`` of a command, within the joints' ``ranges`` (servos, 2)."""
    targets = np.empty(len(columns))
    for j in range(len(columns)):
        targets[j] = _clipped(command[columns[j]], ranges[j, 0], ranges[j, 1])
    return targets


@kernel("f8[:, ::1](f8[:], f8[:], i8[:], i8[:], f8[:], f8[:, :], b1[:])")
def targets_and_positions(
    command: Floats,
    readings: Floats,
    target_columns: Ints,
    position_columns: Ints,
    offsets: Floats,
    ranges: Floats,
    wraps: Flags,
) -> Floats:
    """(2, servos): where a command puts each joint, and where the ``readings`` have it.

    A target stays within the joint's range, which is widened to where the joint is, as a model's
    can be too tight. A joint that ``wraps`` is taken on the turn nearest to its target.
    """
    out = np.empty((2, len(target_columns)))
    for j in range(len(target_columns)):
        position = readings[position_columns[j]] - offsets[j]
        low = position if position < ranges[j, 0] else ranges[j, 0]
        high = position if position > ranges[j, 1] else ranges[j, 1]
        target = _clipped(command[target_columns[j]], low, high)
        if wraps[j] and abs(position - target) > math.pi:
            position = target + wrapped(position - target)
        out[0, j], out[1, j] = target, position
    return out
