"""A fit's page: its tables, and each channel's error before and after."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from gap_monitor.tools.fit import findings
from gap_monitor.tools.fit.sensors import sensor_table
from gap_monitor.tools.report.markup import tag
from gap_monitor.tools.report.page import html_table, warning_lines, write_document
from gap_monitor.tools.report.plots import time_line
from gap_monitor.twin.residuals import RESIDUAL
from gap_monitor.utils.jit import Floats

MOST_POINTS, MOST_PLOTS = 500, 48


def write(
    path: Path, result: Mapping[str, Any], names: Sequence[str], before: Floats, after: Floats
) -> None:
    """``before`` and ``after`` are comparisons on the held-out data."""
    shown = slice(None, None, 1 + len(before) // MOST_POINTS)
    times, plots = (np.arange(len(before)) * result["horizon"])[shown], []
    for name in list(result["channels"])[:MOST_PLOTS]:
        errors = [own[shown, RESIDUAL, names.index(name)] for own in (after, before)]
        if not np.isnan(errors).all():
            title = f"{name}, {result['channels'][name]['unit']}"
            plots.append(time_line(title, times, errors[0], errors[1], [], ("after", "before")))
    left = findings.unidentified(result)
    fitted = [tag("h2", "Parameters"), html_table(findings.fitted_table(result))]
    errors_shown = [
        tag("h2", findings.error_title(result)),
        html_table(findings.error_table(result)),
        tag("p", "Measured minus predicted, with the held-out pieces end to end.", class_="faint"),
    ]
    write_document(
        path,
        "Calibration",
        warning_lines(result["notes"]),
        fitted * bool(result["parameters"]),
        tag("h3", "Not identifiable, and left as they were") if left else None,
        tag("ul", (tag("li", line) for line in left)),
        [tag("h2", "Sensors"), html_table(sensor_table(result["sensors"]))]
        * bool(result["sensors"]),
        errors_shown * bool(result["channels"]),
        plots,
    )
