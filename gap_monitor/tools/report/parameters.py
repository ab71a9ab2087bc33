"""Each unit's running parameters over time, thinned so that a long history fits in memory."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from gap_monitor.tools.report.records import ReportedParameter
from gap_monitor.utils.jit import Floats

#: Of a unit's episodes, this many at most are kept, and at least half as many, evenly spread.
MAX_SAMPLES = 1000
#: The columns of a parameter's values. All but the last are NaN while it is not identifiable.
VALUE, WIDTH, BASELINE = range(3)
#: The stretch of the samples from before the unit's last mark, or change of model or baseline.
PAST = -1


class ParameterSample(NamedTuple):
    time: float  # s since 1970.
    episode: int  # Its number in the history.
    source: int
    names: tuple[tuple[str, str], ...]  # Of each parameter, with its unit.
    values: Floats  # (parameters, 3)

    def has_baseline_of(self, other: "ParameterSample") -> bool:
        mine, theirs = self.values[:, BASELINE], other.values[:, BASELINE]
        return self.names == other.names and np.array_equal(mine, theirs)


class ParameterSeries(NamedTuple):
    """One parameter of one unit, oldest first."""

    unit: str
    times: Floats  # (samples,) s since 1970.
    values: Floats  # (samples, 3)
    stretches: Floats  # (samples,): a number for each policy, or ``PAST``.
    when_new: float  # Its first baseline, or its last if a part was swapped.


@dataclass
class _Thinned:
    samples: list[ParameterSample] = field(default_factory=list)
    seen: int = 0
    stride: int = 1


class ParameterSampler:
    def __init__(self) -> None:
        self._units = defaultdict[str, _Thinned](_Thinned)
        self._names: dict[tuple[tuple[str, str], ...], tuple[tuple[str, str], ...]] = {}

    def add(
        self,
        robot_id: str,
        time: float,
        episode: int,
        source: int,
        read: Callable[[], Sequence[ReportedParameter]],
    ) -> None:
        unit = self._units[robot_id]
        unit.seen += 1
        if unit.seen % unit.stride:
            return
        parameters = read()
        names = tuple((each.name, each.unit) for each in parameters)
        values = np.array([(p.value, p.high - p.low, p.baseline) for p in parameters]).reshape(
            -1, 3
        )
        values[[not each.identifiable for each in parameters], :BASELINE] = np.nan
        names = self._names.setdefault(names, names)  # Most samples share them.
        unit.samples.append(ParameterSample(time, episode, source, names, values))
        if len(unit.samples) == MAX_SAMPLES:
            unit.samples, unit.stride = unit.samples[1::2], 2 * unit.stride

    def samples(self, counts: np.ndarray) -> dict[str, list[ParameterSample]]:
        """By unit and in order of time, of the episodes that ``counts`` flags."""
        return {
            robot_id: sorted(
                (sample for sample in unit.samples if sample.names and counts[sample.episode]),
                key=lambda sample: sample.time,
            )
            for robot_id, unit in self._units.items()
        }


def baseline_since(samples: Sequence[ParameterSample]) -> float:
    """The time from which a unit's samples have all had the baseline of the newest."""
    for sample, later in zip(samples[-2::-1], samples[:0:-1], strict=True):
        if not sample.has_baseline_of(later):
            return later.time
    return -np.inf


def series_of(
    samples: Sequence[ParameterSample],
    stretch_of: Callable[[ParameterSample], int],
    *,
    was_swapped: bool,
) -> dict[str, ParameterSeries]:
    """By name, of the parameters that were ever identifiable."""
    rows = defaultdict[tuple[str, str], list[list[float]]](list)
    for sample in samples:
        when = [sample.time, stretch_of(sample)]
        for key, values in zip(sample.names, sample.values.tolist(), strict=True):
            rows[key].append(when + values)
    series = {}
    for (name, unit), of_one in rows.items():
        table = np.array(of_one)
        if len(table := table[~np.isnan(table).any(axis=1)]):
            times, stretches, values = table[:, 0], table[:, 1], table[:, 2:]
            when_new = float(values[-1 if was_swapped else 0, BASELINE])
            series[name] = ParameterSeries(unit, times, values, stretches, when_new)
    return series
