"""The live node, with its worker, beside a stand-in robot."""

import re
import resource
import subprocess
import sys
import tempfile
import time
from collections import defaultdict

import numpy as np
from rclpy.qos import QoSProfile

from benchmarks.speed import robots
from benchmarks.speed.control_loop import make_real_time
from benchmarks.speed.processes import (
    NAMESPACE,
    cpu_seconds,
    joint_resident_mb,
    niceness,
    open_bench,
    peak_resident_mb,
    process_tree,
)
from benchmarks.speed.robots import LEGGED_CONFIG, LEGGED_OVERRIDES, LeggedRobot
from gap_monitor.demo.plant import config_folder
from gap_monitor.msg import GapTick
from gap_monitor.ros.subscriptions import subscribe_polled

TICK_TOPIC = f"{NAMESPACE}/gap_monitor/tick"
#: The node's start is compared with importing these.
DEPENDENCIES = (
    "mcap.writer, mujoco, numba, numpy, onnxruntime, pydantic, rclpy.node, rosbags.typesys, "
    "yaml, diagnostic_msgs.msg, sensor_msgs.msg, visualization_msgs.msg"
)
#: A summary with fewer ticks is that of a monitor that has just started, and not a late message
#: from the one before it.
MAX_FRESH_TICKS = 200
#: Ticks that a monitor of the forklift gets before it is measured.
WARM_UP_TICKS = 100


def measure_node(options, folder):
    """CPU and memory on the legged robot, beside an empty node on the same topics."""
    with open_bench(folder) as bench:
        monitor, pids = start_beside_empty_node(bench, LeggedRobot)
        for ordinal in ("first", "second"):
            yield f"{ordinal} {options.seconds:g} s: {describe_cpu(bench, pids, options.seconds)}"
        subscribe_to_ticks(bench)
        yield f"with a reader of its ticks: {describe_cpu(bench, pids, options.seconds)}"
        yield describe_memory(pids[1:])
        yield f"niceness {[niceness(pid) for pid in pids[1:]]}; {describe_ticks(bench)}"
        if alerts := re.findall(r"alert \d+: .*", monitor.output()):
            yield f"these figures include diagnosis, since the run was not healthy: {alerts[:3]}"


def measure_worst(options, folder):
    """The same from the moment of a mishap, with all the work that it brings."""
    cases = {
        "a fallen robot": robots.FallenRobot,
        "a storm of alerts": robots.StormyRobot,
        "a full disk": LeggedRobot,
    }
    for case, plant_type in cases.items():
        (folder / case).mkdir()
        with open_bench(folder / case) as bench:
            monitor, pids = start_beside_empty_node(bench, plant_type)
            bench.spin_for(robots.MISHAP_TIME - 1)
            if plant_type is LeggedRobot:  # Every write then fails, as no file may grow.
                resource.prlimit(monitor.pid, resource.RLIMIT_FSIZE, (0, 0))
            yield f"{case}: {describe_cpu(bench, pids, options.seconds)}"
            alerts = len(re.findall(r"alert \d+", monitor.output()))
            yield f"{alerts} alert messages; {describe_memory(pids[1:])}; {describe_ticks(bench)}"


def start_beside_empty_node(bench, plant_type):
    """Returns the monitor, and the ids of the empty node, the monitor's node and its worker."""
    monitor = start_legged_monitor(bench, save_legged_baseline(bench))
    empty_node = bench.start("benchmarks.speed.empty_node")
    bench.spin_until(lambda: bench.summary)
    robot = bench.start_robot(plant_type)
    bench.spin_until(lambda: bench.ticks)
    # As on a robot, its loop comes first. Kept waiting on a slow computer, it would fall.
    make_real_time(robot.pid)
    return monitor, [empty_node.pid, *process_tree(monitor.pid)]


def describe_cpu(bench, pids, seconds):
    empty, node, worker = cpu_shares(bench, pids, seconds)
    return (
        f"{(node + worker) / empty:.2f} of an empty node's CPU "
        f"(node {node:.1%}, worker {worker:.1%}, empty {empty:.1%})"
    )


def measure_jitter(options, folder):
    """How late a control loop wakes. The robot runs throughout, and the monitor half the time."""
    delays = defaultdict(list)

    def run_loops(bench, company):
        for priority in ("ordinary", "real-time"):
            delays[f"{priority}, {company}"] += run_control_loop(
                bench, options.seconds / 6, priority
            )

    with open_bench(folder) as bench:
        baseline = save_legged_baseline(bench)
        for repeat in range(3):
            monitor = start_legged_monitor(bench, baseline)
            if repeat == 0:
                bench.start_robot(LeggedRobot)
            bench.spin_until(lambda: 0 < bench.ticks < MAX_FRESH_TICKS)
            run_loops(bench, "beside the monitor")
            monitor.stop()
            run_loops(bench, "alone")
    for case, samples in sorted(delays.items()):
        figures = np.percentile(samples, [50, 99, 99.9]).round(2) if samples else "not permitted"
        yield f"ms by which a 500 Hz loop wakes late (median, 99%, 99.9%), {case}: {figures}"


def measure_arm(options, folder):
    """An arm that publishes at 1 kHz, with a tick for each sample and for every tenth."""
    for rate in (1000, 100):
        with open_bench(folder) as bench:
            monitor = bench.start_monitor(robots.write_arm_config(folder, rate))
            bench.spin_until(lambda: bench.summary)
            bench.start_robot(robots.FastArm)
            bench.spin_until(lambda: bench.ticks)
            (share,) = cpu_shares(bench, [monitor.pid], options.seconds)
            yield f"rate {rate}: the node takes {share:.0%} of a core; {describe_ticks(bench)}"


