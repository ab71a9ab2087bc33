"""What the monitor costs, as ratios within one run. Run it on an otherwise idle computer.

Usage: python benchmarks/speed [--only node memory ...] [--seconds 60] [--hours 8]
"""

import argparse
import os
import sys
import tempfile
from importlib import import_module
from pathlib import Path

sys.path.append(str(Path(__file__).parents[2] / "test"))
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")

from gap_monitor.ros import environment

#: The module that has each part.
PARTS = {
    **dict.fromkeys(["node", "jitter", "arm", "perception", "start", "overload"], "on_graph"),
    "step": "ticking",
    "core": "kernels",
    **dict.fromkeys(["length", "memory"], "long_logs"),
    "kills": "killing",
}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=PARTS, default=list(PARTS))
    parser.add_argument("--seconds", type=float, default=60, help="of each live measurement")
    parser.add_argument("--hours", type=float, default=8, help="of log time, for memory")
    parser.add_argument("--kills", type=int, default=100)
    args = parser.parse_args()
    environment.isolate()
    for name in args.only:
        with tempfile.TemporaryDirectory() as folder:
            for line in getattr(import_module(PARTS[name]), name)(args, Path(folder)):
                print(f"{name}: {line}", flush=True)


main()
