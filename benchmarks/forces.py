"""Verdicts of the accelerometer, and of force and touch, on robots in PyBullet.

Usage: PYTHONPATH=test python -m benchmarks.forces [--robots ...] [--seeds 1 2] [--repeats N]
"""

import argparse
from collections import Counter

import numpy as np

from benchmarks.common import limit_blas_to_one_thread, markdown_table
from benchmarks.verdicts.running import learn, watch
from benchmarks.verdicts.simulated import (
    BASELINE_RUNS,
    BASELINE_SECONDS,
    FIRST_BASELINE_RUN,
    Simulated,
)
from benchmarks.verdicts.trials import Run, Trial
from gap_monitor.demo.faults import Fault
from gap_monitor.monitor.summary import final_alerts
from gap_monitor.tools.parallel import available_cores, parallel_imap
from rigs.bullet.feeling_go1 import FEET, FeelingGo1
from rigs.bullet.picker import BulletPicker

HEALTHY_SECONDS, WATCHED_SECONDS = 40, 14
ONSET_RANGE = (5, 10)  # s
#: By name: the cause, the places at which it is planted, and the range of its size.
PICKER_FAULTS = {
    "force sensor's bias": ("sensor_bias", ("force_x", "force_y", "force_z"), (1.0, 3.0)),
    "dead pad": ("sensor_frozen", ("left_pad", "right_pad"), (1, 1)),
    "slipping grasp": ("slip", ("pads",), (0.02, 0.05)),
    "heavier object": ("payload", ("part",), (0.1, 0.3)),
}
GO1_FAULTS = {
    "accelerometer's bias": (
        "sensor_bias",
        [f"accelerometer_{axis}" for axis in "xyz"],
        (0.5, 0.5),
    ),
    "accelerometer's scale": ("sensor_scale", ("accelerometer",), (1.2, 1.3)),
    "turned accelerometer": ("sensor_frame", ("accelerometer",), (0.2, 0.4)),
    "vibration": ("sensor_noise", ("accelerometer",), (3.0, 4.0)),
    "dead foot": ("sensor_frozen", FEET, (1, 1)),
    "weak foot sensor": ("sensor_scale", FEET, (0.4, 0.5)),
    "late foot sensor": ("sensor_delay", FEET, (0.06, 0.08)),
    "load": ("payload", ("trunk",), (1.5, 3.0)),
    "slippery floor": ("surface_friction", ("floor",), (0.15, 0.3)),
    "push": ("external_force", ("trunk",), (15, 25)),
}
ROBOTS = {
    "picker": (BulletPicker, PICKER_FAULTS, ()),
    "untracked_picker": (BulletPicker, PICKER_FAULTS, BulletPicker.WITHOUT_TRACKER),
    "go1": (FeelingGo1, GO1_FAULTS, FeelingGo1.OVERRIDES),
}


def runs_of(plant, faults, seed, repeats):
    """The name and the ``Run`` of a healthy run, and of each fault ``repeats`` times."""
    yield "healthy", Run(Simulated(plant, seed, 2, HEALTHY_SECONDS))
    for number, (name, (cause, places, sizes)) in enumerate([*faults.items()] * repeats, 10):
        rng = np.random.default_rng([seed, number])
        fault = Fault(
            cause, rng.uniform(*ONSET_RANGE), str(rng.choice(places)), rng.uniform(*sizes)
        )
        yield name, Run(Simulated(plant, seed, number, fault.start + WATCHED_SECONDS, (fault,)))


def verdict(run, alerts):
    """A fault is told apart if every alert after its start has its cause, and none comes before."""
    if not run.source.faults:
        return "false alert" if alerts else "right"
    (fault,) = run.source.faults
    if not alerts:
        return "missed"
    is_right = all(alert.cause == fault.cause and alert.start >= fault.start for alert in alerts)
    return "right" if is_right else "wrong"


def judge_unit(robot, seed, options):
    plant, faults, overrides = ROBOTS[robot]
    baseline = tuple(
        Simulated(plant, seed, FIRST_BASELINE_RUN + run, BASELINE_SECONDS)
        for run in range(BASELINE_RUNS)
    )
    trial = Trial(robot, plant.CONFIG, baseline, (), tuple(overrides))
    learned = learn(trial)
    assert not learned.refusal, learned.refusal

    def judge(named):
        name, run = named
        alerts = final_alerts(watch(trial, run, learned).alerts)
        alerts = [alert for alert in alerts if alert.level != "info"]
        found = [f"{a.start:.1f} s {a.cause} at {a.where} ({a.estimate or 0:.2g})" for a in alerts]
        print(f"{robot} {seed}, {name} {run.source.faults}: {'; '.join(found)}", flush=True)
        return name, verdict(run, alerts)

    runs = [
        each for each in runs_of(plant, faults, seed, options.repeats) if options.only in each[0]
    ]
    return parallel_imap(judge, runs, available_cores())


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--robots", nargs="+", choices=ROBOTS, default=list(ROBOTS))
    parser.add_argument("--seeds", nargs="+", type=int, default=[102, 103])
    parser.add_argument("--repeats", type=int, default=1, help="of each fault on each unit")
    parser.add_argument("--only", default="", help="a part of the names of the runs to make")
    options = parser.parse_args()
    limit_blas_to_one_thread()
    counts = {}
    for robot in options.robots:
        for seed in options.seeds:
            for name, result in judge_unit(robot, seed, options):
                counts.setdefault((robot, name), Counter())[result] += 1
    results = ("right", "wrong", "missed", "false alert")
    rows = [[*key, *(count[result] for result in results)] for key, count in counts.items()]
    print(markdown_table(["Robot", "Run", *results], rows))


if __name__ == "__main__":
    main()
