"""The engine over logs: ``replay`` and ``baseline``."""

import json
import math
import secrets
import shutil
import socket
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, closing, contextmanager, nullcontext
from dataclasses import replace
from datetime import datetime, timezone
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from gap_monitor.diagnosis.alerts import Alert
from gap_monitor.diagnosis.healthy import Pace
from gap_monitor.diagnosis.learning import learn
from gap_monitor.diagnosis.lessons import Lessons
from gap_monitor.episodes.store import Store
from gap_monitor.episodes.tracker import Record
from gap_monitor.errors import InputError, one_line
from gap_monitor.logs.base import Log
from gap_monitor.logs.opening import open_log, recorded_description
from gap_monitor.logs.replay_file import ReplayLog
from gap_monitor.monitor import Monitor
from gap_monitor.parallel import Jobs, stream
from gap_monitor.recording import Recorder, baseline_id
from gap_monitor.report.build import build
from gap_monitor.report.from_records import evidence_of
from gap_monitor.report.page import Run, write_page
from gap_monitor.report.traces import Traces
from gap_monitor.setting_up import Setup, settings_of
from gap_monitor.streams.frame import SECOND, Frame
from gap_monitor.summary import channels_of, summary
from gap_monitor.version import __version__

#: Wraps the reading of a log, for instance to show progress.
Reader = Callable[[Log], Iterator[Frame]]
#: s of motion that a baseline needs at least.
LEAST_MOTION = 3.0
#: Rows that a baseline learns from at most; longer logs are thinned evenly.
MOST_ROWS = 60_000
PAGE = "report.html"
#: A file that a draft has until the command ends.
_WANTED = "wanted"


def replay(
    config: str | Path,
    log: str | Path,
    *,
    baseline: str | Path | None = None,
    out: str | Path | None = None,
    overrides: Mapping[str, object] | None = None,
    allow_code: bool = False,
) -> dict[str, Any]:
    """Run the monitor over one log, and return what ``gap-monitor replay --json`` prints.

    ``overrides`` maps dotted config keys to values. Raises ``InputError`` on unusable input.
    """
    healthy = None if baseline is None else Path(baseline)
    setup = Setup.load(
        Path(config),
        settings_of(overrides),
        healthy,
        allow_code=allow_code,
        describe=partial(recorded_description, [log]),
    )
    logs = [open_log(log, setup.config, setup.robot.layout)]
    return replay_logs(setup, logs, None if out is None else Path(out))[0]


def replay_logs(
    setup: Setup,
    logs: Sequence[Log],
    out: Path | None,
    read: Reader = lambda log: log.frames(),
    jobs: Jobs = 1,
    done: Callable[[], object] = lambda: None,
) -> list[dict[str, Any]]:
    """An output folder gets their records in order, and one page. ``done`` follows each log."""
    setup.check_code()
    runs = []
    with ExitStack() as stack:
        draft = None
        if out and (len(logs) > 1 or not isinstance(jobs, int)):
            draft = stack.enter_context(_draft_in(out))
        work = partial(_run, setup, draft or out, bool(draft), read)
        named = list(zip(logs, _run_ids(len(logs)), strict=True))
        for log, (run, folder) in zip(
            logs, stack.enter_context(closing(stream(work, named, jobs))), strict=True
        ):
            if out and folder:
                _adopt(Store(out, setup.config.episodes.disk_limit), folder, run.result["episodes"])
            log.notes = run.result["notes"][len(setup.robot.notes) :]
            runs.append(run)
            done()
    if out:
        records = [record for run in runs for record in run.result["episodes"]]
        write_page(out / PAGE, build(evidence_of(records)), records, runs)
    return [run.result for run in runs]


def _run_ids(count: int) -> list[str]:
    """As a recorder's own, but sorted as the logs are: that is the order of pruning."""
    now, first = datetime.now(timezone.utc), secrets.randbelow(16**6 - count)
    return [f"{now:%Y%m%dT%H%M%SZ}-{first + i:06x}" for i in range(count)]


