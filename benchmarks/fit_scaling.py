"""How the time, the memory and the accuracy of ``fit`` change with the number of joints.

Usage: PYTHONPATH=test python -m benchmarks.fit_scaling [--shapes ...] [--joints 10 30 100]
"""

import argparse
import contextlib
import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

import numpy as np

from benchmarks.speed.processes import joint_resident_mb, process_tree
from rigs.many_joints import SHAPES, record

LOG_SECONDS = 30


class Cost(NamedTuple):
    seconds: float
    cpu_seconds: float  # These vary less with what else the computer does.
    peak_mb: float  # Of all its processes together.


def timed_fit(recorded, out):
    words = [sys.executable, "-m", "gap_monitor", "fit", recorded.config, recorded.log, "-o", out]
    before, peak = os.times(), 0.0
    with subprocess.Popen(words, stdout=subprocess.DEVNULL) as fit:
        while fit.poll() is None:
            with contextlib.suppress(OSError, TypeError):  # A worker has just ended.
                peak = max(peak, joint_resident_mb(process_tree(fit.pid)))
            time.sleep(1)
    if fit.returncode:
        sys.exit(fit.returncode)
    _, _, user, system, elapsed = np.subtract(os.times(), before)
    return Cost(elapsed, user + system, peak)


def accuracy(truth, out):
    entries = json.loads((out / "calibration.json").read_text())["parameters"]
    fitted = {entry["name"]: entry for entry in entries}
    held = sum(fitted[name]["low"] <= true <= fitted[name]["high"] for name, true in truth.items())
    ratios = [fitted[name]["value"] / true for name, true in truth.items() if name.endswith("/kp")]
    error = np.sqrt(np.square(np.log(ratios)).mean())
    return f"{held} of {len(truth)} intervals hold the truth, kp is off by {error:.1%} rms"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--shapes", nargs="+", choices=SHAPES, default=SHAPES)
    parser.add_argument("--joints", nargs="+", type=int, default=[10, 30, 100])
    options = parser.parse_args()
    for shape in options.shapes:
        first = None
        for joints in options.joints:
            with tempfile.TemporaryDirectory() as scratch:
                recorded = record(Path(scratch), shape, joints, LOG_SECONDS)
                cost = timed_fit(recorded, out := Path(scratch, "fit"))
                first = first or cost
                print(
                    f"{shape}, {joints} joints: {cost.seconds:.0f} s "
                    f"({cost.seconds / first.seconds:.1f} times), {cost.cpu_seconds:.0f} s of CPU "
                    f"({cost.cpu_seconds / first.cpu_seconds:.1f} times), {cost.peak_mb:.0f} MB; "
                    + accuracy(recorded.truth, out),
                    flush=True,
                )


if __name__ == "__main__":
    main()
