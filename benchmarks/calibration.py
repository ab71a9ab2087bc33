"""``fit`` on public recordings, judged by ``replay`` on others.

Usage: python benchmarks/calibration.py [FOLDER ...]
"""

import contextlib
import io
import json
import sys
import tempfile
import time

import gap_monitor
from field import DATA, ROOT, pooled
from gap_monitor.cli.main import main as tool


def _sweep(motor, top, amplitude):
    return f"freq_sweep_motor_{motor}_min_1Hz_max_{top}Hz_amp_{amplitude}rad_kp_5_kd_0.25.csv"


#: By folder: the logs to fit, those to judge on, and the channels to pool.
SPLITS = {
    "so101_arm": (
        ["chirp_sweep", "random_waypoints"],
        ["figure_eight", "oscillation_med_freq", "hold_under_gravity"],
        ["/position"],
    ),
    "pupper_v3_legs": (
        [_sweep(0, 10, 0.5), _sweep(1, 10, 0.2)],
        [
            _sweep(0, 20, 0.5),
            _sweep(1, 20, 0.2),
            "constant_freq_square_motor_0_freq_2Hz_amp_0.5rad_kp_5_kd_0.25.csv",
        ],
        ["/velocity"],
    ),
    "neato_rosbag2": (
        ["drive_square", "obstacle-avoider"],
        ["test-bag"],
        ["linear_velocity_x", "angular_velocity_z"],
    ),
    "crazyflie_nanobench": (
        ["B2_circle_fast_rep1.csv", "B2_circle_slow_rep1.csv"],
        ["B3_figure8_medium_rep1.csv", "B9_trefoil_slow_rep1.csv"],
        ["linear_velocity", "angular_velocity"],
    ),
}


def run_fit(*words):
    with (
        contextlib.redirect_stdout(text := io.StringIO()),
        contextlib.redirect_stderr(errors := io.StringIO()),
    ):
        status = tool(["fit", *map(str, words), "--json"])
    assert status == 0, errors.getvalue()
    return json.loads(text.getvalue())


def fit(folder, logs, out, *options):
    logs = [DATA / folder / log for log in logs]
    return run_fit(ROOT / f"test/field/{folder}.yaml", *logs, "-o", out, *options)


def main(folders):
    for folder in folders or SPLITS:
        fitted, judged, channels = SPLITS[folder]
        with tempfile.TemporaryDirectory() as out:
            start = time.monotonic()
            delay = fit(folder, fitted, out)["parameters"][0]
            span = "{value:.4f} s ({low:.4f} to {high:.4f})".format(**delay)
            print(f"{folder}: {time.monotonic() - start:.0f} s; delay {span}")
            for log in judged:
                before = gap_monitor.replay(ROOT / f"test/field/{folder}.yaml", DATA / folder / log)
                after, physics = (
                    gap_monitor.replay(f"{out}/config.yaml", DATA / folder / log, overrides=own)
                    for own in ({}, {"calibration": "null"})
                )
                for text in channels:
                    figures = [pooled(own, text) for own in (before, physics, after)]
                    line = "{:.3g} before, {:.3g} fitted, {:.3g} with the residual".format(*figures)
                    print(
                        f"  {log[:40]} {text}: {line}; hold {pooled(after, text, 'hold_rms'):.3g}",
                        flush=True,
                    )


if __name__ == "__main__":
    main(sys.argv[1:])
