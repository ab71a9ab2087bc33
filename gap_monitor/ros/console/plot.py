"""Real against twin for one channel, and their difference against the healthy band."""

import math

import numpy as np
from python_qt_binding.QtWidgets import QComboBox, QGridLayout, QWidget

# isort: split
# matplotlib takes the Qt binding that is already imported.
from matplotlib.backends.backend_qtagg import FigureCanvasQTAgg
from matplotlib.figure import Figure
from matplotlib.patches import Rectangle

from gap_monitor.alerts.alert import Alert
from gap_monitor.ros.console.labels import PlainLabel
from gap_monitor.ros.console.trace import SPAN, Array, TickTrace

AUTOMATIC = "Choose automatically"
#: The channel in question is chosen anew until its alert is this many s old, and then stays.
SETTLING_TIME = 3.0
#: s. The difference is drawn faintly as it is, and boldly as its mean over this time.
SMOOTHING_TIME = 0.4
_FAINT = "#98a2b3"
_REAL, _TWIN, _BAND, _ALERT = "#1d2430", "#2f6fd0", "#bfe3c8", "#b3261e"


class ChannelPlot(QWidget):
    def __init__(self) -> None:
        super().__init__()
        self.title = PlainLabel(style="font: bold 11pt")
        self.chooser = QComboBox()
        self.chooser.setSizeAdjustPolicy(QComboBox.AdjustToMinimumContentsLengthWithIcon)
        self.chooser.setMinimumContentsLength(len(AUTOMATIC))
        self.canvas = FigureCanvasQTAgg(Figure())
        self.canvas.setMinimumSize(320, 220)
        layout = QGridLayout(self)
        layout.setContentsMargins(0, 0, 0, 0)
        layout.addWidget(self.title, 0, 0)
        layout.addWidget(self.chooser, 0, 1)
        layout.addWidget(self.canvas, 1, 0, 1, 2)
        layout.setColumnStretch(0, 1)
        layout.setRowStretch(1, 1)
        self._lay_out_axes()
        self.channel = ""  # The one that is drawn.
        self._listed: list[str] = []
        self._in_question, self._chosen_for = "", (-1, "")

    def _lay_out_axes(self) -> None:
        self._axes = top, bottom = self.canvas.figure.subplots(2, sharex=True)
        self.canvas.mpl_connect("resize_event", lambda _: self._fit_margins())
        (self.real,) = top.plot([], [], color=_REAL, label="real")
        (self.twin,) = top.plot([], [], color=_TWIN, linestyle="--", label="twin")
        (self.difference,) = bottom.plot([], [], color=_FAINT, linewidth=0.6)
        (self._smoothed,) = bottom.plot([], [], color=_REAL, label="real minus twin")
        self.band = Rectangle((-SPAN, 0), SPAN, 0, color=_BAND, label="healthy band", zorder=0)
        bottom.add_patch(self.band)
        self._onsets = [axes.axvline(math.nan, color=_ALERT, linestyle=":") for axes in self._axes]
        self._onsets[1].set_label("start of alert")
        for axes in self._axes:
            axes.legend(
                loc="lower left",
                bbox_to_anchor=(0, 1),
                borderaxespad=0.3,
                ncol=3,
                fontsize=9,
                columnspacing=1,
                frameon=False,
                borderpad=0,
            )
            axes.grid(color="#e3e6ec")
            axes.yaxis.set_major_formatter("{x:.6g}")
        bottom.set(xlim=(-SPAN, 0), xlabel="seconds ago")
        bottom.xaxis.set_major_formatter(lambda seconds, _: f"{abs(seconds):g}")

    def _fit_margins(self) -> None:
        """Fixed margins, in inches, spare every update the cost of an automatic layout."""
        figure = self.canvas.figure
        width, height = np.maximum(figure.get_size_inches(), 2.0)
        figure.subplots_adjust(
            left=0.8 / width,
            right=1 - 0.15 / width,
            top=1 - 0.25 / height,
            bottom=0.45 / height,
            hspace=0.65 / (height - 1),
        )

    def show_trace(self, trace: TickTrace, alert: Alert | None, now: float) -> None:
        """``alert`` is the most urgent one, and ``now`` the monitor's time in s."""
        if self._listed != trace.channels or not self.chooser.count():
            self._listed, self._chosen_for = trace.channels, (-1, "")
            self.chooser.clear()
            self.chooser.addItems([AUTOMATIC, *trace.channels])
        if not len(trace):
            self.channel = ""
            self.title.show_text("No ticks have arrived")
            self._draw(np.zeros((4, 0)), np.full(2, np.nan), math.nan, "")
            return
        is_chosen = self.chooser.currentIndex() > 0
        self.channel = self.chooser.currentText() if is_chosen else self._choose(trace, alert, now)
        index, series = trace.channels.index(self.channel), trace.series(self.channel)
        now = max([now, *series[0, -1:]])
        series[0] -= now
        is_old = not series.size or series[0, -1] < -SETTLING_TIME
        self.title.show_text(self.channel + (" (nothing new arrives)" if is_old else ""))
        onset = alert.start - now if alert else math.nan
        self._draw(series, trace.band[index], onset, trace.units[index])

    def _choose(self, trace: TickTrace, alert: Alert | None, now: float) -> str:
        subject = (alert.id, alert.where) if alert else (0, "")
        if subject != self._chosen_for or (alert and now - alert.start < SETTLING_TIME):
            self._in_question = trace.channel_in_question(alert.parts if alert else [])
            self._chosen_for = subject
        return self._in_question

    def _draw(self, series: Array, band: Array, onset: float, unit: str) -> None:
        ages, observed, predicted, residual = series
        self.real.set_data(ages, observed)
        self.twin.set_data(ages, predicted)
        self.difference.set_data(ages, residual)
        self._smoothed.set_data(ages, _moving_mean(ages, residual))
        self.band.set_visible(not np.isnan(band).any())
        self.band.set(y=np.nan_to_num(band[0]), height=np.nan_to_num(band[1] - band[0]))
        shown = np.append(observed, predicted), np.append(residual, band)
        for axes, line, values in zip(self._axes, self._onsets, shown, strict=True):
            line.set_xdata([onset, onset])
            axes.set(ylim=_limits(values), ylabel=unit.replace("$", r"\$"))
        self.canvas.draw_idle()


def _moving_mean(times: Array, values: Array) -> Array:
    sums = np.concatenate([[0.0], np.cumsum(values)])
    first = np.searchsorted(times, times - SMOOTHING_TIME / 2)
    last = np.searchsorted(times, times + SMOOTHING_TIME / 2)
    return np.asarray((sums[last] - sums[first]) / (last - first))


def _limits(values: Array) -> tuple[float, float]:
    finite = values[np.isfinite(values)]
    low, high = (float(finite.min()), float(finite.max())) if len(finite) else (-1.0, 1.0)
    margin = 0.1 * (high - low) + 1e-4 * (1e-2 + abs(high))
    return low - margin, high + margin
