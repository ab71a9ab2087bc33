import multiprocessing
import os
import subprocess
import sys
import time

import psutil
import pytest

from gap_monitor import InputError
from gap_monitor.tools.parallel import parallel_imap, parallel_map

pytestmark = pytest.mark.filterwarnings("error::pytest.PytestUnhandledThreadExceptionWarning")
SLEEPING_WORKERS = """
import os, time
from gap_monitor.tools.parallel import parallel_map

parallel_map(lambda _: (os.write(1, b"started\\n"), time.sleep(600)), [0, 1], 2)
"""


def test_a_job_that_kills_every_process_is_given_up_and_none_is_left():
    before = multiprocessing.active_children()
    with pytest.raises(InputError, match="3 processes died on one job"):
        parallel_map(lambda index: time.sleep(600) if index else os._exit(1), [0, 1], 2)
    assert multiprocessing.active_children() == before


def test_the_jobs_before_one_that_kills_its_process_still_finish():
    def work(index):
        if index == 2:
            os._exit(1)
        time.sleep(0.2)
        return index

    results = parallel_imap(work, range(4), 3)
    assert [next(results), next(results)] == [0, 1]
    with pytest.raises(InputError, match="3 processes died on one job"):
        next(results)


def test_an_error_stops_the_later_jobs_at_once():
    def work(index):
        if index:
            time.sleep(600)
        raise InputError("a bad log")

    before = multiprocessing.active_children()
    with pytest.raises(InputError, match="a bad log"):
        parallel_map(work, range(20), 2)
    assert multiprocessing.active_children() == before


def test_workers_end_when_their_parent_is_killed():
    command = [sys.executable, "-c", SLEEPING_WORKERS]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as parent:
        assert [parent.stdout.readline() for _ in range(2)] == [b"started\n", b"started\n"]
        assert len(psutil.Process(parent.pid).children()) >= 2
        parent.kill()
        parent.communicate(timeout=60)  # The pipe ends once no worker holds it.