def measure_perception(options, folder):
    """Monitors with and without the sensors, in turn, on one forklift."""
    config = config_folder() / "forklift.yaml"
    # In this order, a steady drift of the computer's speed favours neither.
    cases = ["without", "with", "with", "without", "without", "with", "with", "without"]
    last_with_sensors = len(cases) - 2
    tick_medians = defaultdict(list)
    with open_bench(folder) as bench:
        for index, case in enumerate(cases):
            overrides = ["perception={}"] if case == "without" else []
            monitor = bench.start_monitor(config, overrides, out=folder / str(index))
            if index == 0:
                bench.start_robot(robots.FastSensorForklift)
            bench.spin_until(lambda: WARM_UP_TICKS < bench.ticks < MAX_FRESH_TICKS)
            pids = process_tree(monitor.pid)
            _node, worker = cpu_shares(bench, pids, max(10, options.seconds / 4))
            tick_medians[case].append(bench.summary_number("tick_median"))
            yield f"{case}: worker {worker:.0%}; {describe_ticks(bench)}"
            if index == last_with_sensors:
                status = bench.statuses["perception"]
                looks = {key: value for key, value in status.items() if "looks" in key}
                yield f"{looks}; {describe_memory(pids)}"
            monitor.stop()
    sighted = np.mean(tick_medians["with"])
    blind = np.mean(tick_medians["without"])
    yield (
        f"the median tick is {sighted / blind:.2f} times that without "
        f"({sighted:.2f} ms, {blind:.2f} ms)"
    )


def measure_start(options, folder):
    """The time until the node is ready, in turn with that of only importing its libraries."""
    start_times = []
    import_times = []
    with open_bench(folder) as bench:
        baseline = save_legged_baseline(bench)
        seconds_until_ready(bench, baseline)  # Warms the caches.
        for _ in range(5):
            began = time.monotonic()
            subprocess.run([sys.executable, "-c", f"import {DEPENDENCIES}"], check=True)
            import_times.append(time.monotonic() - began)
            start_times.append(seconds_until_ready(bench, baseline))
    start = np.median(start_times)
    bare = np.median(import_times)
    yield f"ready in {start / bare:.2f} times the bare imports ({start:.2f} s, {bare:.2f} s)"


def measure_overload(options, folder):
    """A twin that is made too slow: the newest tick must not grow ever older."""
    ages = []

    def note_age(tick):
        stamp = tick.header.stamp
        ages.append(time.time() - stamp.sec - stamp.nanosec / 1e9)

    with open_bench(folder) as bench:
        slow_twin = ["twin.horizon=0.3", "twin.timestep=0.0002"]
        bench.start_monitor(LEGGED_CONFIG, [*LEGGED_OVERRIDES, *slow_twin])
        bench.node.create_subscription(GapTick, TICK_TOPIC, note_age, 100)
        bench.spin_until(lambda: bench.summary)
        bench.start_robot(LeggedRobot)
        bench.spin_until(lambda: bench.ticks)
        bench.spin_for(options.seconds)
        oldest = ", ".join(f"{max(quarter):.2f}" for quarter in np.array_split(ages, 4))
        yield f"the oldest tick in each quarter was {oldest} s old; {describe_ticks(bench)}"


def save_legged_baseline(bench):
    baseline = bench.folder / "baseline.json"
    robots.legged_setup_with_baseline().save_baseline(baseline)
    return baseline


def subscribe_to_ticks(bench):
    """The subscription is never polled, so this process spends no time on the messages."""
    subscribe_polled(bench.node, GapTick, TICK_TOPIC, QoSProfile(depth=1))


def start_legged_monitor(bench, baseline, out=None):
    return bench.start_monitor(LEGGED_CONFIG, LEGGED_OVERRIDES, baseline=baseline, out=out)


def seconds_until_ready(bench, baseline):
    """Start a monitor, and stop it again once it is ready."""
    began = time.monotonic()
    monitor = start_legged_monitor(bench, baseline)
    bench.spin_until(lambda: "ready" in monitor.output())
    seconds = time.monotonic() - began
    monitor.stop()
    return seconds


def cpu_shares(bench, pids, seconds):
    """The share of a core that each process takes over the next ``seconds``."""
    before = np.array([cpu_seconds(pid) for pid in pids])
    bench.spin_for(seconds)
    after = np.array([cpu_seconds(pid) for pid in pids])
    return (after - before) / seconds


def run_control_loop(bench, seconds, priority="ordinary"):
    """ms by which each of its wake-ups was late; none if that priority is not permitted."""
    command = [sys.executable, "-m", "benchmarks.speed.control_loop", str(seconds), priority]
    with tempfile.TemporaryFile() as output:
        loop = subprocess.Popen(command, stdout=output)
        bench.spin_until(lambda: loop.poll() is not None)
        output.seek(0)
        return [float(delay) for delay in output]


def describe_ticks(bench):
    figures = [
        f"{key} {value}"
        for key, value in bench.summary.items()
        if key.startswith("tick") or "_shed" in key
    ]
    return f"{', '.join(figures)}; {bench.summary['message']}"


def describe_memory(pids):
    peaks = " + ".join(f"{peak_resident_mb(pid):.0f}" for pid in pids)
    total = joint_resident_mb(pids)
    return f"{total:.0f} MB; peaks of {peaks}, with shared libraries counted in each"
