"""Short excitation motions that start and end at rest, within a robot's limits."""

import math
from typing import NamedTuple

import numpy as np

from gap_monitor.utils.enums import StrEnum
from gap_monitor.utils.jit import Floats

#: s that a motion lasts. A plan joins several, so that it visits several poses.
DURATION = 5.0
#: s of the way out to the motion's pose, and of the way back.
TRAVEL_TIME = 1.0
#: The share of the way to a random point at which the pose lies. It leaves room to move there.
POSE_SHARE = 0.7
#: The smallest amplitude that is drawn, as a share of that room.
MIN_AMPLITUDE_SHARE = 0.3
#: The chance that a command is excited. Leaving some still helps to tell the joints apart.
EXCITED_CHANCE = 0.6
#: Hz at which a chirp starts.
CHIRP_START = 0.3
#: Hz near one of which a chirp ends. Slow ones show friction best, and fast ones inertia and lag.
CHIRP_ENDS = (1.0, 2.5, 6.0)
#: Each command's chirp ends at this share of that frequency or more, so that they differ.
MIN_CHIRP_END_SHARE = 0.7
#: Ticks in a chirp's shortest period, so that the commands still trace a sine.
MIN_TICKS_PER_PERIOD = 5
#: s for one of which each step is held.
STEP_HOLDS = (0.3, 0.7)
#: s. A step is at most what the top rate covers in this time.
STEP_TIME = 0.05


class MotionKind(StrEnum):
    CHIRP = "chirp"
    STEP = "step"


class MotionLimits(NamedTuple):
    """Each has an entry for every command, in that command's unit."""

    rest: Floats
    low: Floats
    high: Floats
    max_rate: Floats  # Per s.


def random_motion(
    limits: MotionLimits, kind: MotionKind, rate: float, rng: np.random.Generator
) -> Floats:
    """(ticks, commands) at ``rate`` Hz: out to a random pose, a chirp or steps there, and back."""
    ticks = round(DURATION * rate)
    commands = len(limits.rest)
    time = (np.arange(ticks) / (ticks - 1) * DURATION)[:, None]

    max_travel = limits.max_rate * TRAVEL_TIME / math.pi  # The way peaks at half the top rate.
    travel = POSE_SHARE * (rng.uniform(limits.low, limits.high) - limits.rest)
    pose = limits.rest + np.clip(travel, -max_travel, max_travel)
    travel_phase = np.minimum(np.minimum(time, DURATION - time) / TRAVEL_TIME, 1)
    travelled = 0.5 - 0.5 * np.cos(math.pi * travel_phase)

    room = np.minimum(pose - limits.low, limits.high - pose)
    amplitude = room * rng.uniform(MIN_AMPLITUDE_SHARE, 1, commands)
    is_excited = rng.random(commands) < EXCITED_CHANCE
    is_excited[rng.integers(commands)] = True
    if kind is MotionKind.CHIRP:
        wave = _chirp(time, amplitude, limits.max_rate, rate, rng)
    else:
        wave = _steps(time, amplitude, limits.max_rate, rng)
    return np.asarray(limits.rest + travelled * (pose - limits.rest) + wave * is_excited)


def _progress_at_pose(time: Floats) -> Floats:
    """0 until the pose is reached, rising evenly to 1 when it is left."""
    return np.clip((time - TRAVEL_TIME) / (DURATION - 2 * TRAVEL_TIME), 0, 1)


def _chirp(
    time: Floats, amplitude: Floats, max_rate: Floats, rate: float, rng: np.random.Generator
) -> Floats:
    """An exponential sine sweep that fades in and out, and keeps under ``max_rate``."""
    commands = len(amplitude)
    progress = _progress_at_pose(time)
    end = rng.choice(CHIRP_ENDS) * rng.uniform(MIN_CHIRP_END_SHARE, 1, commands)
    end = np.minimum(end, rate / MIN_TICKS_PER_PERIOD)
    frequency = CHIRP_START * (end / CHIRP_START) ** progress
    phase = math.tau * np.cumsum(frequency, axis=0) / rate + rng.uniform(0, math.tau, commands)
    wave = np.minimum(amplitude, max_rate / (math.tau * frequency)) * np.sin(phase)
    # A Tukey window, which fades over the first and the last sixth.
    wave *= np.sin(math.pi * np.minimum(np.minimum(progress, 1 - progress) * 3, 0.5)) ** 2
    steepest = np.abs(np.diff(wave, axis=0)).max(axis=0) * rate
    wave *= max_rate / np.maximum(steepest, max_rate)
    return np.asarray(wave)


def _steps(time: Floats, amplitude: Floats, max_rate: Floats, rng: np.random.Generator) -> Floats:
    """Random levels, which each command changes at its own times."""
    commands = len(amplitude)
    progress = _progress_at_pose(time)
    level_index = (time / rng.choice(STEP_HOLDS) + rng.random(commands)).astype(int)
    max_level = np.minimum(amplitude, max_rate * STEP_TIME / 2)
    levels = rng.uniform(-1, 1, (level_index.max() + 1, commands)) * max_level
    is_at_pose = (progress > 0) & (progress < 1)
    return np.asarray(np.take_along_axis(levels, level_index, axis=0) * is_at_pose)
