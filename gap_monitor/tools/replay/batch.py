"""``replay`` over several logs, in parallel, into one output folder with one page."""

import secrets
from collections.abc import Callable, Generator, Sequence
from contextlib import closing
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import NamedTuple

from gap_monitor.episodes.provenance import provenance
from gap_monitor.io.logs.base import Log
from gap_monitor.monitor.setup import Setup
from gap_monitor.monitor.summary import RunSummary
from gap_monitor.recording.identity import log_files, log_id
from gap_monitor.recording.recorder import Recorder, new_run_id
from gap_monitor.recording.records_file import current_uri
from gap_monitor.recording.store import Store
from gap_monitor.tools.parallel import Jobs, parallel_imap
from gap_monitor.tools.replay import staging
from gap_monitor.tools.replay.recorded_unit import setup_for_log
from gap_monitor.tools.replay.repeats import KnownEpisodes
from gap_monitor.tools.replay.run import FrameReader, read_frames, replay_log
from gap_monitor.tools.report.traces import ChannelTrace, TracedRun, Traces
from gap_monitor.utils.memory import release_freed_memory
from gap_monitor.utils.output import OutputFile

PAGE = "report.html"


class _Replayed(NamedTuple):
    summary: RunSummary
    unit: str
    traces: dict[str, ChannelTrace]  # For the page, by channel.
    staged_in: Path | None = None  # The staging folder that holds the run's files until ``commit``.


def replay_logs(
    setup: Setup,
    logs: Sequence[Log],
    out: Path | None,
    read: FrameReader = read_frames,
    jobs: Jobs = 1,
    on_done: Callable[[], object] = lambda: None,
) -> list[RunSummary]:
    """Replay each log, and return the summaries in the order of ``logs``.

    The folder ``out``, if given, gets the records in that order too, and the HTML page. It gets no
    episode that it has already, and loses none of the logs. ``on_done`` is called after each log.
    """
    setup.check_code()
    if out is None:
        return [run.summary for run in _replay_all(setup, logs, None, read, jobs, on_done)]
    from gap_monitor.tools.report.templating import PAGE_KIND

    inputs = [*setup.files(), *(file for log in logs for file in log_files(log))]
    open_store = partial(Store, out, setup.config.episodes.disk_limit, spare=inputs)
    store = open_store()
    store.check()
    OutputFile.claim(out / PAGE, PAGE_KIND, inputs)
    store.recover()
    config_hash = provenance(setup.config, setup.robot, setup.named_policy, setup.task).config_hash
    known = KnownEpisodes(store.records, config_hash)

    runs = []
    stores: dict[str, Store] = {}  # Each unit has its own ``disk_limit``.
    with (
        staging.stage_in(out) as stage,
        closing(_replay_all(setup, logs, stage, read, jobs, on_done)) as results,
    ):
        for log, (summary, unit, traces, staged_in) in zip(logs, results, strict=True):
            assert staged_in is not None
            if repeats := sum(record in known for record in summary.episodes):
                counts = f"{repeats} of the {len(summary.episodes)} episodes of {log.path}"
                summary = _with_note(summary, log, f"{out} already has {counts}; each counts once")
            store = stores.setdefault(unit, open_store(robot_id=unit))
            episodes, events = staging.commit(staged_in, summary.episodes, store, known)
            runs.append(TracedRun(replace(summary, episodes=episodes), traces, events))
    runs = [run._replace(summary=_with_current_uris(run.summary)) for run in runs]
    release_freed_memory()
    from gap_monitor.tools.report.page import write_replay_page  # It loads matplotlib.

    write_replay_page(out / PAGE, runs)
    return [run.summary for run in runs]


def _replay_all(
    setup: Setup,
    logs: Sequence[Log],
    stage: Path | None,
    read: FrameReader,
    jobs: Jobs,
    on_done: Callable[[], object],
) -> Generator[_Replayed, None, None]:
    tasks = list(zip(logs, _run_ids(len(logs)), strict=True))
    with closing(parallel_imap(partial(_replay_one, setup, stage, read), tasks, jobs)) as results:
        for log, result in zip(logs, results, strict=True):
            if result.summary.log:  # A worker's notes are in its own copy of the log.
                log.notes = result.summary.log.notes[len(setup.robot.notes) :]
            yield result
            on_done()


def _run_ids(count: int) -> list[str]:
    """Run ids that sort in the order of the logs, because replays are pruned in name order."""
    first = secrets.randbelow(16**6 - count)
    started = new_run_id().rpartition("-")[0]
    return [f"{started}-{first + i:06x}" for i in range(count)]


def _replay_one(
    setup: Setup, stage: Path | None, read: FrameReader, task: tuple[Log, str]
) -> _Replayed:
    log, run_id = task
    setup = setup_for_log(setup, log)
    if stage is None:
        return _Replayed(replay_log(setup, log, None, read), setup.config.name, {})
    traces = Traces()
    recorder = partial(Recorder, run_id=run_id, records_name=staging.RECORDS_NAME)
    with staging.attempt_in(stage) as folder:
        summary = replay_log(setup, log, folder, read, traces=traces, recorder_factory=recorder)
    source = log_id(log)
    summary = replace(summary, episodes=[replace(each, log_id=source) for each in summary.episodes])
    columns = setup.robot.layout.index["state"]
    by_channel = {name: traces.channel(columns[name]) for name in summary.channels}
    return _Replayed(summary, setup.config.name, by_channel, folder)


def _with_note(summary: RunSummary, log: Log, note: str) -> RunSummary:
    assert summary.log is not None
    log.notes.append(note)
    return replace(summary, log=replace(summary.log, notes=[*summary.log.notes, note]))


def _with_current_uris(summary: RunSummary) -> RunSummary:
    """The summary, with each replay that has been pruned since marked as gone."""
    episodes = [replace(each, replay_uri=current_uri(each.replay_uri)) for each in summary.episodes]
    return replace(summary, episodes=episodes)
