"""Running ``fit``, and which public recordings it is fitted to and judged on."""

import contextlib
import io
import json
from typing import NamedTuple

from gap_monitor.cli.main import main as run_command
from rigs.field import DATA, config_of


class LogSplit(NamedTuple):
    training: list[str]
    held_out: list[str]
    channel_groups: list[str]  # Errors are pooled over the channels whose names hold each.


def _pupper_sweep(motor, max_hz, amplitude):
    return f"freq_sweep_motor_{motor}_min_1Hz_max_{max_hz}Hz_amp_{amplitude}rad_kp_5_kd_0.25.csv"


#: By robot, which is a folder of DATA.
SPLITS = {
    "so101_arm": LogSplit(
        training=["chirp_sweep", "random_waypoints"],
        held_out=["figure_eight", "oscillation_med_freq", "hold_under_gravity"],
        channel_groups=["/position"],
    ),
    "pupper_v3_legs": LogSplit(
        training=[_pupper_sweep(0, 10, 0.5), _pupper_sweep(1, 10, 0.2)],
        held_out=[
            _pupper_sweep(0, 20, 0.5),
            _pupper_sweep(1, 20, 0.2),
            "constant_freq_square_motor_0_freq_2Hz_amp_0.5rad_kp_5_kd_0.25.csv",
        ],
        channel_groups=["/velocity"],
    ),
    "neato_rosbag2": LogSplit(
        training=["drive_square", "obstacle-avoider"],
        held_out=["test-bag"],
        channel_groups=["linear_velocity_x", "angular_velocity_z"],
    ),
    "crazyflie_nanobench": LogSplit(
        training=["B2_circle_fast_rep1.csv", "B2_circle_slow_rep1.csv"],
        held_out=["B3_figure8_medium_rep1.csv", "B9_trefoil_slow_rep1.csv"],
        channel_groups=["linear_velocity", "angular_velocity"],
    ),
}


def run_fit(*arguments):
    """What ``fit --json`` prints, parsed. The command must succeed."""
    output = io.StringIO()
    errors = io.StringIO()
    with contextlib.redirect_stdout(output), contextlib.redirect_stderr(errors):
        status = run_command(["fit", *map(str, arguments), "--json"])
    assert status == 0, errors.getvalue()
    return json.loads(output.getvalue())


def fit_recordings(robot, logs, out, *options):
    """Fit these public recordings of a robot, and write the result to the folder ``out``."""
    paths = [DATA / robot / log for log in logs]
    return run_fit(config_of(robot), *paths, "-o", out, *options)
