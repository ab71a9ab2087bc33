"""Jobs on a Dask cluster.

Dask schedules the jobs, and runs those of a dead worker again. This adds what ``docs/cluster.md``
promises and neither Dask nor joblib's backend for it does: refusing workers of another version,
giving up on a cluster that is silent or empty, and one message for each failure.
"""

import io
import logging
import os
import pickle
import pkgutil
import threading
import time
import uuid
import warnings
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import CancelledError, Future, wait
from contextlib import contextmanager, suppress
from typing import Any

from gap_monitor.tools.parallel import job
from gap_monitor.utils.errors import InputError, one_line
from gap_monitor.version import __version__

#: The timeout for the scheduler's answer, in s.
SCHEDULER_TIMEOUT = 5.0
#: How long to wait for the first worker, in s. It is short because a cluster that starts empty is
#: likely a mistake.
FIRST_WORKER_TIMEOUT = 5.0
#: How long to wait for a worker once the last has gone, in s, since one may be restarting.
REPLACEMENT_TIMEOUT = 60.0
#: The timeout for fetching a finished job's result, in s. The result may be large.
FETCH_TIMEOUT = 60.0
#: The interval, in s, between checks that a worker is left while a job runs.
JOB_POLL_INTERVAL = 2.0
#: The interval, in s, between checks for a worker that has joined.
WORKER_POLL_INTERVAL = 0.1

#: A hook like ``Pickler.reducer_override``. It returns how to rebuild a value that cannot be
#: pickled as it is, and for any other value it returns ``NotImplemented``.
Reducer = Callable[[Any], Any]


class Cluster:
    """A connection to a Dask cluster, made by ``connect``.

    At most ``max_jobs`` jobs are submitted at a time.
    """

    def __init__(self, client: Any, address: str, max_jobs: int | None, reducer: Reducer) -> None:
        self._client = client
        self._address = address
        self._max_jobs = max_jobs
        self._reducer = reducer
        with self._as_input_errors():
            workers = self._wait_for_workers(FIRST_WORKER_TIMEOUT)
            self._check_versions()
        self.worker_count = min(len(workers), max_jobs or len(workers))

    def __reduce__(self) -> tuple[Any, ...]:
        """Pickle as the integer 1, so that a cluster sent to a worker becomes ``jobs=1``."""
        return int, (1,)

    def imap(self, work: Callable[[Any], Any], items: Sequence[Any]) -> Iterator[Any]:
        batch_id = uuid.uuid4().hex
        # ``work`` is sent once, as a task's result. Data sent with Dask's ``scatter`` would be lost
        # if its worker died.
        shared_work = self._submit(bytes, _pickled(work, self._reducer), key=f"work-{batch_id}")
        shared_arguments = (job.versions(), batch_id, os.getcwd(), shared_work)
        with self._as_input_errors():
            workers = self._wait_for_workers(REPLACEMENT_TIMEOUT)
        futures = deque[Any]()
        try:
            for i, item in enumerate(items):
                if len(futures) == self._max_jobs:
                    yield self._result(futures.popleft())
                future = self._submit(
                    job.run_on_worker,
                    *shared_arguments,
                    _pickled(item, self._reducer),
                    key=f"job-{batch_id}-{i}",
                    priority=-i,
                    # Without this hint, Dask would start every job on the worker that holds
                    # ``shared_work``.
                    workers=[workers[i % len(workers)]],
                    allow_other_workers=True,
                )
                futures.append(future)
            while futures:
                yield self._result(futures.popleft())
        finally:
            for future in futures:
                future.release()

    def _submit(self, function: Callable[..., Any], *arguments: Any, **options: Any) -> Any:
        with self._as_input_errors(), warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Sending large graph")
            return self._client.submit(function, *arguments, **options)

    def _result(self, future: Any) -> Any:
        import distributed

        with self._as_input_errors():
            while True:
                try:
                    outcome = future.result(FETCH_TIMEOUT if future.done() else JOB_POLL_INTERVAL)
                    break
                except distributed.TimeoutError:
                    self._wait_for_workers(REPLACEMENT_TIMEOUT)
        return pickle.loads(outcome).unwrap()

    def _wait_for_workers(self, timeout: float) -> list[str]:
        """Wait up to ``timeout`` s for at least one worker, and return the workers' addresses."""
        deadline = time.monotonic() + timeout
        while not (workers := self._client.nthreads()):
            if time.monotonic() > deadline:
                raise InputError(
                    f"the scheduler at {self._address} has had no workers for {timeout:g} s. "
                    f"Start some: dask worker {self._address} --nworkers N --nthreads 1"
                )
            time.sleep(WORKER_POLL_INTERVAL)
        return sorted(workers)

    def _check_versions(self) -> None:
        """Raise if the scheduler or a worker lacks gap_monitor, or a worker has another version.

        The query uses only the standard library, so that it runs on a machine without this package.
        """
        query = (pkgutil.resolve_name, "gap_monitor.version:__version__")
        try:
            self._client.run_on_scheduler(*query)
        except ImportError:
            raise InputError(f"the scheduler at {self._address} lacks gap_monitor") from None
        for worker, answer in self._client.run(*query, on_error="return").items():
            if isinstance(answer, ImportError):
                raise InputError(f"worker {worker} lacks gap_monitor. Install {__version__} there")
            if isinstance(answer, str) and answer != __version__:
                raise job.version_mismatch(worker, "gap_monitor", answer, __version__)

    @contextmanager
    def _as_input_errors(self) -> Iterator[None]:
        from distributed import KilledWorker

        try:
            yield
        except InputError:
            raise
        except KilledWorker as error:
            raise InputError(
                f"several workers died on one job, last {error.last_worker.address}. "
                "See their logs, and their --memory-limit"
            ) from None
        except Exception as error:
            if isinstance(error, OSError | CancelledError) or self._client.status != "running":
                raise InputError(f"lost the scheduler at {self._address}") from None
            raise InputError(f"the cluster at {self._address} failed: {one_line(error)}") from None


