"""Planted faults of the forklift's scanner and camera: how often each is named within 2 s.

Usage: python -m benchmarks.perception [--seeds 100 101] [--runs 10] [--healthy 900] [--scene map]
"""

import argparse
import os
import tempfile
import zlib
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from functools import cache, partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
from PIL import Image, ImageDraw

from benchmarks.common import BASELINE_RUN, healthy_runs, limit_blas_to_one_thread
from gap_monitor.demo import camera, hall, lidar
from gap_monitor.demo.faults import Fault
from gap_monitor.monitor.setup import Setup
from gap_monitor.tools.replay.baseline import learn_baseline
from rigs.sensor_alerts import sensor_alerts
from rigs.stand_ins import simulated_log
from rigs.warehouse import (
    FORKLIFT,
    FORKLIFT_CONFIG,
    MESSAGE_WORDS,
    WAREHOUSE_MJCF,
    write_training_pictures,
)

FAULTS = [*lidar.FAULTS, *camera.FAULTS]
#: s of healthy running that a baseline is learned from.
BASELINE_SECONDS = 120.0
#: s between which a fault starts.
ONSET_RANGE = (3, 12)
#: s by which faults start later when the monitor has no baseline and must learn one first.
LEARNING_SECONDS = 10
#: s within which a fault counts as named.
MAX_DELAY = 2
#: s that a run goes on after its fault starts: a little more than MAX_DELAY.
WATCHED_SECONDS = 2.5

#: m: half the side of the square map, which is centred on the hall.
MAP_HALF_SIDE = 15
#: m per pixel.
MAP_RESOLUTION = 0.05
# The grey levels of a ROS map.
MAP_OCCUPIED = 0
MAP_UNKNOWN = 205
MAP_FREE = 254


class SensorPlan(NamedTuple):
    seed: int
    run: int
    fault: Fault | None
    seconds: float

    @property
    def healthy_seconds(self):
        return self.fault.start if self.fault else self.seconds


class SensorResult(NamedTuple):
    plan: SensorPlan
    delay: float  # s from the onset to the first alert that names the fault; inf if none does.
    other_alerts: list


def write_map(folder):
    """The hall as a mapper would save it. Returns the map's YAML file."""
    side = round(2 * MAP_HALF_SIDE / MAP_RESOLUTION)
    picture = Image.new("L", (side, side), MAP_UNKNOWN)
    draw = ImageDraw.Draw(picture)

    def pixel(x, y):
        column = int((x + MAP_HALF_SIDE) / MAP_RESOLUTION)
        row_from_bottom = int((y + MAP_HALF_SIDE) / MAP_RESOLUTION)
        return column, side - 1 - row_from_bottom

    draw.rectangle([pixel(-14, 13), pixel(14, -13)], MAP_FREE)  # The floor.
    boxes = hall.as_built(WAREHOUSE_MJCF, np.random.default_rng(99)).reshape(-1, 4, 5)
    for box in boxes:
        corners = [pixel(x, y) for x, y, *_ in box]
        draw.polygon(corners, fill=MAP_UNKNOWN, outline=MAP_OCCUPIED)
    picture.save(folder / "hall.pgm")
    path = folder / "hall.yaml"
    path.write_text(
        "image: hall.pgm\n"
        f"resolution: {MAP_RESOLUTION}\n"
        f"origin: [{-MAP_HALF_SIDE}, {-MAP_HALF_SIDE}, 0]\n"
    )
    return path


def write_references(folder, scene_kind):
    """Write what the sensors are compared with. Returns the config overrides that name it."""
    if scene_kind == "map":
        scene = write_map(folder)
    elif scene_kind == "mjcf":
        scene = WAREHOUSE_MJCF
    else:
        scene = "null"
    pictures = write_training_pictures(folder / "training")
    return (
        f"perception.scene={scene}",
        f"perception.camera={{topic: {camera.TOPIC}, training: {pictures}}}",
    )


def plan_runs(seed, args):
    for run, seconds in healthy_runs(args.healthy):
        yield SensorPlan(seed, run, None, seconds)
    for name in args.faults:
        ((where, size),) = FORKLIFT.FAULTS[name].items()
        for repeat in range(args.runs):
            run = zlib.crc32(f"{name} {repeat}".encode())
            onset = np.random.default_rng([seed, run]).uniform(*ONSET_RANGE)
            if args.learn:
                onset += LEARNING_SECONDS
            yield SensorPlan(seed, run, Fault(name, onset, where, size), onset + WATCHED_SECONDS)


