"""The trials on simulated robots whose physics or whose model is not the twin's."""

import math
from typing import NamedTuple

import numpy as np

from benchmarks.common import healthy_runs
from benchmarks.verdicts.trials import Recorded, Run, Trial, Truth
from gap_monitor.demo.faults import Fault
from gap_monitor.demo.robots import simulate
from gap_monitor.io.logs.message_log import StreamLog
from rigs import go1
from rigs.field import DATA

#: A simulated unit's baseline comes from this many runs of this many s.
BASELINE_RUNS = 3
BASELINE_SECONDS = 40.0
#: s between which a fault starts, and for which it is then watched.
ONSET_RANGE = (4.0, 6.0)
WATCHED_SECONDS = 8.0
#: The numbers of the runs for the baseline and with faults start here, clear of the healthy ones.
FIRST_BASELINE_RUN = 10_000
FIRST_FAULT_RUN = 20_000
#: The place of a fault that is planted on a random joint.
ANY_JOINT = None
#: Causes whose estimate is compared with the planted size.
SIZED_CAUSES = ("payload", "actuator_strength", "command_delay")

#: The cause, the place and the size of each fault. Sizes are in SI units, or factors.
BULLET_GO1_FAULTS = [
    *[("actuator_strength", ANY_JOINT, 0.75), ("sensor_bias", ANY_JOINT, 0.08)] * 3,
    ("payload", "trunk", 2.0),
    ("command_delay", "joint_targets", 0.012),
    ("surface_friction", "floor", 0.2),
]
BULLET_PANDA_FAULTS = [
    ("actuator_strength", "joint2", 0.75),
    ("actuator_strength", "joint4", 0.75),
    ("sensor_bias", "joint2", 0.08),
    ("joint_friction", ANY_JOINT, 2.0),
    ("payload", "link7", 2.0),
    ("external_force", "link7", 15.0),
    ("command_delay", "commands", 0.012),
]
MUJOCO_GO1_FAULTS = [
    *[("actuator_strength", ANY_JOINT, 0.75), ("sensor_bias", ANY_JOINT, 0.04)] * 2,
    ("payload", "trunk", 1.5),
    ("command_delay", "joint_targets", 0.008),
    ("surface_friction", "floor", 0.3),
    ("joint_friction", ANY_JOINT, 1.0),
    ("saturation", "RL_calf_joint", 7.0),
    ("external_force", "trunk", 20.0),
    ("action_scale", ANY_JOINT, 0.8),
]


class Simulated(NamedTuple):
    """A run of a plant. ``seed`` picks the unit, and ``run`` its task and its noise."""

    plant_type: type
    seed: int
    run: int
    seconds: float
    faults: tuple[Fault, ...] = ()

    @property
    def name(self):
        return " ".join([f"unit {self.seed}, run {self.run}", *(f.where for f in self.faults)])

    def frames(self, setup):
        if self.plant_type is go1.Go1:
            messages = simulate(go1.Go1(self.faults, self.seed, self.run), self.seconds)
        else:
            plant = self.plant_type(setup.robot.model, self.faults, self.seed, self.run)
            messages = plant.messages(self.seconds)
        yield from StreamLog(messages, self.seconds, setup.config, setup.robot.layout).frames()


def fault_runs(plant_type, joints, faults, seed):
    for run, (cause, where, size) in enumerate(faults, FIRST_FAULT_RUN):
        rng = np.random.default_rng([seed, run])
        fault = Fault(cause, rng.uniform(*ONSET_RANGE), where or str(rng.choice(joints)), size)
        truth = Truth(
            cause,
            fault.start,
            where=fault.where if fault.where in joints else "",
            size=size if cause in SIZED_CAUSES else None,
            also=("fall",),
        )
        source = Simulated(plant_type, seed, run, fault.start + WATCHED_SECONDS, (fault,))
        yield Run(source, (truth,))


def unit_trial(name, plant_type, faults, seed, healthy_seconds):
    """One unit's healthy runs and faults. The MuJoCo Go1 keeps its settings in its module."""
    settings = go1 if plant_type is go1.Go1 else plant_type
    baseline = tuple(
        Simulated(plant_type, seed, FIRST_BASELINE_RUN + run, BASELINE_SECONDS)
        for run in range(BASELINE_RUNS)
    )
    healthy = [Run(Simulated(plant_type, seed, *run)) for run in healthy_runs(healthy_seconds)]
    runs = *healthy, *fault_runs(plant_type, settings.JOINTS, faults, seed)
    return Trial(name, settings.CONFIG, baseline, runs, tuple(settings.OVERRIDES))


def bullet_go1(seed, healthy_seconds):
    from rigs.bullet.go1 import BulletGo1

    return unit_trial("bullet_go1", BulletGo1, BULLET_GO1_FAULTS, seed, healthy_seconds)


def bullet_panda(seed, healthy_seconds):
    from rigs.bullet.panda import BulletPanda

    return unit_trial("bullet_panda", BulletPanda, BULLET_PANDA_FAULTS, seed, healthy_seconds)


def mujoco_go1(seed, healthy_seconds):
    return unit_trial("mujoco_go1", go1.Go1, MUJOCO_GO1_FAULTS, seed, healthy_seconds)


def second_engine():
    """The recordings of another PyBullet Go1. Their SOURCE.md says what is true of them."""
    folder = DATA / "go1_second_engine"
    flat, day, ice, two_faults = (
        Recorded(folder / f"{name}.mcap") for name in ("flat", "day", "ice", "payload_then_knee")
    )
    wall, picked_up = Truth("external_force", 231, 238), Truth("external_force", 256, 264)
    day_run = Run(day, (wall, picked_up))
    slip = Truth("surface_friction", 35, also=("fall",))
    payload = Truth("payload", 24, 48, size=3.0)  # Its start is read off the knees' residuals.
    knee = Truth("actuator_strength", 48, math.inf, "RL_calf_joint", also=("unresponsive", "fall"))
    runs = day_run, Run(ice, (slip,)), Run(two_faults, (payload, knee))
    yield Trial("second_engine", folder / "config.yaml", (flat,), runs)
    yield Trial("second_engine", folder / "config.yaml", (), (Run(flat), day_run))


#: By robot, the function that makes the trial of one unit.
PLANTS = {"bullet_go1": bullet_go1, "bullet_panda": bullet_panda, "mujoco_go1": mujoco_go1}
