"""People and other robots: on real recordings, on a plant with another model, and what they cost.

Usage: PYTHONPATH=test python -m benchmarks.agents [--only real plant swarm cost] [--seeds 100 101]
"""

import argparse
import math
import tempfile
import time
from dataclasses import replace
from pathlib import Path

import numpy as np
from scipy.stats import wasserstein_distance

from benchmarks.common import limit_blas_to_one_thread, markdown_table
from gap_monitor.checks.agents.baseline import merged
from gap_monitor.demo.faults import Fault
from gap_monitor.demo.robots import robot_named
from gap_monitor.demo.swarm import OFFSETS, Swarm
from gap_monitor.monitor.builder import build_monitor, offline_monitor
from gap_monitor.monitor.setup import Setup
from gap_monitor.monitor.summary import final_alerts
from gap_monitor.signals.sightings import Sighting
from gap_monitor.signals.time import SECOND
from gap_monitor.tools.fit.fit import FitOptions, fit
from gap_monitor.tools.parallel import available_cores, parallel_map
from rigs import citr, crowds
from rigs.field import DATA

BASELINE_SECONDS, HEALTHY_SECONDS, ONSET, WATCHED_SECONDS = 400, 400, 40.0, 90
SWARM_SECONDS = 20
#: m² of floor for each person, in the measurement of the cost.
ROOM_EACH = 10.0


def left_out(runs, index):
    with tempfile.TemporaryDirectory() as name:
        folder, run = Path(name), runs[index]
        setup = citr.prepared([other for other in runs if other != run], folder / "fit")
        ordinary, fast = (
            citr.replayed(setup, r) for r in (run, citr.sped_up(run, 1.8, folder / "fast"))
        )
        crowds_of = [
            citr.speeds_and_clearances(each, run) for each in (Setup.load(citr.CONFIG), setup)
        ]
        return ordinary, fast, crowds_of


def measure_real(_options):
    runs = citr.runs_in(DATA)
    results = parallel_map(lambda index: left_out(runs, index), range(len(runs)), available_cores())
    rows, sums = [], np.zeros(3)
    for run, (ordinary, fast, _) in zip(runs, results, strict=True):
        agents = ordinary["agents"]
        errors = np.array([agents["error"], agents["constant_velocity_error"]])
        sums += agents["count"] * np.array([*errors, 1])
        changes = [a for a in citr.behavior_alerts(fast) if a["kind"] == "change"]
        found = f"{changes[0]['cause']} at {changes[0]['start']:.1f} s" if changes else "missed"
        rows.append(
            [
                run.name,
                *errors.round(2),
                f"{errors[0] / errors[1]:.2f}",
                len(citr.behavior_alerts(ordinary)),
                found,
            ]
        )
    rows.append(["All", *(sums[:2] / sums[2]).round(2), f"{sums[0] / sums[1]:.2f}", "", ""])
    yield markdown_table(["Left out", "Error", "Straight", "Ratio", "Alerts", "Sped up"], rows)
    for model, name in enumerate(("published", "fitted")):
        pooled = [
            np.concatenate([result[2][model][measure] for result in results])
            for measure in range(2)
        ]
        speed, clearance = (wasserstein_distance(*pairs.T) for pairs in pooled)
        yield f"Wasserstein distances, {name}: speed {speed:.3f} m/s, clearance {clearance:.3f} m"


def fitted_on_plant(seed, folder):
    setup = crowds.only_agents()
    frames = crowds.frames_of(setup, crowds.DetectingForklift(seed=seed, run=1), BASELINE_SECONDS)
    fit(setup, {"forklift": [frames]}, folder, FitOptions())
    setup = Setup.load(folder / "config.yaml")
    monitor, _ = crowds.watched(setup, crowds.DetectingForklift(seed=seed, run=2), BASELINE_SECONDS)
    return replace(setup, behavior=merged([monitor.behavior.learned()]))


def plant_rows(seed):
    with tempfile.TemporaryDirectory() as folder:
        setup = fitted_on_plant(seed, Path(folder))
    rows = []
    for name, plant in (
        ("healthy", crowds.DetectingForklift),
        ("flaky tracker", crowds.FlakyForklift),
    ):
        _, alerts = crowds.watched(setup, plant(seed=seed, run=3), HEALTHY_SECONDS)
        rows.append(
            [
                seed,
                name,
                "; ".join(f"{a.kind} {a.cause} at {a.start:.0f} s" for a in alerts) or "quiet",
                "",
            ]
        )
    for run, (cause, size) in enumerate([("not_giving_way", 1.0)] * 4 + [("hurrying", 1.8)], 4):
        plant = crowds.DetectingForklift([Fault(cause, ONSET, "people", size)], seed, run)
        at_onset = crowds.DetectingForklift(seed=seed, run=run)
        list(crowds.simulate(at_onset, ONSET))
        _, alerts = crowds.watched(setup, plant, ONSET + WATCHED_SECONDS, until_alert=True)
        changes = [f"{a.cause} after {a.start - ONSET:.0f} s" for a in alerts if a.kind == "change"]
        rows.append(
            [
                seed,
                cause,
                "; ".join(changes) or "missed",
                crowds.have_met(plant) - crowds.have_met(at_onset),
            ]
        )
    return rows


