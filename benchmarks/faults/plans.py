"""Which runs the benchmark makes: healthy ones, single faults of several sizes, and pairs."""

import zlib
from typing import NamedTuple

import numpy as np

from benchmarks.common import healthy_runs
from gap_monitor.demo.faults import Fault
from gap_monitor.demo.forklift import MAX_LOAD, Forklift
from gap_monitor.demo.robots import ROBOTS
from rigs.go1 import Go1

#: By robot. This forklift has no scanner or camera: benchmarks/perception.py covers those.
PLANTS = ROBOTS | {"go1": Go1, "forklift": Forklift}
#: s between which a fault starts.
ONSET_RANGE = (3.5, 6.0)
#: s that a run goes on after its fault starts.
WATCHED_SECONDS = 4.2
#: The same for the forklift, which moves more slowly.
FORKLIFT_WATCHED_SECONDS = 8.0
#: Causes whose size is a factor, so that 1 is no fault.
RATIO_CAUSES = (
    "actuator_strength",
    "geometry",
    "sensor_scale",
    "sensor_noise",
    "action_scale",
    "gains",
    "observation",
)
#: Causes whose size is an upper limit, so that a lower one is the larger fault.
LIMIT_CAUSES = ("saturation", "surface_friction")
#: By size factor, what such a limit is multiplied by.
LIMIT_SCALES = {0.5: 1.3, 2: 0.7}
#: Causes that are planted at the stated size only.
FIXED_SIZE_CAUSES = (
    "sensor_frozen",
    "sensor_stale",
    "joint_order",
    "second_commander",
    "sensor_frame",
)
#: Causes from which pairs are drawn.
PAIRED_CAUSES = ("payload", "joint_friction", "actuator_strength", "command_delay", "sensor_bias")


class Unit(NamedTuple):
    """One specimen of a robot. The seed draws what differs from one to the next."""

    robot: str
    seed: int


class RunPlan(NamedTuple):
    unit: Unit
    run: int  # Seeds the noise and the task.
    seconds: float
    faults: tuple[Fault, ...] = ()  # All start at the same time.
    size_factor: float = 1.0  # On the faults' stated sizes.

    @property
    def onset(self):
        """The s of healthy running before the faults start, or before the run ends."""
        return self.faults[0].start if self.faults else self.seconds


def neutral_size(plant_class, cause, where):
    """The size that is no fault."""
    if cause == "command_delay":
        return plant_class.COMMAND_DELAY / 1e9
    if (cause, where) == ("payload", "forks"):
        return MAX_LOAD
    if cause in RATIO_CAUSES or (cause, where) == ("inertia", "frame"):
        return 1.0
    return 0.0


def fault_size(plant_class, cause, where, size_factor):
    """The size that is ``size_factor`` times as far from healthy as the stated one."""
    stated = plant_class.FAULTS[cause][where]
    if cause in LIMIT_CAUSES:
        return stated * LIMIT_SCALES.get(size_factor, 1)
    if cause == "control_rate":
        return 1e9 / plant_class.CONTROL_PERIOD / (1 + size_factor)  # Hz
    neutral = neutral_size(plant_class, cause, where)
    return neutral + size_factor * (stated - neutral)


def fault_plan(unit, causes, size_factor):
    """A run with this list of causes, at a random time and at random places."""
    plant_class = PLANTS[unit.robot]
    # The run's number depends on nothing else, so a run is the same whichever others are made.
    run = zlib.crc32(repr((causes, float(size_factor))).encode())
    rng = np.random.default_rng([unit.seed, run])
    onset = rng.uniform(*ONSET_RANGE)
    faults = []
    for cause in causes:
        where = str(rng.choice(list(plant_class.FAULTS[cause])))
        faults.append(
            Fault(cause, onset, where, fault_size(plant_class, cause, where, size_factor))
        )
    watched = FORKLIFT_WATCHED_SECONDS if unit.robot == "forklift" else WATCHED_SECONDS
    return RunPlan(unit, run, onset + watched, tuple(faults), size_factor)


def healthy_plans(unit, total_seconds):
    return [RunPlan(unit, run, seconds) for run, seconds in healthy_runs(total_seconds)]


def single_fault_plans(unit, causes, size_factors):
    """Of those ``causes`` that apply to the robot; with None, of all that do."""
    applicable = [cause for cause in PLANTS[unit.robot].FAULTS if causes is None or cause in causes]
    return [
        fault_plan(unit, [cause], size_factor)
        for size_factor in size_factors
        for cause in applicable
        if size_factor == 1 or cause not in FIXED_SIZE_CAUSES
    ]


def pair_plans(unit, count):
    rng = np.random.default_rng(unit.seed)
    causes = [cause for cause in PAIRED_CAUSES if cause in PLANTS[unit.robot].FAULTS]
    pairs = [rng.choice(causes, 2, replace=False).tolist() for _ in range(count)]
    return [fault_plan(unit, pair, size_factor=1) for pair in pairs]
