"""Jobs on this machine's cores, in joblib's process pool (loky).

The pool is used directly, to make it fork. ``joblib.Parallel`` would start new interpreters, each
of which imports MuJoCo and loads the kernels again, and would pickle the models and the data for
every job of a fit. Forks inherit all that, also what cannot be pickled; only results are copied.
"""

import gc
import multiprocessing
import os
import signal
import threading
import time
import warnings
from collections import deque
from collections.abc import Callable, Generator, Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, BrokenExecutor, Future, wait
from contextlib import closing
from typing import Any, TypeVar

from gap_monitor.tools.parallel import job
from gap_monitor.utils.errors import InputError

_Item = TypeVar("_Item")
_Result = TypeVar("_Result")

#: A job is given up once this many processes have died on it. One death may be chance.
MAX_ATTEMPTS = 3
#: The most unfinished jobs in the pool, per worker. loky's queue to the workers holds as many.
SUBMITTED_PER_WORKER = 2

#: The function that runs the job with a given index. ``_start_worker`` sets it in each worker.
_inherited_job: Callable[[int], Any]


def forked_imap(
    work: Callable[[_Item], _Result], items: Sequence[_Item], processes: int
) -> Iterator[_Result]:
    """Yield ``work(item)`` for each item in order, computed in forked processes.

    The death of one process breaks the whole pool, so a new pool takes over the remaining jobs.
    """
    finished = 0
    deaths = 0
    while finished < len(items):
        # A broken pool does not tell which job killed it, so the next job is then tried alone.
        batch = items[finished : finished + 1] if deaths else items[finished:]
        try:
            with closing(_imap_in_new_pool(work, batch, processes)) as results:
                for result in results:
                    finished += 1
                    deaths = 0
                    yield result
        except BrokenExecutor:
            deaths += 1
            if deaths == MAX_ATTEMPTS:
                raise InputError(
                    f"{MAX_ATTEMPTS} processes died on one job. If memory ran out, try fewer --jobs"
                ) from None


def _imap_in_new_pool(
    work: Callable[[_Item], _Result], items: Sequence[_Item], processes: int
) -> Generator[_Result, None, None]:
    from joblib.externals.loky import ProcessPoolExecutor

    workers = min(processes, len(items))
    pool = ProcessPoolExecutor(
        max_workers=workers,
        context=multiprocessing.get_context("fork"),
        initializer=_start_worker,
        initargs=(lambda index: work(items[index]),),
    )
    futures = deque[Future[_Result]]()  # The jobs whose results have not been yielded.
    unfinished = set[Future[_Result]]()
    try:
        for index in range(len(items)):
            if len(unfinished) == SUBMITTED_PER_WORKER * workers:
                unfinished = wait(unfinished, return_when=FIRST_COMPLETED).not_done
            futures.append(_submit(pool, index))
            unfinished.add(futures[-1])
            while futures and futures[0].done():
                yield futures.popleft().result()
        while futures:
            wait([futures[0]])
            yield futures.popleft().result()
    finally:
        # loky raises KeyError if it kills its workers before every job has reached their queue.
        while not all(future.running() or future.done() for future in futures):
            time.sleep(0.001)
        pool.shutdown(kill_workers=bool(futures))


def _submit(pool: Any, index: int) -> Any:
    with warnings.catch_warnings():
        # Python warns that a fork copies other threads' locks, but the workers take none of them.
        warnings.filterwarnings("ignore", ".*multi-threaded", DeprecationWarning)
        return pool.submit(_run_inherited_job, index)


def _start_worker(run_job: Callable[[int], Any]) -> None:
    global _inherited_job
    _inherited_job = run_job
    job.in_worker = True
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # On Ctrl-C, the parent ends the workers.
    os.environ.setdefault("PYTHONFAULTHANDLER", "")  # Keeps loky from adding a dump to a crash.
    gc.freeze()  # loky collects garbage between jobs, which would copy every inherited page.
    threading.Thread(target=_exit_with_parent, daemon=True).start()


def _run_inherited_job(index: int) -> Any:
    return _inherited_job(index)


def _exit_with_parent() -> None:
    """Exit when the parent process dies, or this worker would wait for jobs for ever."""
    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(1)
