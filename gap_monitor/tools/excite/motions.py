"""Short test motions that start and end at rest, within a robot's limits."""

import math
from typing import NamedTuple

import numpy as np

from gap_monitor.utils.jit import Floats

#: s of a motion, and of its way out to its pose and back.
LENGTH, TRAVEL = 5.0, 1.0
#: Hz. A chirp starts at the first, and ends at one of the others.
LOWEST, HIGHEST = 0.3, (1.0, 2.5, 6.0)
#: s that a step is held.
HOLDS = (0.3, 0.7)
#: A step is what the top speed covers in this many s.
JUMP = 0.05


class Room(NamedTuple):
    """For each command: where it rests, its least and its most, and its top rate of change."""

    rest: Floats
    low: Floats
    high: Floats
    pace: Floats


def motion(room: Room, kind: str, rate: float, rng: np.random.Generator) -> Floats:
    """A row for each tick: out to a random pose, a chirp or steps there, and back."""
    count, size = round(LENGTH * rate), len(room.rest)
    time = (np.arange(count) / (count - 1) * LENGTH)[:, None]
    there = 0.5 - 0.5 * np.cos(math.pi * np.minimum(np.minimum(time, LENGTH - time) / TRAVEL, 1))
    farthest = room.pace * TRAVEL / math.pi  # The way out takes half of the top rate.
    pose = room.rest + np.clip(
        0.7 * (rng.uniform(room.low, room.high) - room.rest), -farthest, farthest
    )
    reach = np.minimum(pose - room.low, room.high - pose) * rng.uniform(0.3, 1, size)
    moving = rng.random(size) < 0.6
    moving[rng.integers(size)] = True
    inside = np.clip((time - TRAVEL) / (LENGTH - 2 * TRAVEL), 0, 1)
    if kind == "chirp":
        top = np.minimum(rng.choice(HIGHEST) * rng.uniform(0.7, 1, size), rate / 5)
        frequency = LOWEST * (top / LOWEST) ** inside
        phase = math.tau * np.cumsum(frequency, axis=0) / rate + rng.uniform(0, math.tau, size)
        wave = np.minimum(reach, room.pace / (math.tau * frequency)) * np.sin(phase)
        wave *= np.sin(math.pi * np.minimum(np.minimum(inside, 1 - inside) * 3, 0.5)) ** 2
        steepest = np.abs(np.diff(wave, axis=0)).max(axis=0) * rate
        wave *= room.pace / np.maximum(steepest, room.pace)
    else:
        held = (time / rng.choice(HOLDS) + rng.random(size)).astype(int)
        levels = rng.uniform(-1, 1, (held.max() + 1, size)) * np.minimum(
            reach, room.pace * JUMP / 2
        )
        wave = np.take_along_axis(levels, held, axis=0) * ((inside > 0) & (inside < 1))
    return np.asarray(room.rest + there * (pose - room.rest) + wave * moving)
