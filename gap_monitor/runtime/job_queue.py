"""The jobs that the worker has yet to finish. The tick and the worker's threads share them."""

import threading
import time
from dataclasses import dataclass, field

from gap_monitor.checks.jobs import Job
from gap_monitor.signals.frame import JobResult

#: The most jobs that may wait behind the running one. Behind more, a job's data would be too old to
#: be useful.
MAX_QUEUED = 4
#: A job that this many workers have failed on is taken to be the cause of that.
MAX_ATTEMPTS = 3
#: The factor on the CPU time that a kind of job is allowed, each time that one has overrun it.
PATIENCE_GROWTH = 4


@dataclass(eq=False)
class PendingJob:
    job: Job
    patience: int  # A factor on the CPU time that the job may take before it counts as hung.
    submitted_at: float = field(default_factory=time.monotonic)
    losses: int = 0  # How many workers have failed while they ran it.


def _rank(pending: PendingJob) -> tuple[bool, bool]:
    return pending.losses >= MAX_ATTEMPTS, pending.job.may_be_shed


class JobQueue:
    """Keeps each job until its result is there, so that a failed worker loses none.

    The lock is held only while lists change, so no call from the tick waits for the worker.
    """

    def __init__(self) -> None:
        self.jobs_shed = 0
        self._changed = threading.Condition()
        self._pending: list[PendingJob] = []
        self._results: list[JobResult] = []
        #: By kind of job, the patience that was needed to finish one on this computer.
        self._patience: dict[type, int] = {}

    def add(self, job: Job) -> None:
        """Queue a job. One that may not be shed replaces any lost job of its kind."""
        with self._changed:
            if job.may_be_shed and len(self._pending) > MAX_QUEUED:
                self.jobs_shed += 1
                return
            if not job.may_be_shed:
                self._pending = [
                    old
                    for old in self._pending
                    if type(old.job) is not type(job) or old.losses < MAX_ATTEMPTS
                ]
            self._pending.append(PendingJob(job, self._patience.get(type(job), 1)))
            self._changed.notify()

    def next_job(self, timeout: float) -> PendingJob | None:
        """The job to run now, or None if there is none within ``timeout`` s. It stays queued.

        Jobs that may not be shed go first, unless they keep failing.
        """
        with self._changed:
            self._changed.wait_for(lambda: self._pending, timeout)
            return min(self._pending, key=_rank, default=None)

    def finish(self, pending: PendingJob, result: JobResult) -> None:
        with self._changed:
            self._patience[type(pending.job)] = pending.patience
            if pending in self._pending:
                self._pending.remove(pending)
                self._results.append(result)

    def note_loss(self, pending: PendingJob, *, has_overrun: bool) -> None:
        """Note that a worker failed while it ran this job, which will therefore run again.

        After ``MAX_ATTEMPTS`` the job is dropped if it may be shed, and otherwise goes last.
        """
        with self._changed:
            pending.losses += 1
            pending.patience *= PATIENCE_GROWTH if has_overrun else 1
            is_given_up = pending.job.may_be_shed and pending.losses >= MAX_ATTEMPTS
            if is_given_up and pending in self._pending:
                self._pending.remove(pending)
                self.jobs_shed += 1

    def take_results(self) -> list[JobResult]:
        with self._changed:
            results, self._results = self._results, []
        return results

    def clear(self) -> None:
        """Forget all jobs and results, those of a job that is running too."""
        with self._changed:
            self._pending, self._results = [], []

    @property
    def has_lost_jobs(self) -> bool:
        with self._changed:
            return any(pending.losses for pending in self._pending)

    def longest_wait(self) -> float:
        """How long the oldest unfinished job has waited, in s."""
        now = time.monotonic()
        with self._changed:
            return max((now - pending.submitted_at for pending in self._pending), default=0.0)
