"""A job, as the process that does it sees it."""

import ctypes
import os
import pickle
import re
import sys
import threading
import traceback
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import cache
from importlib import metadata
from pathlib import Path
from typing import Any, NamedTuple

from gap_monitor.utils.errors import InputError, one_line
from gap_monitor.version import __version__

#: Whether this process is working on another's job.
in_worker = False
#: Those on whose versions a result depends.
_LIBRARIES = ("mujoco", "numba", "numpy", "onnxruntime", "scipy")
#: The engine is not thread-safe, and its threads would only take turns anyway.
_one_at_a_time = threading.Lock()
_latest: dict[str, Callable[[Any], Any]] = {}


class Outcome(NamedTuple):
    value: Any = None
    error: Exception | None = None

    @classmethod
    def of(cls, work: Callable[[Any], Any], item: Any) -> "Outcome":
        try:
            return cls(work(item))
        except (InputError, OSError) as error:
            return cls(error=error)
        except Exception:
            return cls(error=RuntimeError(f"a job failed:\n{traceback.format_exc()}"))

    def result(self) -> Any:
        if self.error:
            raise self.error
        return self.value


class Order(NamedTuple):
    """What the jobs of one batch on a cluster have in common."""

    key: str
    folder: str  # From which relative paths are meant.
    work: bytes


@cache
def versions() -> dict[str, str]:
    found = {"gap_monitor": __version__, "Python": "{}.{}".format(*sys.version_info)}
    for name in _LIBRARIES:
        with suppress(metadata.PackageNotFoundError):
            found[name] = metadata.version(name)
    return found


def mismatch(who: str, name: str, theirs: str, ours: str) -> InputError:
    return InputError(
        f"{who} has {name} {theirs}, but this is {ours}. Install the same on all machines"
    )


def run(wanted: dict[str, str], order: tuple[str, str, bytes], item: bytes) -> bytes:
    """The task that a Dask worker gets. Only it opens the bytes, once its versions are right."""
    from distributed import get_worker

    def attempt(who: str) -> Any:
        for name, ours in wanted.items():
            if (theirs := versions().get(name, ours)) != ours:
                raise mismatch(who, name, theirs, ours)
        _no_thread_pools()
        try:
            if own.key not in _latest:
                _latest.clear()
                _latest[own.key] = pickle.loads(own.work)
            opened = pickle.loads(item)
        except (InputError, ImportError) as error:
            raise InputError(f"on {who}: {one_line(error)}") from None
        return _latest[own.key](opened)

    own = Order(*order)
    with _one_at_a_time, _working_in(own.folder):
        return pickle.dumps(Outcome.of(attempt, f"worker {get_worker().address}"))


@contextmanager
def _working_in(folder: str) -> Iterator[None]:
    """A worker needs the folder only for relative paths, whose absence is reported later."""
    global in_worker
    before, in_worker = os.getcwd(), True
    with suppress(OSError):
        os.chdir(folder)
    try:
        yield
    finally:
        in_worker = False
        os.chdir(before)


@cache
def _no_thread_pools() -> None:
    """A pool would spin on the other workers' cores, and change the order of sums.

    Dask has already loaded NumPy's OpenBLAS, for which the variable comes too late.
    """
    os.environ["OPENBLAS_NUM_THREADS"] = "1"
    with suppress(OSError):
        for path in set(re.findall(r"/.*openblas.*\.so.*", Path("/proc/self/maps").read_text())):
            library = ctypes.CDLL(path)
            for name in ("openblas_set_num_threads", "scipy_openblas_set_num_threads"):
                for suffix in ("", "64_"):
                    if limit := getattr(library, name + suffix, None):
                        limit(1)
