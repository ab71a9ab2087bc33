"""Independent jobs on several cores or on a cluster, with the results of a plain loop.

A job may be run again after its worker has died, so it must leave nothing behind that counts.
"""

import os
import sys
from collections.abc import Callable, Generator, Sequence
from typing import TypeAlias, TypeVar

from gap_monitor.tools.parallel import job
from gap_monitor.tools.parallel.cluster import Cluster
from gap_monitor.tools.parallel.forks import forked

#: A number of local processes, or a cluster.
Jobs: TypeAlias = int | Cluster
_Item = TypeVar("_Item")
_Result = TypeVar("_Result")


def cores() -> int:
    return len(os.sched_getaffinity(0)) if sys.platform == "linux" else 1


def at_once(jobs: Jobs) -> int:
    return jobs if isinstance(jobs, int) else jobs.size


def stream(
    work: Callable[[_Item], _Result], items: Sequence[_Item], jobs: Jobs
) -> Generator[_Result, None, None]:
    """The results in order, up to the first job that raises. Jobs within a job are a loop."""
    if isinstance(jobs, Cluster):
        yield from jobs.stream(work, items)
    elif min(jobs, len(items)) < 2 or job.in_worker or sys.platform != "linux":
        yield from map(work, items)
    else:
        yield from forked(work, items, jobs)


def each(work: Callable[[_Item], _Result], items: Sequence[_Item], jobs: Jobs) -> list[_Result]:
    return list(stream(work, items, jobs))
