"""Time and memory as logs grow."""

import os
import subprocess
import sys
import time
from contextlib import closing
from dataclasses import replace
from itertools import cycle, islice
from typing import NamedTuple

from benchmarks.speed import robots
from benchmarks.speed.processes import peak_resident_mb, process_tree, resident_mb
from benchmarks.speed.robots import LEGGED_CONFIG, LEGGED_OVERRIDES, LeggedRobot
from benchmarks.speed.tick import BareCalls, snapshot_of
from gap_monitor.demo.robots import simulate
from gap_monitor.io.messages.definitions import typestore
from gap_monitor.monitor.builder import build_monitor
from gap_monitor.recording.recorder import Recorder
from gap_monitor.runtime.worker import Worker
from gap_monitor.signals.frame import Series
from gap_monitor.signals.layout import GROUPS
from gap_monitor.signals.time import SECOND
from rigs.bags import write_bag

REPLAY_SECONDS = 120
#: s of walking that give the bare calls their states.
SNAPSHOT_SECONDS = 20
#: s of log that ``measure_memory`` repeats.
LAP_SECONDS = 60
#: s into each lap at which the robot gets a payload.
FAULT_START = 45
#: How often ``measure_memory`` reports.
MEMORY_REPORTS = 8


class ReplayCost(NamedTuple):
    seconds: float
    cpu_seconds: float
    peak_mb: float


def measure_replay(options, folder):
    """``gap-monitor replay`` of two minutes, start-up included, beside a loop of the bare calls."""
    setup, baseline = robots.legged_setup_with_baseline(), folder / "baseline.json"
    setup.save_baseline(baseline)
    snapshots = robot_snapshots(setup)
    for case, plant in (("healthy", LeggedRobot()), ("with a weak motor", robots.WeakRobot())):
        bag = write_legged_bag(folder / case, plant, REPLAY_SECONDS)
        for out in (None, folder / f"{case} out"):
            before = bare_cpu_seconds(setup, snapshots)
            cost = replay_cost(bag, baseline, out)
            bare = (before + bare_cpu_seconds(setup, snapshots)) / 2
            yield (
                f"{case}{', with --out' if out else ''}: {cost.cpu_seconds / bare:.1f} times the "
                f"bare calls ({cost.cpu_seconds:.1f} s, {bare:.2f} s), in {cost.peak_mb:.0f} MB"
            )


def robot_snapshots(setup):
    monitor, snapshots = build_monitor(setup, executor=None, sensor_watch=None), []
    for frame in robots.simulated_frames(setup, LeggedRobot(), SNAPSHOT_SECONDS):
        if monitor.step(frame).prediction:
            snapshots.append(snapshot_of(monitor))
    return snapshots


def bare_cpu_seconds(setup, snapshots):
    """Of the bare calls for each tick of ``REPLAY_SECONDS``, without a pause."""
    bare_calls, seconds = BareCalls(setup), 0.0
    for snapshot in islice(cycle(snapshots), round(REPLAY_SECONDS * setup.config.rate)):
        bare_calls.start_from(snapshot)
        began = time.perf_counter()
        bare_calls.step()
        seconds += time.perf_counter() - began
    return seconds


def measure_length(options, folder):
    """``gap-monitor replay`` on a bag, and on one ten times as long."""
    baseline = folder / "baseline.json"
    robots.legged_setup_with_baseline().save_baseline(baseline)
    bags = (
        write_legged_bag(folder / str(factor), LeggedRobot(), factor * options.seconds)
        for factor in (1, 10)
    )
    short, long = (replay_cost(bag, baseline, f"{bag} out") for bag in bags)
    yield (
        f"{long.seconds / short.seconds:.1f} times the time "
        f"({short.seconds:.0f} s, {long.seconds:.0f} s)"
    )
    yield (
        f"{long.peak_mb / short.peak_mb:.2f} times the memory "
        f"({short.peak_mb:.0f} MB, {long.peak_mb:.0f} MB)"
    )


def write_legged_bag(path, plant, seconds):
    messages = (
        (f"/{topic}", LeggedRobot.TOPICS[topic], sent_at, raw)
        for topic, sent_at, raw in simulate(plant, seconds)
    )
    return write_bag(path, messages, store=typestore())


def replay_cost(bag, baseline, out):
    command = [sys.executable, "-m", "gap_monitor", "replay", LEGGED_CONFIG, bag]
    command += [f"--set={override}" for override in LEGGED_OVERRIDES]
    command += [f"--baseline={baseline}", *([f"--out={out}"] if out else [])]
    peak_mb, began, cpu_before = 0.0, time.monotonic(), children_cpu_seconds()
    process = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    while process.poll() is None:
        peak_mb = max(peak_mb, peak_resident_mb(process.pid))
        time.sleep(0.02)
    if process.returncode != 0:
        raise subprocess.CalledProcessError(process.returncode, command)
    return ReplayCost(time.monotonic() - began, children_cpu_seconds() - cpu_before, peak_mb)


def children_cpu_seconds():
    times = os.times()
    return times.children_user + times.children_system


def measure_memory(options, folder):
    """The node's work without ROS, unpaced: one minute with a fault in it, again and again."""
    setup = robots.legged_setup_with_baseline("episodes.disk_limit=200")
    plant = LeggedRobot(LeggedRobot.plan("payload", FAULT_START))
    frames = list(robots.simulated_frames(setup, plant, LAP_SECONDS))
    frames[0] = replace(frames[0], jumped=True)  # Each lap puts the robot back at its start.
    laps = round(options.hours * 3600 / LAP_SECONDS)
    laps_per_report = max(1, laps // MEMORY_REPORTS)
    with closing(Worker(setup)) as worker:
        monitor = build_monitor(setup, executor=worker, sensor_watch=None)
        recorder = Recorder(monitor, folder)
        for lap in range(laps):
            for frame in frames:
                recorder.step(shifted(frame, lap * LAP_SECONDS * SECOND))
                recorder.flush()
            if (lap + 1) % laps_per_report == 0:
                sizes = " + ".join(f"{resident_mb(pid):.0f}" for pid in process_tree(os.getpid()))
                hours = (lap + 1) * LAP_SECONDS / 3600
                yield f"{sizes} MB in the engine and its worker after {hours:g} h"
        recorder.finish()


def shifted(frame, offset):
    """The frame ``offset`` ns later. Its rows are copies, so that a leak of them shows."""
    groups = {}
    for group in GROUPS:
        series = getattr(frame, group)
        groups[group] = Series(series.times + offset, series.rows.copy())
    return replace(frame, time=frame.time + offset, stamp=frame.stamp + offset, **groups)
