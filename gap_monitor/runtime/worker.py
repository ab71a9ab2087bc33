"""The node's executor: slow jobs run in a process of their own, so that none delays a tick."""

import pickle
import threading
import time
from contextlib import suppress

from gap_monitor.checks.jobs import Job
from gap_monitor.checks.perception.watch import SensorBaselines
from gap_monitor.checks.worker import FAILURES, WorkerCondition, WorkerStatus
from gap_monitor.monitor.setup import Setup
from gap_monitor.runtime import pipe
from gap_monitor.runtime.job_queue import JobQueue, PendingJob
from gap_monitor.runtime.launching import EXIT_GRACE, WorkerProcess
from gap_monitor.runtime.sensor_link import SensorLink, SensorStart
from gap_monitor.runtime.watchdog import WATCH_PERIOD, Stall, Watchdog, activity_of
from gap_monitor.runtime.worker_process import SensorService, WorkerSetup
from gap_monitor.signals.frame import JobResult

#: The worker is far behind once a job has waited this many s for its result. That is several times
#: what a diagnosis takes, and longer than the window of data that it looks at.
FAR_BEHIND = 10.0
#: The waits, in s, before each replacement in a row of failures. They keep a worker that cannot
#: start from taking the CPU. The row ends with a worker that lives for ``STABLE_LIFE`` s.
RESTART_WAITS = (0.0, 1.0, 2.0, 4.0, 8.0)
STABLE_LIFE = 30.0


class Worker:
    """An ``Executor`` that runs jobs in a separate, low-priority process, and watches over it.

    A process that dies, hangs or starves is replaced, and its job runs again. Only threads talk to
    the process, so no method but ``close`` waits for it. With a ``sensor_service``, the process
    also watches the range sensors and cameras. Without one, the ``first`` process may be given.
    """

    def __init__(
        self,
        setup: Setup,
        sensor_service: SensorService | None = None,
        first: WorkerProcess | None = None,
    ) -> None:
        self._first = first
        baselines = SensorBaselines.stored(setup.sensor_baselines, is_resumed=setup.is_resumed)
        self.sensor_link = SensorLink(baselines) if sensor_service else None
        self._setup = pickle.dumps(WorkerSetup(setup.config, setup.robot, sensor_service))
        self._jobs = JobQueue()
        self._process_condition = WorkerCondition.STARTING
        self._reported: WorkerCondition | None = None
        self._closing = threading.Event()
        self._supervisor = threading.Thread(target=self._supervise, daemon=True)
        self._supervisor.start()

    @property
    def jobs_shed(self) -> int:
        return self._jobs.jobs_shed

    @property
    def condition(self) -> WorkerCondition:
        condition = self._process_condition
        if condition not in FAILURES and self._jobs.longest_wait() > FAR_BEHIND:
            return WorkerCondition.BEHIND
        return condition

    def submit(self, job: Job) -> None:
        self._jobs.add(job)

    def collect(self) -> tuple[JobResult, ...]:
        condition, results = self.condition, self._jobs.take_results()
        if condition is not self._reported:
            self._reported = condition
            results.append(WorkerStatus(condition))
        return tuple(results)

    def discard(self) -> None:
        self._jobs.clear()

    def close(self) -> None:
        self._closing.set()
        self._supervisor.join(2 * EXIT_GRACE)
        if self.sensor_link:
            self.sensor_link.close()

    def _supervise(self) -> None:
        """The thread's loop: start a process, watch it until it fails, and start the next."""
        failures = 0
        while True:
            started_at = time.monotonic()
            try:
                self._run_process()
            except OSError:  # The computer has no memory left for another process, for example.
                self._process_condition = WorkerCondition.DEAD
            failures = 0 if time.monotonic() - started_at > STABLE_LIFE else failures
            if self._closing.wait(RESTART_WAITS[min(failures, len(RESTART_WAITS) - 1)]):
                return
            failures += 1

    def _run_process(self) -> None:
        start = self.sensor_link.start() if self.sensor_link else None
        process, self._first = self._first, None
        process = process or WorkerProcess.spawned([start.descriptor] if start else [])
        dispatcher = _Dispatcher(process, self._setup, start, self._jobs)
        stall = None
        try:
            stall = self._watch(dispatcher)
        finally:
            dispatcher.end()
        if dispatcher.running:
            self._jobs.note_loss(dispatcher.running, has_overrun=stall is Stall.ENDLESS)

    def _watch(self, dispatcher: "_Dispatcher") -> Stall | None:
        """Keep the condition current until the process has to go. Returns its stall, if any."""
        watchdog, process = Watchdog(), dispatcher.process
        while not self._closing.wait(WATCH_PERIOD):
            if dispatcher.has_died:
                self._process_condition = WorkerCondition.DEAD
                return None
            beats, running = process.take_beats(), dispatcher.running
            stall = watchdog.look(
                beats, activity_of(process.pid), running.patience if running else 1
            )
            if stall:
                is_starved = stall is Stall.STARVED
                is_replacement = self._process_condition in FAILURES
                self._process_condition = (
                    WorkerCondition.STARVED if is_starved else WorkerCondition.HUNG
                )
                # If the replacement starves too, the computer is full and another would not help.
                if not (is_starved and is_replacement):
                    return stall
            elif beats and not self._jobs.has_lost_jobs:
                self._process_condition = WorkerCondition.WORKING
        return None


class _Dispatcher:
    """The thread that sends one worker process the queue's jobs."""

    def __init__(
        self, process: WorkerProcess, setup: bytes, start: SensorStart | None, jobs: JobQueue
    ) -> None:
        self.process = process
        self.running: PendingJob | None = None  # The job that was sent, and not yet answered.
        self._jobs, self._is_over = jobs, False
        self._thread = threading.Thread(target=self._dispatch, args=(setup, start), daemon=True)
        self._thread.start()

    @property
    def has_died(self) -> bool:
        return self.process.has_ended or not self._thread.is_alive()

    def end(self) -> None:
        self.process.end()
        self._is_over = True
        self._thread.join()
        self.process.close_pipes()

    def _dispatch(self, setup: bytes, start: SensorStart | None) -> None:
        """The thread's loop. It only waits on the queue and the pipe, so leaves the GIL alone."""
        connection = self.process.connection
        with suppress(OSError, EOFError):
            pipe.send(connection, (setup, start))
            pipe.receive(connection)
            while not self._is_over:
                if pending := self._jobs.next_job(WATCH_PERIOD):
                    self.running = pending
                    pipe.send(connection, pending.job)
                    self._jobs.finish(pending, pipe.receive(connection))
                    self.running = None
