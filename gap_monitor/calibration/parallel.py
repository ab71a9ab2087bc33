"""Independent pieces of work on all cores, with the results of a plain loop."""

import multiprocessing
import os
import sys
import warnings
from collections.abc import Callable, Sequence
from concurrent.futures import ProcessPoolExecutor
from typing import Any, TypeVar

_Item = TypeVar("_Item")
_Result = TypeVar("_Result")
_inherited: list[Callable[[int], Any]] = []


def cores() -> int:
    return len(os.sched_getaffinity(0)) if sys.platform == "linux" else 1


def each(work: Callable[[_Item], _Result], items: Sequence[_Item], jobs: int) -> list[_Result]:
    """Forked workers inherit the models and the data, so that only results are copied."""
    if min(jobs, len(items)) < 2 or sys.platform != "linux":
        return [work(item) for item in items]
    _inherited.append(lambda i: work(items[i]))
    try:
        with warnings.catch_warnings():
            # Python warns of other threads' locks, of which the workers take none.
            warnings.filterwarnings("ignore", ".*multi-threaded", DeprecationWarning)
            context = multiprocessing.get_context("fork")
            with ProcessPoolExecutor(min(jobs, len(items)), context) as pool:
                return list(pool.map(_work_on, range(len(items))))
    finally:
        _inherited.pop()


def _work_on(i: int) -> Any:
    return _inherited[-1](i)
