"""The worker's side of a job. All but ``in_worker`` is used only with Dask."""

import os
import pickle
import sys
import threading
import traceback
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import cache, lru_cache
from importlib import metadata
from typing import Any

from gap_monitor.utils.errors import InputError, one_line
from gap_monitor.version import __version__

#: Whether this process is a worker that is running a job for another process.
in_worker = False

#: The libraries on whose versions a result depends.
_LIBRARIES = ("mujoco", "numba", "numpy", "onnxruntime", "scipy")
#: Serializes the jobs in a worker: the engine is not thread-safe, and its threads would only take
#: turns anyway.
_one_job_at_a_time = threading.Lock()


@dataclass(frozen=True)
class JobOutcome:
    """A job's return value, or the exception that it raised.

    The exception travels as a result, so that any error that Dask raises is the cluster's own.
    """

    value: Any = None
    error: Exception | None = None

    def unwrap(self) -> Any:
        if self.error:
            raise self.error
        return self.value


@cache
def versions() -> dict[str, str]:
    """The installed versions of gap_monitor, Python and ``_LIBRARIES``, by name."""
    installed = {"gap_monitor": __version__, "Python": "{}.{}".format(*sys.version_info)}
    for name in _LIBRARIES:
        with suppress(metadata.PackageNotFoundError):
            installed[name] = metadata.version(name)
    return installed


def version_mismatch(worker: str, name: str, theirs: str, ours: str) -> InputError:
    return InputError(
        f"worker {worker} has {name} {theirs}, but this is {ours}. Install the same on all machines"
    )


def run_on_worker(
    client_versions: dict[str, str], batch_id: str, folder: str, work: bytes, item: bytes
) -> bytes:
    """The task that a Dask worker gets. Returns a pickled ``JobOutcome``.

    ``work`` and ``item`` are unpickled only here, once the versions are known to be right.
    Relative paths are meant from ``folder``.
    """
    from distributed import get_worker

    worker = get_worker().address
    with _one_job_at_a_time, _working_in(folder):
        try:
            _check_versions(worker, client_versions)
            _limit_blas_to_one_thread()
            function, argument = _unpickle(worker, batch_id, work, item)
            outcome = JobOutcome(function(argument))
        except (InputError, OSError) as error:
            outcome = JobOutcome(error=error)
        except Exception:
            outcome = JobOutcome(error=RuntimeError(f"a job failed:\n{traceback.format_exc()}"))
        return pickle.dumps(outcome)


def _check_versions(worker: str, client_versions: dict[str, str]) -> None:
    for name, client_version in client_versions.items():
        worker_version = versions().get(name, client_version)
        if worker_version != client_version:
            raise version_mismatch(worker, name, worker_version, client_version)


def _unpickle(
    worker: str, batch_id: str, work: bytes, item: bytes
) -> tuple[Callable[[Any], Any], Any]:
    """Unpickle a job's function and argument. That opens the user's files, which may be missing."""
    try:
        return _unpickle_work(batch_id, work), pickle.loads(item)
    except (InputError, ImportError) as error:
        raise InputError(f"on worker {worker}: {one_line(error)}") from None


@lru_cache(maxsize=1)
def _unpickle_work(batch_id: str, work: bytes) -> Any:
    """Unpickle the job's function, once for each batch.

    ``batch_id`` is part of the cache key, because the files that the same bytes name may have
    changed by the next batch.
    """
    return pickle.loads(work)


@contextmanager
def _working_in(folder: str) -> Iterator[None]:
    """Work in ``folder``, with ``in_worker`` set, until the context exits.

    A missing folder is ignored: only relative paths need it, and a missing file is reported later.
    """
    global in_worker
    previous_folder = os.getcwd()
    with suppress(OSError):
        os.chdir(folder)
    in_worker = True
    try:
        yield
    finally:
        in_worker = False
        os.chdir(previous_folder)


@cache
def _limit_blas_to_one_thread() -> None:
    """Keep BLAS from spinning on the other workers' cores, and from changing the order of sums."""
    from threadpoolctl import threadpool_limits

    threadpool_limits(1, user_api="blas")  # For NumPy's OpenBLAS, which Dask has already loaded.
    os.environ["OPENBLAS_NUM_THREADS"] = "1"  # For SciPy's, which may be loaded later.
