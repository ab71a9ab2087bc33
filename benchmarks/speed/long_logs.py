"""Time and memory as logs grow."""

import os
import subprocess
import sys
import time
from contextlib import closing
from dataclasses import replace
from typing import NamedTuple

from benchmarks.speed import robots
from benchmarks.speed.processes import peak_resident_mb, process_tree, resident_mb
from benchmarks.speed.robots import LEGGED_CONFIG, LEGGED_OVERRIDES, LeggedRobot
from gap_monitor.demo.robots import simulate
from gap_monitor.io.messages.definitions import typestore
from gap_monitor.monitor.builder import build_monitor
from gap_monitor.recording.recorder import Recorder
from gap_monitor.runtime.worker import Worker
from gap_monitor.signals.frame import Series
from gap_monitor.signals.layout import GROUPS
from gap_monitor.signals.time import SECOND
from rigs.bags import write_bag

#: s of log that ``measure_memory`` repeats.
LAP_SECONDS = 60
#: s into each lap at which the robot gets a payload.
FAULT_START = 45
#: How often ``measure_memory`` reports.
MEMORY_REPORTS = 8


class ReplayCost(NamedTuple):
    seconds: float
    peak_mb: float


def measure_length(options, folder):
    """``gap-monitor replay`` on a bag, and on one ten times as long."""
    baseline = folder / "baseline.json"
    robots.legged_setup_with_baseline().save_baseline(baseline)
    short = replay_cost(write_legged_bag(folder / "short", options.seconds), baseline)
    long = replay_cost(write_legged_bag(folder / "long", 10 * options.seconds), baseline)
    yield (
        f"{long.seconds / short.seconds:.1f} times the time "
        f"({short.seconds:.0f} s, {long.seconds:.0f} s)"
    )
    yield (
        f"{long.peak_mb / short.peak_mb:.2f} times the memory "
        f"({short.peak_mb:.0f} MB, {long.peak_mb:.0f} MB)"
    )


def write_legged_bag(path, seconds):
    messages = (
        (f"/{topic}", LeggedRobot.TOPICS[topic], sent_at, raw)
        for topic, sent_at, raw in simulate(LeggedRobot(), seconds)
    )
    return write_bag(path, messages, store=typestore())


def replay_cost(bag, baseline):
    command = [sys.executable, "-m", "gap_monitor", "replay", LEGGED_CONFIG, bag]
    command += [f"--set={override}" for override in LEGGED_OVERRIDES]
    command += [f"--baseline={baseline}", f"--out={bag}_out"]
    peak_mb = 0.0
    began = time.monotonic()
    process = subprocess.Popen(command, stdout=subprocess.DEVNULL)
    while process.poll() is None:
        peak_mb = max(peak_mb, peak_resident_mb(process.pid))
        time.sleep(0.1)
    if process.returncode != 0:
        raise subprocess.CalledProcessError(process.returncode, command)
    return ReplayCost(time.monotonic() - began, peak_mb)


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
