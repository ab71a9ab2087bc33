"""Submitting background jobs from the tick, and collecting their results."""

from dataclasses import replace

from gap_monitor.alerts.rules import ALL_RULES
from gap_monitor.checks.base import CheckInput
from gap_monitor.checks.dynamics.check import DynamicsCheck
from gap_monitor.checks.dynamics.learner import BaselineLearner
from gap_monitor.checks.jobs import Executor, Job
from gap_monitor.checks.perception.watch import SensorWatch
from gap_monitor.checks.results import ChangeExplained, SensorReport
from gap_monitor.config.schema import Config
from gap_monitor.diagnosis.scheduler import DiagnosisScheduler
from gap_monitor.monitor.alerting import Alerting
from gap_monitor.signals.frame import Frame, Series
from gap_monitor.signals.time import SECOND
from gap_monitor.twin.robot import Robot


class Background:
    """Schedules baseline learning and diagnosis on an executor.

    With no ``executor``, no job runs, and the results recorded in the frames are used instead. That
    is how a replay gives exactly the alerts of the live run.
    """

    def __init__(
        self,
        config: Config,
        robot: Robot,
        *,
        executor: Executor | None,
        learner: BaselineLearner,
        sensor_watch: SensorWatch | None,
    ) -> None:
        self._config, self._robot = config, robot
        self._executor, self._learner, self._sensor_watch = executor, learner, sensor_watch
        self.scheduler = DiagnosisScheduler(config, robot)
        self._was_unfit = False

    @property
    def jobs_shed(self) -> int:
        return self._executor.jobs_shed if self._executor else 0

    @property
    def learning_progress(self) -> float:
        """The share, 0 to 1, of the motion needed for the first baseline that is collected."""
        return min(1.0, self._learner.seconds_moving / self._config.detector.learning_time)

    def with_results(self, frame: Frame) -> Frame:
        """The frame, with the job results and sensor reports that arrived since the last frame."""
        results = frame.results
        if self._executor:
            # Jobs run here, so job results recorded in the frame are dropped. Recorded sensor
            # reports stay, since a replay file has no pictures or scans to judge again.
            recorded = [result for result in results if isinstance(result, SensorReport)]
            results = (*recorded, *self._executor.collect())
            for result in results:
                if isinstance(result, ChangeExplained):
                    self.scheduler.note_explanation(result)
        if self._sensor_watch:
            results += self._sensor_watch.collect()
        return replace(frame, results=results) if results or frame.results else frame

    def reset(self) -> None:
        self.scheduler.recent.interrupt()
        self._learner.interrupt()

    def relearn(self) -> None:
        """Start learning afresh. Jobs in flight rest on the old data, so their results are lost."""
        if self._executor:
            self._executor.discard()
        self._learner = BaselineLearner.beyond(self._config, self._robot)
        self.scheduler = DiagnosisScheduler(self._config, self._robot)

    def note_commands(self, commands: Series) -> None:
        self.scheduler.recent.note_commands(commands)
        self._learner.note_commands(commands)

    def step(self, inputs: CheckInput, alerting: Alerting, detector: DynamicsCheck) -> None:
        """Store this tick's data for later jobs, and submit the jobs that have become due.

        Call it only on ticks on which the twin ran.
        """
        if not self._executor:
            return
        self._diagnose(inputs, alerting, detector)
        frame, estimate = inputs.frame, inputs.twin.estimate
        is_ruled_out = alerting.state.is_health_ruled_out
        is_unfit = is_ruled_out or any(ALL_RULES[r].pauses_learning for r in alerting.manager.rules)
        if is_unfit and not self._was_unfit:
            self.submit(self._learner.take_back(frame.time))
        self._was_unfit = is_unfit
        # An alarm counts even if the change has no alert of its own.
        if is_unfit or detector.is_alarmed or detector.ground.is_uneven:
            self._learner.interrupt()
        else:
            self.submit(self._learner.add(frame, estimate))
        if not inputs.twin.prediction or is_ruled_out or detector.ground.is_uneven:
            return
        if (baseline := detector.baseline) and baseline.standing_gaps is not None:
            # Whatever else the robot has, it has as a change from that baseline.
            self.submit(self.scheduler.recall_job(baseline.standing_gaps))
        else:
            known, change = alerting.state.attribution.standing_gaps, alerting.manager.change
            self.submit(self.scheduler.search_job(frame.time / SECOND, estimate, change, known))

    def _diagnose(self, inputs: CheckInput, alerting: Alerting, detector: DynamicsCheck) -> None:
        scheduler, alerts = self.scheduler, alerting.manager
        if alerts.ruling_out_health:  # No hypothesis fits a fallen robot, or dead readings.
            if alerts.has_open("fall") and not (detector.baseline or alerts.change):
                known = alerting.state.attribution.standing_gaps
                self.submit(scheduler.post_mortem_job(inputs.frame.time / SECOND, known))
            scheduler.recent.interrupt()
            return
        scheduler.recent.note(inputs.frame, inputs.twin.estimate)
        if detector.is_alarmed and not detector.has_shown:  # There is nothing to diagnose yet.
            return
        if surge := detector.surge:
            scheduler.note_surge(surge.time / SECOND)
        job = scheduler.explain_job(
            inputs.frame.time / SECOND,
            alerts.change,
            detector.applicable_baseline,
            has_passed=detector.has_passed,
            is_gradual=detector.is_gradual,
        )
        self.submit(job)

    def submit(self, job: Job | None) -> None:
        if job and self._executor:
            self._executor.submit(job)
