"""Jobs on a Dask cluster."""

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

#: s that the scheduler has to answer, the first worker to join, and one to replace the last.
ANSWER, FIRST_WORKER, NEXT_WORKER = 5.0, 5.0, 60.0
#: As ``__reduce__``, for what cannot be sent as it is; else ``NotImplemented``.
Reducer = Callable[[Any], Any]


class Cluster:
    """Made by ``connected``. ``most`` limits the jobs that are submitted at a time."""

    def __init__(self, client: Any, address: str, most: int | None, reducer: Reducer) -> None:
        self._client, self._address, self._most, self._reducer = client, address, most, reducer
        with self._reported():
            workers = len(self._workers(FIRST_WORKER))
            self._check_versions()
        #: How many jobs run at once.
        self.size = min(workers, most or workers)

    def __reduce__(self) -> tuple[Any, ...]:
        """Sent to a worker, it is one local job."""
        return int, (1,)

    def stream(self, work: Callable[[Any], Any], items: Sequence[Any]) -> Iterator[Any]:
        order = job.Order(uuid.uuid4().hex, os.getcwd(), self._packed(work))
        futures = deque[Any]()
        try:
            # Scattered data would die with its worker, whereas a task's result is made again.
            shared = self._submit(f"order-{order.key}", tuple, tuple(order))
            with self._reported():
                workers = self._workers(NEXT_WORKER)
            for i, item in enumerate(items):
                if len(futures) == self._most:
                    yield self._result(futures.popleft())
                # Left alone, Dask would start them all on the worker that has the order.
                place = {"workers": [workers[i % len(workers)]], "allow_other_workers": True}
                task = job.run, job.versions(), shared, self._packed(item)
                futures.append(self._submit(f"job-{order.key}-{i}", *task, priority=-i, **place))
            while futures:
                yield self._result(futures.popleft())
        finally:
            for future in futures:
                future.release()

    def _packed(self, value: Any) -> bytes:
        import cloudpickle  # type: ignore[import-untyped, unused-ignore]

        reducer, file = self._reducer, io.BytesIO()

        class Packer(cloudpickle.Pickler):
            def reducer_override(self, own: Any) -> Any:
                found = reducer(own)
                return super().reducer_override(own) if found is NotImplemented else found

        Packer(file).dump(value)
        return file.getvalue()

    def _submit(self, key: str, *task: Any, **options: Any) -> Any:
        with self._reported(), warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Sending large graph")
            return self._client.submit(*task, key=key, **options)

    def _result(self, future: Any) -> Any:
        from distributed import TimeoutError as NotYet

        with self._reported():
            while True:
                try:
                    packed = future.result(timeout=NEXT_WORKER if future.done() else 2)
                    break
                except NotYet:
                    self._workers(NEXT_WORKER)
        return pickle.loads(packed).result()

    def _workers(self, patience: float) -> list[str]:
        """Their addresses, once there are any."""
        end = time.monotonic() + patience
        while not (workers := self._client.nthreads()):
            if time.monotonic() > end:
                raise InputError(
                    f"the scheduler at {self._address} has had no workers for {patience:g} s. "
                    f"Start some: dask worker {self._address} --nworkers N --nthreads 1"
                )
            time.sleep(0.1)
        return sorted(workers)

    def _check_versions(self) -> None:
        """With the standard library alone, which even a machine without this package has."""
        question = pkgutil.resolve_name, "gap_monitor.version:__version__"
        try:
            self._client.run_on_scheduler(*question)
        except ImportError:
            raise InputError(f"the scheduler at {self._address} lacks gap_monitor") from None
        for address, found in self._client.run(*question, on_error="return").items():
            if isinstance(found, ImportError):
                raise InputError(f"worker {address} lacks gap_monitor. Install {__version__} there")
            if isinstance(found, str) and found != __version__:
                raise job.mismatch(f"worker {address}", "gap_monitor", found, __version__)

    @contextmanager
    def _reported(self) -> Iterator[None]:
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


@contextmanager
def connected(address: str, most: int | None, reducer: Reducer) -> Iterator[Cluster]:
    try:
        import distributed
    except ImportError:
        raise InputError("--scheduler needs Dask: pip install 'gap_monitor[cluster]'") from None
    logging.getLogger("distributed").setLevel(logging.CRITICAL + 1)  # Each failure has one message.
    if not address.strip():
        raise InputError("--scheduler needs an address, such as tcp://HOST:8786")
    client_due = Future[Any]()

    def connect() -> None:
        try:
            client_due.set_result(distributed.Client(address, timeout=ANSWER, set_as_default=False))
        except Exception as error:
            client_due.set_exception(error)

    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", distributed.versions.VersionMismatchWarning)
            # Dask waits for ever on a port that accepts and then stays silent.
            threading.Thread(target=connect, daemon=True).start()
            if not wait([client_due], ANSWER + 1).done:
                raise TimeoutError
        client = client_due.result()
    except Exception as error:  # A wrong address may raise anything.
        why = "none answers there" if isinstance(error, OSError) else one_line(error)
        raise InputError(f"cannot reach a Dask scheduler at {address}: {why}") from None
    try:
        yield Cluster(client, address, most, reducer)
    finally:
        with suppress(Exception):
            client.close(timeout=ANSWER)
