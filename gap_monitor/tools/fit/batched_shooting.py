"""Multiple shooting on all windows at once, for a robot whose whole state is measured."""

import math
from collections.abc import Sequence

import mujoco
import numpy as np
from mujoco.rollout import Rollout

from gap_monitor.signals.frame import Series
from gap_monitor.signals.kernels import hold_latest
from gap_monitor.signals.time import SECOND, nanoseconds
from gap_monitor.tools.fit.rollouts import TwinRollout
from gap_monitor.tools.fit.shooting import LogShooting
from gap_monitor.twin.physics import MAX_STATE, Physics, make_accurate
from gap_monitor.twin.robot import Robot
from gap_monitor.utils.jit import Floats, Ints

#: The most readings of one channel that are compared in a window. More would cost time and add
#: little information.
MAX_SAMPLES = 6
#: A reading up to this long after a window's end still belongs to the window, in ns, since
#: timestamps are rounded.
END_TOLERANCE = 1000
#: The length of the *lead*, in time constants of the longest actuator lag. The lead is the run of
#: commands before a window that sets each lagging actuator's initial state. Older commands would
#: have a weight of only exp(-6), or 0.25%.
LEAD_TIME_CONSTANTS = 6
#: The most time steps in the lead, which bounds the memory that its commands take.
MAX_LEAD_STEPS = 1024
#: The cache of resampled commands holds this many combinations of delay, lead and time step.
MAX_CACHED_COMMANDS = 4


class BatchedShooting(LogShooting):
    """Simulates all windows open loop, with ``mujoco.rollout``.

    A state is a row of the time, ``qpos``, ``qvel`` and ``act``, followed by the twin's extras.
    """

    HORIZONS = 2
    MAX_WINDOWS = 240
    DIFFERENCE_STEP = 0.002

    def _prepare(self, robot: Robot, rollouts: Sequence[TwinRollout]) -> None:
        self._duration = nanoseconds(self.HORIZONS * self._config.horizon)
        self._start_offsets = robot.offsets.copy()  # The sensor offsets that the starts assume.
        self._command_cache: dict[tuple[int, int, int], Floats] = {}

        samples, progress, voltages = [], [], []
        for window, start in zip(self._windows, self._start_times, strict=True):
            times, rows = self._segments[window.segment].state
            end = start + self._duration + END_TOLERANCE
            first, last = times.searchsorted([start, end], "right").tolist()
            voltages.append(robot.voltage(_latest_readings(rows[:last])))
            sample = _decimate(Series(times[first:last] - start, rows[first:last]), self._duration)
            samples.append(sample.rows)
            progress.append(np.minimum(sample.times / self._duration, 1.0))
        self.window_of_row = np.repeat(np.arange(len(samples)), [len(rows) for rows in samples])
        # How far through its window each row lies, from 0 to 1.
        self._progress = np.concatenate(progress)
        self._voltages = np.array(voltages)
        self._measured = np.concatenate(samples)
        self._measured[:, robot.ignored] = np.nan

    def errors(self, robot: Robot, *, half_timestep: bool = False) -> Floats:
        physics = Physics(robot)
        model = physics.model
        make_accurate(model, self.timestep(robot, half_timestep=half_timestep))
        if not self.has_contact:
            model.opt.disableflags |= mujoco.mjtDisableBit.mjDSBL_CONTACT
        steps = max(1, round(self._duration / SECOND / model.opt.timestep))
        model.opt.timestep = timestep = self._duration / SECOND / steps

        lead = _lead_steps(model)
        commands = self._resample_commands(robot.command_delay, lead, steps)
        robot.actuation.adjust(model, physics.data, commands[0, 0], math.nan)
        earlier = robot.actuation.joints.past_backlash(
            commands[:, :lead], self._starts[:, None, 1:]
        )
        starts = self._starting_states(robot, model, self._controls(robot, earlier))
        paths = np.repeat(starts[:, None], steps + 1, axis=1)
        try:
            self._simulate(robot, physics, commands[:, lead:], paths[..., : robot.physics_size])
        except mujoco.FatalError:
            return np.full(self._measured.shape, np.nan)

        # MuJoCo resets a simulation that has blown up, and its clock with it.
        is_stable = np.abs(paths[:, -1, 0] - starts[:, 0] - steps * timestep) < timestep / 2
        is_stable &= np.abs(paths[:, -1, 1:]).max(axis=1) < MAX_STATE
        paths[~is_stable] = starts[~is_stable, None]
        errors = robot.differences(self._measured, self._predict_readings(robot, model, paths))
        errors[~is_stable[self.window_of_row]] = np.nan
        return errors

    def _simulate(self, robot: Robot, physics: Physics, commands: Floats, paths: Floats) -> None:
        """Fill in ``paths`` (windows, steps + 1, state size), each from its first state.

        Backlash depends on the joints' positions, so with any, all windows take a step at a time.
        """
        servos, steps = robot.actuation.joints, commands.shape[1]
        stride = 1 if servos.backlash.any() else steps
        runner = Rollout(nthread=0)
        for step in range(0, steps, stride):
            felt = servos.past_backlash(commands[:, step : step + stride], paths[:, step, None, 1:])
            paths[:, step + 1 : step + 1 + stride] = runner.rollout(
                physics.model, physics.data, paths[:, step], self._controls(robot, felt)
            )[0]

    def _controls(self, robot: Robot, commands: Floats) -> Floats:
        """MuJoCo's ``ctrl`` for ``commands`` (windows, steps, command signals)."""
        windows, steps, signals = commands.shape
        voltages = np.repeat(self._voltages, steps)[:, None]
        controls = robot.actuation.controls(commands.reshape(-1, signals), voltages)
        return controls.reshape(windows, steps, -1)

    def _resample_commands(self, delay: int, lead: int, steps: int) -> Floats:
        """Each window's commands, delayed by ``delay`` ns and averaged over each time step.

        Returns (windows, lead + steps, command signals).
        """
        key = (delay, lead, steps)
        if key in self._command_cache:
            return self._command_cache[key]
        if len(self._command_cache) >= MAX_CACHED_COMMANDS:
            self._command_cache.clear()
        start = -delay - lead * self._duration // steps
        commands = self._mean_commands(start, self._duration - delay, lead + steps)
        self._command_cache[key] = commands
        return commands

    def _starting_states(self, robot: Robot, model: mujoco.MjModel, earlier: Floats) -> Floats:
        """Each window's initial state, corrected for the sensor offsets of ``robot``.

        The activations of lagging actuators come from ``earlier``, the controls before each window.
        """
        starts = self._starts.copy()
        if (self._start_offsets != robot.offsets).any():
            for start in starts:
                robot.correct(start, self._start_offsets - robot.offsets)
        # A first-order lag's state is a mean of its inputs, whose weights decay into the past.
        lagging = _lagging_actuators(model)
        decay = np.exp(-model.opt.timestep / np.maximum(model.actuator_dynprm[lagging, 0], 1e-9))
        remaining = decay ** np.arange(earlier.shape[1], -1, -1)[:, None]
        remaining[0] = 0.0  # The earliest control takes the weight of all time before it.
        inputs = earlier[:, :, model.actuator_ctrladr[lagging]]
        activations = (inputs * np.diff(remaining, axis=0)).sum(axis=1)
        starts[:, _activation_columns(model, lagging)] = activations
        return starts

    def _predict_readings(self, robot: Robot, model: mujoco.MjModel, paths: Floats) -> Floats:
        """Interpolate ``paths`` (windows, steps + 1, state size) at the times of the readings."""
        steps = paths.shape[1] - 1
        position = self._progress * steps
        step = np.clip(np.ceil(position - 1e-6).astype(int) - 1, 0, steps - 1)
        before = paths[self.window_of_row, step]
        after = paths[self.window_of_row, step + 1]
        states = before + (position - step)[:, None] * (after - before)
        readings = robot.observe(states)
        if not self._config.actuators.gravity_compensation:
            actions = robot.actuation.joints.actions
            names = [f"{action.rpartition('/')[0]}/effort" for action in actions]
            columns = robot.layout.columns("state", names)
            readings[:, columns] = _servo_effort(robot, model, states, after)
            readings[:, columns] += robot.offsets[columns]
        return readings


