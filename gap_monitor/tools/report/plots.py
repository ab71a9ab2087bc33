"""The plots of a page, drawn with matplotlib. Sizes are in pixels."""

import math
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property
from typing import NamedTuple

import matplotlib.style
import numpy as np
from markupsafe import Markup
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator
from matplotlib.transforms import Affine2D
from numpy.typing import ArrayLike

from gap_monitor.tools.report.results import CaseResult, MetricResult
from gap_monitor.tools.report.svg import PlotBox, SvgCanvas, drawable
from gap_monitor.tools.report.theme import LIGHT_COLOURS
from gap_monitor.tools.report.wording import case_name

#: The most cases in the bar chart: as many as have room for their names.
MAX_BARS = 12
#: The bar chart's least height, in rows, so that the bars are not huge when there are few.
MIN_BAR_ROWS = 7.5
#: The most cases in the scatter plot, and alerts on a time line. They bound the size of a page.
MAX_SCATTER_POINTS = 1000
MAX_ALERT_SPANS = 200
#: The most characters of a name that a plot shows. Its tooltip has the whole name.
MAX_NAME_LENGTH = 28
#: The width of an average character, to keep the names of alerts apart.
CHARACTER_WIDTH = 6.5
#: The least width of an alert's band, so that a brief alert can be seen.
MIN_SPAN_WIDTH = 2.0

_SCATTER_BOX = PlotBox(width=350, height=300, left=66, right=16, top=22, bottom=38)
_BARS_BOX = PlotBox(width=660, height=300, left=200, right=20, top=22, bottom=38)
_TIME_LINE_BOX = PlotBox(width=1020, height=168, left=66, right=16, top=14, bottom=36)
_INK = LIGHT_COLOURS["ink"]
_FAINT = LIGHT_COLOURS["faint"]
_BLUE = LIGHT_COLOURS["blue"]
_RED = LIGHT_COLOURS["red"]
_STYLE = {
    "svg.fonttype": "none",  # Text stays text, in the page's font.
    "text.parse_math": False,  # A user's name with dollar signs is no formula.
    "font.size": 11,
    "font.sans-serif": ["DejaVu Sans"],  # It comes with matplotlib, so layouts are the same.
    "text.color": _FAINT,
    "axes.labelcolor": _FAINT,
    "axes.titley": 1.0,  # A fixed value keeps matplotlib from measuring the axes for a title.
    "axes.formatter.limits": (-4, 6),
    "axes.grid": True,
    "axes.axisbelow": True,
    "grid.color": LIGHT_COLOURS["line"],
    "grid.linewidth": 1.0,
    "lines.linewidth": 1.4,
    "lines.solid_capstyle": "butt",
    "xtick.bottom": False,
    "xtick.color": _FAINT,
    "xtick.major.pad": 2,
    "ytick.left": False,
    "ytick.color": _FAINT,
    "ytick.major.pad": 2,
}


class AlertSpan(NamedTuple):
    start: float  # s
    end: float  # s; infinite while the alert is open.
    cause: str


class UnitLine(NamedTuple):
    name: str
    days: np.ndarray
    values: np.ndarray
    marks: list[tuple[float, str]]  # The day and the text of each.
    limit: float | None  # None unless the part is named as wearing.


class TimeLine(NamedTuple):
    """A plot for the ``time_lines`` macro, which puts its title and legend above it as text."""

    title: str
    solid_name: str
    dashed_name: str
    svg: Markup


@contextmanager
def open_plotter() -> Iterator["Plotter"]:
    """Yield a ``Plotter``. The user's matplotlib settings neither affect it nor are changed."""
    with matplotlib.style.context(["default", _STYLE]), warnings.catch_warnings():
        # The font only measures text. The browser draws it, in any script.
        warnings.filterwarnings("ignore", "Glyph .* missing from|Matplotlib currently does not")
        yield Plotter()


