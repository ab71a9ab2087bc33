"""One evaluator, of which each side of an episode has a copy."""

import math

import numpy as np

from gap_monitor.config.schema import Config
from gap_monitor.episodes import kernels as metrics
from gap_monitor.episodes.outcome import Outcome
from gap_monitor.episodes.task import Task
from gap_monitor.episodes.user_metrics import OwnMetrics
from gap_monitor.twin.robot import Robot
from gap_monitor.utils.history import History
from gap_monitor.utils.jit import Floats
from gap_monitor.utils.state import Stateful

_OF_BASE = {
    "position_error": "base/position",
    "velocity_error": "base/linear_velocity",
    "turn_error": "base/angular_velocity",
}
SATURATED = 0.98
_LACKING = np.array([np.nan])


def row_of(state: Floats, command: Floats, goal: Floats) -> Floats:
    """A side's signals in the order of ``Task.names``, and a NaN for those that it lacks."""
    return np.concatenate((state, command, goal, _LACKING))


class Evaluator(Stateful):
    """The reference of a position or a velocity is its goal, or else its command.

    A joint's effort is the measured one, or else its torque command.
    """

    MEMORY = ("_totals", "_base_totals", "_saturation", "_actions", "_clock", "outcome")

    def __init__(self, config: Config, robot: Robot, task: Task) -> None:
        layout, index = robot.layout, {name: i for i, name in enumerate(task.names)}

        def of_joints(prefix: str, quantity: str) -> list[int]:
            return [index.get(f"{prefix}{joint}/{quantity}", -1) for joint in layout.joints]

        measured = [of_joints("", q) for q in ("position", "velocity", "effort")]
        first = [*measured, of_joints("goal.", "position")]
        commanded = [of_joints("command.", q) for q in ("effort", "position")]
        self._joints = np.array([first, [*measured[:2], *commanded]], np.int64)
        self._totals = np.zeros(metrics.TOTALS)
        self._wraps = np.array([f"{j}/position" in layout.continuous for j in layout.joints], bool)

        def of_base(prefix: str) -> list[list[int]]:
            # A reference is along the body, so a velocity along the world has none.
            names = ["" if name in layout.world else name for name in _OF_BASE.values()]
            return [[index.get(f"{prefix}{name}_{axis}", -1) for axis in "xyz"] for name in names]

        goal, command = np.array(of_base("goal.")), np.array(of_base("command."))
        reference = np.where((goal >= 0).any(axis=1, keepdims=True), goal, command)
        self._base = np.array([of_base(""), reference])
        self._base_totals = np.zeros((2, len(_OF_BASE)))

        limits = {name: own for name, own in _limits(config, robot).items() if name in index}
        self._limited = np.array([index[name] for name in limits], np.int64)
        self._limits = SATURATED * np.array([*limits.values()], float).reshape(-1, 2).T
        self._saturation = np.zeros(2)
        self._decided, self._period = layout.columns("command", layout.actions), 1 / config.rate
        self._actions, self._clock = np.zeros((4, len(layout.command))), np.zeros(metrics.CLOCK)
        self.outcome, self.own = Outcome(task), OwnMetrics(task)

    def start(self, case: str) -> None:
        self._totals[:] = self._base_totals[:] = self._saturation[:] = self._clock[:] = 0.0
        self.outcome.start(case)
        self.own.start()

    def step(self, seconds: float, row: Floats, like: Floats) -> None:
        """Add one tick, with only the signals that ``like``, the robot's row, has too.

        So the twin's perfect knowledge does not show up as a gap.
        """
        columns = self._joints, self._wraps, self._base
        row = metrics.score(seconds, row, like, *columns, self._totals, self._base_totals)
        metrics.saturate(seconds, row, self._limited, self._limits, self._saturation)
        self.outcome.step(seconds, row)
        self.own.step(seconds, row)

    def follow(self, time: int, sent: History) -> None:
        """Take in the commands that were decided since the last call, or else the newest."""
        new = slice(None if self._clock[metrics.STEPS] else -1, None)
        memory = self._period, self._actions, self._clock
        metrics.jerk(time, sent.times[new], sent.rows[new], self._decided, *memory)

    def results(self) -> dict[str, float]:
        """The metrics that the sensors could give. The others are absent, never zero."""
        totals = self._totals.tolist()
        found = self.outcome.results() | self.own.results()
        if totals[metrics.ERROR_SECONDS]:
            mean_square = totals[metrics.ERROR_SQUARES] / totals[metrics.ERROR_SECONDS]
            found["tracking_error"] = math.sqrt(mean_square)
            found["final_error"] = totals[metrics.LAST_ERROR]
        if totals[metrics.ENERGY_SECONDS]:
            found["energy"] = totals[metrics.ENERGY]
        if totals[metrics.EFFORT_SECONDS]:
            found["peak_effort"] = totals[metrics.PEAK_EFFORT]
        if totals[metrics.SPEED_SECONDS]:
            found["peak_speed"] = totals[metrics.PEAK_SPEED]
        for name, (squares, seconds) in zip(_OF_BASE, self._base_totals.T, strict=True):
            if seconds:
                found[name] = math.sqrt(squares / seconds)
        if self._saturation[1]:
            found["saturation_share"] = float(self._saturation[0] / self._saturation[1])
        if (steps := self._clock[metrics.STEPS] - 3) > 0:
            found["action_jerk"] = math.sqrt(self._clock[metrics.JERK_SQUARES] / steps)
        return {name: value for name, value in found.items() if math.isfinite(value)}


def _limits(config: Config, robot: Robot) -> dict[str, tuple[float, float]]:
    """By signal, what its actuator can give. A gripper is meant to reach that, so has none."""
    servos, model = robot.actuation.joints, robot.model
    found = {f"command.{n}": (-math.inf, 1.0) for n in robot.layout.actions if "/throttle" in n}
    for action, a in zip(servos.actions, servos.ids, strict=True):
        joint = action.rpartition("/")[0]
        if model.actuator_forcelimited[a] and joint not in config.grippers:
            found[f"{joint}/effort"] = tuple(model.actuator_forcerange[a])
            if action.endswith("/effort"):
                found[f"command.{action}"] = found[f"{joint}/effort"]
    return found
