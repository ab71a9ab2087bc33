"""The twins that ``retrain`` simulates: the model as trained, and draws around the fitted unit."""

import math
from collections.abc import Mapping, Sequence
from itertools import starmap
from pathlib import Path
from typing import NamedTuple

import numpy as np

from gap_monitor.monitor.setup import Setup
from gap_monitor.signals.time import nanoseconds
from gap_monitor.tools.retrain.curriculum import load_curriculum
from gap_monitor.tools.stress.changes import StressChange, changed_robot
from gap_monitor.twin.calibration import Calibration
from gap_monitor.twin.parameters.adjusting import adjustable_robot, copy_robot
from gap_monitor.twin.parameters.parameter import Parameter, with_values
from gap_monitor.twin.parameters.registry import fit_parameters, stress_axes
from gap_monitor.twin.parameters.stress_axis import StressAxis
from gap_monitor.twin.physics import make_accurate
from gap_monitor.twin.robot import Robot
from gap_monitor.utils.errors import InputError, unknown
from gap_monitor.utils.jit import Floats

#: A stress case lies between these shares of the way along its axis, evenly on a log scale. The
#: axes end far beyond what a policy survives.
STRESS_SHARES = (0.02, 0.25)
#: A controller's readings are up to this share of its period old. A fit cannot see that, and in
#: closed loop it acts as a later command does.
MAX_READING_AGE = 0.25


class DrawnTwin(NamedTuple):
    robot: Robot
    #: (identified parameters,): where each lies in its widest range, from -1 to 1.
    parameters: Floats = np.zeros(0)
    changes: Sequence[StressChange] = ()  # ``robot`` has them already, except for sensor faults.


class FittedTwins:
    """Draws twins of the fitted unit. ``setup`` may be of the fitted config, or of the original."""

    def __init__(self, setup: Setup, fit: Calibration, ranges_path: Path) -> None:
        config = setup.config
        self._period = 1 / config.rate
        self._robot = robot = adjustable_robot(config, setup.robot)
        known = fit_parameters(config, robot, np.zeros(robot.model.nv), robot.layout.state)
        self._curriculum = load_curriculum(ranges_path)
        by_name = {parameter.name: parameter for parameter in known}
        for name in self._curriculum.parameters:
            if name not in by_name:
                raise InputError(f"{ranges_path}: {unknown('parameter', name, by_name)}")
        self._drawn = [by_name[name] for name in self._curriculum.parameters]
        self._limits = [p.minimum for p in self._drawn], [p.maximum for p in self._drawn]

        self._fit = fit
        self._is_fitted = bool(setup.robot.calibration and setup.robot.calibration.hash == fit.hash)
        estimates = {p: fit.estimates[p.name] for p in known if p.name in fit.estimates}
        #: The model that the fit started from, with the solver options of the user's file.
        self.as_trained = self._robot_with({p: e.before for p, e in estimates.items()})
        self._fitted = {p: e.value for p, e in estimates.items()}
        # A limit that lies below its own interval is one that the robot exceeded, so it has none.
        self._left_out = {p: math.inf for p, e in estimates.items() if e.value < e.low}
        identified = {name for name, estimate in fit.estimates.items() if estimate.identifiable}
        self._is_identified = np.array([p.name in identified for p in self._drawn], bool)
        self.identified_count = int(self._is_identified.sum())
        #: The axes of ``stress``, by cause. A cause has one for each of its places.
        self.stress_axes: dict[str, list[StressAxis]] = {}
        for axis in stress_axes(config, robot):
            self.stress_axes.setdefault(axis.cause, []).append(axis)

    def draw(
        self, rng: np.random.Generator, progress: float, timestep: float, cause: str = ""
    ) -> DrawnTwin:
        """A twin from the ranges of the curriculum at ``progress``, which runs from 0 to 1.

        It takes steps of at most ``timestep`` s. With a ``cause``, it has such a fault as well.
        """
        values = rng.uniform(*self._curriculum.at(progress)).clip(*self._limits)
        drawn = dict(zip(self._drawn, values.tolist(), strict=True))
        robot = self._robot_with(self._fitted | drawn | self._left_out)
        self._deploy(robot, rng, timestep)
        changes = [self._stress_change(rng, cause)] if cause else []
        if changes:
            robot = changed_robot(robot, changes, sibling=0)
        low, high = self._curriculum.at(1.0)
        places = (2 * values - low - high) / np.where(high > low, high - low, np.inf)
        return DrawnTwin(robot, places[self._is_identified], changes)

    def draw_as_trained(self, rng: np.random.Generator, timestep: float) -> DrawnTwin:
        """The model from before the fit, simulated and read as ``draw``'s twins are."""
        robot = copy_robot(self.as_trained)
        self._deploy(robot, rng, timestep)
        return DrawnTwin(robot)

    def _deploy(self, robot: Robot, rng: np.random.Generator, timestep: float) -> None:
        robot.command_delay += nanoseconds(rng.uniform(0, MAX_READING_AGE * self._period))
        make_accurate(robot.model, timestep)

    def _robot_with(self, values: Mapping[Parameter, float]) -> Robot:
        return with_values(self._robot, list(values), list(starmap(self._settable, values.items())))

    def _settable(self, parameter: Parameter, value: float) -> float:
        """A value of the fit's, as ``parameter`` takes it.

        Some parameters are a factor on the model's value, or an offset from it. A fitted config's
        model has the fitted factor in it already.
        """
        if self._is_fitted and (estimate := self._fit.estimates.get(parameter.name)):
            if parameter.is_logarithmic:
                value *= parameter.nominal / estimate.value
            else:
                value += parameter.nominal - estimate.value
        return value

    def _stress_change(self, rng: np.random.Generator, cause: str) -> StressChange:
        axes = self.stress_axes[cause]
        axis = axes[rng.integers(len(axes))]
        size = axis.size_at(math.exp(rng.uniform(*np.log(STRESS_SHARES))))
        return StressChange(axis, -size if axis.is_signed and rng.random() < 0.5 else size)
