"""Time and memory as logs grow."""

import os
import subprocess
import sys
import time
from contextlib import closing
from dataclasses import replace

import subjects
from processes import family, megabytes
from subjects import CONFIG, LEGGED, OVERRIDES

from gap_monitor.demo.robots import simulate
from gap_monitor.io.messages.definitions import typestore
from gap_monitor.monitor.builder import build_monitor
from gap_monitor.recording.recorder import Recorder
from gap_monitor.runtime.worker import Worker
from gap_monitor.signals.frame import Series
from gap_monitor.signals.layout import GROUPS
from gap_monitor.signals.time import SECOND
from rigs.bags import write_bag

LAP = 60


def length(args, folder):
    subjects.commissioned().save_baseline(folder / "baseline.json")
    found = []
    for seconds in (args.seconds, 10 * args.seconds):
        sent = simulate(LEGGED(), seconds)
        messages = ((f"/{topic}", LEGGED.TOPICS[topic], at, raw) for topic, at, raw in sent)
        bag = write_bag(folder / f"{seconds}", messages, store=typestore())
        options = [f"--set={own}" for own in OVERRIDES] + [f"--baseline={folder}/baseline.json"]
        words = [sys.executable, "-m", "gap_monitor", "replay", CONFIG, bag, *options]
        began, peak = time.monotonic(), 0
        process = subprocess.Popen([*words, f"--out={bag}_out"], stdout=subprocess.DEVNULL)
        while process.poll() is None:
            peak = megabytes(process.pid, "VmHWM") or peak
            time.sleep(0.1)
        assert process.returncode == 0
        found.append((time.monotonic() - began, peak))
    (short, least), (long, most) = found
    yield f"{long / short:.1f} times the time ({short:.0f} s, {long:.0f} s)"
    yield f"{most / least:.2f} times the memory ({least:.0f} MB, {most:.0f} MB)"


def later(frame, ns):
    moved = {g: Series(getattr(frame, g).times + ns, getattr(frame, g).rows.copy()) for g in GROUPS}
    return replace(frame, time=frame.time + ns, stamp=frame.stamp + ns, **moved)


def memory(args, folder):
    """The node's work without ROS, unpaced: one minute with a fault in it, again and again."""
    setup = subjects.commissioned(overrides=[*OVERRIDES, "episodes.disk_limit=200"])
    frames = list(subjects.frames_of(setup, LEGGED(LEGGED.plan("payload", 45)), LAP))
    frames[0], laps = replace(frames[0], jumped=True), round(args.hours * 3600 / LAP)
    with closing(Worker(setup)) as worker:
        recorder = Recorder(
            build_monitor(setup, executor=worker, sensor_watch=setup.watcher()), folder
        )
        for lap in range(laps):
            for frame in frames:
                recorder.step(later(frame, lap * LAP * SECOND))
                recorder.flush()
            if (lap + 1) % max(1, laps // 8) == 0:
                sizes = " + ".join(f"{megabytes(own):.0f}" for own in family(os.getpid()))
                yield f"{sizes} MB in the engine and its worker after {(lap + 1) * LAP / 3600:g} h"
        recorder.finish()