class Plotter:
    """Draws the plots of one page. Made by ``open_plotter``."""

    @cached_property
    def _scatter(self) -> SvgCanvas:
        canvas = SvgCanvas("scatter", _SCATTER_BOX)
        canvas.axes.set(xlabel="sim", ylabel="real")
        canvas.axes.xaxis.set_major_locator(_round_ticks(6))
        canvas.axes.yaxis.set_major_locator(_round_ticks(6))
        return canvas

    @cached_property
    def _bars(self) -> SvgCanvas:
        canvas = SvgCanvas("bars", _BARS_BOX)
        canvas.axes.set_xlabel("gap: real minus sim")
        canvas.axes.xaxis.set_major_locator(_round_ticks(6))
        canvas.axes.yaxis.set_visible(False)
        return canvas

    @cached_property
    def _time_line(self) -> SvgCanvas:
        canvas = SvgCanvas("time-line", _TIME_LINE_BOX)
        canvas.axes.set_xlabel("s")
        canvas.axes.xaxis.set_major_locator(_round_ticks(10))
        canvas.axes.yaxis.set_major_locator(_round_ticks(5))
        return canvas

    @cached_property
    def _days(self) -> SvgCanvas:
        canvas = SvgCanvas("days", _TIME_LINE_BOX)
        canvas.axes.xaxis.set_major_locator(_round_ticks(10))
        canvas.axes.yaxis.set_major_locator(_round_ticks(5))
        return canvas

    def real_against_sim(self, metric: MetricResult) -> Markup:
        """A scatter plot of each case's real value against its sim value, as SVG."""
        axes = self._scatter.axes
        cases = metric.cases[:MAX_SCATTER_POINTS]
        limits = _limits([(case.sim, case.real) for case in cases])
        axes.set(xlim=limits, ylim=limits)
        axes.plot(limits, limits, "--", color=_FAINT, linewidth=1)
        cases = cases[::-1]  # The largest gaps are drawn last, on top.
        for colour, has_priority in ((_BLUE, False), (_RED, True)):
            sims = [case.sim for case in cases if case.priority == has_priority]
            reals = [case.real for case in cases if case.priority == has_priority]
            axes.plot(sims, reals, "o", color=colour, alpha=0.8, markersize=8, gid="case")
        with_policy = metric.has_several_policies
        drawn = sorted(cases, key=lambda case: case.priority)
        names = [case_name(case, with_policy) for case in drawn]
        return self._scatter.take_svg("Real against sim", {"case": names})

    def largest_gaps(self, metric: MetricResult, priority_threshold: float) -> Markup:
        """A bar chart of the largest gaps, with their intervals and the priority threshold."""
        axes = self._bars.axes
        cases = metric.cases[:MAX_BARS]
        ends = [end for case in cases for end in (case.gap, case.low, case.high) if end is not None]
        low, high = _limits([0.0, *ends])
        axes.set(xlim=(low, high), ylim=(max(len(cases), MIN_BAR_ROWS) - 0.5, -0.5))
        with_policy = metric.has_several_policies
        names = [case_name(case, with_policy) for case in cases]
        for row, case in enumerate(cases):
            _draw_bar(axes, row, case, names[row])
        for threshold in (-priority_threshold, priority_threshold):
            if threshold and low < threshold < high:
                axes.axvline(threshold, linestyle="--", color=_FAINT, linewidth=1)
                axes.text(
                    threshold, 1.025, "priority", ha="center", transform=axes.get_xaxis_transform()
                )
        return self._bars.take_svg("Largest gaps", {"name": names})

    def time_line(
        self,
        title: str,
        times: ArrayLike,
        solid: ArrayLike,
        dashed: ArrayLike,
        *,
        names: tuple[str, str] = ("real", "twin"),
        alerts: Sequence[AlertSpan] = (),
    ) -> TimeLine:
        """Plot a solid and a dashed line over ``times``, in s, with a band for each alert.

        A NaN breaks a line. ``alerts`` must be in order of their start.
        """
        axes = self._time_line.axes
        moments = np.append(times, [alert.start for alert in alerts])
        low, high = _limits(np.append(solid, dashed))
        axes.set_xlim(_limits(moments, margin=0.005))
        axes.set_ylim(low, high + 0.13 * (high - low))  # With room for the names of alerts.
        axes.plot(times, solid, color=_INK, gid="solid")
        axes.plot(times, dashed, color=_BLUE, dashes=(3.5, 1.5), gid="dashed")
        alerts = alerts[:MAX_ALERT_SPANS]
        if alerts:
            _draw_alerts(axes, alerts)
        causes = [alert.cause for alert in alerts]
        tooltips = {"solid": [names[0]], "dashed": [names[1]], "alert": causes}
        return TimeLine(title, *names, self._time_line.take_svg(title, tooltips))

    def fleet_lines(
        self,
        title: str,
        origin: str,
        units: Sequence[UnitLine],
        median: tuple[ArrayLike, ArrayLike],
    ) -> TimeLine:
        """Plot each unit's values over the days since ``origin``, with a dot at each mark."""
        axes = self._days.axes
        axes.set_xlabel(f"days since {origin}")
        axes.set_xlim(_limits(np.concatenate([unit.days for unit in units]), margin=0.005))
        limits = sorted({unit.limit for unit in units if unit.limit is not None})
        axes.set_ylim(_limits(np.concatenate([limits, *(unit.values for unit in units)])))
        for limit in limits:
            axes.plot(axes.get_xlim(), [limit, limit], color=_RED, linewidth=1, dashes=(1, 2))
        units = sorted(units, key=lambda unit: unit.limit is not None)  # Those are drawn on top.
        for unit in units:
            colour = _FAINT if unit.limit is None else _RED
            axes.plot(unit.days, unit.values, color=colour, linewidth=1, gid="solid")
        axes.plot(*median, color=_BLUE, dashes=(3.5, 1.5), gid="dashed")
        marks = [
            (day, np.interp(day, unit.days, unit.values), f"{unit.name}: {text}")
            for unit in units
            for day, text in unit.marks
        ][:MAX_ALERT_SPANS]
        if marks:
            days, values, _ = zip(*marks, strict=True)
            axes.plot(days, values, "o", color=_INK, markersize=4, gid="case")
        worn = "; red if it wears, with its limit dotted" if limits else ""
        names = f"each unit, with a dot at each mark{worn}", "the fleet's median"
        tooltips = {
            "solid": [unit.name for unit in units],
            "dashed": [names[1]],
            "case": [text for *_, text in marks],
        }
        return TimeLine(title, *names, self._days.take_svg(title, tooltips))


