"""Slow work in a process of its own, so that it never delays a tick. ``serving`` is that side."""

import queue
import subprocess
import sys
import threading
import time
from collections import deque
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from gap_monitor import link
from gap_monitor.diagnosis.jobs import LEARN, Job
from gap_monitor.serving import send
from gap_monitor.setting_up import Setup

QUEUED = 4
NICENESS = 10
#: The same package as this one, and never one that happens to lie in the working directory.
_ENTRY = (
    f"import os, sys; os.nice({NICENESS}); sys.path[0] = sys.argv[1]; "
    "from gap_monitor.serving import serve; serve()"
)


class Worker:
    """Jobs beyond the queue's room, and those that the process dies of, are shed and counted."""

    def __init__(self, setup: Setup, ros_args: Sequence[str] | None = None) -> None:
        """With no ``ros_args``, it watches no sensors."""
        self.shed = 0
        #: What is known of the sensors when healthy, for each process to start from.
        self.sensors = dict(setup.sensors)
        self._line = link.pair() if setup.world and ros_args is not None else ()
        self._greeting: dict[str, Any] = {
            "origin": setup.origin,
            "contract": setup.contract,
            "description": setup.robot.description,
        }
        self._greeting |= {
            "ros_args": ros_args or (),
            "line": [own.fileno() for own in self._line[1:]],
        }
        self._jobs: queue.SimpleQueue[Job | None] = queue.SimpleQueue()
        self._done: deque[str] = deque()
        self._closed = False
        self._process = self._start()
        self._thread = threading.Thread(target=self._serve, daemon=True)
        self._thread.start()

    def submit(self, job: Job) -> None:
        # Without its few fits, the monitor would stay learning for ever.
        if self._jobs.qsize() < QUEUED or job.about["kind"] == LEARN:
            self._jobs.put(job)
        else:
            self.shed += 1

    def collect(self) -> tuple[str, ...]:
        return tuple(self._done.popleft() for _ in range(len(self._done)))

    def senses(self, ahead: Callable[[], int]) -> link.Link | None:
        """``ahead`` gives the robot's clock minus this computer's."""
        return link.Link(self._line[0], ahead) if self._line else None

    def close(self) -> None:
        self._closed = True
        self._jobs.put(None)
        self._process.terminate()  # So that its node leaves the graph.
        self._thread.join(2.0)
        with suppress(subprocess.TimeoutExpired):
            self._process.wait(1.0)
        self._process.kill()
        self._thread.join()
        self._stop()
        for end in self._line:
            end.close()

    def _start(self) -> "subprocess.Popen[bytes]":
        """In a session of its own, out of reach of Ctrl-C. It ends when its input does."""
        command = [sys.executable, "-c", _ENTRY, str(Path(__file__).parents[1])]
        pipe = subprocess.PIPE
        self._greeted = False
        return subprocess.Popen(
            command,
            stdin=pipe,
            stdout=pipe,
            start_new_session=True,
            pass_fds=[own.fileno() for own in self._line[1:]],
        )

    def _stop(self) -> None:
        self._process.kill()
        with suppress(OSError, ValueError):
            self._process.communicate()

    def _serve(self) -> None:
        """Waits on pipes, so it leaves the interpreter to the tick."""
        job: Job | None = Job({}, [])
        while job is not None and not self._closed:
            # A process that was killed from outside gets one successor for the same job.
            if not (self._attempt(job) or self._attempt(job)):
                self.shed += 1
            job = self._next_job()

    def _next_job(self) -> Job | None:
        """An empty one if the process has died meanwhile, as the sensors need a successor."""
        while not self._line or self._process.poll() is None:
            with suppress(queue.Empty):
                return self._jobs.get(timeout=1.0 if self._line else None)
        time.sleep(1.0)
        self._greeted = False
        return Job({}, [])

    def _attempt(self, job: Job) -> bool:
        into, out = self._process.stdin, self._process.stdout
        assert into is not None
        assert out is not None
        with suppress(OSError, ValueError):
            if not self._greeted:
                self._greeted = True
                send(into, self._greeting | {"sensors": self.sensors}, [])
            if not job.about:
                return True
            send(into, job.about, job.arrays)
            if (line := out.readline()).endswith(b"\n"):
                self._done.append(line.decode().rstrip())
                return True
        if not self._closed:
            self._stop()
            self._process = self._start()
        return False