def _pickled(value: Any, reducer: Reducer) -> bytes:
    import cloudpickle  # type: ignore[import-untyped, unused-ignore]

    class ReducingPickler(cloudpickle.Pickler):
        def reducer_override(self, part: Any) -> Any:
            reduced = reducer(part)
            return super().reducer_override(part) if reduced is NotImplemented else reduced

    file = io.BytesIO()
    ReducingPickler(file).dump(value)
    return file.getvalue()


@contextmanager
def connect(address: str, max_jobs: int | None, reducer: Reducer) -> Iterator[Cluster]:
    """Connect to the Dask scheduler at ``address``, and close the connection on exit."""
    try:
        import distributed
    except ImportError:
        raise InputError("--scheduler needs Dask: pip install 'gap_monitor[cluster]'") from None
    logging.getLogger("distributed").setLevel(logging.CRITICAL + 1)  # Each failure has one message.
    if not address.strip():
        raise InputError("--scheduler needs an address, such as tcp://HOST:8786")
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", distributed.versions.VersionMismatchWarning)
            client = _open_client(address)
    except Exception as error:  # A wrong address may raise anything.
        reason = "none answers there" if isinstance(error, OSError) else one_line(error)
        raise InputError(f"cannot reach a Dask scheduler at {address}: {reason}") from None
    try:
        yield Cluster(client, address, max_jobs, reducer)
    finally:
        with suppress(Exception):
            client.close(timeout=SCHEDULER_TIMEOUT)


def _open_client(address: str) -> Any:
    """Open a Dask ``Client``, with a timeout.

    It is opened in a thread, since Dask waits for ever on a port that accepts and then stays
    silent.
    """
    from distributed import Client

    client = Future[Any]()

    def open_in_thread() -> None:
        try:
            client.set_result(Client(address, timeout=SCHEDULER_TIMEOUT, set_as_default=False))
        except Exception as error:
            client.set_exception(error)

    threading.Thread(target=open_in_thread, daemon=True).start()
    if not wait([client], SCHEDULER_TIMEOUT + 1).done:
        raise TimeoutError
    return client.result()
