"""``baseline``: learning a robot's baseline from logs of it while it is healthy."""

import math
from collections.abc import Callable, Iterable, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import replace
from functools import partial
from typing import NamedTuple

from gap_monitor.alerts.alert import Alert
from gap_monitor.checks.agents.baseline import GROUP_SIZE, MIN_GROUPS, BehaviorBaseline, merged
from gap_monitor.checks.dynamics.baseline import MIN_SECONDS, Baseline
from gap_monitor.checks.dynamics.fitting import TooLittleDataError, fit_baseline
from gap_monitor.checks.dynamics.learner import BaselineLearner
from gap_monitor.checks.dynamics.training_buffer import TrainingBuffer
from gap_monitor.checks.jobs import InlineExecutor
from gap_monitor.checks.perception.watch import SensorWatch
from gap_monitor.checks.results import Diagnosis
from gap_monitor.diagnosis.standing_gaps import usual_gaps
from gap_monitor.monitor.builder import build_monitor
from gap_monitor.monitor.monitor import Monitor
from gap_monitor.monitor.setup import Setup
from gap_monitor.monitor.summary import final_alerts
from gap_monitor.signals.frame import Frame
from gap_monitor.tools.parallel import parallel_imap
from gap_monitor.twin.parameters.scenario import Window
from gap_monitor.twin.physics import DivergedError
from gap_monitor.utils.errors import InputError

#: The most numbers that are kept of the logs, at 8 bytes each. Longer logs are thinned evenly.
MAX_NUMBERS = 10_000_000


class _HealthyRun(NamedTuple):
    windows: list[Window]
    alerts: list[Alert]
    standing_gaps: tuple[Diagnosis, ...] | None  # None if it was too short to be searched.
    behavior: BehaviorBaseline


def learn_baseline(
    setup: Setup,
    runs: Sequence[Iterable[Frame]],
    jobs: int = 1,
    on_done: Callable[[], object] = lambda: None,
    fitting: Callable[[], AbstractContextManager[object]] = nullcontext,
) -> tuple[Setup, list[Alert]]:
    """Fit a baseline to healthy runs, which are watched in up to ``jobs`` processes.

    Returns ``setup`` with the new baseline, and the alerts that the runs raised even so. To show
    progress, ``on_done`` is called after each run, and the fit runs in the context ``fitting()``.
    Raises ``InputError`` if a run shows what no healthy robot does.
    """
    setup = replace(setup, baseline=None, sensor_baselines={}, behavior={})
    watcher = setup.watcher(math.inf)
    watch = partial(_watch, setup, watcher, MAX_NUMBERS // max(1, len(runs)))
    watched = []
    # All runs feed the same watcher of scans and pictures, so with one they take turns.
    for run in parallel_imap(watch, runs, 1 if watcher else jobs):
        watched.append(run)
        on_done()
    alerts = [alert for run in watched for alert in run.alerts]
    searches = [run.standing_gaps for run in watched if run.standing_gaps is not None]
    behavior, baseline = merged([run.behavior for run in watched]), None
    if setup.config.command:
        with fitting():
            baseline = _fit(setup, [run.windows for run in watched], alerts)
        if searches and not baseline.is_of_rest:
            baseline = baseline.model_copy(update={"standing_gaps": usual_gaps(searches)})
    elif not any(known.is_enough for known in behavior.values()):
        raise InputError(
            f"with no commands, a baseline needs {MIN_GROUPS * GROUP_SIZE} people or vehicles "
            "that move; the logs have too few"
        )
    learned = watcher.baselines() if watcher else {}
    sensors = {topic: saved for topic, saved in learned.items() if saved["seconds"] >= MIN_SECONDS}
    return replace(setup, baseline=baseline, sensor_baselines=sensors, behavior=behavior), alerts


def _watch(
    setup: Setup, watcher: SensorWatch | None, capacity: int, frames: Iterable[Frame]
) -> _HealthyRun:
    """Run a monitor of its own over one run, and keep ``capacity`` numbers of that."""
    buffer = TrainingBuffer(setup.config, setup.robot, capacity)
    executor = InlineExecutor(setup.config, setup.robot)
    monitor = build_monitor(
        setup, executor=executor, sensor_watch=watcher, learner=BaselineLearner(buffer)
    )
    alerts, attribution = _run_healthy(monitor, frames), monitor.state.alerting.attribution
    gaps = attribution.standing_gaps if attribution.has_searched else None
    behavior = monitor.behavior.learned() if monitor.behavior else {}
    return _HealthyRun(buffer.windows(), alerts, gaps, behavior)


def _fit(setup: Setup, runs: Sequence[Sequence[Window]], alerts: Sequence[Alert]) -> Baseline:
    seconds = sum(window.seconds for run in runs for window in run)
    try:
        if seconds >= MIN_SECONDS:
            return fit_baseline(setup.config, setup.robot, runs)
    except DivergedError as error:
        raise InputError(f"the twin diverges on these logs: {error}") from None
    except TooLittleDataError:
        seconds = 0.0
    hint = f" The first alert: {alerts[0].message}" if alerts else ""
    raise InputError(
        f"a baseline needs {MIN_SECONDS:g} s of readings with commands; "
        f"the logs have {seconds:.1f} s.{hint}"
    )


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
