"""The console's tabs: the alert history, the coverage, the parameters and the episodes."""

import math
from collections.abc import Sequence
from typing import Any

from python_qt_binding.QtWidgets import QAbstractItemView, QTabWidget, QTreeWidget, QTreeWidgetItem

from gap_monitor.alerts import wording
from gap_monitor.alerts.alert import Alert
from gap_monitor.ros.console.labels import MAX_TEXT, PlainLabel
from gap_monitor.ros.console.situation import BLIND, LEVEL_WORDS, Tone, time_of_day
from gap_monitor.ros.watched import WatchedMonitor
from gap_monitor.utils.errors import abridged

Rows = list[tuple[str, ...]]

_NOT_TESTABLE = "not_testable/"
_TASK_NAMES = {
    "streams": "Topics and their timing",
    "twin": "Dynamics, against the twin",
    "policy": "Commands, against the policy",
    "perception": "Range sensors and cameras",
}
#: By the level of a diagnostic status.
_TASK_VERDICTS = (
    f"{Tone.GOOD.sign} covered",
    f"{Tone.WARNING.sign} see why",
    f"{Tone.ERROR.sign} fault",
    f"{Tone.UNHEARD.sign} no data",
)


class Table(QTreeWidget):
    """Rows of plain text. The selected row is also shown whole, in ``caption``."""

    def __init__(self, headers: Sequence[str], caption: PlainLabel) -> None:
        super().__init__()
        self.setHeaderLabels(list(headers))
        self.setRootIsDecorated(False)
        self.setAlternatingRowColors(True)
        self.setHorizontalScrollMode(QAbstractItemView.ScrollPerPixel)
        self.rows: Rows = []
        self.itemClicked.connect(
            lambda item: caption.show_text(" · ".join(map(item.text, range(len(headers)))))
        )

    def show_rows(self, rows: Rows) -> None:
        if rows == self.rows:
            return
        self.rows = rows
        while self.topLevelItemCount() > len(rows):
            self.takeTopLevelItem(len(rows))
        for index, row in enumerate(rows):
            item = self.topLevelItem(index) or QTreeWidgetItem(self)
            for column, text in enumerate(row):
                item.setText(column, abridged(text, MAX_TEXT))
        for column in range(self.columnCount()):
            self.resizeColumnToContents(column)


class DetailTabs(QTabWidget):
    def __init__(self, caption: PlainLabel) -> None:
        super().__init__()
        self.history = Table(("Raised", "Alert", "Where", "Size", "Now", "Text"), caption)
        self.coverage = Table(("What", "Coverage", "Why"), caption)
        self.parameters = Table(("Parameter", "Now", "When healthy", "95% interval", ""), caption)
        self.episodes = Table(("Ended", "Case", "Fault", "Real (twin)"), caption)
        for name in ("history", "coverage", "parameters", "episodes"):
            self.addTab(getattr(self, name), name.capitalize())

    def show_monitor(self, monitor: WatchedMonitor, parameters: list[dict[str, Any]]) -> None:
        self.history.show_rows(history_rows(monitor))
        self.coverage.show_rows(coverage_rows(monitor))
        self.parameters.show_rows(parameter_rows(parameters))
        self.episodes.show_rows(episode_rows(monitor))
        missed = sum(
            _was_missed(monitor, run, alert) for (run, _), alert in monitor.history.items()
        )
        self.setTabText(0, f"History ({missed} from before you joined)" if missed else "History")


def history_rows(monitor: WatchedMonitor) -> Rows:
    """Newest first, and then a row for the alerts of this run that the topic no longer had."""
    runs = list(dict.fromkeys(run_id for run_id, _ in monitor.history))
    rows: Rows = []
    for run_id, alert_id in sorted(monitor.history, key=lambda k: (runs.index(k[0]), k[1]))[::-1]:
        alert = monitor.history[run_id, alert_id]
        raised = time_of_day(monitor, run_id, alert.start)
        name = f"{LEVEL_WORDS[alert.level]}: {wording.title(alert)}"
        fate = _fate(monitor, run_id, alert)
        rows.append((raised, name, alert.where, wording.size_text(alert), fate, alert.message))
    ids = [alert_id for run_id, alert_id in monitor.history if run_id == monitor.run_id]
    if len(ids) < max(ids, default=0):
        rows.append(("Earlier", "See alerts.jsonl on the robot", "", "", "", ""))
    return rows


def _was_missed(monitor: WatchedMonitor, run_id: str, alert: Alert) -> bool:
    return alert.start < monitor.joined_at.get(run_id, math.inf)


def _fate(monitor: WatchedMonitor, run_id: str, alert: Alert) -> str:
    if alert.end is not None:
        return f"ended after {wording.duration_text(alert.end - alert.start)}"
    if run_id != monitor.run_id or monitor.is_silent:
        return "open when last heard"
    return "open, acknowledged" if alert.acknowledged else "open"


def coverage_rows(monitor: WatchedMonitor) -> Rows:
    if monitor.is_silent:
        return [("Everything", f"{Tone.UNHEARD.sign} not covered", "the monitor is silent")]
    rows: Rows = [
        (key.removeprefix(BLIND), f"{Tone.DOUBTFUL.sign} blind spot", text)
        for key, text in monitor.values.items()
        if key.startswith(BLIND)
    ]
    rows += [
        (name, _TASK_VERDICTS[status.level], status.message)
        for task, name in _TASK_NAMES.items()
        if (status := monitor.statuses.get(task))
    ]
    for key, needs in monitor.values.items():
        if key.startswith(_NOT_TESTABLE):
            cause = wording.cause_title(key.removeprefix(_NOT_TESTABLE))
            rows.append((cause, f"{Tone.NEUTRAL.sign} not testable", f"needs {needs}"))
    return rows


def parameter_rows(parameters: list[dict[str, Any]]) -> Rows:
    """Those that have left their healthy value come first."""
    rows: Rows = []
    for each in parameters:
        remark = "" if each["identifiable"] else "not shown by this motion"
        if each["identifiable"] and not each["low"] <= each["baseline"] <= each["high"]:
            remark = f"{Tone.WARNING.sign} changed"
        value, healthy = (f"{each[key]:.3g} {each['unit']}" for key in ("value", "baseline"))
        rows.append(
            (each["name"], value, healthy, f"{each['low']:.3g} to {each['high']:.3g}", remark)
        )
    return sorted(rows, key=lambda row: not row[-1].endswith("changed"))


def episode_rows(monitor: WatchedMonitor) -> Rows:
    rows: Rows = []
    for record in reversed(monitor.records):
        metrics = ", ".join(
            f"{metric.name} {metric.real:.3g}"
            + ("" if math.isnan(metric.sim) else f" ({metric.sim:.3g})")
            for metric in record.metrics
        )
        ended = time_of_day(monitor, record.run_id, record.end)
        rows.append((ended, record.case_id, record.failure_label, metrics))
    return rows
