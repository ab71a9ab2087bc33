"""Work that is too slow for the tick, and the executors that run it."""

from typing import ClassVar, Protocol

from gap_monitor.config.schema import Config
from gap_monitor.signals.frame import JobResult
from gap_monitor.twin.robot import Robot


class Job(Protocol):
    """A dataclass that holds all its inputs, so that it can run later and in another process."""

    #: Whether an executor that is behind may drop it, because a later job will ask again.
    may_be_shed: ClassVar[bool]

    def run(self, config: Config, robot: Robot) -> JobResult:
        """A pure function: the same job gives the same result."""


class Executor(Protocol):
    """Runs jobs, sooner or later. Neither method waits for one, except in ``InlineExecutor``."""

    jobs_shed: int

    def submit(self, job: Job) -> None: ...

    def collect(self) -> tuple[JobResult, ...]:
        """The results that have come in since the last call, oldest first."""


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