def _latest_readings(rows: Floats) -> Floats:
    latest = np.full(rows.shape[1], np.nan)
    hold_latest(rows, latest)
    return latest


def _decimate(readings: Series, duration: int) -> Series:
    """Keep each channel's newest reading in each of ``MAX_SAMPLES`` equal parts of a window.

    Times are ns from the window's start.
    """
    parts = np.minimum((readings.times - 1) * MAX_SAMPLES // duration, MAX_SAMPLES - 1)
    rows = readings.rows.copy()
    for part in np.unique(parts):
        in_part = rows[parts == part]
        count_from_here = np.cumsum(~np.isnan(in_part[::-1]), axis=0)[::-1]
        rows[parts == part] = np.where(count_from_here > 1, np.nan, in_part)
    has_reading = ~np.isnan(rows).all(axis=1)
    return Series(readings.times[has_reading], rows[has_reading])


def _lagging_actuators(model: mujoco.MjModel) -> Ints:
    return np.flatnonzero(model.actuator_actadr >= 0)


def _activation_columns(model: mujoco.MjModel, actuators: Ints) -> Ints:
    return np.asarray(1 + model.nq + model.nv + model.actuator_actadr[actuators])


def _lead_steps(model: mujoco.MjModel) -> int:
    """The number of time steps of commands that are needed before each window.

    It is rounded up to a power of two, so that a small change of a lag still hits the cache.
    """
    longest_lag = model.actuator_dynprm[_lagging_actuators(model), 0].max(initial=0)
    needed = min(1 + LEAD_TIME_CONSTANTS * longest_lag / model.opt.timestep, MAX_LEAD_STEPS)
    return int(2 ** math.ceil(math.log2(needed)))


def _servo_effort(robot: Robot, model: mujoco.MjModel, states: Floats, after: Floats) -> Floats:
    """Each servo's effort at ``states``, by MuJoCo's affine actuator law.

    The activations are taken from ``after``, the states at the end of the same time steps.
    """
    servos = robot.actuation.joints
    actuators = servos.ids
    positions = states[:, 1 + model.jnt_qposadr[model.actuator_trnid[actuators, 0]]]
    velocities = states[:, 1 + model.nq + servos.dofs]
    effort = after[:, _activation_columns(model, actuators)]
    effort += model.actuator_biasprm[actuators, 1] * positions
    effort += model.actuator_biasprm[actuators, 2] * velocities
    limited = np.clip(effort, *model.actuator_forcerange[actuators].T)
    return np.where(model.actuator_forcelimited[actuators], limited, effort)
