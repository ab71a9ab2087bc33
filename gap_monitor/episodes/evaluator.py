"""The metrics of one side of an episode. The robot and the twin each have an evaluator."""

import math
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from gap_monitor.config.schema import Config
from gap_monitor.episodes import kernels
from gap_monitor.episodes.force_metrics import ForceMetrics, ForceMetricsState
from gap_monitor.episodes.outcome import EpisodeOutcome, OutcomeState
from gap_monitor.episodes.task import Task
from gap_monitor.episodes.user_metrics import UserMetrics
from gap_monitor.signals.layout import Layout
from gap_monitor.twin.robot import Robot
from gap_monitor.utils.history import History
from gap_monitor.utils.jit import Floats, Ints
from gap_monitor.utils.state import ComponentState

#: An actuator counts as saturated from this fraction of its limit. It is below 1 because a measured
#: effort is noisy, and seldom reads the limit itself.
SATURATED_SHARE = 0.98

#: For each error metric of the base, the vector signal that it is computed from.
_BASE_VECTORS = {
    "position_error": "base/position",
    "velocity_error": "base/linear_velocity",
    "turn_error": "base/angular_velocity",
}
#: The column index for a signal that does not exist. It selects the NaN at the end of each
#: ``signal_row``.
_ABSENT = -1
_NAN = np.array([np.nan])


def signal_row(state: Floats, command: Floats, goal: Floats) -> Floats:
    """One tick's signals of the robot or the twin, in the order of ``Task.names``, plus one NaN."""
    return np.concatenate((state, command, goal, _NAN))


@dataclass
class EvaluatorState(ComponentState):
    """The running totals of one side's metrics. ``kernels`` names the entries of each array."""

    joint_totals: Floats  # (NUM_JOINT_TOTALS,)
    base_totals: Floats  # (2, vectors of the base)
    saturation: Floats  # (2,)
    recent_actions: Floats  # (NUM_JERK_ROWS, commands)
    jerk_totals: Floats  # (NUM_JERK_TOTALS,)
    outcome: OutcomeState
    forces: ForceMetricsState | None


class Evaluator:
    """Accumulates the metrics of one side of an episode, the robot or the twin, tick by tick.

    The error of a position or a velocity is taken from its goal, or from its command if it has no
    goal. A joint's effort is the measured effort, or its torque command if effort is not measured.
    """

    def __init__(self, config: Config, robot: Robot, task: Task) -> None:
        layout = robot.layout
        index = {name: column for column, name in enumerate(task.names)}
        self._joint_columns = _joint_columns(layout, index)
        self._base_columns = _base_columns(layout, index)
        self._wraps = layout.joints_that_wrap()

        limits = _actuator_limits(config, robot)
        limited = [signal for signal in limits if signal in index]
        self._limited_columns = np.array([index[signal] for signal in limited], np.int64)
        ranges = np.array([limits[signal] for signal in limited], float).reshape(-1, 2)
        self._saturation_limits = SATURATED_SHARE * ranges.T

        self._action_columns = layout.columns("command", layout.actions)
        self._period = 1 / config.rate
        self.outcome = EpisodeOutcome(task)
        self.user_metrics = UserMetrics(task)
        self._forces = ForceMetrics(layout) if task.has_forces else None
        self.state = EvaluatorState(
            joint_totals=np.zeros(kernels.NUM_JOINT_TOTALS),
            base_totals=np.zeros((2, len(_BASE_VECTORS))),
            saturation=np.zeros(2),
            recent_actions=np.zeros((kernels.NUM_JERK_ROWS, len(layout.command))),
            jerk_totals=np.zeros(kernels.NUM_JERK_TOTALS),
            outcome=self.outcome.state,
            forces=self._forces.state if self._forces else None,
        )

    def start(self, case_id: str) -> None:
        state = self.state
        for totals in (state.joint_totals, state.base_totals, state.saturation, state.jerk_totals):
            totals.fill(0.0)
        self.outcome.start(case_id)
        self.user_metrics.start()
        if self._forces:
            self._forces.start()

    def step(self, seconds: float, row: Floats, real_row: Floats) -> None:
        """Add a tick of ``seconds`` to the totals, from this side's ``row``.

        Signals that the robot's ``real_row`` lacks are ignored, so that the twin's perfect
        knowledge does not show up as a gap. Both rows are from ``signal_row``.
        """
        state = self.state
        row = kernels.add_tick(
            seconds,
            row,
            real_row,
            self._joint_columns,
            self._wraps,
            self._base_columns,
            state.joint_totals,
            state.base_totals,
        )
        kernels.add_saturation(
            seconds, row, self._limited_columns, self._saturation_limits, state.saturation
        )
        self.outcome.step(seconds, row)
        self.user_metrics.step(seconds, row)
        if self._forces:
            self._forces.step(seconds, row)

    def add_commands(self, time: int, sent: History) -> None:
        """Add the commands sent since the last call, up to ``time`` in ns, to ``action_jerk``.

        The first call of an episode takes only the newest of them.
        """
        state = self.state
        end = sent.index_at(time) + 1
        first = 0 if state.jerk_totals[kernels.ACTION_COUNT] else max(0, end - 1)
        kernels.add_jerk(
            time,
            sent.times[first:end],
            sent.rows[first:end],
            self._action_columns,
            self._period,
            state.recent_actions,
            state.jerk_totals,
        )

    def results(self) -> dict[str, float]:
        """The episode's metrics. A metric whose signals were not measured is absent, never zero."""
        state = self.state
        metrics = self.outcome.results() | self.user_metrics.results()
        metrics |= self._forces.results() if self._forces else {}
        metrics |= _joint_metrics(state.joint_totals.tolist())
        for name, (squares, seconds) in zip(_BASE_VECTORS, state.base_totals.T, strict=True):
            if seconds:
                metrics[name] = math.sqrt(squares / seconds)
        saturated_seconds, seconds = state.saturation.tolist()
        if seconds:
            metrics["saturation_share"] = saturated_seconds / seconds
        jerk_count = state.jerk_totals[kernels.ACTION_COUNT] - kernels.JERK_ORDER
        if jerk_count > 0:
            metrics["action_jerk"] = math.sqrt(state.jerk_totals[kernels.JERK_SQUARES] / jerk_count)
        return {name: value for name, value in metrics.items() if math.isfinite(value)}


