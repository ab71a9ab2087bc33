"""What the monitor says while its worker fails."""

from dataclasses import replace

import pytest

from gap_monitor.checks.dynamics.check import DynamicsCheck
from gap_monitor.checks.worker import FAILURES, WorkerCondition
from gap_monitor.io.sync.intake import Intake
from gap_monitor.monitor.builder import build_monitor
from gap_monitor.monitor.health import health_of
from gap_monitor.monitor.status import StatusLevel, statuses
from gap_monitor.recording.opening import open_logs
from gap_monitor.signals.requests import Pause, Relearn, RestoreAlerts
from rigs.leg import record
from rigs.worker import FakeWorker

pytestmark = pytest.mark.usefixtures("undiagnosed")


class Run:
    """The leg under a monitor with no baseline, whose worker does as it is told."""

    def __init__(self, rig):
        self.setup = setup = rig.setup()
        self.worker = FakeWorker(setup)
        self.monitor = build_monitor(setup, executor=self.worker, sensor_watch=None)
        log = open_logs([rig.log(record(12))], setup.config, self.monitor.layout)[0]
        self.frames, self.ticks = log.frames(), []

    def advance(self, seconds, condition, *requests):
        """Returns the state at the end, and the causes of the open alerts."""
        self.worker.condition = condition
        for _ in range(round(50 * seconds)):
            self.ticks.append(self.monitor.step(replace(next(self.frames), requests=requests)))
            requests = ()
        return health_of(self.monitor), [alert.cause for alert in self.monitor.alerts.open]


@pytest.mark.parametrize("condition", [WorkerCondition.DEAD, WorkerCondition.BEHIND])
def test_a_failing_worker_is_reported_until_it_works_and_a_replay_agrees(rig, condition):
    run = Run(rig)
    assert run.advance(1, WorkerCondition.WORKING) == ("learning", [])
    causes = ["worker_down"] if condition in FAILURES else []
    assert run.advance(7, condition) == ("limited", causes)
    intake = Intake(run.setup.config, run.monitor.layout)
    summary = statuses(run.monitor, intake, run.ticks[-1].frame)["summary"]
    assert (summary.level, "worker" in summary.message) == (StatusLevel.WARN, True)
    assert run.advance(3, WorkerCondition.WORKING) == ("healthy", [])

    replayed = build_monitor(run.setup, executor=None, sensor_watch=None)
    assert [replayed.step(tick.frame).alerts for tick in run.ticks] == [
        tick.alerts for tick in run.ticks
    ]


@pytest.mark.parametrize("condition", FAILURES)
def test_a_failure_is_reported_while_the_monitor_is_paused(rig, condition):
    assert Run(rig).advance(0.1, condition, Pause()) == ("paused", ["worker_down"])


def test_a_restored_alert_ends_only_once_the_new_worker_works(rig):
    before, after = Run(rig), Run(rig)
    before.advance(0.1, WorkerCondition.HUNG)
    restore = RestoreAlerts(before.monitor.alerts.to_restore())
    assert after.advance(2, WorkerCondition.STARTING, restore) == ("limited", ["worker_down"])
    assert after.advance(2, WorkerCondition.WORKING) == ("learning", [])


def test_a_fit_in_flight_does_not_survive_a_relearn(rig):
    run = Run(rig)
    run.advance(8, WorkerCondition.BEHIND)
    assert run.monitor.background.learning_progress == 1
    run.advance(0.1, WorkerCondition.BEHIND, Relearn())
    assert run.advance(1, WorkerCondition.WORKING) == ("learning", [])
    assert run.monitor.check(DynamicsCheck).baseline is None
