"""Independent jobs on several cores or on a cluster, with the same results as a plain loop.

A job may be run again after a worker has died, so an unfinished job must have no side effects that
matter. The node imports this package, so joblib and Dask are imported only once they are needed.
"""

import os
import sys
from collections.abc import Callable, Generator, Sequence
from typing import TypeAlias, TypeVar

from gap_monitor.tools.parallel import job
from gap_monitor.tools.parallel.cluster import Cluster
from gap_monitor.tools.parallel.local import forked_imap

#: A number of local processes, or a cluster.
Jobs: TypeAlias = int | Cluster
_Item = TypeVar("_Item")
_Result = TypeVar("_Result")


def available_cores() -> int:
    """The number of cores to use. It is 1 outside Linux, where ``fork`` is missing or unsafe."""
    return len(os.sched_getaffinity(0)) if sys.platform == "linux" else 1


def worker_count(jobs: Jobs) -> int:
    """How many jobs run at once."""
    return jobs if isinstance(jobs, int) else jobs.worker_count


def parallel_imap(
    work: Callable[[_Item], _Result], items: Sequence[_Item], jobs: Jobs
) -> Generator[_Result, None, None]:
    """Yield ``work(item)`` for each item in order, up to the first job that raises.

    A call from inside a job runs as a plain loop.
    """
    if isinstance(jobs, Cluster):
        yield from jobs.imap(work, items)
    elif min(jobs, len(items)) < 2 or job.in_worker or sys.platform != "linux":
        yield from map(work, items)
    else:
        yield from forked_imap(work, items, jobs)


def parallel_map(
    work: Callable[[_Item], _Result], items: Sequence[_Item], jobs: Jobs
) -> list[_Result]:
    return list(parallel_imap(work, items, jobs))
