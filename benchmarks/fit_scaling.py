"""How the time, the memory and the accuracy of ``fit`` change with the number of joints.

Usage: PYTHONPATH=test python -m benchmarks.fit_scaling [--shapes ...] [--joints 10 30 100]
"""

import argparse
import contextlib
import json
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

from benchmarks.speed.processes import joint_resident_mb, process_tree
from rigs.many_joints import SHAPES, record

LOG_SECONDS = 30


def timed_fit(recorded, out):
    """The seconds that ``fit`` takes, and the most MB that its processes hold together."""
    words = [sys.executable, "-m", "gap_monitor", "fit", recorded.config, recorded.log, "-o", out]
    began, peak = time.monotonic(), 0.0
    with subprocess.Popen(words, stdout=subprocess.DEVNULL) as fit:
        while fit.poll() is None:
            with contextlib.suppress(OSError, TypeError):  # A worker has just ended.
                peak = max(peak, joint_resident_mb(process_tree(fit.pid)))
            time.sleep(0.5)
    if fit.returncode:
        sys.exit(fit.returncode)
    return time.monotonic() - began, peak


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
        first_seconds = None
        for joints in options.joints:
            with tempfile.TemporaryDirectory() as scratch:
                recorded, out = (
                    record(Path(scratch), shape, joints, LOG_SECONDS),
                    Path(scratch, "fit"),
                )
                seconds, peak = timed_fit(recorded, out)
                first_seconds = first_seconds or seconds
                cost = f"{seconds:.0f} s ({seconds / first_seconds:.1f} times), {peak:.0f} MB"
                print(
                    f"{shape}, {joints} joints: {cost}; {accuracy(recorded.truth, out)}", flush=True
                )


if __name__ == "__main__":
    main()
