"""How well the twin predicts each channel: on one tick, and over the whole run."""

import math
from dataclasses import asdict, dataclass, replace
from typing import NamedTuple

import numpy as np

from gap_monitor.checks.dynamics.check import DynamicsCheck
from gap_monitor.monitor import kernels
from gap_monitor.monitor.monitor import Monitor
from gap_monitor.twin.predictor import Prediction
from gap_monitor.twin.residuals import CONTEXT, COUNT, SQUARES, SUM
from gap_monitor.utils.jit import Floats, Ints
from gap_monitor.utils.json_types import JsonObject

#: An rms error below this, in the channel's own unit, is only floating-point rounding.
NEGLIGIBLE_ERROR = 1e-9


@dataclass(frozen=True)
class ChannelErrors:
    """Statistics of one channel's residual (observed minus predicted), in ``unit``."""

    unit: str
    rms: float
    bias: float
    hold_rms: float  # The rms error of predicting that nothing changes over the horizon.
    #: The same without the learned residual: the model's whole gap. None if none corrects it.
    physics_rms: float | None = None
    physics_bias: float | None = None

    @property
    def has_skill(self) -> bool:
        """Whether the twin predicts better than "nothing changes" does, by its physics too."""
        return max(self.rms, self.physics_rms or 0.0) < max(self.hold_rms, NEGLIGIBLE_ERROR)

    @property
    def remark(self) -> str:
        """What a reader of the figures should know; empty if nothing."""
        remarks = [] if self.has_skill else ['no better than "nothing changes"']
        if self.physics_rms is not None:
            remarks.append(
                f"without the learned residual: rms {self.physics_rms:.3g}, "
                f"bias {self.physics_bias:.3g}"
            )
        return "; ".join(remarks)

    def to_json(self) -> JsonObject:
        figures = {name: value for name, value in asdict(self).items() if value is not None}
        return figures | {"has_skill": self.has_skill}


class ChannelTable(NamedTuple):
    """The per-channel numbers of one tick: comparison, score and error statistics."""

    score: float  # The change detector's score, where 1 is its threshold; NaN if it did not judge.
    table: Floats  # (kernels.TABLE_ROWS, channels)


def measured_channels(monitor: Monitor) -> Ints:
    """The state columns that the twin predicts and that have had a reading, compared yet or not."""
    robot = monitor.robot
    is_measured = ~np.isnan(monitor.buffers.readings) & (robot.kinds != CONTEXT)
    is_measured[robot.ignored] = False
    return np.flatnonzero(is_measured | (monitor.predictor.error_sums[COUNT] > 0))


def channel_table(monitor: Monitor, channels: Ints, prediction: Prediction | None) -> ChannelTable:
    """The table for the latest tick. ``prediction`` is that tick's, or None if it had none."""
    dynamics, sums = monitor.check(DynamicsCheck), monitor.predictor.error_sums
    score = dynamics.score if prediction else math.nan
    comparison = prediction.comparison if prediction else sums[:0]
    is_scored = not math.isnan(score)
    table = kernels.tabulate(channels, sums, comparison, dynamics.statistic_scores, is_scored)
    return ChannelTable(score, table)


def channel_errors(monitor: Monitor) -> dict[str, ChannelErrors]:
    """The error statistics of each channel that has been compared so far, by channel name."""
    layout, predictor = monitor.layout, monitor.predictor
    channels = np.flatnonzero(predictor.error_sums[COUNT])
    table = channel_table(monitor, channels, None).table
    by_name = {}
    for c, figures in zip(channels, table[kernels.RMS :].T.tolist(), strict=True):
        errors = ChannelErrors(layout.units[c], *figures)
        count, total, squares = predictor.physics_sums[[COUNT, SUM, SQUARES], c].tolist()
        if count and squares != predictor.error_sums[SQUARES, c]:
            rms = math.sqrt(squares / count)
            errors = replace(errors, physics_rms=rms, physics_bias=total / count)
        by_name[layout.state[c]] = errors
    return by_name
