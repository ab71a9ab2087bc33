"""The live node, with its worker, beside a stand-in robot."""

import os
import re
import subprocess
import sys
import time
from collections import defaultdict
from contextlib import suppress

import numpy as np
import subjects
from processes import HERE, bench_in, cpu_seconds, family, footprint, megabytes, niceness
from subjects import CONFIG, LEGGED, OVERRIDES

from gap_monitor.msg import GapTick
from gap_monitor.ros.inputs import NeverExecuted

DEPENDENCIES = (
    "mcap.writer, mujoco, numba, numpy, onnxruntime, pydantic, rclpy.node, rosbags.typesys, "
    "yaml, diagnostic_msgs.msg, sensor_msgs.msg, visualization_msgs.msg"
)


def on_legs(bench):
    """With a baseline, and with a subscriber to its ticks."""
    baseline = bench.folder / "baseline.json"
    if not baseline.exists():
        subjects.commissioned().save_baseline(baseline)
        topic, group = "/robot/gap_monitor/tick", NeverExecuted()
        bench.node.create_subscription(GapTick, topic, print, 1, callback_group=group)
    return bench.monitor(CONFIG, OVERRIDES, f"--baseline={baseline}")


def ticks_of(bench, namespace="/robot"):
    values = bench.summaries[namespace]
    said = ", ".join(
        f"{key} {value}" for key, value in values.items() if re.match("tick|.*_shed", key)
    )
    return f"{said}; {values['message']}"


def memory_of(pids):
    peaks = " + ".join(f"{megabytes(own, 'VmHWM'):.0f}" for own in pids)
    return f"{footprint(pids):.0f} MB; peaks of {peaks}, with shared libraries counted in each"


def node(args, folder):
    with bench_in(folder) as bench:
        monitor, empty = on_legs(bench), bench.subject("empty")
        bench.until(lambda: bench.summaries)
        robot = bench.subject(LEGGED.__name__)
        bench.until(lambda: bench.count("ticks"))
        # As on a robot, its loop comes first. Kept waiting on a slow computer, it would fall.
        with suppress(PermissionError):
            os.sched_setscheduler(robot.pid, os.SCHED_FIFO, os.sched_param(50))
        pids = [empty.pid, *family(monitor.pid)]
        for stretch in ("first", "second", "third"):
            before = np.array([cpu_seconds(own) for own in pids])
            bench.wait(args.seconds)
            bare, own, worker = ([cpu_seconds(own) for own in pids] - before) / args.seconds
            yield (
                f"{LEGGED.__name__}, {stretch} {args.seconds:g} s: {(own + worker) / bare:.2f} of "
                f"an empty node's CPU (node {own:.1%}, worker {worker:.1%}, empty {bare:.1%})"
            )
        yield memory_of(pids[1:])
        yield f"niceness {[niceness(own) for own in pids[1:]]}; {ticks_of(bench)}"
        if alerts := re.findall(r"alert \d+: .*", monitor.log.read_text()):
            yield f"these figures include diagnosis, since the run was not healthy: {alerts[:3]}"


def jitter(args, folder):
    """The robot publishes throughout; the monitor runs in every other stretch."""
    found = defaultdict(list)

    def measure(company):
        for kind in ("ordinary", "real-time"):
            words = [sys.executable, HERE / "subjects.py", "loop", str(args.seconds / 6), kind]
            paths = {"PYTHONPATH": os.pathsep.join(sys.path)}
            done = subprocess.run(words, capture_output=True, check=True, env=os.environ | paths)
            found[f"{kind}, {company}"] += map(float, done.stdout.split())

    with bench_in(folder) as bench:
        for turn in range(3):
            monitor = on_legs(bench)
            if not turn:
                bench.subject(LEGGED.__name__)
            bench.until(lambda: 0 < bench.count("ticks") < 200)
            measure("beside the monitor")
            bench.stop(monitor)
            measure("alone")
    for name, late in sorted(found.items()):
        figures = np.percentile(late, [50, 99, 99.9]).round(2) if late else "not permitted"
        yield f"ms by which a 500 Hz loop wakes late (median, 99%, 99.9%), {name}: {figures}"


def arm(args, folder):
    for rate in (1000, 100):
        with bench_in(folder) as bench:
            monitor = bench.monitor(subjects.arm_config(folder, rate))
            bench.until(lambda: bench.summaries)
            bench.subject("SevenJoints")
            bench.until(lambda: bench.count("ticks"))
            before = cpu_seconds(monitor.pid)
            bench.wait(args.seconds)
            share = (cpu_seconds(monitor.pid) - before) / args.seconds
            yield f"rate {rate}: the node takes {share:.0%} of a core; {ticks_of(bench)}"


def perception(args, folder):
    """Monitors with and without the sensors, in turn, on one forklift."""
    config, medians = subjects.config_folder() / "forklift.yaml", {True: [], False: []}
    with bench_in(folder) as bench:
        for turn, sees in enumerate([False, True, True, False] * 2):
            monitor = bench.monitor(
                config, ["perception={}"] * (not sees), f"--out={folder}/{turn}"
            )
            if not turn:
                bench.subject("FastSensors")
            bench.until(lambda: 100 < bench.count("ticks") < 200)
            pids = family(monitor.pid)
            before, seconds = cpu_seconds(pids[1]), max(10, args.seconds / 4)
            bench.wait(seconds)
            medians[sees].append(bench.count("tick_median"))
            share = (cpu_seconds(pids[1]) - before) / seconds
            yield f"{'with' if sees else 'without'}: worker {share:.0%}; {ticks_of(bench)}"
            if sees and turn > 5:
                values = bench.statuses["/robot", "perception"]
                yield f"{ {k: v for k, v in values.items() if 'looks' in k} }; {memory_of(pids)}"
            bench.stop(monitor)
    own, blind = np.mean(medians[True]), np.mean(medians[False])
    yield f"the median tick is {own / blind:.2f} times that without ({own:.2f} ms, {blind:.2f} ms)"


def start(args, folder):
    times = []
    with bench_in(folder) as bench:
        bench.stop(ready(bench, on_legs(bench)))  # Warms the caches.
        for _ in range(5):
            began = time.monotonic()
            subprocess.run([sys.executable, "-c", f"import {DEPENDENCIES}"], check=True)
            imported = time.monotonic()
            monitor = ready(bench, on_legs(bench))
            times.append([time.monotonic() - imported, imported - began])
            bench.stop(monitor)
    own, bare = np.median(times, axis=0)
    yield f"ready in {own / bare:.2f} times the bare imports ({own:.2f} s, {bare:.2f} s)"


def ready(bench, monitor):
    bench.until(lambda: "ready" in monitor.log.read_text())
    return monitor


def overload(args, folder):
    """A twin that is made too slow: the newest tick must not grow ever older."""
    with bench_in(folder) as bench:
        bench.monitor(CONFIG, [*OVERRIDES, "twin.horizon=0.3", "twin.timestep=0.0002"])
        ages = []

        def note(tick):
            ages.append(time.time() - tick.header.stamp.sec - tick.header.stamp.nanosec / 1e9)

        bench.node.create_subscription(GapTick, "/robot/gap_monitor/tick", note, 100)
        bench.until(lambda: bench.summaries)
        bench.subject(LEGGED.__name__)
        bench.until(lambda: bench.count("ticks"))
        bench.wait(args.seconds)
        oldest = ", ".join(f"{max(own):.2f}" for own in np.array_split(ages, 4))
        yield f"the oldest tick in each quarter was {oldest} s old; {ticks_of(bench)}"
