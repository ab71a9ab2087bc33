"""The twin's error on public recordings, beside the figures that come with them.

Each reference is an open-loop replay with the same model and settings, from the recording's
SOURCE.md. Usage: python benchmarks/field.py [FOLDER ...]
"""

import os
import sys
import tempfile
from pathlib import Path
from typing import NamedTuple

import numpy as np

import gap_monitor
from gap_monitor.cli.main import main as tool

ROOT = Path(__file__).parents[1]
DATA = Path(os.environ.get("GAP_MONITOR_DATA", ROOT / "../shared/data"))


class Case(NamedTuple):
    folder: str
    log: str
    delay: float
    references: dict[str, float]  # Rms over the channels whose names hold that text.


def _arm(log, velocity, position):
    return Case("so101_arm", log, 0.0, {"/velocity": velocity, "/position": position / 1000})


def _leg(log, *errors):
    name = f"{log}_kp_5_kd_0.25.csv"
    return [
        Case("pupper_v3_legs", name, delay, {"/velocity": error})
        for delay, error in zip((0.0, 0.02), errors, strict=True)
    ]


def _base(log, delay, linear, angular):
    references = {"linear_velocity_x": linear, "angular_velocity_z": angular}
    return Case("neato_rosbag2", log, delay, references)


def _flight(log, linear, angular):
    references = {"linear_velocity": linear, "angular_velocity": angular}
    return Case("crazyflie_nanobench", f"{log}_rep1.csv", 0.0, references)


CASES = [
    _arm("chirp_sweep", 1.33, 56),
    _arm("random_waypoints", 0.67, 44),
    _arm("figure_eight", 0.56, 38),
    _arm("hold_under_gravity", 0.48, 41),
    _arm("oscillation_med_freq", 0.73, 38),
    *_leg("freq_sweep_motor_0_min_1Hz_max_10Hz_amp_0.5rad", 3.75, 0.59),
    *_leg("freq_sweep_motor_1_min_1Hz_max_10Hz_amp_0.2rad", 1.40, 0.25),
    *_leg("freq_sweep_motor_0_min_1Hz_max_20Hz_amp_0.5rad", 8.02, 1.48),
    *_leg("constant_freq_square_motor_0_freq_2Hz_amp_0.5rad", 3.71, 0.82),
    _base("drive_square", 0.0, 0.078, 0.087),
    _base("drive_square", 0.4, 0.020, 0.031),
    _base("obstacle-avoider", 0.0, 0.030, 0.47),
    _base("obstacle-avoider", 0.4, 0.025, 0.12),
    _base("test-bag", 0.0, 0.128, 0.33),
    _base("test-bag", 0.3, 0.105, 0.19),
    _flight("B2_circle_fast", 0.019, 0.87),
    _flight("B2_circle_slow", 0.014, 0.59),
    _flight("B3_figure8_medium", 0.015, 0.73),
    _flight("B9_trefoil_slow", 0.023, 0.65),
]


def replay(folder, log, **overrides):
    config = ROOT / f"test/field/{folder}.yaml"
    return gap_monitor.replay(config, DATA / folder / log, overrides=overrides)


def pooled(result, text, key="rms"):
    values = [channel[key] for name, channel in result["channels"].items() if text in name]
    return float(np.sqrt(np.mean(np.square(values))))


def evaluate(case):
    return replay(case.folder, case.log, **{"twin.command_delay": case.delay})


def said(result):
    return [
        f"{a['kind']} {a['cause']} {a['where']} {a['estimate'] or 0:.3g}" for a in result["alerts"]
    ]


def other_gains():
    """Pupper's sweeps at kp 2.5 and 7.5, against the config and a baseline at kp 5."""
    config, folder = ROOT / "test/field/pupper_v3_legs.yaml", DATA / "pupper_v3_legs"
    with tempfile.TemporaryDirectory() as scratch:
        baseline, healthy = f"{scratch}/baseline.json", sorted(folder.glob("*kp_5_kd_0.25.csv"))
        tool(["baseline", str(config), *map(str, healthy), "-o", baseline])
        for log in sorted(folder.glob("*kp_?.5_*.csv")):
            print(log.stem, said(gap_monitor.replay(config, log, baseline=baseline)))


def main(folders):
    for case in CASES:
        if case.folder in folders or not folders:
            result = evaluate(case)
            figures = [
                f"{text.strip('/')} {pooled(result, text):.3g} ({pooled(result, text) / own:.2f} "
                f"of {own:g}; hold {pooled(result, text, 'hold_rms'):.3g})"
                for text, own in case.references.items()
            ]
            print(f"{case.log[:40]}, delay {case.delay:g}: {', '.join(figures)}; {said(result)}")
    if "pupper_v3_legs" in folders or not folders:
        other_gains()
    if "policy_go1" in folders or not folders:
        result = replay("policy_go1", "walk_simulated.csv")
        own, hold = (pooled(result, "joint/velocity", key) for key in ("rms", "hold_rms"))
        print(f"Go1 joint velocity: {own:.3g}, {own / hold:.3f} of hold ({hold:.3g})")


if __name__ == "__main__":
    main(sys.argv[1:])
