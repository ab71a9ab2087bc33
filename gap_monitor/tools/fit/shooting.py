"""A robot's errors over many short segments of the logs, each started in the measured state."""

import math
from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import NamedTuple

import mujoco
import numpy as np
from mujoco import rollout

from gap_monitor.config.schema import Config
from gap_monitor.signals.kernels import average_held, hold_latest
from gap_monitor.signals.time import SECOND, nanoseconds
from gap_monitor.tools.fit.stretches import Stretch, Track, follow, is_grounded
from gap_monitor.twin import residuals
from gap_monitor.twin.physics import LARGEST_STATE, Physics, make_accurate
from gap_monitor.twin.robot import Robot
from gap_monitor.utils.jit import Floats, Ints

#: Readings of a segment that are compared, at most.
SAMPLES = 6
#: Time constants of commands before a segment, which give a lagging actuator its start.
SETTLING = 6


class Segment(NamedTuple):
    stretch: int
    first: int  # Of the stretch's ticks.


class Shooting(ABC):
    """``errors`` has a row for each compared moment, and ``segment_of`` says whose that is."""

    HORIZONS: int  # In a segment.
    MOST: int  # Segments.
    PROBE: float  # Steps by which a parameter is moved to see its effect.
    segment_of: Ints

    def __init__(
        self,
        config: Config,
        robot: Robot,
        stretches: Sequence[Stretch],
        tracks: Sequence[Track],
        segments: Sequence[Segment],
    ) -> None:
        """The tracks are those of ``robot``."""
        self.config, self._stretches, self._segments = config, stretches, segments
        self._starts = np.array([tracks[s].states[first] for s, first in segments])
        self.log_of = np.array([stretches[s].log for s, _ in segments])
        self._offsets = robot.offsets.copy()

    @abstractmethod
    def errors(self, robot: Robot, finer: bool = False) -> Floats:
        """Measured minus predicted; NaN for none. ``finer`` halves the time step."""

    def timestep(self, robot: Robot, finer: bool = False) -> float:
        return float(min(self.config.twin.timestep, robot.model.opt.timestep)) / (1 + finer)


def shooting_for(robot: Robot, stretches: Sequence[Stretch]) -> type[Shooting]:
    commands = np.concatenate([own.commands.rows for own in stretches])
    hidden = is_grounded(robot) or robot.drive or robot.load
    return Tracked if hidden or robot.actuation.needs_feedback(commands) else Batched


class Tracked(Shooting):
    """The step twin itself, where it must carry states that no sensor gives."""

    HORIZONS, MOST, PROBE = 20, 16, 0.15

    def __init__(
        self,
        config: Config,
        robot: Robot,
        stretches: Sequence[Stretch],
        tracks: Sequence[Track],
        segments: Sequence[Segment],
    ) -> None:
        super().__init__(config, robot, stretches, tracks, segments)
        self.segment_of = np.repeat(np.arange(len(segments)), self.HORIZONS)

    def errors(self, robot: Robot, finer: bool = False) -> Floats:
        twin = self.config.twin.model_copy(update={"timestep": self.timestep(robot, finer)})
        config, found = self.config.model_copy(update={"twin": twin}), []
        for (s, first), start in zip(self._segments, self._starts, strict=True):
            whole = self._stretches[s]
            part = whole._replace(ticks=whole.ticks[first : first + self.HORIZONS + 1])
            found.append(follow(config, robot, part, start).comparisons[1:, residuals.RESIDUAL])
        return np.concatenate(found)


