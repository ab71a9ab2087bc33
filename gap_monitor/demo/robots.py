"""The stand-ins by name, and running one in virtual time."""

from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np

from gap_monitor.demo.arm import Arm
from gap_monitor.demo.crowd import CrowdedForklift
from gap_monitor.demo.drone import Drone
from gap_monitor.demo.picker import Picker
from gap_monitor.demo.plant import SECOND, Plant, config_folder
from gap_monitor.demo.quadruped import Quadruped
from gap_monitor.demo.sighted_forklift import SightedForklift
from gap_monitor.demo.swarm import Swarm
from gap_monitor.utils.errors import InputError, unknown

ROBOTS: dict[str, type[Plant]] = {
    "arm": Arm,
    "quadruped": Quadruped,
    "drone": Drone,
    "forklift": SightedForklift,
    "picker": Picker,
    "crowd": CrowdedForklift,
    "swarm": Swarm,
}
#: When the demo's fault starts, in s. By then the monitor has seen enough motion for a baseline.
DEFAULT_FAULT_START = 15.0
#: ns since 1970 at which virtual time starts, so that stamps are as large as a real clock's.
EPOCH = 1_700_000_000 * SECOND
#: The mean lateness of a process's wake-up on an ordinary computer, in ns.
JITTER = 150_000


class DemoRobot(NamedTuple):
    plant_type: type[Plant]
    config: Path  # The config that monitors it.


def robot_named(name: str) -> DemoRobot:
    if name.lower() not in ROBOTS:
        raise InputError(unknown("demo robot", name, ROBOTS))
    return DemoRobot(ROBOTS[name.lower()], config_folder() / f"{name.lower()}.yaml")


def simulate(plant: Plant, seconds: float) -> Iterator[tuple[str, int, bytes]]:
    """Run a plant in virtual time, and yield the topic, send time and bytes of each message."""
    rng = np.random.default_rng(0)
    plant.epoch = EPOCH
    now = EPOCH
    while plant.next_due < EPOCH + seconds * SECOND:
        now = max(now, plant.next_due) + round(rng.exponential(JITTER))
        yield from _wake_at(plant, now)


def _wake_at(plant: Plant, now: int) -> list[tuple[str, int, bytes]]:
    messages = []
    plant.run(lambda: now, lambda topic, raw: messages.append((topic, now, raw)))
    return messages