def _run(
    setup: Setup, out: Path | None, is_draft: bool, read: Reader, named: tuple[Log, str]
) -> tuple[Run, Path | None]:
    """Also gives the folder within a draft that it wrote to."""
    log, run_id = named
    if out is None:
        return Run(replay_log(setup, log, None, read), {}), None
    traces, columns = Traces(), setup.robot.layout.index["state"]
    with _attempt_in(out) if is_draft else nullcontext() as folder:
        kind = partial(_DraftRecorder, run_id=run_id) if folder else Recorder
        result = replay_log(setup, log, folder or out, read, traces, kind)
    return Run(result, {name: traces.of(columns[name]) for name in result["channels"]}), folder


class _DraftRecorder(Recorder):
    def __init__(self, monitor: Monitor, folder: Path, run_id: str) -> None:
        super().__init__(monitor, folder)
        self.run_id = run_id
        # By another name, so that ``report`` passes over a draft that a killed command left.
        self.store.records = self.store.records.with_suffix(".draft")


@contextmanager
def _attempt_in(draft: Path) -> Iterator[Path]:
    """Each attempt at a log has its own folder, so one that dies counts for nothing."""
    try:
        (folder := draft / secrets.token_hex(8)).mkdir()
    except OSError as error:
        raise InputError(
            f"{socket.gethostname()} cannot write in {draft.parent}: {error.strerror}. "
            "Every worker needs the output folder at that path"
        ) from None
    try:
        yield folder
    finally:
        # A cluster's job outlives a command that gave up, and its recorder makes the folder anew.
        if not (draft / _WANTED).exists():
            shutil.rmtree(draft, ignore_errors=True)


@contextmanager
def _draft_in(out: Path) -> Iterator[Path]:
    draft = out.absolute() / f".unfinished-{secrets.token_hex(4)}"
    try:
        draft.mkdir(parents=True)
        (draft / _WANTED).touch()
    except OSError as error:
        raise InputError(f"cannot write the output: {error.strerror} in {out}") from None
    try:
        yield draft
    finally:
        shutil.rmtree(draft, ignore_errors=True)


def _adopt(store: Store, folder: Path, records: Sequence[Record]) -> None:
    """Move a finished run's replays into the store, and then add its records."""
    theirs = Store(folder, math.inf).replays
    for record in records:
        uri = record["replay_uri"]
        record["replay_uri"] = uri.replace(theirs.as_uri(), store.replays.as_uri(), 1)
    try:
        store.replays.mkdir(exist_ok=True)
        for file in sorted(theirs.glob("*")):
            shutil.move(file, store.replays / file.name)
        if records:
            store.append(records)
        store.prune()
    except OSError as error:
        raise InputError(f"cannot write the output: {error.strerror} in {store.folder}") from None


def replay_log(
    setup: Setup,
    log: Log,
    out: Path | None = None,
    read: Reader = lambda log: log.frames(),
    traces: Traces | None = None,
    recorder_of: Callable[[Monitor, Path], Recorder] = Recorder,
) -> dict[str, Any]:
    if not isinstance(log, ReplayLog):
        return _judged(setup, setup.monitor(), log, out, read, traces, recorder_of)
    try:  # Its snapshot, verdicts and requests go into the engine as they are.
        result = _judged(setup, _resumed(setup, log), log, out, read, traces, recorder_of)
        json.dumps(result, allow_nan=False)
    except (LookupError, TypeError, ValueError, AttributeError, ArithmeticError) as error:
        problem = f"{type(error).__name__}: {one_line(error)}"
        raise InputError(f"{log.path} holds what the monitor cannot use ({problem})") from error
    return result


