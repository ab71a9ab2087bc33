"""``replay`` over several logs, in parallel, into one output folder with one page."""

import secrets
from collections.abc import Callable, Sequence
from contextlib import ExitStack, closing
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import NamedTuple

from gap_monitor.io.logs.base import Log
from gap_monitor.monitor.setup import Setup
from gap_monitor.monitor.summary import RunSummary
from gap_monitor.recording.recorder import Recorder, new_run_id
from gap_monitor.recording.store import Store
from gap_monitor.tools.parallel import Jobs, parallel_imap
from gap_monitor.tools.replay import staging
from gap_monitor.tools.replay.run import FrameReader, read_frames, replay_log
from gap_monitor.tools.report.traces import ChannelTrace, TracedRun, Traces

PAGE = "report.html"


class _Replayed(NamedTuple):
    summary: RunSummary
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

    The folder ``out``, if given, gets the records in that order too, and the HTML page. ``on_done``
    is called after each log.
    """
    setup.check_code()
    runs = []
    with ExitStack() as stack:
        stage = None
        if out and (len(logs) > 1 or not isinstance(jobs, int)):
            stage = stack.enter_context(staging.stage_in(out))
        work = partial(_replay_one, setup, out, stage, read)
        tasks = list(zip(logs, _run_ids(len(logs)), strict=True))
        results = stack.enter_context(closing(parallel_imap(work, tasks, jobs)))
        for log, (summary, traces, staged_in) in zip(logs, results, strict=True):
            if out and staged_in:
                store = Store(out, setup.config.episodes.disk_limit)
                summary = replace(
                    summary, episodes=staging.commit(staged_in, summary.episodes, store)
                )
            if summary.log:  # A worker's notes are in its own copy of the log.
                log.notes = summary.log.notes[len(setup.robot.notes) :]
            runs.append(TracedRun(summary, traces))
            on_done()
    if out:
        from gap_monitor.tools.report.page import write_replay_page  # It loads matplotlib.

        write_replay_page(out / PAGE, runs)
    return [run.summary for run in runs]


def _run_ids(count: int) -> list[str]:
    """Run ids that sort in the order of the logs, because replays are pruned in name order."""
    first = secrets.randbelow(16**6 - count)
    started = new_run_id().rpartition("-")[0]
    return [f"{started}-{first + i:06x}" for i in range(count)]


def _replay_one(
    setup: Setup, out: Path | None, stage: Path | None, read: FrameReader, task: tuple[Log, str]
) -> _Replayed:
    log, run_id = task
    if out is None:
        return _Replayed(replay_log(setup, log, None, read), {})
    traces, folder = Traces(), None
    if stage:
        recorder = partial(Recorder, run_id=run_id, records_name=staging.RECORDS_NAME)
        with staging.attempt_in(stage) as folder:
            summary = replay_log(setup, log, folder, read, traces=traces, recorder_factory=recorder)
    else:
        summary = replay_log(setup, log, out, read, traces=traces)
    columns = setup.robot.layout.index["state"]
    by_channel = {name: traces.channel(columns[name]) for name in summary.channels}
    return _Replayed(summary, by_channel, folder)
