"""Planting a fault in a recording. Each function takes the setup and the frames last.

The robot's controller never saw these faults, so they are faults of what is reported. ``start`` is
in s.
"""

from dataclasses import replace

import numpy as np

from gap_monitor.signals.frame import Series
from rigs.verdicts import edited


def offset_encoder(joint, offset, start, setup, frames):
    """The joint reads ``offset`` rad more than it did."""
    return edited(setup, frames, "state", f"{joint}/position", lambda rows: rows + offset, start)


def scale_encoder(joint, factor, start, setup, frames):
    """The joint's position changes ``factor`` times as much as it did, and so does its velocity."""

    def scale_changes(rows):
        return rows[0] + factor * (rows - rows[0])

    frames = edited(setup, frames, "state", f"{joint}/position", scale_changes, start)
    return edited(setup, frames, "state", f"{joint}/velocity", lambda rows: factor * rows, start)


def delay_commands(delay, start, _setup, frames):
    """The commands are sent ``delay`` s sooner than they were, and act when they did."""
    times = np.concatenate([frame.command.times for frame in frames])
    rows = np.concatenate([frame.command.rows for frame in frames])
    start_time, delay_time = round(start * 1e9), round(delay * 1e9)
    is_kept = (times < start_time) | (times >= start_time + delay_time)
    times = np.where(times < start_time, times, times - delay_time)[is_kept]
    edges = times.searchsorted([frame.time for frame in frames[:-1]], "right")
    pieces = zip(frames, np.split(times, edges), np.split(rows[is_kept], edges), strict=True)
    return [replace(frame, command=Series(*piece)) for frame, *piece in pieces]
