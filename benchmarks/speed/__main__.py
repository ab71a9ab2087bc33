"""What the monitor costs, as ratios within one run. Run it on an otherwise idle computer.

Usage: python -m benchmarks.speed [--only node memory ...] [--seconds 60] [--hours 8]
"""

import argparse
import os
import tempfile
from importlib import import_module
from pathlib import Path

from gap_monitor.ros import environment

#: The module of each part. Its ``measure_<part>(options, folder)`` yields the lines to print, and
#: may write in that temporary folder. It is imported late, so that it adds to no earlier part's
#: memory, and so that NumPy is loaded after its thread count is set.
PARTS = {
    "node": "live_node",
    "worst": "live_node",
    "busy": "busy_computer",
    "jitter": "live_node",
    "arm": "live_node",
    "perception": "live_node",
    "start": "live_node",
    "overload": "live_node",
    "console": "console",
    "step": "tick",
    "core": "numba_core",
    "replay": "long_logs",
    "length": "long_logs",
    "memory": "long_logs",
    "kills": "kills",
}


def parse_options():
    parser = argparse.ArgumentParser(prog="python -m benchmarks.speed", description=__doc__)
    parser.add_argument(
        "--only", nargs="+", choices=PARTS, default=list(PARTS), help="the parts to run"
    )
    parser.add_argument("--seconds", type=float, default=60, help="of each live measurement")
    parser.add_argument("--hours", type=float, default=8, help="of log time, for memory")
    parser.add_argument("--kills", type=int, default=100, help="how often to kill the node")
    return parser.parse_args()


def main():
    options = parse_options()
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    environment.isolate()
    for part in options.only:
        module = import_module(f"benchmarks.speed.{PARTS[part]}")
        measure = getattr(module, f"measure_{part}")
        with tempfile.TemporaryDirectory() as folder:
            for line in measure(options, Path(folder)):
                print(f"{part}: {line}", flush=True)


if __name__ == "__main__":
    main()
