"""A fit's page: its tables, and each channel's error before and after."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np

from gap_monitor.tools.report.wording import Rows
from gap_monitor.utils.jit import Floats

#: The most points in a plot, and the most plots on the page. They bound the size of the page.
MAX_POINTS = 500
MAX_PLOTS = 48


@dataclass(frozen=True, kw_only=True)
class FitPageText:
    """The text and tables of a fit's page. An empty table is left out, with its heading."""

    notes: Sequence[str]
    parameter_rows: Rows
    unidentified: Sequence[str]  # Lines that name the parameters left as they were.
    sensor_rows: Rows
    error_title: str
    error_rows: Rows


class ErrorCurves(NamedTuple):
    """Measured minus predicted on one channel, for each horizon that was not fitted."""

    channel: str
    unit: str
    before: Floats  # (horizons,), with NaN where nothing was compared.
    after: Floats


def write_fit_page(
    path: Path, text: FitPageText, channels: Sequence[ErrorCurves], horizon: float
) -> None:
    """Write the fit's HTML page, with a plot of each channel's errors. ``horizon`` is in s."""
    from gap_monitor.tools.report.plots import open_plotter  # It loads matplotlib.
    from gap_monitor.tools.report.templating import write_html

    plots = []
    with open_plotter() as plotter:
        for errors in channels[:MAX_PLOTS]:
            stride = 1 + len(errors.before) // MAX_POINTS
            times = np.arange(0, len(errors.before), stride) * horizon
            lines = (errors.after[::stride], errors.before[::stride])
            if not np.isnan(lines).all():
                title = f"{errors.channel}, {errors.unit}"
                plots.append(plotter.time_line(title, times, *lines, names=("after", "before")))
    write_html(path, "fit.html", text=text, plots=plots)
