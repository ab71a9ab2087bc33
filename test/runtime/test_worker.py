"""The process that does the node's slow work."""

import os
import time
from pathlib import Path
from types import SimpleNamespace

import pytest

from gap_monitor.monitor.builder import build_monitor
from gap_monitor.recording.opening import open_logs
from gap_monitor.runtime.worker import MAX_QUEUED, NICENESS, Worker
from rigs.leg import record


@pytest.fixture
def search(rig):
    """A worker, a job that a monitor gave, and its result as worked out inline."""
    setup = rig.setup()
    jobs = []
    monitor = build_monitor(
        setup, executor=SimpleNamespace(submit=jobs.append, collect=tuple), sensor_watch=None
    )
    for frame in open_logs([rig.log(record(3, delay=2))], setup.config, monitor.layout)[0].frames():
        monitor.step(frame)
    worker = Worker(setup)
    yield worker, jobs[0], jobs[0].run(setup.config, setup.robot)
    worker.close()


def collect_results(worker, count):
    results = []
    deadline = time.monotonic() + 120
    while len(results) < count and time.monotonic() < deadline:
        results += worker.collect()
        time.sleep(0.01)
    return results


def test_the_worker_gives_the_inline_result_and_counts_shed_jobs(search):
    worker, job, expected = search
    for _ in range(10):
        worker.submit(job)
    assert [gap.cause for gap in expected.gaps] == ["command_delay"]
    assert 10 - worker.jobs_shed in (MAX_QUEUED, MAX_QUEUED + 1)
    assert collect_results(worker, 10 - worker.jobs_shed) == [expected] * (10 - worker.jobs_shed)


def test_a_process_that_is_killed_is_replaced(search):
    worker, job, expected = search
    worker._process.kill()
    worker.submit(job)
    assert (collect_results(worker, 1), worker.jobs_shed) == ([expected], 0)


@pytest.mark.skipif(not Path("/proc/self/autogroup").exists(), reason="Linux has no autogroups")
def test_only_the_workers_autogroup_is_reniced(request):
    before = Path("/proc/self/autogroup").read_text()
    worker, job, expected = request.getfixturevalue("search")
    worker.submit(job)
    assert collect_results(worker, 1) == [expected]
    niceness = min(19, os.nice(0) + NICENESS)
    assert Path(f"/proc/{worker._process.pid}/autogroup").read_text().endswith(f" {niceness}\n")
    assert Path("/proc/self/autogroup").read_text() == before
