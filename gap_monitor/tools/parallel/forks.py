"""Jobs in forked processes. They inherit the models and the data, so only results are copied."""

import multiprocessing
import signal
import warnings
from collections import Counter, deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from multiprocessing.connection import Connection, wait
from multiprocessing.process import BaseProcess
from typing import Any

from gap_monitor.tools.parallel import job
from gap_monitor.utils.errors import InputError

#: A job is given up once this many processes have died on it.
ATTEMPTS = 3


def forked(work: Callable[[Any], Any], items: Sequence[Any], count: int) -> Iterator[Any]:
    pool = _Pool(work, items, count)
    try:
        for i in range(len(items)):
            while i not in pool.done:
                pool.advance()
            yield pool.done.pop(i).result()
    finally:
        pool.close()


class _Pool:
    """Unlike the standard library's pools, it outlives a process, and stops at once."""

    def __init__(self, work: Callable[[Any], Any], items: Sequence[Any], count: int) -> None:
        self.done: dict[int, job.Outcome] = {}
        self._work, self._items, self._count = work, items, count
        self._waiting, self._deaths = deque(range(len(items))), Counter[int]()
        self._processes: dict[Connection, BaseProcess] = {}
        self._busy: dict[Connection, int] = {}

    def advance(self) -> None:
        """Hand out jobs, and wait for the end of one."""
        while self._waiting and len(self._busy) < self._count:
            idle = next((own for own in self._processes if own not in self._busy), None)
            self._give(idle or self._fork())
        for line in wait(list(self._busy)):
            assert isinstance(line, Connection)
            i = self._busy.pop(line)
            try:
                self.done[i] = line.recv()
            except (EOFError, OSError):
                self._end(line)
                self._lost(i)
            else:
                if self._waiting:
                    self._give(line)

    def _give(self, line: Connection) -> None:
        self._busy[line] = self._waiting.popleft()
        with suppress(OSError):  # A death shows when the answer is read.
            line.send(self._busy[line])

    def _lost(self, i: int) -> None:
        self._deaths[i] += 1
        if self._deaths[i] < ATTEMPTS:
            self._waiting.appendleft(i)
        else:
            text = f"{ATTEMPTS} processes died on one job. If memory ran out, try fewer --jobs"
            self.done[i] = job.Outcome(error=InputError(text))

    def _fork(self) -> Connection:
        context = multiprocessing.get_context("fork")
        ours, theirs = context.Pipe()
        process = context.Process(target=self._serve, args=(theirs, ours), daemon=True)
        with theirs, warnings.catch_warnings():
            # Python warns of other threads' locks, of which the workers take none.
            warnings.filterwarnings("ignore", ".*multi-threaded", DeprecationWarning)
            process.start()
        self._processes[ours] = process
        return ours

    def _serve(self, line: Connection, other_end: Connection) -> None:
        signal.signal(signal.SIGINT, signal.SIG_IGN)
        job.in_worker = True
        for own in (other_end, *self._processes):  # Or the parent's death would go unseen.
            own.close()
        with suppress(EOFError, OSError):
            while True:
                line.send(job.Outcome.of(self._work, self._items[line.recv()]))

    def _end(self, line: Connection) -> None:
        process = self._processes.pop(line)
        process.kill()
        process.join()
        line.close()

    def close(self) -> None:
        for line in list(self._processes):
            self._end(line)
