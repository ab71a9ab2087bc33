"""A forked worker, and the priority and memory of the robot's processes."""

import json
import os
import subprocess
import sys
import time
from pathlib import Path

import pytest

from benchmarks.speed.processes import is_alive
from rigs.leg import ROOT

#: A node without ROS. It runs a job in its forked worker, kills that, and runs the job again.
NODE = """
import os, pathlib, signal, sys, time
from gap_monitor.monitor.setup import Setup
from gap_monitor.runtime.launching import WorkerProcess
from gap_monitor.runtime.priority import lower_priority
from gap_monitor.runtime.worker import Worker
from rigs.worker import GatedJob

folder = pathlib.Path(sys.argv[1])
(folder / "gate").touch()
setup = Setup.load(pathlib.Path("config/arm.yaml"))
lower_priority(3)
first = WorkerProcess.forked()
worker = Worker(setup, first=first)

def run_job():
    worker.submit(GatedJob(folder))
    while "done" not in worker.collect():
        time.sleep(0.01)

run_job()
print(first.pid, flush=True)
sys.stdin.readline()
os.kill(first.pid, signal.SIGKILL)
run_job()
worker.close()
"""


@pytest.fixture
def node(tmp_path):
    """The process of ``NODE``, and its first worker's id. It waits for a line before the kill."""
    environment = os.environ | {"PYTHONPATH": str(ROOT / "test")}
    command = [sys.executable, "-c", NODE, tmp_path]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen(command, cwd=ROOT, env=environment, text=True, **pipes) as process:
        yield process, int(process.stdout.readline())
        process.kill()


def test_a_forked_worker_waits_its_turn_and_is_replaced_when_it_dies(node, tmp_path):
    process, first = node
    niceness = min(19, os.nice(0) + 3)
    assert os.getsid(first) == first
    assert os.getpriority(os.PRIO_PROCESS, first) == niceness
    assert os.sched_getscheduler(first) == os.SCHED_BATCH
    if (autogroup := Path(f"/proc/{first}/autogroup")).exists():
        assert autogroup.read_text().endswith(f" {niceness}\n")

    process.communicate("\n", timeout=120)
    forked, replacement = map(int, (tmp_path / "started").read_text().split())
    assert (process.returncode, forked) == (0, first)
    assert replacement != first
    assert not is_alive(replacement)


def test_a_forked_worker_ends_when_its_node_is_killed(node):
    process, first = node
    process.kill()
    deadline = time.monotonic() + 20
    while is_alive(first) and time.monotonic() < deadline:
        time.sleep(0.05)
    assert not is_alive(first)


def test_the_compilers_pages_are_given_back_and_it_still_works():
    code = """
import json, re, numba, gap_monitor.utils.rotations
from gap_monitor.utils.memory import release_compiler

def mapped_mb():
    return int(re.search(r"RssFile:\\s+(\\d+)", open("/proc/self/status").read())[1]) / 1e3

before = mapped_mb()
release_compiler()
print(json.dumps([before - mapped_mb(), numba.njit(lambda x: 2 * x)(21)]))
"""
    released_mb, answer = json.loads(subprocess.check_output([sys.executable, "-c", code]))
    assert (released_mb > 10, answer) == (True, 42)
