"""Errors of the inverse dynamics, for an arm under torque commands.

A logged torque is noisy, and answers the very disturbances that the twin lacks. Simulated forward,
more inertia would then shrink every error, however untrue it is. The measured motion is far more
exact, so here it is taken as given, and the error is in the torque that it needs.
"""

import copy
from collections.abc import Sequence
from dataclasses import replace

import mujoco
import numpy as np
from scipy.signal import lfilter

from gap_monitor.config.schema import Config
from gap_monitor.signals.frame import Series
from gap_monitor.signals.time import SECOND, nanoseconds
from gap_monitor.tools.fit.rollouts import TwinRollout, all_comparisons, nan_rms, rms_errors
from gap_monitor.tools.fit.segments import LogSegment
from gap_monitor.tools.fit.shooting import LogShooting
from gap_monitor.twin.parameters.parameter import Parameter
from gap_monitor.twin.robot import Robot
from gap_monitor.utils.jit import Floats, Ints

#: The dynamics are evaluated at the middles of this many equal parts of a window.
SAMPLES = 16
#: The commands of this many parts before a window pass through a motor's lag too.
LEAD_SAMPLES = 4 * SAMPLES
#: Below this share of its rms speed a joint may be stuck, and then its friction is unknown.
STUCK_SPEED_SHARE = 0.05
#: A joint's error is left out of a window in which it may be stuck for over this share of the time.
MAX_STUCK_SHARE = 0.25
#: Where the model has no rotor, accelerating it is expected to take this share of the torque.
ROTOR_TORQUE_SHARE = 0.1
#: The weight of each sample in its window's mean. With no sharp edges, the mean of an acceleration
#: has little of the velocity's noise.
_WEIGHTS = np.hanning(SAMPLES + 2)[1:-1] / np.hanning(SAMPLES + 2).sum()


def suits_inverse_dynamics(robot: Robot, segments: Sequence[LogSegment]) -> bool:
    """Whether the robot is a fixed tree of measured joints, moved by torque commands alone."""
    model, servos = robot.model, robot.actuation.joints
    is_plain_tree = model.nv == len(robot.layout.joints) and not model.neq
    has_only_motors = set(servos.modes) == {"torque"} and model.nu == len(servos.modes)
    positions = robot.layout.of_joints("position")
    is_measured = not np.isin(positions, robot.ignored).any() and all(
        np.isfinite(segment.state.rows[:, positions]).any(axis=0).all() for segment in segments
    )
    return is_plain_tree and has_only_motors and is_measured and not model.jnt_actgravcomp.any()


