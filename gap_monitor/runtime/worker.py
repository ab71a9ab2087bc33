"""The node's executor: slow jobs run in a process of their own, so that none delays a tick."""

import multiprocessing
import queue
import subprocess
import sys
import threading
import time
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from gap_monitor.checks.jobs import Job
from gap_monitor.monitor.setup import Setup
from gap_monitor.runtime import pipe
from gap_monitor.runtime.sensor_link import SensorLink, socket_pair
from gap_monitor.runtime.worker_process import SensorService, WorkerSetup
from gap_monitor.signals.frame import JobResult

#: The most jobs that may wait in the queue. Behind more, a job's data would be too old to be
#: useful.
MAX_QUEUED = 4
NICENESS = 10
#: Seconds between checks that the worker process is alive, and the wait before replacing a dead
#: one.
WATCH_PERIOD = 1.0
#: Seconds that a stopping worker is given to end its job, and then to leave the ROS graph.
JOB_GRACE = 2.0
EXIT_GRACE = 1.0
#: The worker's start-up code. ``multiprocessing`` is not used to start it, because that would
#: import the node's own modules in the worker, for 100 MB more. Setting ``sys.path[0]`` makes the
#: worker import the node's copy of this package, never one in the working directory.
_ENTRY = (
    f"import os, sys; os.nice({NICENESS}); sys.path[0] = sys.argv[1]; "
    "from gap_monitor.runtime.worker_process import serve; serve(int(sys.argv[2]))"
)


class Worker:
    """An ``Executor`` that runs jobs in a separate, low-priority process.

    A job is dropped if the queue is full and the job ``may_be_shed``, or if it kills the process
    twice. With a ``sensor_service``, the process also watches the range sensors and cameras.
    """

    def __init__(self, setup: Setup, sensor_service: SensorService | None = None) -> None:
        self.jobs_shed = 0
        #: The sensor baselines that each new worker process starts from. The node adds baselines
        #: here as they are learned.
        self.sensor_baselines = dict(setup.sensor_baselines)
        self._setup, self._sensor_service = setup, sensor_service
        self._sockets = socket_pair() if sensor_service else None  # The node's end, the worker's.
        self._jobs: queue.SimpleQueue[Job | None] = queue.SimpleQueue()  # None ends the thread.
        self._results: deque[JobResult] = deque()
        self._is_closed = False
        self._start_process()
        self._thread = threading.Thread(target=self._dispatch, daemon=True)
        self._thread.start()

    def submit(self, job: Job) -> None:
        if job.may_be_shed and self._jobs.qsize() >= MAX_QUEUED:
            self.jobs_shed += 1
        else:
            self._jobs.put(job)

    def collect(self) -> tuple[JobResult, ...]:
        return tuple(self._results.popleft() for _ in range(len(self._results)))

    def sensor_link(self, clock_offset: Callable[[], int]) -> SensorLink | None:
        """The node's end of the link to the worker's sensor watcher; None with no such service.

        ``clock_offset`` gives the robot's clock minus this computer's, in ns.
        """
        return SensorLink(self._sockets[0], clock_offset) if self._sockets else None

    def close(self) -> None:
        self._is_closed = True
        self._jobs.put(None)
        self._process.terminate()
        self._thread.join(JOB_GRACE)
        with suppress(subprocess.TimeoutExpired):
            self._process.wait(EXIT_GRACE)
        self._process.kill()
        self._thread.join()
        self._stop_process()
        for end in self._sockets or ():
            end.close()

    def _start_process(self) -> None:
        """Start the worker process in a session of its own, so that Ctrl-C does not reach it.

        The process exits when its connection closes.
        """
        self._connection, their_end = multiprocessing.Pipe()
        package_parent = Path(__file__).parents[2]
        with their_end:
            link = [self._sockets[1].fileno()] if self._sockets else []
            self._process = subprocess.Popen(
                [sys.executable, "-c", _ENTRY, str(package_parent), str(their_end.fileno())],
                stdin=subprocess.DEVNULL,
                stdout=subprocess.DEVNULL,
                start_new_session=True,
                pass_fds=[their_end.fileno(), *link],
            )

    def _stop_process(self) -> None:
        self._process.kill()
        self._process.wait()
        self._connection.close()

    def _send_setup(self) -> None:
        setup = WorkerSetup(
            config=self._setup.config,
            description=self._setup.robot.description,
            sensor_service=self._sensor_service,
            sensor_baselines=self.sensor_baselines,
            sensor_link=self._sockets[1].fileno() if self._sockets else -1,
        )
        with suppress(OSError):  # A process that is already dead is noticed at the next job.
            pipe.send(self._connection, setup)

    def _replace_process(self) -> None:
        if not self._is_closed:
            self._stop_process()
            self._start_process()
            self._send_setup()

    def _dispatch(self) -> None:
        """The thread's loop: send each queued job to the worker process, and store its result.

        The thread only waits on the queue and the pipe, so it leaves the GIL to the tick.
        """
        self._send_setup()
        while (job := self._next_job()) and not self._is_closed:
            # Try twice: the process may have been killed from outside, and not by this job.
            if not (self._attempt(job) or self._attempt(job)):
                self.jobs_shed += 1

    def _next_job(self) -> Job | None:
        """Wait for the next job; None means stop.

        If the worker also watches sensors, a dead worker process is replaced during the wait.
        """
        while True:
            with suppress(queue.Empty):
                return self._jobs.get(timeout=WATCH_PERIOD if self._sockets else None)
            if self._process.poll() is not None:
                time.sleep(WATCH_PERIOD)
                self._replace_process()

    def _attempt(self, job: Job) -> bool:
        try:
            pipe.send(self._connection, job)
            self._results.append(pipe.receive(self._connection))
        except (OSError, EOFError):
            self._replace_process()
            return False
        return True
