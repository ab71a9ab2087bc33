"""Short excitation motions that start and end at rest, within a robot's limits."""

import math
from typing import NamedTuple

import numpy as np

from gap_monitor.utils.enums import StrEnum
from gap_monitor.utils.jit import Floats

#: The duration of one motion, in s. A plan joins several motions, so that it visits several poses.
DURATION = 5.0
#: The time to travel from rest to the motion's pose, and again to travel back, in s.
TRAVEL_TIME = 1.0
#: A motion's pose lies this share of the way from rest to a random point within the limits.
#: Stopping short leaves room to move around the pose.
POSE_SHARE = 0.7
#: The smallest random amplitude, as a share of the room between the pose and the nearer limit.
MIN_AMPLITUDE_SHARE = 0.3
#: The chance that a command is excited. Leaving some still helps to tell the joints apart.
EXCITED_CHANCE = 0.6
#: The frequency at which a chirp starts, in Hz.
CHIRP_START = 0.3
#: The end frequencies of chirps, in Hz; each motion draws one. Slow chirps show friction best, and
#: fast chirps show inertia and lag.
CHIRP_ENDS = (1.0, 2.5, 6.0)
#: Each command's chirp ends between this share of the drawn end frequency and all of it, so that
#: the commands differ from each other.
MIN_CHIRP_END_SHARE = 0.7
#: The fewest ticks in one period of a chirp, so that the sampled commands still trace a sine.
MIN_TICKS_PER_PERIOD = 5
#: How long each level of a step motion is held, in s; each motion draws one of these.
STEP_HOLDS = (0.3, 0.7)
#: The time that bounds the height of a step, in s: no step is higher than ``max_rate`` times this.
STEP_TIME = 0.05


class MotionKind(StrEnum):
    CHIRP = "chirp"
    STEP = "step"


class MotionLimits(NamedTuple):
    """The bounds that a motion must keep. Each field has an entry per command, in its unit."""

    rest: Floats
    low: Floats
    high: Floats
    max_rate: Floats  # Per s.


def random_motion(
    limits: MotionLimits, kind: MotionKind, rate: float, rng: np.random.Generator
) -> Floats:
    """A random motion: out to a random pose, a chirp or steps around that pose, and back to rest.

    Returns (ticks, commands), sampled at ``rate`` Hz.
    """
    ticks = round(DURATION * rate)
    commands = len(limits.rest)
    time = (np.arange(ticks) / (ticks - 1) * DURATION)[:, None]

    # The speed on the way to the pose peaks at half of ``max_rate``.
    max_travel = limits.max_rate * TRAVEL_TIME / math.pi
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
    """The share of the stay at the pose that has passed: 0 until arrival, 1 from departure on."""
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
