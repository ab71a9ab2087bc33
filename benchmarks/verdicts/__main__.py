"""Detection, causes and false alerts on real logs and on a second physics engine.

Usage: python -m benchmarks.verdicts [--robots ...] [--seeds 0 1] [--healthy SECONDS] [--each]
"""

import argparse
import os
from concurrent.futures import ProcessPoolExecutor

from benchmarks.common import limit_blas_to_one_thread
from benchmarks.verdicts import report
from benchmarks.verdicts.hardware import HARDWARE
from benchmarks.verdicts.running import learn, watch
from benchmarks.verdicts.simulated import PLANTS, second_engine
from gap_monitor import InputError

RECORDED = HARDWARE | {"second_engine": second_engine}


def parse_arguments():
    parser = argparse.ArgumentParser(prog="python -m benchmarks.verdicts", description=__doc__)
    robots = [*RECORDED, *PLANTS]
    parser.add_argument("--robots", nargs="+", default=robots, choices=robots)
    parser.add_argument("--seeds", nargs="+", type=int, default=[100], help="one unit each")
    parser.add_argument("--healthy", type=float, default=300, help="s for each simulated unit")
    parser.add_argument("--jobs", type=int, default=os.cpu_count())
    parser.add_argument("--each", action="store_true", help="print every run")
    return parser.parse_args()


def main():
    args = parse_arguments()
    limit_blas_to_one_thread()
    trials = []
    for robot in args.robots:
        if robot in RECORDED:
            trials += RECORDED[robot]()
        else:
            trials += [PLANTS[robot](seed, args.healthy) for seed in args.seeds]

    groups = {}
    with ProcessPoolExecutor(args.jobs) as pool:
        futures = []
        for trial, learned in zip(trials, pool.map(learn, trials), strict=True):
            if learned.refusal:
                print(f"{trial.robot} is judged with no baseline: {learned.refusal}", flush=True)
            futures += [pool.submit(watch, trial, run, learned) for run in trial.runs]
        for future in futures:
            if isinstance(error := future.exception(), InputError):
                print(f"A log is left out, as the monitor refuses it: {error}", flush=True)
                continue
            outcome = future.result()
            title = "Hardware" if outcome.trial.robot in HARDWARE else "Simulated"
            groups.setdefault(title, []).append(outcome)
            if args.each:
                print(report.describe(outcome), flush=True)
    tables = report.verdict_table, report.curve_table, report.left_out_table
    print(*(table(groups) for table in tables), sep="\n\n")


if __name__ == "__main__":
    main()
