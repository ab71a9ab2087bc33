"""The stand-ins by name, and running one in virtual time."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np

from gap_monitor.demo.arm import Arm
from gap_monitor.demo.drone import Drone
from gap_monitor.demo.plant import SECOND, Plant, config_folder
from gap_monitor.demo.quadruped import Quadruped
from gap_monitor.demo.sighted import SightedForklift
from gap_monitor.utils.errors import InputError, unknown

ROBOTS: dict[str, type[Plant]] = {
    "arm": Arm,
    "quadruped": Quadruped,
    "drone": Drone,
    "forklift": SightedForklift,
}
EPOCH = 1_700_000_000 * SECOND
#: ns. Mean lateness of a wake-up on an ordinary computer.
JITTER = 150_000


def robot_named(name: str) -> tuple[type[Plant], Path]:
    """The stand-in's class, and the config that monitors it."""
    if name.lower() not in ROBOTS:
        raise InputError(unknown("demo robot", name, ROBOTS))
    return ROBOTS[name.lower()], config_folder() / f"{name.lower()}.yaml"


def simulate(plant: Plant, seconds: float) -> Iterator[tuple[str, int, bytes]]:
    """Topic, send time and bytes of all that a plant publishes, as fast as it can be computed."""
    rng = np.random.default_rng(0)
    plant.epoch = now = EPOCH
    sent: list[tuple[str, int, bytes]] = []
    while plant.next_due < EPOCH + seconds * SECOND:
        now = max(now, plant.next_due) + round(rng.exponential(JITTER))
        plant.run(lambda: now, lambda topic, raw: sent.append((topic, now, raw)))  # noqa: B023
        yield from sent
        sent.clear()
