"""The process that does the node's slow work."""

import os
import time
from pathlib import Path

import pytest

from gap_monitor.diagnosis.jobs import work
from gap_monitor.logs.opening import open_logs
from gap_monitor.worker import NICENESS, QUEUED, Worker
from rig import record


@pytest.fixture
def audit(rig):
    """A worker, a job that a monitor gave, and its verdict as worked out inline."""
    setup, jobs = rig.setup(), []
    monitor = setup.monitor()
    monitor.helper.submit = jobs.append
    for frame in open_logs([rig.log(record(3, delay=2))], setup.config, monitor.layout)[0].frames():
        monitor.step(frame)
    worker = Worker(setup)
    yield worker, jobs[0], work(setup.config, setup.robot, jobs[0])
    worker.close()


def verdicts(worker, count):
    found, deadline = [], time.monotonic() + 120
    while len(found) < count and time.monotonic() < deadline:
        found += worker.collect()
        time.sleep(0.01)
    return found


def test_it_gives_the_inline_verdict_and_counts_what_it_sheds(audit):
    worker, job, expected = audit
    for _ in range(10):
        worker.submit(job)
    assert "command_delay" in expected
    assert 10 - worker.shed in (QUEUED, QUEUED + 1)
    assert verdicts(worker, 10 - worker.shed) == [expected] * (10 - worker.shed)


def test_a_process_that_is_killed_is_replaced(audit):
    worker, job, expected = audit
    worker._process.kill()
    worker.submit(job)
    assert (verdicts(worker, 1), worker.shed) == ([expected], 0)


@pytest.mark.skipif(not Path("/proc/self/autogroup").exists(), reason="Linux has no autogroups")
def test_its_session_is_as_nice_as_it_is_and_the_callers_is_left_alone(request):
    before = Path("/proc/self/autogroup").read_text()
    worker, job, expected = request.getfixturevalue("audit")
    worker.submit(job)
    assert verdicts(worker, 1) == [expected]
    niceness = min(19, os.nice(0) + NICENESS)
    assert Path(f"/proc/{worker._process.pid}/autogroup").read_text().endswith(f" {niceness}\n")
    assert Path("/proc/self/autogroup").read_text() == before
