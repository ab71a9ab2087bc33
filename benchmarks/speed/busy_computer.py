"""The live node on a computer whose cores are all taken by programs of normal priority."""

import os
import subprocess
import sys
import time
from collections import defaultdict
from contextlib import contextmanager

import numpy as np

from benchmarks.speed import robots
from benchmarks.speed.control_loop import make_real_time
from benchmarks.speed.live_node import (
    describe_memory,
    describe_ticks,
    run_control_loop,
    save_legged_baseline,
    start_legged_monitor,
)
from benchmarks.speed.processes import NAMESPACE, open_bench, process_tree
from gap_monitor.msg import GapAlert
from gap_monitor.ros.subscriptions import LATCHED

#: The fault is planted this many times, each with a new robot and a new monitor.
REPEATS = 3
#: s for which the control loop runs beside each monitor: from before the fault until it is named.
LOOP_SECONDS = 20


def measure_busy(options, folder):
    """How soon a weak motor is named, and how late a control loop wakes meanwhile."""
    delays = defaultdict(list)
    with open_bench(folder) as bench:
        baseline = save_legged_baseline(bench)
        for repeat in range(REPEATS):
            monitor = start_legged_monitor(bench, baseline, out=folder / str(repeat))
            bench.spin_until(lambda: bench.summary)
            robot = bench.start_robot(robots.WeakRobot)
            make_real_time(robot.pid)
            bench.spin_until(lambda: bench.ticks)
            with all_cores_busy():
                with alerts_heard(bench) as heard:
                    delays["beside the monitor"] += run_control_loop(bench, LOOP_SECONDS)
                yield f"{describe_naming(heard)}; {describe_ticks(bench)}"
                yield describe_memory(process_tree(monitor.pid))
                monitor.stop()
                delays["alone"] += run_control_loop(bench, LOOP_SECONDS)
            robot.stop()
    alone, beside = (np.percentile(delays[case], 99) for case in sorted(delays))
    yield (
        f"the 99th percentile of a 500 Hz loop's lateness is {beside / alone:.2f} times that "
        f"without the monitor ({beside:.2f} ms, {alone:.2f} ms)"
    )


@contextmanager
def all_cores_busy():
    command = [sys.executable, "-c", "while True: pass"]
    hogs = [subprocess.Popen(command) for _ in os.sched_getaffinity(0)]
    try:
        yield
    finally:
        for hog in hogs:
            hog.kill()
            hog.wait()


@contextmanager
def alerts_heard(bench):
    """Yields a list that gets each message of a change alert, with the s at which it came."""
    heard = []

    def note(alert):
        if alert.kind == "change":
            heard.append((time.monotonic(), alert))

    topic = f"{NAMESPACE}/gap_monitor/alerts"
    subscription = bench.node.create_subscription(GapAlert, topic, note, LATCHED)
    yield heard
    bench.node.destroy_subscription(subscription)


def describe_naming(heard):
    for named_at, alert in heard:
        if alert.cause == "actuator_strength":
            raised_at = next(at for at, earlier in heard if earlier.id == alert.id)
            return f"{alert.where} was named weak {named_at - raised_at:.1f} s after its alert"
    return f"no weak motor was named: {[alert.cause for _, alert in heard]}"