def _joint_metrics(totals: list[float]) -> dict[str, float]:
    metrics = {}
    if totals[kernels.ERROR_SECONDS]:
        mean_square = totals[kernels.ERROR_SQUARES] / totals[kernels.ERROR_SECONDS]
        metrics["tracking_error"] = math.sqrt(mean_square)
        metrics["final_error"] = totals[kernels.LAST_ERROR]
    if totals[kernels.ENERGY_SECONDS]:
        metrics["energy"] = totals[kernels.ENERGY]
    if totals[kernels.EFFORT_SECONDS]:
        metrics["peak_effort"] = totals[kernels.PEAK_EFFORT]
    if totals[kernels.SPEED_SECONDS]:
        metrics["peak_speed"] = totals[kernels.PEAK_SPEED]
    return metrics


def _joint_columns(layout: Layout, index: Mapping[str, int]) -> Ints:
    """The row's columns for each joint's position, velocity, effort and reference position.

    The shape is (2, NUM_JOINT_ROWS, joints): the preferred columns, and then the fallback columns.
    """

    def columns(quantity: str, group: str = "") -> list[int]:
        return [index.get(f"{group}{joint}/{quantity}", _ABSENT) for joint in layout.joints]

    motion = [columns("position"), columns("velocity")]
    preferred = [*motion, columns("effort"), columns("position", "goal.")]
    fallback = [*motion, columns("effort", "command."), columns("position", "command.")]
    return np.array([preferred, fallback], np.int64)


def _base_columns(layout: Layout, index: Mapping[str, int]) -> Ints:
    """Shape (2, vectors, 3): the columns of the measured vectors, and of their references."""

    def columns(vector: str, group: str = "") -> list[int]:
        # References are in the body frame, so a velocity that is measured in the world frame has
        # none to be compared with.
        if vector in layout.world:
            return [_ABSENT] * 3
        return [index.get(f"{group}{vector}_{axis}", _ABSENT) for axis in "xyz"]

    def reference(vector: str) -> list[int]:
        goal = columns(vector, "goal.")
        has_goal = any(column != _ABSENT for column in goal)
        return goal if has_goal else columns(vector, "command.")

    measured = [columns(vector) for vector in _BASE_VECTORS.values()]
    references = [reference(vector) for vector in _BASE_VECTORS.values()]
    return np.array([measured, references], np.int64)


def _actuator_limits(config: Config, robot: Robot) -> dict[str, tuple[float, float]]:
    """The (low, high) actuator limits of each effort or throttle signal.

    Grippers are left out, because a gripper is meant to reach its force limit.
    """
    servos, model = robot.actuation.joints, robot.model
    throttles = [action for action in robot.layout.actions if "/throttle" in action]
    limits = {f"command.{throttle}": (-math.inf, 1.0) for throttle in throttles}
    for action, actuator in zip(servos.actions, servos.ids, strict=True):
        joint = action.rpartition("/")[0]
        if model.actuator_forcelimited[actuator] and joint not in config.grippers:
            low, high = model.actuator_forcerange[actuator]
            limits[f"{joint}/effort"] = low, high
            if action.endswith("/effort"):
                limits[f"command.{action}"] = low, high
    return limits
