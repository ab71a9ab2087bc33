"""``fit`` on public recordings, judged by ``replay`` on others.

Usage: python -m benchmarks.calibration [ROBOT ...]
"""

import sys
import tempfile
import time

import gap_monitor
from gap_monitor.diagnosis import jobs
from rigs.field import DATA, config_of, pooled_rms
from rigs.fitting import SPLITS, fit_recordings


def print_fit(robot, out):
    start = time.monotonic()
    delay = fit_recordings(robot, SPLITS[robot].training, out)["parameters"][0]
    print(
        f"{robot}: {time.monotonic() - start:.0f} s; "
        f"delay {delay['value']:.4f} s ({delay['low']:.4f} to {delay['high']:.4f})"
    )


def print_held_out_errors(robot, log, fitted_config):
    path = DATA / robot / log
    before = gap_monitor.replay(config_of(robot), path)
    with_residual = gap_monitor.replay(fitted_config, path)
    physics_only = gap_monitor.replay(fitted_config, path, overrides={"calibration": "null"})
    for group in SPLITS[robot].channel_groups:
        print(
            f"  {log[:40]} {group}: {pooled_rms(before, group):.3g} before, "
            f"{pooled_rms(physics_only, group):.3g} fitted, "
            f"{pooled_rms(with_residual, group):.3g} with the residual; "
            f"hold {pooled_rms(with_residual, group, 'hold_rms'):.3g}",
            flush=True,
        )


def main(robots):
    # The errors do not depend on the search for causes, which would take most of the time.
    jobs.find_standing_gaps = jobs.explain_change = lambda *_, **__: []
    for robot in robots or SPLITS:
        with tempfile.TemporaryDirectory() as out:
            print_fit(robot, out)
            for log in SPLITS[robot].held_out:
                print_held_out_errors(robot, log, f"{out}/config.yaml")


if __name__ == "__main__":
    main(sys.argv[1:])
