"""``fit`` and ``retrain`` on worn units, and how much of each unit's gap the new policy closes.

Usage: PYTHONPATH=test python -m benchmarks.retrain [--units ...] [--methods ...] [--folder DIR]
"""

import argparse
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

import numpy as np

from gap_monitor.tools.parallel import available_cores, parallel_map
from rigs.bullet.worn import WornBulletGo1
from rigs.worn import Wear, WornDrone, WornGo1

LOG_SECONDS = 60
#: Policies are scored on these runs, whose goals and noise are not those of the log.
SCORED_RUNS = range(1, 7)
SCORED_SECONDS = 40
UNITS = {
    "go1": (WornGo1, Wear(strength=0.75, friction=0.6, delay=0.015, load=3.0, backlash=0.01)),
    "go1_lopsided": (
        WornGo1,
        Wear(strength=(0.9,) * 6 + (0.6,) * 3 + (0.75,) * 3, friction=1.0, delay=0.008, load=1.5),
    ),
    "go1_bullet": (WornBulletGo1, Wear(strength=0.8, friction=0.8, delay=0.012, load=2.5)),
    "go1_sound": (WornGo1, Wear()),
    "drone": (WornDrone, Wear(strength=(0.8, 0.95, 0.9, 0.9), delay=0.01, load=0.2)),
    "drone_sound": (WornDrone, Wear()),
}


class Tracking(NamedTuple):
    error: float  # The rms distance from the goal, until any fall.
    falls: int

    def __str__(self):
        return f"{self.error:.3f} with {self.falls} falls"


def tracking(plant, wear, policy=None):
    def run(number):
        unit = plant(wear, policy, number).run_for(SCORED_SECONDS)
        return unit.errors, unit.has_fallen

    errors, falls = zip(*parallel_map(run, SCORED_RUNS, available_cores()), strict=True)
    return Tracking(np.sqrt(np.square(np.concatenate(errors)).sum(axis=1).mean()), sum(falls))


def minutes_of(command, plant, *arguments):
    words = [sys.executable, "-m", "gap_monitor", command, plant.CONFIG, *arguments]
    began = time.monotonic()
    done = subprocess.run([*words, *(f"--set={entry}" for entry in plant.OVERRIDES)], stdout=2)
    if done.returncode not in (0, 1):
        sys.exit(done.returncode)
    return (time.monotonic() - began) / 60


def measure(name, options):
    (plant, wear), folder = UNITS[name], options.folder / name
    folder.mkdir(parents=True, exist_ok=True)
    new, worn = tracking(plant, Wear()), tracking(plant, wear)
    yield f"the old policy has {new} on a new unit, and {worn} on this one"
    if not (folder / "fit").exists():
        log = plant(wear).record(folder / "log", LOG_SECONDS)
        yield f"fit takes {minutes_of('fit', plant, log, '-o', folder / 'fit'):.1f} min"
    for method in options.methods:
        out = folder / (method or "default")
        arguments = [f"--method={method}"] if method else []
        arguments += [f"--steps={options.steps}"] if options.steps else []
        minutes = minutes_of("retrain", plant, "--fit", folder / "fit", "-o", out, *arguments)
        if not (policy := next(out.glob("*.onnx"), None)):
            yield f"{out.name} takes {minutes:.1f} min, and finds nothing to gain"
            continue
        after = tracking(plant, wear, policy)
        text = f"{out.name} takes {minutes:.1f} min, and its {policy.name} has {after}"
        if wear != Wear():
            text += f": {(worn.error - after.error) / (worn.error - new.error):.0%} of the gap"
        yield text


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--units", nargs="+", choices=UNITS, default=list(UNITS))
    parser.add_argument("--methods", nargs="*", default=[None], help="default: retrain's own")
    parser.add_argument("--steps", type=int, help="default: retrain's own")
    parser.add_argument("--folder", type=Path, help="keeps the results, and reuses its fits")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        options.folder = options.folder or Path(scratch)
        for name in options.units:
            for line in measure(name, options):
                print(f"{name}: {line}", flush=True)


if __name__ == "__main__":
    main()
