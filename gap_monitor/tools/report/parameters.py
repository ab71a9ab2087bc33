"""Each unit's running parameters over time, thinned so that a long history fits in memory."""

import math
import zlib
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from gap_monitor.recording.marks import Mark
from gap_monitor.signals.time import SECOND
from gap_monitor.tools.report.batches import Numbering
from gap_monitor.tools.report.records import ReadEpisode, ReportedEpisode, ReportedParameter
from gap_monitor.tools.report.trend import on_one_clock
from gap_monitor.utils.jit import Floats

#: Of a unit's episodes, this many at most are kept, and at least about half as many.
MAX_SAMPLES = 1000
#: The columns of a sample's values. All but the last are NaN while it is not identifiable.
_VALUE, _WIDTH, _BASELINE = range(3)

_Names = tuple[tuple[str, str], ...]  # Of each parameter, with its unit.


class _Sample(NamedTuple):
    twin: tuple[str, str]  # The hashes of the model and of the calibration.
    policy: tuple[str, str]
    names: _Names
    values: Floats  # (parameters, 3)

    def has_baseline_of(self, other: "_Sample") -> bool:
        mine, theirs = self.values[:, _BASELINE], other.values[:, _BASELINE]
        return self.names == other.names and np.array_equal(mine, theirs)


@dataclass
class _Unit:
    samples: dict[float, _Sample] = field(default_factory=dict)  # By stamp, so a repeat replaces.
    lots_under: int = 2**32  # An episode is kept if its ``_lot`` is under this.

    def in_order(self) -> list[tuple[float, _Sample]]:
        """With its time in s, each sample that has parameters and no stray stamp."""
        stamps = sorted(stamp for stamp, sample in self.samples.items() if sample.names)
        times = np.array(stamps) / SECOND
        kept = stamps[on_one_clock(times, np.ones(len(times)), only_by_holes=True)]
        return [(stamp / SECOND, self.samples[stamp]) for stamp in kept]


class ParameterSeries(NamedTuple):
    """One parameter of one unit. The arrays are (samples,), oldest first."""

    unit: str
    times: Floats  # s since 1970.
    values: Floats
    widths: Floats  # Of each value's 95% interval.
    epochs: Floats  # A count that rises at each mark, and at each change of model or baseline.
    policies: Floats  # A number for each.
    first_baseline: float
    swaps: list[float]  # When some part of the unit was swapped, in s since 1970.


class ParameterHistory:
    """Let the episodes pass through ``watch``, and then ask."""

    def __init__(self, marks: Sequence[Mark] = ()) -> None:
        self.marks = marks
        self._units = defaultdict[str, _Unit](_Unit)
        self._names: dict[_Names, _Names] = {}  # Most samples share them.

    def watch(self, episodes: Iterable[ReadEpisode]) -> Iterator[ReportedEpisode]:
        for episode, read_parameters in episodes:
            unit = self._units[episode.robot_id]
            if episode.stamp and _lot(episode.stamp) < unit.lots_under:
                unit.samples[episode.stamp] = self._sample(episode, read_parameters())
                if len(unit.samples) > MAX_SAMPLES:
                    unit.lots_under //= 2
                    unit.samples = {
                        stamp: sample
                        for stamp, sample in unit.samples.items()
                        if _lot(stamp) < unit.lots_under
                    }
            yield episode

    def _sample(self, episode: ReportedEpisode, parameters: Sequence[ReportedParameter]) -> _Sample:
        names = tuple([(each.name, each.unit) for each in parameters])
        values = np.empty((len(parameters), _BASELINE + 1))
        values[:, _VALUE] = [p.value if p.identifiable else math.nan for p in parameters]
        values[:, _WIDTH] = [p.high - p.low if p.identifiable else math.nan for p in parameters]
        values[:, _BASELINE] = [p.baseline for p in parameters]
        return _Sample(
            twin=(episode.model_hash, episode.calibration_hash),
            policy=(episode.policy_id, episode.policy_hash),
            names=self._names.setdefault(names, names),
            values=values,
        )

    def last_changes(self) -> dict[str, float]:
        """By unit, the time in s of its last mark or new baseline, if it has had any."""
        times: dict[str, float] = {}
        for robot_id, unit in self._units.items():
            for (_, earlier), (time, sample) in pairwise(unit.in_order()):
                if not sample.has_baseline_of(earlier):
                    times[robot_id] = time
        for mark in self.marks:
            times[mark.robot_id] = max(times.get(mark.robot_id, -math.inf), mark.time.timestamp())
        return times

    def series(self, robot_ids: Iterable[str]) -> dict[str, dict[str, ParameterSeries]]:
        """By unit and then by name, of the parameters that were ever identifiable."""
        return {
            robot_id: _series_of(samples, [m for m in self.marks if m.robot_id == robot_id])
            for robot_id in robot_ids
            if (samples := self._units[robot_id].in_order())
        }


def _lot(stamp: float) -> int:
    """As good as random, since every n-th episode could always be the same task."""
    return zlib.crc32(str(int(stamp)).encode()) * 0x9E3779B1 % 2**32


def _series_of(
    samples: list[tuple[float, _Sample]], marks: list[Mark]
) -> dict[str, ParameterSeries]:
    times = np.array([time for time, _ in samples])
    changes = [
        later.twin != earlier.twin or not later.has_baseline_of(earlier)
        for (_, earlier), (_, later) in pairwise(samples)
    ]
    marked = sorted(mark.time.timestamp() for mark in marks)
    epochs = np.cumsum([False, *changes]) + np.searchsorted(marked, times, side="right")
    numbers = Numbering[tuple[str, str]]()
    policies = np.array([numbers[sample.policy] for _, sample in samples], float)
    swaps = [mark.time.timestamp() for mark in marks if mark.kind == "part_swap"]

    columns = Numbering[tuple[str, str]]()
    kinds = dict.fromkeys(sample.names for _, sample in samples)
    columns_of = {names: np.array([columns[key] for key in names]) for names in kinds}
    table = np.full((len(samples), len(columns), _BASELINE + 1), np.nan)
    for row, (_, sample) in enumerate(samples):
        table[row, columns_of[sample.names]] = sample.values
    series = {}
    for (name, unit), column in columns.items():
        values, widths, baselines = table[:, column].T
        if (known := ~np.isnan(values)).any():
            series[name] = ParameterSeries(
                unit=unit,
                times=times[known],
                values=values[known],
                widths=widths[known],
                epochs=epochs[known].astype(float),
                policies=policies[known],
                first_baseline=float(baselines[~np.isnan(baselines)][0]),
                swaps=swaps,
            )
    return series
