"""Planted faults on the demo robots: detection, delay, cause and size, beside two plain detectors.

Usage: python -m benchmarks.faults [--robots ...] [--causes ...] [--sizes 0.5 1 2] [--seeds 0 1] ...
"""

import argparse
import os
from concurrent.futures import ProcessPoolExecutor

from benchmarks.common import limit_blas_to_one_thread
from benchmarks.faults import report
from benchmarks.faults.plans import PLANTS, Unit, healthy_plans, pair_plans, single_fault_plans
from benchmarks.faults.runs import commission, run_plan


def parse_arguments():
    parser = argparse.ArgumentParser(prog="python -m benchmarks.faults", description=__doc__)
    parser.add_argument(
        "--robots", nargs="+", default=["arm", "quadruped", "drone", "forklift"], choices=PLANTS
    )
    parser.add_argument("--causes", nargs="*", help="default: all that apply")
    parser.add_argument(
        "--sizes", nargs="+", type=float, default=[0.5, 1, 2], help="factors on the stated size"
    )
    parser.add_argument("--seeds", nargs="+", type=int, default=[100], help="one unit each")
    parser.add_argument("--pairs", type=int, default=2, help="for each unit")
    parser.add_argument("--healthy", type=float, default=600, help="s for each unit")
    parser.add_argument("--jobs", type=int, default=os.cpu_count())
    parser.add_argument("--each", action="store_true", help="print every run")
    return parser.parse_args()


def main():
    args = parse_arguments()
    limit_blas_to_one_thread()
    units = [Unit(robot, seed) for robot in args.robots for seed in args.seeds]
    plans = []
    for unit in units:
        plans += healthy_plans(unit, args.healthy)
        plans += single_fault_plans(unit, args.causes, args.sizes)
        plans += pair_plans(unit, args.pairs)

    results = []
    with ProcessPoolExecutor(args.jobs) as pool:
        commissioned = dict(zip(units, pool.map(commission, units), strict=True))
        for result in pool.map(run_plan, plans, [commissioned[plan.unit] for plan in plans]):
            results.append(result)
            if args.each:
                print(report.describe_run(result), flush=True)
    print(report.tables(results))


if __name__ == "__main__":
    main()
