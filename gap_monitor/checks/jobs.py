"""Work that is too slow for the tick, and the executors that run it."""

from collections.abc import Callable
from contextvars import ContextVar
from typing import ClassVar, Protocol

from gap_monitor.config.schema import Config
from gap_monitor.signals.frame import JobResult
from gap_monitor.twin.robot import Robot

#: What ``note_progress`` calls. The worker process sets it to its heartbeat.
on_progress: ContextVar[Callable[[], None]] = ContextVar("on_progress", default=lambda: None)


def note_progress() -> None:
    """A job calls this after each of its steps, so that a long job is not taken for a hung one."""
    on_progress.get()()


class Job(Protocol):
    """A dataclass that holds all its inputs, so that it can run later and in another process."""

    #: Whether an executor that is behind may drop it, because a later job will ask again.
    may_be_shed: ClassVar[bool]

    def run(self, config: Config, robot: Robot) -> JobResult:
        """A pure function: the same job gives the same result."""


class Executor(Protocol):
    """Runs jobs, sooner or later. No method waits for one, except in ``InlineExecutor``."""

    @property
    def jobs_shed(self) -> int: ...

    def submit(self, job: Job) -> None: ...

    def collect(self) -> tuple[JobResult, ...]:
        """The results that have come in since the last call, oldest first.

        An executor that can fail also gives a ``WorkerStatus`` whenever its condition changes.
        """

    def discard(self) -> None:
        """Forget every job that was submitted so far. None of their results will be collected."""


class InlineExecutor:
    """An executor for logs: it runs each job within ``submit``, in time for the next tick."""

    def __init__(self, config: Config, robot: Robot) -> None:
        self.jobs_shed = 0
        self._config, self._robot = config, robot
        self._results: list[JobResult] = []

    def submit(self, job: Job) -> None:
        self._results.append(job.run(self._config, self._robot))

    def collect(self) -> tuple[JobResult, ...]:
        results, self._results = tuple(self._results), []
        return results

    def discard(self) -> None:
        self._results.clear()
