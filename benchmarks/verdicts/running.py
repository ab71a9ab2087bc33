"""Running the monitor on a trial, with its default settings."""

from dataclasses import replace
from functools import cache
from typing import NamedTuple

import numpy as np

from benchmarks.verdicts.trials import Run, Trial
from gap_monitor import InputError
from gap_monitor.alerts.alert import Alert
from gap_monitor.checks.dynamics.check import DynamicsCheck
from gap_monitor.monitor.builder import offline_monitor
from gap_monitor.monitor.health import Health, health_of
from gap_monitor.monitor.setup import Setup
from gap_monitor.tools.replay.baseline import learn_baseline


class Learned(NamedTuple):
    """What a trial's healthy runs gave: the fields of ``Setup``, or the reason for a refusal."""

    fields: dict
    refusal: str = ""


class Outcome(NamedTuple):
    trial: Trial
    run: Run
    alerts: list[Alert]  # Every version of each, in order.
    times: np.ndarray  # (ticks,) in s
    scores: np.ndarray  # (ticks,): the change detector's, which alerts above 1. NaN if unjudged.
    is_limited: np.ndarray  # (ticks,)
    is_watched: np.ndarray  # (ticks,): neither paused nor waiting.


@cache
def load_setup(config, overrides):
    return Setup.load(config, overrides)


def learn(trial):
    if not trial.baseline:
        return Learned({})
    setup = load_setup(trial.config, trial.overrides)
    try:
        learned, _ = learn_baseline(setup, [source.frames(setup) for source in trial.baseline])
    except InputError as error:
        return Learned({}, str(error))
    return Learned({"baseline": learned.baseline, "sensor_baselines": learned.sensor_baselines})


def watch(trial, run, learned):
    """Raises ``InputError`` if the monitor refuses the log."""
    setup = replace(load_setup(trial.config, trial.overrides), **learned.fields)
    monitor = offline_monitor(setup)
    detector = monitor.check(DynamicsCheck)
    alerts, times, scores, states = [], [], [], []
    for frame in run.source.frames(setup):
        alerts += monitor.step(frame).alerts
        times.append(frame.time / 1e9)
        scores.append(detector.score)
        states.append(health_of(monitor).value)
    return Outcome(
        trial=trial,
        run=run,
        alerts=alerts,
        times=np.array(times),
        scores=np.array(scores),
        is_limited=np.array(states) == Health.LIMITED.value,
        is_watched=~np.isin(states, [Health.PAUSED.value, Health.WAITING.value]),
    )
