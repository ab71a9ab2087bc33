"""A real double pendulum: three clean swing-ups, and three in which it is pushed four times."""

from typing import NamedTuple

from gap_monitor.monitor.setup import Setup
from gap_monitor.recording.opening import open_logs
from gap_monitor.tools.replay.baseline import learn_baseline
from gap_monitor.tools.replay.run import replay_log
from rigs.field import DATA, config_of

FOLDER = DATA / "double_pendulum"
CLEAN_RUNS = [FOLDER / f"swingup/experiment0{number}.csv" for number in (1, 2, 3)]
#: The start and end of each push in s, by run.
PUSHES = {
    "experiment05": [(1.18, 1.37), (2.67, 2.91), (4.57, 4.78), (5.91, 6.15)],
    "experiment08": [(1.23, 1.57), (3.60, 3.88), (5.25, 5.54), (6.86, 7.02)],
    "experiment09": [(1.85, 2.07), (3.01, 3.25), (4.14, 4.46), (5.49, 5.77)],
}
#: s after a push in which an alert still counts as caused by it.
GRACE = 0.3


class PendulumScore(NamedTuple):
    #: On the clean run, by velocity channel: the twin's error over that of "nothing changes".
    error_ratios: dict[str, float]
    alerts_on_clean_run: int
    pushes_caught: int
    alerts_between_pushes: int


def score_pendulum(left_out, overrides=()):
    """Learn from two clean runs; replay the third, ``left_out``, and the runs with pushes."""
    setup = Setup.load(config_of("double_pendulum"), overrides)

    def open_log(path):
        return open_logs([path], setup.config, setup.robot.layout)[0]

    training = [open_log(path).frames() for path in CLEAN_RUNS if path != left_out]
    setup = learn_baseline(setup, training)[0]
    clean = replay_log(setup, open_log(left_out)).to_json()

    caught = between = 0
    for run, pushes in PUSHES.items():
        result = replay_log(setup, open_log(FOLDER / f"swingup_perturbed/{run}.csv")).to_json()
        starts = [alert["start"] for alert in result["alerts"] if alert["kind"] != "standing"]
        caught += sum(any(_is_during(start, push) for start in starts) for push in pushes)
        between += sum(not any(_is_during(start, push) for push in pushes) for start in starts)

    ratios = {
        name: channel["rms"] / channel["hold_rms"]
        for name, channel in clean["channels"].items()
        if name.endswith("velocity")
    }
    return PendulumScore(ratios, len(clean["alerts"]), caught, between)


def _is_during(time, push):
    start, end = push
    return start <= time <= end + GRACE
