"""The goals and the battery voltages in a fit's logs, on which ``retrain`` trains."""

from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, NamedTuple

import numpy as np
from pydantic import BaseModel, Field

from gap_monitor.config.schema import Config
from gap_monitor.signals.layout import Layout
from gap_monitor.tools.fit.segments import LogSegment
from gap_monitor.twin.calibration import MAX_BYTES, FiniteNumber
from gap_monitor.twin.robot import Robot
from gap_monitor.utils.errors import InputError
from gap_monitor.utils.files import read_versioned_json
from gap_monitor.utils.jit import Floats
from gap_monitor.utils.json_types import JsonObject

FORMAT = "gap_monitor.workload"
VERSION = 1
FILE = "workload.json"
#: The most goals that are kept. More, as of a large fleet, are cut off.
MAX_GOALS = 20_000
#: Decimals of a stored goal: a tenth of a millimetre or of a milliradian.
DECIMALS = 4


class Workload(NamedTuple):
    """What a robot was asked to do, and on what battery."""

    durations: Floats  # (goals,) s for which each goal held, in the order of the logs.
    goals: Floats  # (goals, goal signals). NaN for a signal that was never sent.
    voltage: tuple[float, float] | None  # V: the lowest and the highest.

    def goals_at(self, times: Floats) -> Floats:
        """(times, goal signals): the goals at these times in s. After the last they repeat."""
        ends = self.durations.cumsum()
        return np.asarray(self.goals[ends.searchsorted(times % ends[-1], "right")])


class _StoredGoal(BaseModel):
    seconds: Annotated[FiniteNumber, Field(gt=0)]
    goal: list[FiniteNumber] = Field(fail_fast=True)


class _StoredWorkload(BaseModel):
    signals: list[str] = Field(fail_fast=True)
    goals: list[_StoredGoal] = Field(fail_fast=True)
    voltage: tuple[FiniteNumber, FiniteNumber] | None


def workload_document(config: Config, robot: Robot, segments: Sequence[LogSegment]) -> JsonObject:
    """The content of ``workload.json``, with the segments' goals end to end."""
    width = len(robot.layout.goal)
    rows = np.concatenate([np.zeros((0, width)), *(_goal_of_ticks(s, width) for s in segments)])
    is_sent = np.isfinite(rows).any(axis=0)
    rows = rows[:, is_sent].round(DECIMALS)
    rows = rows[np.isfinite(rows).all(axis=1)]
    starts = np.flatnonzero((np.diff(rows, axis=0, prepend=np.nan) != 0).any(axis=1))
    durations = np.diff(starts, append=len(rows)) * config.horizon
    voltages = np.array([robot.voltage(row) for s in segments for row in s.state.rows])
    voltages = voltages[np.isfinite(voltages)]
    return {
        "format": FORMAT,
        "version": VERSION,
        "voltage": np.percentile(voltages, [1, 99]).round(2).tolist() if len(voltages) else None,
        "signals": [name for name, sent in zip(robot.layout.goal, is_sent, strict=True) if sent],
        "goals": [
            {"seconds": round(seconds, 6), "goal": rows[start].tolist()}
            for start, seconds in zip(starts[:MAX_GOALS], durations.tolist(), strict=False)
        ],
    }


def _goal_of_ticks(segment: LogSegment, width: int) -> Floats:
    if segment.goals is None:
        return np.zeros((0, width))
    newest = segment.goals.times.searchsorted(segment.ticks, "right") - 1
    return segment.goals.rows[newest[newest >= 0]]


def load_workload(path: Path, layout: Layout) -> Workload:
    """Load the file at ``path``, with the goals in the columns of ``layout``.

    Raises ``InputError`` if it is damaged, or has no goals for a robot that takes some.
    """
    if not path.exists():
        raise InputError(f"{path.parent} has no {FILE}, with the goals to train on; run fit again")
    try:
        content = read_versioned_json("workload", path, FORMAT, VERSION, MAX_BYTES)
        stored = _StoredWorkload.model_validate(content)
        values = np.array([entry.goal for entry in stored.goals])
        values = values.reshape(len(stored.goals), len(stored.signals))
    except ValueError:
        raise InputError(f"{path} is not a workload that gap-monitor fit wrote") from None
    if not layout.goal:
        return Workload(np.ones(1), np.zeros((1, 0)), stored.voltage)
    if not stored.goals:
        raise InputError(f"the logs of the fit in {path.parent} had no goals to train on")
    by_signal = dict(zip(stored.signals, values.T, strict=True))
    unsent = np.full(len(values), np.nan)
    goals = np.column_stack([by_signal.get(signal, unsent) for signal in layout.goal])
    return Workload(np.array([entry.seconds for entry in stored.goals]), goals, stored.voltage)