class Batched(Shooting):
    """All segments in one call to MuJoCo."""

    HORIZONS, MOST, PROBE = 2, 240, 0.002

    def __init__(
        self,
        config: Config,
        robot: Robot,
        stretches: Sequence[Stretch],
        tracks: Sequence[Track],
        segments: Sequence[Segment],
    ) -> None:
        super().__init__(config, robot, stretches, tracks, segments)
        ends = self.HORIZONS + 1
        self._free = not any(
            tracks[s].touching[first : first + ends].any() for s, first in segments
        )
        self._span = nanoseconds(self.HORIZONS * config.horizon)
        self._since = [int(stretches[s].ticks[first]) for s, first in segments]
        owners, shares, rows, voltages = [], [], [], []
        for i, ((s, _), since) in enumerate(zip(segments, self._since, strict=True)):
            times, readings = stretches[s].state
            low, high = times.searchsorted([since, since + self._span + 1000], "right").tolist()
            held = np.full(readings.shape[1], np.nan)
            hold_latest(readings[:high], held)
            voltages.append(robot.voltage(held))
            # Of each channel, the newest reading in each part of the segment.
            parts = np.minimum((times[low:high] - since - 1) * SAMPLES // self._span, SAMPLES - 1)
            own = readings[low:high].copy()
            for part in np.unique(parts):
                alike = own[parts == part]
                later = np.cumsum(~np.isnan(alike[::-1]), axis=0)[::-1]
                own[parts == part] = np.where(later > 1, np.nan, alike)
            kept = ~np.isnan(own).all(axis=1)
            owners += [i] * int(kept.sum())
            shares.append(np.minimum((times[low:high][kept] - since) / self._span, 1.0))
            rows.append(own[kept])
        self.segment_of, self._shares = np.array(owners, np.int64), np.concatenate(shares)
        self._measured, self._voltages = np.concatenate(rows), np.array(voltages)
        self._measured[:, robot.ignored] = np.nan
        self._commands: dict[tuple[int, int, int], Floats] = {}

    def errors(self, robot: Robot, finer: bool = False) -> Floats:
        physics = Physics(robot)
        make_accurate(physics.model, self.timestep(robot, finer))
        model = physics.model
        if self._free:
            model.opt.disableflags |= mujoco.mjtDisableBit.mjDSBL_CONTACT
        count = max(1, round(self._span / SECOND / model.opt.timestep))
        model.opt.timestep = timestep = self._span / SECOND / count
        lagging = np.flatnonzero(model.actuator_actadr >= 0)
        lags, slots = model.actuator_dynprm[lagging, 0], model.actuator_ctrladr[lagging]
        lead = 2 ** math.ceil(math.log2(min(1 + SETTLING * lags.max(initial=0) / timestep, 1024)))
        commands = self._held(robot.command_delay, lead, count)
        flat = commands.reshape(-1, commands.shape[2])
        robot.actuation.adjust(model, physics.data, flat[0], math.nan)
        controls = robot.actuation.controls(flat, np.repeat(self._voltages, lead + count)[:, None])
        controls = controls.reshape(*commands.shape[:2], -1)

        starts = self._starts.copy()
        for start in starts if (self._offsets != robot.offsets).any() else ():
            robot.correct(start, self._offsets - robot.offsets)
        left = np.exp(-timestep / np.maximum(lags, 1e-9)) ** np.arange(lead, -1, -1)[:, None]
        left[0] = 0.0
        acts = 1 + model.nq + model.nv + model.actuator_actadr[lagging]
        starts[:, acts] = (controls[:, :lead, slots] * np.diff(left, axis=0)).sum(axis=1)
        paths = np.repeat(starts[:, None], count + 1, axis=1)
        try:
            paths[:, 1:, : robot.physical] = rollout.Rollout(nthread=0).rollout(
                model, physics.data, starts[:, : robot.physical], controls[:, lead:]
            )[0]
        except mujoco.FatalError:
            return np.full(self._measured.shape, np.nan)
        # A simulation that blew up has been reset by MuJoCo, and its clock with it.
        sound = np.abs(paths[:, -1, 0] - starts[:, 0] - count * timestep) < timestep / 2
        sound &= np.abs(paths[:, -1, 1:]).max(axis=1) < LARGEST_STATE
        paths[~sound] = starts[~sound, None]
        found = robot.differences(self._measured, self._predicted(robot, model, paths))
        found[~sound[self.segment_of]] = np.nan
        return found

    def _held(self, delay: int, lead: int, count: int) -> Floats:
        """Each segment's commands, on ``lead`` steps before it and ``count`` within."""
        if (key := (delay, lead, count)) not in self._commands:
            if len(self._commands) > 3:
                self._commands.clear()
            width = self._stretches[0].commands.rows.shape[1]
            found = self._commands[key] = np.empty((len(self._since), lead + count, width))
            for (s, _), since, out in zip(self._segments, self._since, found, strict=True):
                times, rows = self._stretches[s].commands
                first = since - delay - lead * self._span // count
                if times[0] > first:  # The first command is taken to have been in force before.
                    times = np.concatenate([[first], times[1:]])
                average_held(times, rows, first, since - delay + self._span, out)
        return self._commands[key]

    def _predicted(self, robot: Robot, model: mujoco.MjModel, paths: Floats) -> Floats:
        place = self._shares * (paths.shape[1] - 1)
        k = np.clip(np.ceil(place - 1e-6).astype(int) - 1, 0, paths.shape[1] - 2)
        before, after = paths[self.segment_of, k], paths[self.segment_of, k + 1]
        states = before + (place - k)[:, None] * (after - before)
        rows, servos = robot.observe(states), robot.actuation.joints
        if not self.config.actuators.gravity_compensation:
            ids, joints = servos.ids, model.actuator_trnid[servos.ids, 0]
            effort = after[:, 1 + model.nq + model.nv + model.actuator_actadr[ids]]
            effort += model.actuator_biasprm[ids, 1] * states[:, 1 + model.jnt_qposadr[joints]]
            effort += model.actuator_biasprm[ids, 2] * states[:, 1 + model.nq + servos.dofs]
            limited = np.clip(effort, *model.actuator_forcerange[ids].T)
            names = [f"{action.rpartition('/')[0]}/effort" for action in servos.actions]
            columns = robot.layout.columns("state", names)
            rows[:, columns] = np.where(model.actuator_forcelimited[ids], limited, effort)
            rows[:, columns] += robot.offsets[columns]
        return rows
