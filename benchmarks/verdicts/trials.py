"""What a trial consists of. The monitor sees a run's frames, and never its truth."""

import math
from functools import partial
from pathlib import Path
from typing import NamedTuple

from gap_monitor.recording.opening import open_log


class Truth(NamedTuple):
    """A fault that a run really has. Times are in s from the run's start."""

    cause: str
    start: float = 0.0
    end: float = math.inf
    where: str = ""  # Empty if the place is not judged.
    size: float | None = None  # In the unit of the alert's estimate. None if it is not judged.
    #: Other causes that are no mistake here, such as the fall that follows a slip.
    also: tuple[str, ...] = ()


class Recorded(NamedTuple):
    """A log, with a fault planted by ``edit``, which takes the setup and the frames."""

    path: Path
    edit: partial | None = None

    @property
    def name(self):
        return f"{self.path.stem}, planted {self.edit.args}" if self.edit else self.path.stem

    def frames(self, setup):
        frames = open_log(self.path, setup.config, setup.robot.layout).frames()
        return self.edit(setup, list(frames)) if self.edit else frames


class Run(NamedTuple):
    source: Recorded  # Or anything else with a ``name`` and ``frames``.
    truths: tuple[Truth, ...] = ()


class Trial(NamedTuple):
    """Runs that are judged against one baseline, which is learned from other runs."""

    robot: str
    config: Path
    baseline: tuple[Recorded, ...]  # With none, the monitor learns from each run's start.
    runs: tuple[Run, ...]
    overrides: tuple[str, ...] = ()
    #: Causes of standing gaps that the robot really has, so that their alerts are not false.
    standing: tuple[str, ...] = ()
