"""The demo arm in virtual time, with no baseline: false alerts, and delay to the first alert.

Usage: python benchmarks/arm.py [FIRST_SEED] [SEEDS] [HEALTHY_SECONDS]
"""

import statistics
import sys

from gap_monitor.demo.robots import robot_named, simulate
from gap_monitor.logs.message_log import StreamLog
from gap_monitor.offline import replay_log
from gap_monitor.setting_up import Setup

FAULT_AT, FAULT_SECONDS = 15.0, 8.0


def alerts_of(cause: str, seed: int, seconds: float) -> list:
    kind, config = robot_named("arm")
    setup = Setup.load(config)
    stream = simulate(kind(kind.plan(cause, FAULT_AT), seed), seconds)
    return replay_log(setup, StreamLog(stream, seconds, setup.config, setup.robot.layout))["alerts"]


def main(first: int = 100, count: int = 10, healthy: int = 360) -> None:
    seeds = range(first, first + count)
    false = sum(len(alerts_of("none", seed, healthy)) for seed in seeds)
    print(f"healthy: {false} alerts in {count * healthy / 3600:.2f} h on {count} units")
    for cause in robot_named("arm")[0].FAULTS:
        runs = [alerts_of(cause, seed, FAULT_AT + FAULT_SECONDS) for seed in seeds]
        delays = [
            min(
                (a["start"] - FAULT_AT for a in run if a["start"] >= FAULT_AT), default=float("inf")
            )
            for run in runs
        ]
        named = sum(any(alert["cause"] == cause for alert in run) for run in runs)
        print(
            f"{cause:18} within 2 s: {sum(delay <= 2 for delay in delays)}/{count}, "
            f"median {statistics.median(delays):.2f} s, worst {max(delays):.2f} s, "
            f"named {named}/{count}, alerts a run {sum(map(len, runs)) / count:.1f}"
        )


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
