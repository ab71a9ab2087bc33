"""The process that does the node's slow work."""

import os
import signal
import time
from pathlib import Path
from types import SimpleNamespace

import psutil
import pytest

from gap_monitor.checks.worker import WorkerCondition, WorkerStatus
from gap_monitor.monitor.builder import build_monitor
from gap_monitor.recording.opening import open_logs
from gap_monitor.runtime import watchdog
from gap_monitor.runtime.worker import Worker
from rigs.leg import ROOT, record
from rigs.worker import GatedJob


class Watched:
    """A worker, and all that has been collected from it."""

    def __init__(self, setup, folder):
        self.worker, self.folder = Worker(setup), folder
        self.results, self.conditions = [], []

    def until(self, condition):
        deadline = time.monotonic() + 120
        while not condition():
            assert time.monotonic() < deadline, self.conditions
            time.sleep(0.01)
            for result in self.worker.collect():
                if isinstance(result, WorkerStatus):
                    self.conditions.append(result.condition)
                else:
                    self.results.append(result)

    def pids(self):
        """The id of the process at each start of a ``GatedJob``."""
        started = self.folder / "started"
        return [int(pid) for pid in started.read_text().split()] if started.exists() else []

    def recover(self):
        """Lets the jobs end, and waits for a result and a working worker."""
        (self.folder / "gate").touch()
        self.until(lambda: self.results and self.conditions[-1] is WorkerCondition.WORKING)


@pytest.fixture
def watched(rig, monkeypatch):
    monkeypatch.setenv("PYTHONPATH", str(ROOT / "test"), prepend=os.pathsep)
    watched = Watched(rig.setup(), rig.folder)
    yield watched
    watched.worker.close()


@pytest.mark.slow
def test_a_killed_workers_job_is_done_by_the_next_without_the_users_files(rig, watched):
    setup, jobs = rig.setup(), []
    executor = SimpleNamespace(submit=jobs.append, collect=tuple)
    monitor = build_monitor(setup, executor=executor, sensor_watch=None)
    for frame in open_logs([rig.log(record(3, delay=2))], setup.config, monitor.layout)[0].frames():
        monitor.step(frame)
    expected = jobs[0].run(setup.config, setup.robot)
    assert [gap.cause for gap in expected.gaps] == ["command_delay"]

    watched.worker.submit(GatedJob(rig.folder))
    watched.worker.submit(jobs[0])
    watched.until(watched.pids)
    rig.config.unlink()
    (rig.folder / "leg.xml").unlink()
    os.kill(watched.pids()[0], signal.SIGKILL)
    watched.until(lambda: len(watched.pids()) == 2)
    assert watched.worker.condition is WorkerCondition.DEAD  # The new one has shown nothing yet.
    watched.recover()
    watched.until(lambda: len(watched.results) == 2)
    assert (watched.results, watched.worker.jobs_shed) == (["done", expected], 0)


@pytest.mark.slow
def test_a_stopped_worker_blocks_no_call_and_is_replaced(watched):
    watched.worker.submit(GatedJob(watched.folder))
    watched.recover()
    stopped = psutil.Process(watched.pids()[0])
    stopped.suspend()
    watched.worker.submit(GatedJob(watched.folder, "large", ballast=bytes(8 << 20)))
    watched.until(lambda: "large" in watched.results)
    assert WorkerCondition.HUNG in watched.conditions
    assert not stopped.is_running()


@pytest.mark.slow
def test_an_endless_job_is_ended_and_gets_more_time_in_the_next_worker(watched, monkeypatch):
    monkeypatch.setattr(watchdog, "STEP_CPU_LIMIT", 0.2)
    watched.worker.submit(GatedJob(watched.folder, meanwhile="busy"))
    watched.until(lambda: len(watched.pids()) == 2)
    assert watched.worker.condition in (WorkerCondition.HUNG, WorkerCondition.STARVED)
    watched.recover()
    assert watched.results == ["done"]


@pytest.mark.slow
def test_a_long_job_is_a_backlog_and_discarded_jobs_give_no_result(watched, monkeypatch):
    monkeypatch.setattr("gap_monitor.runtime.worker.FAR_BEHIND", 0.1)
    for name in ("running", "queued"):
        watched.worker.submit(GatedJob(watched.folder, name))
    watched.until(lambda: watched.pids() and watched.conditions[-1] is WorkerCondition.BEHIND)
    watched.worker.discard()
    watched.worker.submit(GatedJob(watched.folder, "new"))
    watched.recover()
    assert watched.results == ["new"]
    assert len(set(watched.pids())) == 1


@pytest.mark.slow
@pytest.mark.skipif(not Path("/proc/self/autogroup").exists(), reason="Linux has no autogroups")
def test_only_the_workers_autogroup_is_reniced(request):
    before = Path("/proc/self/autogroup").read_text()
    watched = request.getfixturevalue("watched")
    watched.worker.submit(GatedJob(watched.folder))
    watched.recover()
    niceness = os.nice(0)
    assert Path(f"/proc/{watched.pids()[0]}/autogroup").read_text().endswith(f" {niceness}\n")
    assert Path("/proc/self/autogroup").read_text() == before
