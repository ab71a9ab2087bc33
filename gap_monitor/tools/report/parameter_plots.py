"""A page's plots of each unit's running parameters over time, against the fleet's."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import islice

import numpy as np

from gap_monitor.tools.report.history import History
from gap_monitor.tools.report.parameters import ParameterSeries
from gap_monitor.tools.report.plots import Plotter, TimeLine, UnitLine
from gap_monitor.tools.report.results import WearingPart
from gap_monitor.tools.report.trend import SECONDS_PER_DAY
from gap_monitor.tools.report.wear import date_text
from gap_monitor.utils.jit import Floats

#: These bound the size of a page. Wearing parts come first.
MAX_PLOTS, MAX_UNITS, MAX_POINTS = 60, 30, 120
#: Parameters are plotted once the records span this many s.
MIN_SPAN = 3600


def parameter_plots(
    plotter: Plotter, history: History, wear: Sequence[WearingPart]
) -> Iterator[TimeLine]:
    by_name = defaultdict[str, dict[str, ParameterSeries]](dict)
    parameters = history.parameters
    for part in wear:
        by_name[part.name][part.robot_id] = parameters[part.robot_id][part.name]
    for robot_id, of_unit in parameters.items():
        for name, series in of_unit.items():
            by_name[name][robot_id] = series
    limits = {(part.robot_id, part.name): part.limit for part in wear}
    for name, by_unit in islice(by_name.items(), MAX_PLOTS):
        times = np.concatenate([series.times for series in by_unit.values()])
        if np.ptp(times) < MIN_SPAN:
            continue
        start = times.min() // SECONDS_PER_DAY * SECONDS_PER_DAY
        lines = [
            UnitLine(
                robot_id,
                _averaged((series.times - start) / SECONDS_PER_DAY),
                _averaged(series.values),
                [
                    ((m.time.timestamp() - start) / SECONDS_PER_DAY, f"{m.kind} {m.note}".rstrip())
                    for m in history.marks
                    if m.robot_id == robot_id
                ],
                limits.get((robot_id, name)),
            )
            for robot_id, series in by_unit.items()
        ]
        unit = next(iter(by_unit.values())).unit
        title = f"{name} in {unit}" if unit else name
        yield plotter.fleet_lines(title, date_text(start), lines[:MAX_UNITS], _median(lines))


def _averaged(values: Floats) -> Floats:
    return np.array([part.mean() for part in np.array_split(values, min(len(values), MAX_POINTS))])


def _median(lines: Sequence[UnitLine]) -> tuple[Floats, Floats]:
    """The days, and on each the median of the units that were then in service."""
    days = np.sort(np.concatenate([line.days for line in lines]))[:: len(lines)]
    values = [np.interp(days, line.days, line.values, np.nan, np.nan) for line in lines]
    return days, np.nanmedian(values, axis=0)
