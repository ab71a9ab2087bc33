"""The Neato's real scans with no scene: each bag against a baseline from the other two, as
recorded and with faults planted in its scans.
"""

import argparse
import os
from dataclasses import replace
from pathlib import Path

import numpy as np

from gap_monitor.config.perception import SCAN
from gap_monitor.io.messages.definitions import typestore
from gap_monitor.monitor.builder import build_monitor
from gap_monitor.monitor.setup import Setup
from gap_monitor.recording.opening import open_log
from gap_monitor.tools.replay.baseline import learn_baseline

ROOT = Path(__file__).parents[1]
DATA = Path(os.environ.get("GAP_MONITOR_DATA", ROOT / "../shared/data")) / "neato_rosbag2"
BAGS = ("drive_square", "obstacle-avoider", "test-bag")
#: The expected cause, and what the rays that are struck read.
FAULTS = {
    "30% dropout": ("ray_dropout", 0.0),
    "60 degrees silent": ("occlusion", np.inf),
    "60 degrees covered": ("occlusion", 0.1),
}


def frames_of(setup, bag):
    return list(open_log(DATA / bag, setup.config, setup.robot.layout).frames())


def commissioned(setup, runs, left_out):
    return learn_baseline(setup, [frames for bag, frames in runs.items() if bag != left_out])[0]


def planted(frames, fault, start, rng, rays):
    """From ``start`` on, in s. ``rays`` are those of a blocked sector."""
    cause, value = FAULTS[fault]

    def struck(message):
        if message.topic != "scan":
            return message
        scan = typestore().deserialize_cdr(message.raw, SCAN)
        scan.ranges = ranges = scan.ranges.copy()
        ranges[rng.random(len(ranges)) < 0.3 if cause == "ray_dropout" else rays] = value
        return message._replace(raw=bytes(typestore().serialize_cdr(scan, SCAN)))

    for frame in frames:
        sensed = (
            tuple(map(struck, frame.sensor_messages))
            if frame.time >= start * 1e9
            else frame.sensor_messages
        )
        yield replace(frame, sensor_messages=sensed)


def returns_in(frames, start, rays):
    """Per scan, on these rays, in the 2 s after ``start`` as recorded."""
    scans = [
        m.raw
        for f in frames
        if 0 <= f.time / 1e9 - start < 2
        for m in f.sensor_messages
        if m.topic == "scan"
    ]
    return np.mean(
        [np.isfinite(typestore().deserialize_cdr(raw, SCAN).ranges[rays]).sum() for raw in scans]
    )


def alerts_of(setup, frames):
    monitor, alerts = build_monitor(setup, executor=None, sensor_watch=setup.watcher()), {}
    for frame in frames:
        for alert in monitor.step(frame).alerts:
            alerts.setdefault(alert.id, alert.to_json())
    return [own for own in alerts.values() if own["where"] == "scan"]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=100)
    parser.add_argument("--runs", type=int, default=10, help="for each bag and fault")
    parser.add_argument("--each", action="store_true", help="print every run")
    args = parser.parse_args()
    setup, rng = (
        Setup.load(ROOT / "test/field/neato_rosbag2.yaml"),
        np.random.default_rng(args.seed),
    )
    runs = {bag: frames_of(setup, bag) for bag in BAGS}
    print("| Bag | Planted | Right alert | Median delay | Another alert |\n|---|---|---|---|---|")
    for bag, frames in runs.items():
        own = commissioned(setup, runs, bag)
        print(f"| `{bag}` | Nothing | | | {len(alerts_of(own, frames))} |")
        for fault, (cause, _) in FAULTS.items():
            delays, others = [], 0
            for _ in range(args.runs):
                start = rng.uniform(3, frames[-1].time / 1e9 - 10)
                rays = (rng.integers(361) + np.arange(60)) % 361
                alerts = alerts_of(own, planted(frames, fault, start, rng, rays))
                right = [
                    a["start"] - start
                    for a in alerts
                    if a["cause"] == cause and a["start"] >= start
                ]
                delays, others = delays + right[:1], others + (len(right) < len(alerts))
                if args.each:
                    said = [
                        (a["cause"], round(a["start"] - start, 1), round(a["estimate"] or 0, 2))
                        for a in alerts
                    ]
                    returns = returns_in(frames, start, rays)
                    print(f"  at {start:.1f} s, from ray {rays[0]}, {returns:.0f} returns: {said}")
            delay = f"{np.median(delays):.1f} s" if delays else ""
            print(f"| | {fault} | {len(delays)} of {args.runs} | {delay} | {others} |")


if __name__ == "__main__":
    main()
