"""Slow work: each job is a pure function of its arrays, and gives a verdict as JSON."""

import json
from typing import Any, NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from gap_monitor.config.schema import Config
from gap_monitor.diagnosis import baseline
from gap_monitor.diagnosis.audit import audit
from gap_monitor.diagnosis.explain import explain_change
from gap_monitor.diagnosis.healthy import Pace
from gap_monitor.diagnosis.learning import learn
from gap_monitor.diagnosis.window import Window
from gap_monitor.twin.physics import DivergedError
from gap_monitor.twin.robot import Robot

LEARN, EXPLAIN, AUDIT = "learn", "explain", "audit"


class Job(NamedTuple):
    about: dict[str, Any]  # JSON values, with the ``kind``.
    arrays: list[NDArray[Any]]  # The rows to learn from, or the fields of a window.


class Helper(Protocol):
    """Does jobs, sooner or later, or sheds them."""

    shed: int

    def submit(self, job: Job) -> None: ...

    def collect(self) -> tuple[str, ...]: ...


class Inline:
    """Has each verdict ready for the very next frame."""

    def __init__(self, config: Config, robot: Robot) -> None:
        self.shed = 0
        self._config, self._robot = config, robot
        self._done: list[str] = []

    def submit(self, job: Job) -> None:
        self._done.append(work(self._config, self._robot, job))

    def collect(self) -> tuple[str, ...]:
        done, self._done = tuple(self._done), []
        return done


def work(config: Config, robot: Robot, job: Job) -> str:
    about = job.about
    verdict = {"kind": about["kind"], "alert": about.get("alert")}
    if about["kind"] == LEARN:
        verdict["healthy"] = baseline.to_json(
            learn(np.array(job.arrays), Pace(config.rate), robot.dofs)
        )
        return json.dumps(verdict)
    window = Window(*job.arrays)
    try:
        if about["kind"] == AUDIT:
            verdict["causes"] = audit(config, robot, window, about["known"])
        else:
            healthy = baseline.from_json(about["healthy"], len(robot.kinds))
            verdict["causes"] = explain_change(
                config, robot, window, healthy, about["known"], over=about["over"]
            )
    except (DivergedError, np.linalg.LinAlgError):  # The live twin reports the first.
        verdict["causes"] = about["known"] if about["kind"] == AUDIT else []
    return json.dumps(verdict)