def measure_plant(options):
    rows = parallel_map(plant_rows, options.seeds, available_cores())
    yield markdown_table(
        ["Seed", "Run", "Alerts", "Encounters until then"], [row for each in rows for row in each]
    )


def swarm_row(case):
    seed, causes = case
    setup, rng = Setup.load(crowds.SWARM_CONFIG), np.random.default_rng(seed)
    units = rng.choice(list(OFFSETS), 2, replace=False).tolist()
    faults = [
        Fault(cause, 8.0, unit, Swarm.FAULTS[cause][unit])
        for cause, unit in zip(causes, units, strict=False)
    ]
    monitor = offline_monitor(setup)
    frames = crowds.frames_of(
        setup, Swarm(faults, seed), SWARM_SECONDS if faults else 3 * SWARM_SECONDS
    )
    alerts = final_alerts([alert for frame in frames for alert in monitor.step(frame).alerts])
    found = [
        f"{a.kind} {a.cause} at {a.where}, {a.start:.1f} s ({a.estimate:.2g})"
        for a in alerts
        if a.label == "behavior"
    ]
    return [
        seed,
        "; ".join(f"{f.cause} at {f.where}" for f in faults) or "healthy",
        "; ".join(found) or "quiet",
    ]


def measure_swarm(options):
    cases = [
        (seed, causes) for seed in options.seeds for causes in ((), ("weak_unit", "slow_link"))
    ]
    yield markdown_table(
        ["Seed", "From 8 s", "Alerts"], parallel_map(swarm_row, cases, available_cores())
    )


def with_people(frames, count):
    """The frames, with people seen at 10 Hz. They walk straight, and the floor grows too."""
    rng, side = np.random.default_rng(0), math.sqrt(ROOM_EACH * count)
    starts = np.column_stack([rng.uniform(-side / 2, side / 2, (count, 2)), np.zeros(count)])
    angles, ids, due = rng.uniform(0, math.tau, count), np.arange(1, count + 1), 0
    velocities = 1.2 * np.column_stack([np.cos(angles), np.sin(angles), np.zeros(count)])
    for frame in frames:
        sightings = ()
        if frame.time >= due:
            due += SECOND // 10
            places = (starts + velocities * frame.time / SECOND + side / 2) % side - side / 2
            sightings = (
                Sighting(0, frame.time, frame.time, rng.normal(places, 0.03), ids, 0 * ids),
            )
        yield replace(frame, agents=sightings)


def measure_cost(_options):
    """The monitors take turns on each frame, so that a change in the computer's speed hits all."""
    rows = []
    for name in "drone", "crowd":
        robot = robot_named(name)
        alone = ["agents=null", "policy=null", "observation=null"] if name == "crowd" else []
        plain = Setup.load(robot.config, alone)
        frames = list(crowds.frames_of(plain, robot.plant_type(), 30))
        runs = {0: (plain, frames)}
        for count in 100, 1000:
            agents = (
                f"agents={{topics: people, noise: 0.03, max_count: {max(200, count + count // 5)}}}"
            )
            runs[count] = (
                Setup.load(robot.config, [*alone, agents]),
                list(with_people(frames, count)),
            )
        monitors = {
            n: build_monitor(setup, executor=None, sensor_watch=None)
            for n, (setup, _) in runs.items()
        }
        seconds = dict.fromkeys(runs, 0.0)
        for tick in range(len(frames)):
            for count, monitor in monitors.items():
                started = time.process_time()
                monitor.step(runs[count][1][tick])
                seconds[count] += (time.process_time() - started) * (tick > 50)
        added = (seconds[1000] - seconds[0]) / (seconds[100] - seconds[0])
        ratios = [f"{seconds[count] / seconds[0]:.2f}" for count in (100, 1000)]
        rows.append([name, f"{1e3 * seconds[0] / (len(frames) - 51):.2f}", *ratios, f"{added:.1f}"])
    header = ["Robot", "ms with none", "With 100", "With 1000", "What 1000 add, over what 100 add"]
    yield markdown_table(header, rows)


def main():
    parts = {
        "real": measure_real,
        "plant": measure_plant,
        "swarm": measure_swarm,
        "cost": measure_cost,
    }
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=parts, default=list(parts))
    parser.add_argument("--seeds", nargs="+", type=int, default=[100, 101])
    options = parser.parse_args()
    limit_blas_to_one_thread()
    for part in options.only:
        for text in parts[part](options):
            print(text, end="\n\n", flush=True)


if __name__ == "__main__":
    main()
