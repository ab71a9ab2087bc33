"""Running the monitor over one log."""

import json
from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path

from gap_monitor.checks.dynamics.baseline_file import baseline_id, behavior_id
from gap_monitor.checks.dynamics.check import DynamicsCheck
from gap_monitor.checks.perception.check import PerceptionCheck
from gap_monitor.checks.policy.check import PolicyCheck
from gap_monitor.episodes.provenance import version_1_config_hash
from gap_monitor.io.logs.base import Log
from gap_monitor.monitor.builder import build_monitor, offline_monitor
from gap_monitor.monitor.channels import channel_errors
from gap_monitor.monitor.health import health_of, untestable_causes
from gap_monitor.monitor.monitor import Monitor
from gap_monitor.monitor.setup import Setup
from gap_monitor.monitor.summary import LogDetails, RunSummary, final_alerts
from gap_monitor.monitor.timeline import Timeline
from gap_monitor.recording.migration import RESUMABLE_RELEASES
from gap_monitor.recording.recorder import Recorder
from gap_monitor.recording.replay_log import ReplayLog
from gap_monitor.signals.frame import Frame
from gap_monitor.signals.time import SECOND
from gap_monitor.tools.report.traces import Traces
from gap_monitor.utils.errors import InputError, one_line
from gap_monitor.utils.state import restore_state

#: Gives a log's frames, and may show progress meanwhile.
FrameReader = Callable[[Log], Iterator[Frame]]
RecorderFactory = Callable[[Monitor, Path], Recorder]


def read_frames(log: Log) -> Iterator[Frame]:
    return log.frames()


def replay_log(
    setup: Setup,
    log: Log,
    out: Path | None = None,
    read: FrameReader = read_frames,
    *,
    traces: Traces | None = None,
    recorder_factory: RecorderFactory = Recorder,
) -> RunSummary:
    """Run the monitor over a log, and summarize what it found.

    Records and replays go to the folder ``out``, and each prediction to ``traces``, if these are
    given.
    """

    def run(monitor: Monitor) -> RunSummary:
        recorder = recorder_factory(monitor, out) if out else None
        return _run(monitor, recorder, log, read(log), traces)

    if not isinstance(log, ReplayLog):
        return run(offline_monitor(setup))
    # The snapshot and job results in a replay file have the right types, but in an edited file
    # their values may still make no sense.
    try:
        summary = run(_resumed_monitor(setup, log))
        json.dumps(summary.to_json(), allow_nan=False)
    except (LookupError, TypeError, ValueError, AttributeError, ArithmeticError) as error:
        problem = f"{type(error).__name__}: {one_line(error)}"
        raise InputError(f"{log.path} holds what the monitor cannot use ({problem})") from error
    return summary


def _run(
    monitor: Monitor,
    recorder: Recorder | None,
    log: Log,
    frames: Iterator[Frame],
    traces: Traces | None,
) -> RunSummary:
    runner = recorder or monitor
    alerts, records = list(monitor.alerts.open), []
    timeline = Timeline()
    try:
        for frame in frames:
            tick = runner.step(frame)
            alerts += tick.alerts
            records += tick.records
            timeline.add(frame.time / SECOND, health_of(monitor), monitor.blind_spots)
            if traces and tick.prediction:
                traces.add(frame.time / SECOND, tick.prediction.comparison)
            if recorder and recorder.error:
                break
    finally:
        records += runner.finish()
    if recorder and recorder.error:
        raise InputError(f"cannot write the output: {recorder.error}")

    channels = channel_errors(monitor)
    if not channels and not alerts and monitor.config.command:
        log.notes.append(
            "nothing was compared: the log is shorter than a horizon, has no commands, "
            "or has no mode in which the twin runs"
        )
    log_uri, comparison = log.path.absolute().as_uri(), monitor.check(PolicyCheck).comparison
    return RunSummary(
        ticks=monitor.gate.ticks,
        horizon=monitor.config.horizon,
        channels=channels,
        alerts=final_alerts(alerts),
        not_testable=untestable_causes(monitor),
        episodes=[replace(record, replay_uri=record.replay_uri or log_uri) for record in records],
        parameters=monitor.check(DynamicsCheck).parameters(),
        timeline=timeline,
        log=LogDetails(
            path=str(log.path),
            notes=monitor.robot.notes + log.notes,
            perception=monitor.check(PerceptionCheck).summaries(),
            policy=comparison.command_errors() if comparison else None,
            agents=monitor.behavior.forecasts.errors() if monitor.behavior else None,
        ),
    )


def _resumed_monitor(setup: Setup, log: ReplayLog) -> Monitor:
    """The monitor restored from a replay's snapshot, as it was when it ran live.

    If the config or the baseline differs from the recorded one, or the release or the snapshot
    cannot be resumed, this returns a fresh monitor and adds a note to ``log``.
    """
    monitor, about = build_monitor(setup, executor=None, sensor_watch=None), log.about
    config_hash = monitor.episodes.provenance.config_hash
    if about.get("version") == "1":
        config_hash = version_1_config_hash(setup.config, setup.robot, setup.policy, setup.task)
    differences = {
        "config": about.get("config_hash") != config_hash,
        "baseline": setup.baseline and about.get("baseline") != baseline_id(setup.baseline),
        "baseline of behaviour": setup.behavior
        and about.get("behavior") != behavior_id(setup.behavior),
        "version": about.get("engine") not in RESUMABLE_RELEASES,
    }
    if what := next((name for name, differs in differences.items() if differs), None):
        log.notes.append(f"{log.path} was recorded with another {what}, so it is judged afresh")
        return offline_monitor(setup)
    try:
        restore_state(monitor.state, log.snapshot())
    except (ValueError, LookupError, TypeError, AttributeError):
        log.notes.append(f"{log.path} has no usable snapshot, so it is judged afresh")
        return offline_monitor(setup)
    return monitor
