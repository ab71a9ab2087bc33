"""Cutting a log into segments of unbroken data, and keeping their total length bounded."""

from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from gap_monitor.checks.streams.validity import InputValidator
from gap_monitor.config.modes import CheckGroup
from gap_monitor.config.schema import Config
from gap_monitor.signals.frame import Frame, Series
from gap_monitor.signals.layout import Layout
from gap_monitor.signals.modes import Modes
from gap_monitor.signals.time import SECOND
from gap_monitor.utils import rotations
from gap_monitor.utils.jit import Ints

#: A segment must be longer than this many horizons, since the twin has nothing to compare on its
#: first tick.
MIN_SEGMENT_HORIZONS = 3
#: A segment is closed once it is this many horizons long, so that a long log can be decimated
#: evenly.
MAX_SEGMENT_HORIZONS = 200
#: The most horizons that are kept of a unit's logs. This bounds a fit's time and memory.
MAX_TOTAL_HORIZONS = 6000
#: A segment keeps the commands from this long before its start, in ns, since delayed commands take
#: effect within the segment.
COMMAND_LEAD = 3 * SECOND


class LogSegment(NamedTuple):
    """A part of a log with valid inputs, no jump in time and one mode that the twin follows."""

    log: int  # The index of the segment's log among its unit's logs.
    ticks: Ints  # Times in ns, one horizon apart.
    state: Series
    commands: Series
    clock_skew: float = 0.0  # s; see ``TopicActivity``.
    goals: Series | None = None  # Those in force from its first tick on, if the robot has any.

    @property
    def seconds(self) -> float:
        return float(self.ticks[-1] - self.ticks[0]) / SECOND


class DecimatedSegments:
    """An evenly spread subset of segments, bounded by ``MAX_TOTAL_HORIZONS``.

    It keeps every ``stride``-th segment, and doubles the stride whenever the total is too long.
    """

    def __init__(self) -> None:
        self.segments: list[LogSegment] = []
        self.stride = 1
        self._offered = 0

    def add(self, segment: LogSegment, stands_for: int = 1) -> None:
        """Offer the next segment, which is kept if its turn has come.

        ``stands_for`` is the stride of an earlier decimation that the segment has survived.
        """
        while self.stride < stands_for:
            self._halve()
        until_next_due = -self._offered % self.stride
        if until_next_due < stands_for:
            self.segments.append(segment)
        self._offered += stands_for
        if count_ticks(self.segments) > MAX_TOTAL_HORIZONS:
            self._halve()

    def extend(self, other: "DecimatedSegments") -> None:
        for segment in other.segments:
            self.add(segment, other.stride)

    def _halve(self) -> None:
        self.segments = self.segments[::2]
        self.stride *= 2


def count_ticks(segments: Iterable[LogSegment]) -> int:
    return sum(len(segment.ticks) for segment in segments)


def cut_segments(
    config: Config, layout: Layout, log: int, frames: Iterable[Frame], problems: dict[str, str]
) -> Iterator[LogSegment]:
    """Yield the usable segments of one log's ``frames``. ``log`` is that log's index.

    ``problems`` gets the first text of each rule for which frames were left out.
    """
    modes = Modes(config, layout)
    validator = InputValidator(config.sources)
    pending: list[Frame] = []
    commands: list[Series] = []
    goals: list[Series] = []
    for frame in frames:
        switched = modes.step(frame)
        findings = validator.problems(frame, modes.seconds_watched(frame.time))
        for finding in findings:
            problems.setdefault(finding.rule, finding.text)
        is_blind = findings or frame.shed
        has_state = len(frame.state.times) > 0
        is_usable = has_state and not is_blind and CheckGroup.TWIN in modes.enabled
        is_full = len(pending) > MAX_SEGMENT_HORIZONS * config.horizon_ticks
        if switched or frame.jumped or not is_usable or is_full:
            if segment := _build_segment(config, layout, log, pending, commands, goals):
                yield segment
            pending.clear()
            del goals[:-1]
            while len(commands) > 1 and commands[1].times[0] < frame.time - COMMAND_LEAD:
                del commands[0]
        if not has_state:
            commands.clear()
        if len(frame.command.times):
            commands.append(frame.command)
        if len(frame.goal.times):
            goals.append(frame.goal)
        if is_usable:
            pending.append(frame)
    if segment := _build_segment(config, layout, log, pending, commands, goals):
        yield segment


def _build_segment(
    config: Config,
    layout: Layout,
    log: int,
    frames: Sequence[Frame],
    commands: Sequence[Series],
    goals: Sequence[Series],
) -> LogSegment | None:
    """Join ``frames`` into a segment. None if they are too few, or no command is complete."""
    if len(frames) <= MIN_SEGMENT_HORIZONS * config.horizon_ticks or not commands:
        return None
    times, rows = _concatenate(commands)
    is_complete = ~np.isnan(rows).any(axis=1)
    if not is_complete.any():
        return None
    rows = rows[is_complete]
    rotations.unwrap(rows, rows[0].copy(), layout.columns("command", layout.continuous))
    return LogSegment(
        log=log,
        ticks=np.array([frame.time for frame in frames[:: config.horizon_ticks]], np.int64),
        state=_concatenate([frame.state for frame in frames]),
        commands=Series(times[is_complete], rows),
        clock_skew=frames[-1].topics.clock_skew,
        goals=_concatenate(goals) if goals else None,
    )


def _concatenate(parts: Sequence[Series]) -> Series:
    times = np.concatenate([part.times for part in parts])
    return Series(times, np.concatenate([part.rows for part in parts]))
