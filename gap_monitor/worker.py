"""Slow work in a process of its own, so that it never delays a tick.

A job goes down a pipe as one line of JSON and its arrays' bytes; its verdict comes back as a line.
"""

import json
import os
import queue
import subprocess
import sys
import threading
from collections import deque
from contextlib import suppress
from pathlib import Path
from typing import IO, Any

import numpy as np

from gap_monitor.diagnosis.jobs import LEARN, Job, work
from gap_monitor.setting_up import Setup

QUEUED = 4
NICENESS = 10
#: The same package as this one, and never one that happens to lie in the working directory.
_ENTRY = "import sys; sys.path[0] = sys.argv[1]; from gap_monitor.worker import serve; serve()"


class Worker:
    """Jobs beyond the queue's room, and those that the process dies of, are shed and counted."""

    def __init__(self, setup: Setup) -> None:
        self.shed = 0
        self._greeting = {"origin": setup.origin, "description": setup.robot.description}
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

    def close(self) -> None:
        self._closed = True
        self._jobs.put(None)
        self._process.kill()
        self._thread.join()
        self._stop()

    def _start(self) -> "subprocess.Popen[bytes]":
        """In a session of its own, out of reach of Ctrl-C. It ends when its input does."""
        command = [sys.executable, "-c", _ENTRY, str(Path(__file__).parents[1])]
        pipe = subprocess.PIPE
        self._greeted = False
        return subprocess.Popen(command, stdin=pipe, stdout=pipe, start_new_session=True)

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
            job = self._jobs.get()

    def _attempt(self, job: Job) -> bool:
        into, out = self._process.stdin, self._process.stdout
        assert into is not None
        assert out is not None
        with suppress(OSError, ValueError):
            if not self._greeted:
                self._greeted = True
                _send(into, self._greeting, [])
            if not job.about:
                return True
            _send(into, job.about, job.arrays)
            if (line := out.readline()).endswith(b"\n"):
                self._done.append(line.decode().rstrip())
                return True
        if not self._closed:
            self._stop()
            self._process = self._start()
        return False


def _send(pipe: IO[bytes], about: Any, arrays: list[np.ndarray]) -> None:
    forms = [(array.dtype.str, array.shape) for array in arrays]
    pipe.write(json.dumps([about, forms]).encode() + b"\n")
    for array in arrays:
        pipe.write(array.tobytes())
    pipe.flush()


def _receive(pipe: IO[bytes]) -> Job | None:
    if not (line := pipe.readline()).endswith(b"\n"):
        return None
    about, forms = json.loads(line)
    arrays = [np.empty(shape, kind) for kind, shape in forms]
    for array in arrays:
        if len(content := pipe.read(array.nbytes)) < array.nbytes:
            return None
        array[...] = np.frombuffer(content, array.dtype).reshape(array.shape)
    return Job(about, arrays)


def serve() -> None:
    with suppress(OSError):
        os.nice(NICENESS)
    into, out = sys.stdin.buffer, sys.stdout.buffer
    if not (greeting := _receive(into)):
        return
    path, *overrides = greeting.about["origin"]
    setup = Setup.load(Path(path), overrides, describe=lambda _: greeting.about["description"])
    with suppress(BrokenPipeError):
        while job := _receive(into):
            out.write(work(setup.config, setup.robot, job).encode() + b"\n")
            out.flush()
