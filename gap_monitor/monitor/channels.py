"""How well the twin predicts each channel: on one tick, and over the whole run."""

import math
from dataclasses import asdict, dataclass
from typing import NamedTuple

from gap_monitor.checks.dynamics.check import DynamicsCheck
from gap_monitor.monitor import kernels
from gap_monitor.monitor.monitor import Monitor
from gap_monitor.twin.predictor import Prediction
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

    @property
    def has_skill(self) -> bool:
        """Whether the twin predicts better than "nothing changes" does."""
        return self.rms < max(self.hold_rms, NEGLIGIBLE_ERROR)

    def to_json(self) -> JsonObject:
        return asdict(self) | {"has_skill": self.has_skill}


class ChannelTable(NamedTuple):
    """The per-channel numbers of one tick: comparison, score and error statistics."""

    score: float  # The change detector's score, where 1 is its threshold; NaN if it did not judge.
    channels: Ints  # The state columns that have ever been compared.
    table: Floats  # (kernels.TABLE_ROWS, channels)


def channel_table(monitor: Monitor, prediction: Prediction | None) -> ChannelTable:
    """The table for the latest tick. ``prediction`` is that tick's, or None if it had none."""
    dynamics, sums = monitor.check(DynamicsCheck), monitor.predictor.error_sums
    score = dynamics.score if prediction else math.nan
    comparison = prediction.comparison if prediction else sums[:0]
    is_scored = not math.isnan(score)
    channels, table = kernels.tabulate(sums, comparison, dynamics.statistic_scores, is_scored)
    return ChannelTable(score, channels, table)


def channel_errors(monitor: Monitor) -> dict[str, ChannelErrors]:
    """The error statistics of each channel that has been compared so far, by channel name."""
    _, channels, table = channel_table(monitor, None)
    layout = monitor.layout
    return {
        layout.state[c]: ChannelErrors(layout.units[c], *errors)
        for c, errors in zip(channels, table[kernels.RMS :].T.tolist(), strict=True)
    }