@cache
def load_setup(overrides):
    return Setup.load(FORKLIFT_CONFIG, overrides)


def simulate_frames(setup, plan):
    plant = FORKLIFT([plan.fault] if plan.fault else [], plan.seed, plan.run)
    return simulated_log(setup, plant, plan.seconds).frames()


def learn_sensor_baselines(overrides, seed):
    setup = load_setup(overrides)
    frames = simulate_frames(setup, SensorPlan(seed, BASELINE_RUN, None, BASELINE_SECONDS))
    commissioned, _ = learn_baseline(setup, [frames])
    return commissioned.sensor_baselines


def names_fault(alert, fault):
    return (
        alert.start >= fault.start
        and alert.cause == FORKLIFT.CAUSES.get(fault.cause, fault.cause)
        and alert.where == fault.where
        and MESSAGE_WORDS.get(fault.cause, "") in alert.message
    )


def run_plan(overrides, plan, sensor_baselines):
    setup = replace(load_setup(overrides), sensor_baselines=sensor_baselines)
    alerts = sensor_alerts(setup, simulate_frames(setup, plan), [lidar.TOPIC, camera.TOPIC])
    correct = [alert for alert in alerts if plan.fault and names_fault(alert, plan.fault)]
    delay = correct[0].start - plan.fault.start if correct else np.inf
    return SensorResult(plan, delay, [alert for alert in alerts if alert not in correct])


def print_other_alerts(results):
    for plan, _, other_alerts in results:
        planted = plan.fault.cause if plan.fault else "healthy"
        title = f"seed {plan.seed}, run {plan.run}, {planted} at {plan.healthy_seconds:.1f} s"
        for alert in other_alerts:
            print(f"{title}: {alert.start:.1f} s {alert.message}")


def print_table(fault_names, results):
    print(f"| Fault | Runs | Named within {MAX_DELAY} s | Median delay | Runs with another alert |")
    print("|---|---|---|---|---|")
    faulty = [result for result in results if result.plan.fault]
    for name in fault_names:
        runs = [result for result in faulty if result.plan.fault.cause == name]
        named = sum(run.delay <= MAX_DELAY for run in runs)
        delay = np.median([run.delay for run in runs])
        with_others = sum(bool(run.other_alerts) for run in runs)
        print(f"| `{name}` | {len(runs)} | {named} | {delay:.2f} s | {with_others} |")


def print_false_alerts(results):
    count = sum(
        alert.start < result.plan.healthy_seconds
        for result in results
        for alert in result.other_alerts
    )
    hours = sum(result.plan.healthy_seconds for result in results) / 3600
    print(f"{count} false alerts in {hours:.2f} h")


def parse_arguments():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", nargs="+", type=int, default=[100, 101], help="one unit each")
    parser.add_argument("--faults", nargs="*", default=FAULTS, choices=FAULTS)
    parser.add_argument("--runs", type=int, default=10, help="for each fault and unit")
    parser.add_argument("--healthy", type=float, default=900, help="s for each unit")
    parser.add_argument("--scene", choices=("mjcf", "map", "none"), default="mjcf")
    parser.add_argument("--learn", action="store_true", help="with no baseline")
    parser.add_argument("--jobs", type=int, default=os.cpu_count())
    return parser.parse_args()


def main():
    args = parse_arguments()
    limit_blas_to_one_thread()
    plans = [plan for seed in args.seeds for plan in plan_runs(seed, args)]
    with tempfile.TemporaryDirectory() as folder, ProcessPoolExecutor(args.jobs) as pool:
        overrides = write_references(Path(folder), args.scene)
        if args.learn:
            baselines_by_seed = {seed: {} for seed in args.seeds}
        else:
            learned = pool.map(partial(learn_sensor_baselines, overrides), args.seeds)
            baselines_by_seed = dict(zip(args.seeds, learned, strict=True))
        baselines = [baselines_by_seed[plan.seed] for plan in plans]
        results = list(pool.map(partial(run_plan, overrides), plans, baselines))
    print_other_alerts(results)
    print_table(args.faults, results)
    print_false_alerts(results)


if __name__ == "__main__":
    main()