def _draw_bar(axes: Axes, row: int, case: CaseResult, name: str) -> None:
    axes.barh(row, case.gap, height=0.64, color=_RED if case.priority else _BLUE)
    if case.low is not None and case.high is not None:
        axes.plot([case.low, case.high], [row, row], color=_INK, linewidth=1)
    beside_axes = axes.get_yaxis_transform() + Affine2D().translate(-6, -4)
    axes.text(0, row, _shortened(name), ha="right", transform=beside_axes, gid="name")


def _draw_alerts(axes: Axes, alerts: Sequence[AlertSpan]) -> None:
    """Draw a band for each alert, labelled with its cause unless that would overlap a label."""
    first_time, last_time = axes.get_xlim()
    pixel = (last_time - first_time) / _TIME_LINE_BOX.axes_width  # s
    full_height = axes.get_xaxis_transform()
    bands = [
        (alert.start, max(min(alert.end, last_time) - alert.start, MIN_SPAN_WIDTH * pixel))
        for alert in alerts
    ]
    axes.broken_barh(bands, (0, 1), facecolor=_RED, alpha=0.14, transform=full_height, gid="alert")
    occupied_until = -math.inf
    for alert in alerts:
        if alert.start > occupied_until:
            cause = _shortened(alert.cause)
            width = len(cause) * CHARACTER_WIDTH * pixel
            start = min(alert.start + 3 * pixel, last_time - width)
            axes.text(start, 0.9, cause, color=_RED, transform=full_height)
            occupied_until = alert.start + width + CHARACTER_WIDTH * pixel


def _limits(values: ArrayLike, margin: float = 0.06) -> tuple[float, float]:
    """A range that holds the finite values, with ``margin`` times its span to spare at each end."""
    finite = np.ma.masked_invalid(np.asarray(values, float)).compressed()
    if not len(finite):
        return 0.0, 1.0
    low, high = float(finite.min()), float(finite.max())
    if math.isclose(low, high, abs_tol=1e-12):
        spare = (0.5 + margin) * (abs(high) if abs(high) > 1e-12 else 1.0)
    else:
        spare = margin * (high - low)
    return low - spare, high + spare


def _round_ticks(max_intervals: int) -> MaxNLocator:
    return MaxNLocator(max_intervals, steps=[1, 2, 5, 10])


def _shortened(name: str) -> str:
    """Shorten a long name by cutting out its middle, since ids tend to differ at their ends."""
    if len(name) > MAX_NAME_LENGTH:
        head = MAX_NAME_LENGTH // 2 - 2
        name = f"{name[:head]}…{name[head + 1 - MAX_NAME_LENGTH :]}"
    return drawable(name)
