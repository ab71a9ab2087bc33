"""The diagnosis's jobs. Each is a pure function of its fields."""

from dataclasses import dataclass, replace
from typing import ClassVar

import numpy as np

from gap_monitor.checks.dynamics.baseline import Baseline
from gap_monitor.checks.results import ChangeExplained, Diagnosis, StandingGapsFound
from gap_monitor.config.schema import Config
from gap_monitor.diagnosis.explain import explain_change
from gap_monitor.diagnosis.standing_gaps import find_standing_gaps
from gap_monitor.twin.parameters.scenario import Window
from gap_monitor.twin.physics import DivergedError
from gap_monitor.twin.robot import Robot

#: The errors of a window that cannot be fitted. The job then reports nothing new, since the live
#: twin reports a divergence itself.
_UNFITTABLE = (DivergedError, np.linalg.LinAlgError)


@dataclass(frozen=True, kw_only=True)
class FindStandingGapsJob:
    """The job that finds how the robot differs from the model as trained."""

    may_be_shed: ClassVar[bool] = True

    window: Window
    long_window: Window
    known_gaps: tuple[Diagnosis, ...]
    is_before_fall: bool = False

    def run(self, config: Config, robot: Robot) -> StandingGapsFound:
        try:
            gaps = find_standing_gaps(config, robot, self.window, self.long_window, self.known_gaps)
        except _UNFITTABLE:
            gaps = list(self.known_gaps)
        return StandingGapsFound(tuple(gaps), self.is_before_fall)


@dataclass(frozen=True)
class RecallStandingGapsJob:
    """Reports the standing gaps of a baseline. As a job's result, they get into the replay."""

    may_be_shed: ClassVar[bool] = False

    gaps: tuple[Diagnosis, ...]

    def run(self, config: Config, robot: Robot) -> StandingGapsFound:
        return StandingGapsFound(tuple(replace(gap, is_known=True) for gap in self.gaps))


@dataclass(frozen=True, kw_only=True)
class ExplainChangeJob:
    """The job that finds why the residuals have left the baseline."""

    may_be_shed: ClassVar[bool] = True

    alert_id: int
    window: Window
    baseline: Baseline
    is_over: bool  # The change has already passed.
    begun_by: int = 0  # ns. The data before may be healthy.
    is_from_start: bool = False  # The change may have been there since the run began.
    incumbent: Diagnosis | None = None  # A cause of which an earlier job has made sure.

    def run(self, config: Config, robot: Robot) -> ChangeExplained:
        try:
            diagnoses = explain_change(
                config,
                robot,
                self.window,
                self.baseline,
                is_over=self.is_over,
                begun_by=self.begun_by,
                is_from_start=self.is_from_start,
                incumbent=self.incumbent,
            )
        except _UNFITTABLE:
            diagnoses = []
        return ChangeExplained(self.alert_id, tuple(diagnoses))
