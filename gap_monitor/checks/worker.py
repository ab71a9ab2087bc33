"""The condition of the worker that runs the jobs, and what that means for the monitor's verdict."""

from dataclasses import dataclass

from gap_monitor.alerts.finding import Finding
from gap_monitor.checks.base import BlindSpot, CheckResult, Coverage
from gap_monitor.signals.frame import JobResult
from gap_monitor.utils.enums import StrEnum


class WorkerCondition(StrEnum):
    """``DEAD``, ``HUNG`` and ``STARVED`` last until a worker has shown that it works."""

    STARTING = "starting"  # The run's first worker has not answered yet.
    WORKING = "working"
    BEHIND = "behind"  # It works, but jobs wait long for their results.
    DEAD = "dead"
    HUNG = "hung"
    STARVED = "starved"


@dataclass(frozen=True)
class WorkerStatus(JobResult):
    """A change of the worker's condition. It travels in a frame, so that replays have it too."""

    condition: WorkerCondition


#: What the operator is told of each condition that raises an alert.
FAILURES = {
    WorkerCondition.DEAD: "has died",
    WorkerCondition.HUNG: "has hung",
    WorkerCondition.STARVED: "gets no CPU time",
}
_RULE, _WHERE = "worker_down", "monitor"
_REMEDY = "Free some memory and CPU on the robot's computer."
_JOBS = "learning and diagnosis"
_WORKING = CheckResult((), Coverage.of())


def judge_worker(condition: WorkerCondition) -> CheckResult:
    """The findings, blind spots and untested alerts that follow from the worker's condition."""
    if failure := FAILURES.get(condition):
        text = f"The monitor's worker {failure}; nothing is learned or diagnosed until it is back"
        blind_spot = BlindSpot(_JOBS, f"the worker {failure}", remedy=_REMEDY)
        return CheckResult([Finding(_RULE, _WHERE, text)], Coverage.of(blind_spots=[blind_spot]))
    if condition is WorkerCondition.BEHIND:
        blind_spot = BlindSpot(_JOBS, "the worker is far behind", remedy=_REMEDY)
        return CheckResult((), Coverage.of(blind_spots=[blind_spot]))
    if condition is WorkerCondition.STARTING:
        blind_spot = BlindSpot(_JOBS, "the worker is starting")
        return CheckResult((), Coverage.of(blind_spots=[blind_spot], untested=[(_RULE, _WHERE)]))
    return _WORKING
