"""The Neato's real scans, judged with no scene, as recorded and with planted faults.

Each bag is judged against a baseline from the other two.

Usage: python -m benchmarks.neato_scans [--seed 100] [--runs 10] [--each]
"""

import argparse
from typing import NamedTuple

import numpy as np

from gap_monitor.config.perception import SCAN
from gap_monitor.io.messages.definitions import typestore
from rigs import neato

#: Rays in a scan, one for each degree.
RAY_COUNT = 361
#: Rays that an occlusion blocks.
SECTOR_RAYS = 60
#: s of healthy scans before a fault, at least.
MIN_ONSET = 3
#: s of the bag that are left after a fault starts, at least.
MIN_WATCHED = 10
#: s after the onset over which a sector's returns are counted.
RETURNS_WINDOW = 2


class PlantedRun(NamedTuple):
    onset: float  # s
    sector: np.ndarray  # Indices of the rays that an occlusion blocks.
    alerts: list


def run_with_fault(setup, frames, fault, rng):
    onset = rng.uniform(MIN_ONSET, frames[-1].time / 1e9 - MIN_WATCHED)
    sector = (rng.integers(RAY_COUNT) + np.arange(SECTOR_RAYS)) % RAY_COUNT
    alerts = neato.scan_alerts(setup, neato.with_fault(frames, fault, onset, rng, sector))
    return PlantedRun(onset, sector, alerts)


def mean_returns(frames, run):
    """Returns per scan that the sector has after the onset, as recorded."""
    counts = []
    for frame in frames:
        if not 0 <= frame.time / 1e9 - run.onset < RETURNS_WINDOW:
            continue
        for message in frame.sensor_messages:
            if message.topic == neato.SCAN_TOPIC:
                ranges = typestore().deserialize_cdr(message.raw, SCAN).ranges
                counts.append(np.isfinite(ranges[run.sector]).sum())
    return np.mean(counts)


def describe_run(frames, run):
    alerts = [
        (alert.cause, round(alert.start - run.onset, 1), round(alert.estimate or 0, 2))
        for alert in run.alerts
    ]
    returns = mean_returns(frames, run)
    return f"  at {run.onset:.1f} s, from ray {run.sector[0]}, {returns:.0f} returns: {alerts}"


def fault_row(fault, runs):
    delays = []
    runs_with_other_alerts = 0
    for run in runs:
        correct = [
            alert for alert in run.alerts if alert.cause == fault.cause and alert.start >= run.onset
        ]
        if correct:
            delays.append(correct[0].start - run.onset)
        if len(correct) < len(run.alerts):
            runs_with_other_alerts += 1
    delay = f"{np.median(delays):.1f} s" if delays else ""
    return f"| | {fault.name} | {len(delays)} of {len(runs)} | {delay} | {runs_with_other_alerts} |"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=100)
    parser.add_argument("--runs", type=int, default=10, help="for each bag and fault")
    parser.add_argument("--each", action="store_true", help="print every run")
    args = parser.parse_args()

    rng = np.random.default_rng(args.seed)
    setup = neato.load_setup()
    frames_by_bag = neato.read_bags(setup)
    print("| Bag | Planted | Right alert | Median delay | Another alert |")
    print("|---|---|---|---|---|")
    for bag, frames in frames_by_bag.items():
        commissioned = neato.with_baseline_from_others(setup, frames_by_bag, bag)
        print(f"| `{bag}` | Nothing | | | {len(neato.scan_alerts(commissioned, frames))} |")
        for fault in neato.FAULTS:
            runs = [run_with_fault(commissioned, frames, fault, rng) for _ in range(args.runs)]
            if args.each:
                for run in runs:
                    print(describe_run(frames, run))
            print(fault_row(fault, runs))


if __name__ == "__main__":
    main()