class InverseDynamics(LogShooting):
    """Each window has one row, with a joint's mean error of torque on its velocity's channel."""

    HORIZONS = 4
    MAX_WINDOWS = 240
    DIFFERENCE_STEP = 0.002

    @staticmethod
    def with_priors(
        config: Config,
        robot: Robot,
        parameters: Sequence[Parameter],
        rollouts: Sequence[TwinRollout],
    ) -> Sequence[Parameter]:
        """Each armature gets a prior that suits the joint's torque and motion.

        The usual prior goes by the link's inertia, and a geared rotor can have far more.
        """
        torques = nan_rms(np.concatenate([rollout.effort for rollout in rollouts]))
        accelerations = rms_errors(all_comparisons(rollouts)).hold / config.horizon
        layout, sigmas = robot.layout, {}
        for joint, column in zip(layout.joints, layout.of_joints("velocity"), strict=True):
            dof = robot.model.joint(joint).dofadr[0]
            if not robot.model.dof_armature[dof] and accelerations[column] > 0:
                sigmas[f"{joint}/armature"] = (
                    ROTOR_TORQUE_SHARE * torques[dof] / accelerations[column]
                )
        return [replace(p, sigma=max(p.sigma, sigmas.get(p.name, 0.0))) for p in parameters]

    def _prepare(self, robot: Robot, rollouts: Sequence[TwinRollout]) -> None:
        self.window_of_row = np.arange(len(self._windows))
        self._part = nanoseconds(self.HORIZONS * self._config.horizon) // SAMPLES  # ns
        joints = [robot.model.joint(joint).name for joint in range(robot.model.njnt)]
        self._position_columns, self._velocity_columns = (
            robot.layout.columns("state", [f"{joint}/{quantity}" for joint in joints])
            for quantity in ("position", "velocity")
        )

        motions = [
            self._motion(robot, self._segments[window.segment].state, start)
            for window, start in zip(self._windows, self._start_times, strict=True)
        ]
        # Each is (windows, samples, dofs).
        self._positions, self._velocities, self._accelerations = np.stack(motions, axis=1)
        speeds = np.abs(self._velocities)
        is_slow = speeds <= STUCK_SPEED_SHARE * np.sqrt(np.square(speeds).mean(axis=(0, 1)))
        self._may_be_stuck = _WEIGHTS @ is_slow > MAX_STUCK_SHARE

    def _motion(self, robot: Robot, readings: Series, start: int) -> Floats:
        """(3, samples, dofs): the positions, velocities and accelerations in one window."""
        edges = start + self._part * np.arange(-1, SAMPLES + 2)
        first, last = readings.times.searchsorted([edges[0], edges[-1]])
        near = slice(max(first - SAMPLES, 0), last + SAMPLES)
        times, rows = readings.times[near] - start, readings.rows[near].copy()
        rows[:, robot.ignored] = np.nan
        wrapping = robot.layout.columns("state", robot.layout.continuous)
        positions, velocities = (
            _interpolated(edges - start, times, rows, columns, wrapping)
            for columns in (self._position_columns, self._velocity_columns)
        )
        seconds = self._part / SECOND
        derived = np.gradient(positions, seconds, axis=0)
        velocities = np.where(np.isnan(velocities), derived, velocities)
        before, after = slice(1, -2), slice(2, -1)
        return np.array(
            [
                (positions[before] + positions[after]) / 2,
                (velocities[before] + velocities[after]) / 2,
                (velocities[after] - velocities[before]) / seconds,
            ]
        )

    def errors(self, robot: Robot, *, half_timestep: bool = False) -> Floats:
        missing = _WEIGHTS @ self._needed_torques(robot)
        servos = robot.actuation.joints
        missing[:, servos.dofs] -= _WEIGHTS @ self._delivered_torques(robot)
        # A weaker motor on a lighter arm moves the same, and must not shrink the errors.
        missing[:, servos.dofs] /= np.where(servos.strength, np.minimum(servos.strength, 1.0), 1.0)
        errors = np.full((len(self._windows), len(robot.layout.state)), np.nan)
        errors[:, self._velocity_columns] = np.where(self._may_be_stuck, np.nan, missing)
        return errors

    def _needed_torques(self, robot: Robot) -> Floats:
        """(windows, samples, dofs): the torques that give the measured motion."""
        model = copy.copy(robot.model)
        model.opt.disableflags |= mujoco.mjtDisableBit.mjDSBL_CONSTRAINT
        data = mujoco.MjData(model)
        qpos, qvel, qacc, inverse = data.qpos, data.qvel, data.qacc, data.qfrc_inverse
        positions = self._positions - robot.offsets[self._position_columns]
        torques = model.dof_frictionloss * np.sign(self._velocities)
        for at in np.ndindex(torques.shape[:2]):
            qpos[:], qvel[:], qacc[:] = positions[at], self._velocities[at], self._accelerations[at]
            mujoco.mj_inverseSkip(model, data, mujoco.mjtStage.mjSTAGE_NONE, True)
            torques[at] += inverse
        return np.asarray(torques)

    def _delivered_torques(self, robot: Robot) -> Floats:
        """(windows, samples, servos): the commands after the delay, the lag and the limit."""
        model, servos = robot.model, robot.actuation.joints
        start = -robot.command_delay - LEAD_SAMPLES * self._part
        steps = LEAD_SAMPLES + SAMPLES
        commands = self._mean_commands(start, start + steps * self._part, steps)
        controls = robot.actuation.controls(commands.reshape(-1, len(servos.ids)))
        torques = controls[:, servos.slots].reshape(commands.shape)
        for index, actuator in enumerate(servos.ids):
            # With this decay, the filter's mean delay is the lag, however short that is.
            lag = model.actuator_dynprm[actuator, 0]
            decay = lag / (lag + self._part / SECOND)
            torques[..., index] = lfilter([1 - decay], [1, -decay], torques[..., index])
        limited = np.clip(torques, *model.actuator_forcerange[servos.ids].T)
        return np.where(model.actuator_forcelimited[servos.ids], limited, torques)[:, LEAD_SAMPLES:]


def _interpolated(at: Ints, times: Ints, rows: Floats, columns: Ints, wrapping: Ints) -> Floats:
    """(len(at), columns): readings at the times ``at``. NaN in a column that has none."""
    values = np.full((len(at), len(columns)), np.nan)
    for index, column in enumerate(columns):
        is_read = ~np.isnan(rows[:, column])
        if is_read.any():
            read = rows[is_read, column]
            values[:, index] = np.interp(
                at, times[is_read], np.unwrap(read) if column in wrapping else read
            )
    return values
