"""The live node, with its worker, beside a stand-in robot."""

import os
import re
import subprocess
import sys
import time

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
        bench.subject(LEGGED.__name__)
        bench.until(lambda: bench.count("ticks"))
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


def jitter(args, folder):
    """The robot publishes throughout; the monitor runs in every other stretch."""

    def lateness():
        words = [sys.executable, HERE / "subjects.py", "loop", str(args.seconds / 6)]
        paths = {"PYTHONPATH": ":".join(sys.path)}
        done = subprocess.run(words, capture_output=True, check=True, env=os.environ | paths)
        return [float(own) for own in done.stdout.split()]

    found = {"alone": [], "beside the monitor": []}
    with bench_in(folder) as bench:
        for turn in range(3):
            monitor = on_legs(bench)
            if not turn:
                bench.subject(LEGGED.__name__)
            bench.until(
                lambda: bench.count("ticks") and bench.summaries["/robot"]["state"] != "stale"
            )
            found["beside the monitor"] += lateness()
            bench.stop(monitor)
            found["alone"] += lateness()
            bench.wait(0.5)
    for name, late in found.items():
        middle, most, worst = np.percentile(late, [50, 99, 99.9])
        yield (
            f"a 500 Hz loop {name} wakes late by a median of {middle:.2f} ms, {most:.2f} at the "
            f"99th percentile and {worst:.2f} at the 99.9th"
        )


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
    """Two monitors on one forklift at once, of which one watches its sensors."""
    config, topics = subjects.config_folder() / "forklift.yaml", subjects.FastSensors.TOPICS
    with bench_in(folder) as bench:
        seeing = bench.monitor(config)
        bench.monitor(config, ["perception={}"], namespace="/blind", topics=topics)
        bench.until(lambda: len(bench.summaries) == 2)
        bench.subject("FastSensors")
        bench.until(lambda: bench.count("ticks"))
        pids, medians = family(seeing.pid), []
        before = cpu_seconds(pids[1])
        for _ in range(round(args.seconds / 5)):
            bench.wait(5)
            medians.append([bench.count("tick_median", own) for own in ("/robot", "/blind")])
        own, blind = np.median(medians, axis=0)
        yield f"the median tick is {own / blind:.2f} times that without ({own:.2f} ms)"
        looks = {k: v for k, v in bench.statuses["/robot", "perception"].items() if "looks" in k}
        yield f"worker {(cpu_seconds(pids[1]) - before) / args.seconds:.0%} of a core; {looks}"
        yield memory_of(pids)
        yield ticks_of(bench)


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
