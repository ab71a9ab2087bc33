"""``baseline``: learning a robot's baseline from logs of it while it is healthy."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import replace

import numpy as np

from gap_monitor.alerts.alert import Alert
from gap_monitor.checks.dynamics.baseline import FittedGap
from gap_monitor.checks.dynamics.fitting import fit_baseline
from gap_monitor.checks.dynamics.learner import BaselineLearner
from gap_monitor.checks.dynamics.sampling import Sampling
from gap_monitor.checks.dynamics.training_buffer import TrainingBuffer
from gap_monitor.checks.jobs import InlineExecutor
from gap_monitor.monitor.builder import build_monitor
from gap_monitor.monitor.monitor import Monitor
from gap_monitor.monitor.setup import Setup
from gap_monitor.monitor.summary import final_alerts
from gap_monitor.signals.frame import Frame
from gap_monitor.utils.errors import InputError

#: The least data that a baseline needs, in s of motion or of a sensor's messages.
MIN_SECONDS = 3.0
#: The most samples that a baseline is fitted to. Longer logs are thinned evenly.
MAX_SAMPLES = 60_000


def learn_baseline(setup: Setup, runs: Sequence[Iterable[Frame]]) -> tuple[Setup, list[Alert]]:
    """Fit a baseline to healthy runs.

    Returns ``setup`` with the new baseline, and the alerts that the runs raised even so.
    Raises ``InputError`` if a run shows what no healthy robot does.
    """
    setup = replace(setup, baseline=None, sensor_baselines={})
    sampling = Sampling(setup.config.rate)
    # Each run has a monitor of its own, and all feed the same buffer and the same sensor watch.
    buffer, watcher = TrainingBuffer(sampling.period, MAX_SAMPLES), setup.watcher(math.inf)
    alerts: list[Alert] = []
    gaps_by_cause: dict[str, FittedGap] = {}
    for frames in runs:
        buffer.interrupt()
        monitor = build_monitor(
            setup,
            executor=InlineExecutor(setup.config, setup.robot),
            sensor_watch=watcher,
            learner=BaselineLearner(buffer),
        )
        alerts += _run_healthy(monitor, frames)
        for gap in monitor.alerting.state.attribution.standing_gaps:
            gaps_by_cause[gap.cause] = FittedGap(gap.key, gap.sizes)
    if buffer.seconds_moving < MIN_SECONDS:
        hint = f" The first alert: {alerts[0].message}" if alerts else ""
        raise InputError(
            f"a baseline needs {MIN_SECONDS:g} s of motion with commands; "
            f"the logs have {buffer.seconds_moving:.1f} s.{hint}"
        )
    baseline = fit_baseline(np.concatenate(buffer.segments()), sampling, setup.robot.dofs)
    baseline = baseline.model_copy(update={"standing_gaps": tuple(gaps_by_cause.values())})
    learned = watcher.baselines() if watcher else {}
    sensors = {topic: saved for topic, saved in learned.items() if saved["seconds"] >= MIN_SECONDS}
    return replace(setup, baseline=baseline, sensor_baselines=sensors), alerts


def _run_healthy(monitor: Monitor, frames: Iterable[Frame]) -> list[Alert]:
    """Run the monitor over a run that is meant to be healthy. Returns the alerts that it raised."""
    events: list[Alert] = []
    unfit_ids: set[int] = set()
    for frame in frames:
        events += monitor.step(frame).alerts
        unfit_ids.update(alert.id for alert in monitor.alerts.ruling_out_health)
    alerts = final_alerts(events)
    if unfit := next((alert for alert in alerts if alert.id in unfit_ids), None):
        raise InputError(
            f"a baseline needs logs of a healthy robot, but one has {unfit.cause} at "
            f"{unfit.start:.1f} s: {unfit.message}"
        )
    return alerts
