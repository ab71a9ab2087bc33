"""The recordings of people around a golf cart: fitting on some, and judging the others."""

import csv
from itertools import groupby
from pathlib import Path

import numpy as np

from gap_monitor.monitor.setup import Setup
from gap_monitor.recording.opening import open_log, open_logs
from gap_monitor.tools.fit.agents.clips import ClipCutter
from gap_monitor.tools.fit.agents.estimation import AgentProblem
from gap_monitor.tools.fit.fit import FitOptions, fit
from gap_monitor.tools.replay.baseline import learn_baseline
from gap_monitor.tools.replay.run import replay_log
from gap_monitor.twin.agents import crowd_kernels as crowd
from gap_monitor.twin.agents.scene import PERSON, parameters_of

CONFIG = Path(__file__).parents[1] / "field/citr_people.yaml"


def runs_in(data):
    return sorted(path for path in (data / "citr_people").iterdir() if path.is_dir())


def prepared(runs, folder):
    """The setup after ``fit`` and ``baseline`` on these runs."""
    setup = Setup.load(CONFIG)
    fit(setup, {"cart": open_logs(runs, setup.config, setup.robot.layout)}, folder, FitOptions())
    setup = Setup.load(folder / "config.yaml")
    logs = open_logs(runs, setup.config, setup.robot.layout)
    learn_baseline(setup, [log.frames() for log in logs])[0].save_baseline(folder / "baseline.json")
    return setup.with_baseline(folder / "baseline.json")


def replayed(setup, run, out=None):
    return replay_log(setup, open_log(run, setup.config, setup.robot.layout), out).to_json()


def behavior_alerts(result):
    return [alert for alert in result["alerts"] if alert["label"] == "behavior"]


def sped_up(run, factor, folder):
    """A copy of a run in which all happens ``factor`` times as fast, at the same frame rate."""
    folder.mkdir()
    for name in "people.csv", "vehicle.csv":
        with (run / name).open() as original, (folder / name).open("w") as copy:
            header, *rows = csv.reader(original)
            writer = csv.writer(copy)
            writer.writerow(header)
            for (number, label), track in groupby(rows, lambda row: (row[0], row[2])):
                frames, *columns = np.array([[row[1], *row[3:]] for row in track], float).T
                columns = [
                    np.unwrap(c) if h == "psi_est" else c
                    for h, c in zip(header[3:], columns, strict=True)
                ]
                for step, frame in enumerate(np.arange(frames[0], frames[-1], factor)):
                    values = [np.interp(frame, frames, column) for column in columns]
                    writer.writerow([number, int(frames[0]) + step, label, *values])
    return folder


def speeds_and_clearances(setup, run):
    """Two arrays (samples, 2), each with the real values and those of the simulated crowd."""
    config, cutter = setup.config, ClipCutter(setup.config, setup.robot)
    for frame in open_log(run, config, setup.robot.layout).frames():
        cutter.step(frame)
    samples, _ = AgentProblem(cutter.clips(), PERSON, 2.0).samples(parameters_of(config.agents))
    measures = crowd.SPEED, crowd.CLEARANCE
    return [
        samples[samples[:, crowd.MEASURE] == measure, crowd.REAL_VALUE :] for measure in measures
    ]
