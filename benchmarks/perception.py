"""Planted faults of the forklift's scanner and camera: how often each is named within 2 s.

Usage: python benchmarks/perception.py [--seeds 100 101] [--runs 10] [--healthy 1800] [--map] ...
"""

import argparse
import os
import tempfile
import zlib
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from functools import cache
from pathlib import Path

from gap_monitor.monitor.builder import build_monitor

os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")

import numpy as np
from PIL import Image, ImageDraw

from gap_monitor.demo import camera, hall, lidar
from gap_monitor.demo.faults import Fault
from gap_monitor.demo.robots import robot_named, simulate
from gap_monitor.io.logs.message_log import StreamLog
from gap_monitor.monitor.setup import Setup
from gap_monitor.tools.replay.baseline import learn_baseline

PLANT, CONFIG = robot_named("forklift")
FAULTS = [*lidar.FAULTS, *camera.FAULTS]
#: What the message must hold, where the cause does not tell.
WORDS = {"walking_person": "lacks", "colour_cast": "Drift"} | {
    name: name.title() for name in ("glare", "darkness", "flicker", "blur")
}
#: s: of the baseline, of the longest piece of healthy running, and that a fault is watched.
BASELINE, PIECE, WATCHED = 120.0, 300.0, 2.5
DRAWING = CONFIG.parent / "forklift/warehouse.xml"


def write_map(folder, resolution=0.05):
    """The hall as a mapper would save it."""
    size = round(30 / resolution)
    picture = Image.new("L", (size, size), 205)
    draw = ImageDraw.Draw(picture)

    def pixel(x, y):
        return int((x + 15) / resolution), size - 1 - int((y + 15) / resolution)

    draw.rectangle([pixel(-14, 13), pixel(14, -13)], 254)
    for box in hall.as_built(DRAWING, np.random.default_rng(99)).reshape(-1, 4, 5):
        draw.polygon([pixel(x, y) for x, y, *_ in box], fill=205, outline=0)
    picture.save(folder / "hall.pgm")
    (folder / "hall.yaml").write_text(
        f"image: hall.pgm\nresolution: {resolution}\norigin: [-15, -15, 0]\n"
    )
    return folder / "hall.yaml"


def write_training(folder, count=150):
    """Pictures as a simulator gives them: from anywhere, sharp, without noise."""
    rng = np.random.default_rng(0)
    sides = hall.as_built(DRAWING, rng)
    folder.mkdir()
    for i in range(count):
        light = camera.render(sides, rng.uniform([-6, -6, -3.2], [6, 6, 3.2]), *PLANT.PICTURE)
        light *= rng.uniform(0.9, 1.1) * 110 / light.mean()
        Image.fromarray(light.clip(0, 255).astype(np.uint8)).save(folder / f"{i}.png")
    return folder


@cache
def setup_of(overrides):
    return Setup.load(CONFIG, overrides)


def frames_of(setup, faults, seed, run, seconds):
    stream = simulate(PLANT(faults, seed, run), seconds)
    return StreamLog(stream, seconds, setup.config, setup.robot.layout).frames()


def commission(overrides, seed):
    setup = setup_of(overrides)
    return learn_baseline(setup, [frames_of(setup, [], seed, 1, BASELINE)])[0].sensor_baselines


def alerts_of(overrides, sensors, seed, run, faults, seconds):
    """Those on the sensors, as each was first raised."""
    setup = replace(setup_of(overrides), sensor_baselines=sensors)
    # No executor: the twin's own diagnosis is most of the time, and has another benchmark.
    monitor, alerts = build_monitor(setup, executor=None, sensor_watch=setup.watcher()), {}
    for frame in frames_of(setup, faults, seed, run, seconds):
        for alert in monitor.step(frame).alerts:
            alerts.setdefault(alert.id, alert.to_json())
    return [own for own in alerts.values() if own["where"] in (lidar.TOPIC, camera.TOPIC)]


def names(alert, fault):
    cause = PLANT.CAUSES.get(fault.cause, fault.cause)
    said = (alert["cause"], alert["where"]) == (cause, fault.where)
    return said and WORDS.get(fault.cause, "") in alert["message"]


def plans(args, seed):
    for piece in range(int(np.ceil(args.healthy / PIECE))):
        yield seed, 2 + piece, [], min(PIECE, args.healthy - piece * PIECE)
    for name in args.faults:
        for count in range(args.runs):
            run = zlib.crc32(f"{name} {count}".encode())
            start = np.random.default_rng([seed, run]).uniform(3, 12) + args.learn * 10
            ((where, size),) = PLANT.FAULTS[name].items()
            yield seed, run, [Fault(name, start, where, size)], start + WATCHED


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", nargs="+", type=int, default=[100, 101], help="one unit each")
    parser.add_argument("--faults", nargs="*", default=FAULTS, choices=FAULTS)
    parser.add_argument("--runs", type=int, default=10, help="for each fault and unit")
    parser.add_argument("--healthy", type=float, default=900, help="s for each unit")
    parser.add_argument("--scene", choices=("mjcf", "map", "none"), default="mjcf")
    parser.add_argument("--learn", action="store_true", help="with no baseline")
    parser.add_argument("--jobs", type=int, default=os.cpu_count())
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as name, ProcessPoolExecutor(args.jobs) as pool:
        scene = {"mjcf": DRAWING, "map": write_map(Path(name)), "none": "null"}[args.scene]
        pictures = write_training(Path(name, "training"))
        overrides = (
            f"perception.scene={scene}",
            f"perception.camera={{topic: {camera.TOPIC}, training: {pictures}}}",
        )
        learned = (
            [{}] * len(args.seeds)
            if args.learn
            else pool.map(commission, [overrides] * len(args.seeds), args.seeds)
        )
        sensors = dict(zip(args.seeds, learned, strict=True))
        runs = [plan for seed in args.seeds for plan in plans(args, seed)]
        futures = [pool.submit(alerts_of, overrides, sensors[plan[0]], *plan) for plan in runs]
        report(args.faults, [(plan, own.result()) for plan, own in zip(runs, futures, strict=True)])


def report(faults, results):
    rows, false, healthy = {name: [] for name in faults}, 0, 0.0
    for (seed, run, planted, seconds), alerts in results:
        start = planted[0].start if planted else seconds
        right = [own for own in alerts if own["start"] >= start and names(own, planted[0])]
        healthy, false = healthy + start, false + sum(own["start"] < start for own in alerts)
        others = [own for own in alerts if own not in right]
        for own in others:
            what = f"{planted[0].cause if planted else 'healthy'} at {start:.1f} s"
            print(f"seed {seed}, run {run}, {what}: {own['start']:.1f} s {own['message']}")
        if planted:
            rows[planted[0].cause].append(
                (right[0]["start"] - start if right else np.inf, bool(others))
            )
    print("| Fault | Runs | Named within 2 s | Median delay | Runs with another alert |")
    print("|---|---|---|---|---|")
    for name, own in rows.items():
        delays, others = np.array(own).T
        named = f"{np.sum(delays <= 2)} | {np.median(delays):.2f} s"
        print(f"| `{name}` | {len(own)} | {named} | {others.sum():.0f} |")
    print(f"{false} false alerts in {healthy / 3600:.2f} h")


if __name__ == "__main__":
    main()