def _judged(
    setup: Setup,
    monitor: Monitor,
    log: Log,
    out: Path | None,
    read: Reader,
    traces: Traces | None,
    recorder_of: Callable[[Monitor, Path], Recorder],
) -> dict[str, Any]:
    recorder = recorder_of(monitor, out) if out else None
    engine = recorder or monitor
    alerts: list[Alert] = list(monitor.alerts.open)
    records: list[Record] = []
    try:
        for frame in read(log):
            tick = engine.step(frame)
            alerts += tick.alerts
            records += tick.records
            if traces and tick.prediction:
                traces.add(frame.time / SECOND, tick.prediction.comparison)
            if recorder and recorder.error:
                break
    finally:
        records += engine.finish()
    if recorder and recorder.error:
        raise InputError(f"cannot write the output: {recorder.error}")
    for record in records:
        record["replay_uri"] = record["replay_uri"] or log.path.absolute().as_uri()
    channels = channels_of(monitor)
    if not channels and not alerts:
        log.notes.append(
            "nothing was compared: the log is shorter than a horizon, has no commands, "
            "or has no mode in which the twin runs"
        )
    result = summary(
        monitor.ticks, setup.config.horizon, channels, alerts, monitor.not_testable(), records
    )
    result["perception"] = monitor.sensing.summaries() if monitor.sensing else {}
    result["policy"] = monitor.policy_check and monitor.policy_check.statistics()
    return result | {"log": str(log.path), "notes": setup.robot.notes + log.notes}


def _resumed(setup: Setup, log: ReplayLog) -> Monitor:
    """The monitor as it was live, unless the user asks what other settings would have found."""
    monitor = setup.monitor()
    changed = {
        "config": log.about.get("config_hash") != monitor.provenance["config_hash"],
        "baseline": setup.healthy and log.about.get("baseline") != baseline_id(setup.healthy),
        "version": log.about.get("engine") != __version__,
    }
    if reason := next((name for name, differs in changed.items() if differs), None):
        log.notes.append(f"{log.path} was recorded with another {reason}, so it is judged afresh")
        return monitor
    try:
        monitor.restore(log.snapshot())
    except (ValueError, KeyError, TypeError):
        log.notes.append(f"{log.path} has no usable snapshot, so it is judged afresh")
        return setup.monitor()
    monitor.helper = None
    return monitor


def learn_baseline(setup: Setup, runs: Sequence[Iterable[Frame]]) -> tuple[Setup, list[Alert]]:
    """The setup with what healthy runs teach, and the alerts in them that need no baseline."""
    setup = replace(setup, healthy=None, sensors={})
    watcher = setup.watcher(math.inf)
    pace, alerts, standing = Pace(setup.config.rate), list[Alert](), dict[str, Any]()
    lessons = Lessons(pace.seconds, MOST_ROWS)
    for frames in runs:
        monitor, raised = setup.monitor(), {}
        monitor.investigator.lessons, monitor.investigator.next_fit = lessons, math.inf
        monitor.senses = watcher
        lessons.interrupt()
        for frame in frames:
            raised.update({alert["id"]: alert for alert in monitor.step(frame).alerts})
        alerts += raised.values()
        standing |= {
            gap["cause"]: {"key": gap["key"], "sizes": gap["sizes"]}
            for gap in monitor.verdicts.known
        }
    if lessons.moving < LEAST_MOTION:
        why = f" The first alert: {alerts[0]['message']}" if alerts else ""
        raise InputError(
            f"a baseline needs {LEAST_MOTION:g} s of motion with commands; "
            f"the logs have {lessons.moving:.1f} s.{why}"
        )
    healthy = learn(np.array(lessons.rows()), pace, setup.robot.dofs)
    sensors = watcher.learned() if watcher else {}
    sensors = {topic: own for topic, own in sensors.items() if own["seconds"] >= LEAST_MOTION}
    healthy = replace(healthy, standing=list(standing.values()))
    return replace(setup, healthy=healthy, sensors=sensors), alerts
