"""Logs as stretches of unbroken data, and the step twin's track through each."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from gap_monitor.checks.streams.validity import InputValidator
from gap_monitor.config.schema import Config
from gap_monitor.signals.frame import Frame, Series
from gap_monitor.signals.layout import Layout
from gap_monitor.signals.modes import Modes
from gap_monitor.signals.time import SECOND, nanoseconds
from gap_monitor.twin import residuals
from gap_monitor.twin.physics import DivergedError
from gap_monitor.twin.predictor import StepTwin
from gap_monitor.twin.robot import Robot
from gap_monitor.utils import rotations
from gap_monitor.utils.history import History
from gap_monitor.utils.jit import Floats, Ints

#: Horizons in a stretch at most, and ns of commands that it keeps from before its start.
LONGEST, LEAD = 200, 3 * SECOND
#: Beyond this many horizons, stretches are thinned evenly.
MOST_HORIZONS = 6000
#: A base on the ground gets this long to settle into a changed model.
RUN_IN = SECOND // 10


class Stretch(NamedTuple):
    log: int
    ticks: Ints  # One horizon apart.
    state: Series
    commands: Series

    @property
    def seconds(self) -> float:
        return float(self.ticks[-1] - self.ticks[0]) / SECOND


class Track(NamedTuple):
    """One row for each tick. NaN where the twin had no state, or compared nothing."""

    states: Floats
    comparisons: Floats
    effort: Floats
    touching: NDArray[np.bool_]  # Whether the robot is in contact with anything.


class Thinned:
    """Every ``stride``-th of the stretches that were added."""

    def __init__(self) -> None:
        self.stretches: list[Stretch] = []
        self.stride, self._count = 1, 0

    def add(self, stretch: Stretch, stands_for: int = 1) -> None:
        while self.stride < stands_for:
            self._halve()
        if -self._count % self.stride < stands_for:
            self.stretches.append(stretch)
        self._count += stands_for
        if sum(len(own.ticks) for own in self.stretches) > MOST_HORIZONS:
            self._halve()

    def extend(self, other: "Thinned") -> None:
        for stretch in other.stretches:
            self.add(stretch, other.stride)

    def _halve(self) -> None:
        self.stretches, self.stride = self.stretches[::2], 2 * self.stride


def cut(config: Config, layout: Layout, log: int, frames: Iterable[Frame]) -> Iterator[Stretch]:
    modes, streams = Modes(config, layout), InputValidator(config.sources)
    seen: list[Frame] = []
    sent: list[Series] = []

    def close() -> Iterator[Stretch]:
        if len(seen) > 3 * config.horizon_ticks and sent:
            ticks = np.array([frame.time for frame in seen[:: config.horizon_ticks]], np.int64)
            times, rows = _joined(sent)
            whole = ~np.isnan(rows).any(axis=1)
            if len(rows := rows[whole]):
                rotations.unwrap(rows, rows[0].copy(), layout.columns("command", layout.continuous))
                state = _joined([frame.state for frame in seen])
                yield Stretch(log, ticks, state, Series(times[whole], rows))
        seen.clear()

    for frame in frames:
        switched = modes.step(frame)
        blind = streams.problems(frame, modes.seconds_watched(frame.time)) or frame.shed
        usable = len(frame.state.times) and not blind and "twin" in modes.enabled
        if switched or frame.jumped or not usable or len(seen) > LONGEST * config.horizon_ticks:
            yield from close()
            while sent[1:] and sent[1].times[0] < frame.time - LEAD:
                del sent[0]
        if not len(frame.state.times):
            sent.clear()
        sent += [frame.command] * bool(len(frame.command.times))
        seen += [frame] * bool(usable)
    yield from close()


def _joined(parts: list[Series]) -> Series:
    return Series(*(np.concatenate(own) for own in zip(*parts, strict=True)))


def follow(config: Config, robot: Robot, stretch: Stretch, start: Floats | None = None) -> Track:
    """Predict horizon after horizon, from the readings alone or from an earlier estimate."""
    ticks, (times, rows), sent = stretch.ticks, stretch.state, stretch.commands
    twin, commands = StepTwin(config, robot), History(len(sent.times), sent.rows.shape[1])
    commands.extend(*sent)
    if start is not None:
        twin.resume(start, int(ticks[0]) + RUN_IN * is_grounded(robot))
    track = Track(
        np.full((len(ticks), len(robot.home)), np.nan),
        np.full((len(ticks), 5, len(robot.kinds)), np.nan),
        np.zeros((len(ticks), robot.model.nv)),
        np.zeros(len(ticks), bool),
    )
    roots = robot.model.body_rootid[robot.model.geom_bodyid]
    links = [robot.model.joint(joint).bodyid[0] for joint in robot.layout.joints]
    own = np.isin(
        roots, robot.model.body_rootid[[*links, *([robot.base.id] if robot.base else [])]]
    )
    edges = [ticks[0] - nanoseconds(config.horizon), *ticks]
    ends = times.searchsorted(edges, "right").tolist()
    for i, (time, first, last) in enumerate(zip(ticks.tolist(), ends, ends[1:], strict=False)):
        if first == last:
            continue
        try:
            found = twin.step(time, Series(times[first:last], rows[first:last]), commands, 2**62)
        except DivergedError:
            twin.interrupt()
            continue
        if found:
            track.states[i], track.comparisons[i] = twin.estimate, found.comparison
            track.effort[i], track.touching[i] = twin.effort, own[twin.contacts].any()
    return track


def is_grounded(robot: Robot) -> bool:
    return bool(robot.base and robot.base.height_slot is not None)


def rms(values: Floats) -> Floats:
    """Down the rows, over those that are not NaN. NaN if all are."""
    count = (~np.isnan(values)).sum(axis=0)
    found: Floats = np.sqrt(np.nansum(values**2, axis=0) / np.where(count, count, np.nan))
    return found


def errors_of(comparisons: Floats) -> Floats:
    """Rms of the twin and of "nothing changes", as two rows."""
    both = comparisons[:, [residuals.RESIDUAL, residuals.HOLD_RESIDUAL]]
    return rms(both + 0 * both[:, ::-1])
