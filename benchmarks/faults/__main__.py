"""Planted faults on the demo robots: detection, delay, cause and size, beside two baselines.

Usage: python benchmarks/faults [--robots ...] [--causes ...] [--sizes 0.5 1 2] [--seeds 0 1] ...
"""

import argparse
import os
from concurrent.futures import ProcessPoolExecutor

os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")

import report
import runs

from gap_monitor.demo.robots import ROBOTS


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--robots", nargs="+", default=list(ROBOTS), choices=runs.ROBOTS)
    parser.add_argument("--causes", nargs="*", help="default: all that apply")
    parser.add_argument("--sizes", nargs="+", type=float, default=[0.5, 1, 2])
    parser.add_argument("--seeds", nargs="+", type=int, default=[100], help="one unit each")
    parser.add_argument("--pairs", type=int, default=2, help="for each unit")
    parser.add_argument("--healthy", type=float, default=600, help="s for each unit")
    parser.add_argument("--jobs", type=int, default=os.cpu_count())
    parser.add_argument("--each", action="store_true", help="print every run")
    args = parser.parse_args()
    units = [(robot, seed) for robot in args.robots for seed in args.seeds]
    with ProcessPoolExecutor(args.jobs) as pool:
        baselines = dict(zip(units, pool.map(runs.commission, units), strict=True))
        plans = [plan for unit in units for plan in runs.plans(*unit, args)]
        results = []
        for result in pool.map(runs.run, plans, [baselines[plan[:2]] for plan in plans]):
            results.append(result)
            if args.each:
                print(report.line(result), flush=True)
    print(report.tables(results))


if __name__ == "__main__":
    main()
