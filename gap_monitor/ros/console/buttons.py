"""A button for each of the node's services, with a question before anything is given up."""

from collections.abc import Callable, Sequence
from functools import partial

from python_qt_binding.QtCore import Qt
from python_qt_binding.QtWidgets import (
    QHBoxLayout,
    QLineEdit,
    QMenu,
    QMessageBox,
    QPushButton,
    QVBoxLayout,
    QWidget,
)

from gap_monitor.alerts.alert import Alert, Kind
from gap_monitor.ros.console.link import RobotLink
from gap_monitor.ros.console.situation import robot_name
from gap_monitor.ros.watched import WatchedMonitor

_RELEARN = (
    "Discard the baseline of {robot}?\n\nIts alerts end, and whatever it does next counts as "
    "healthy, including any fault that it has now. The old baseline is kept on the robot's disk."
)
_ACCEPT = (
    "Accept this as normal for {robot}?\n\n{findings}.\n\nIt raises no more warnings, even "
    "after a restart, unless it grows."
)

_MARK = "Note a {kind} of {robot} now?\n\nIts trends in reports start again from here."
_MARK_KINDS = ("repair", "part_swap", "recalibration")
_EPISODE_BUTTONS = ("Start episode", "End: success", "End: failure")


class ButtonRow(QWidget):
    def __init__(self) -> None:
        super().__init__()
        self._link: RobotLink | None = None
        self._alerts: list[Alert] = []
        self.case = QLineEdit(placeholderText="test case")
        self.question = QMessageBox(QMessageBox.Warning, "gap_monitor", "", parent=self)
        self.question.setTextFormat(Qt.PlainText)
        self.question.setStandardButtons(QMessageBox.Yes | QMessageBox.Cancel)
        self.question.setDefaultButton(QMessageBox.Cancel)
        self.question.finished.connect(self._on_answer)
        self._if_confirmed: Callable[[], None] | None = None
        actions: dict[str, Callable[[], None]] = {
            "Acknowledge all": lambda: self.acknowledge(self._alerts),
            "Pause monitoring": partial(self._call, "pause"),
            "Resume": partial(self._call, "resume"),
            "Save last seconds": partial(self._call, "save"),
            "Start episode": lambda: self._call("start_episode", case_id=self.case.text()),
            "End: success": partial(self._call, "end_episode", outcome="success"),
            "End: failure": partial(self._call, "end_episode", outcome="failure"),
            "Relearn baseline…": partial(self._ask, _RELEARN, partial(self._call, "relearn")),
        }
        self.buttons = {text: QPushButton(text) for text in actions}
        for text, button in self.buttons.items():
            button.clicked.connect(lambda _checked, action=actions[text]: action())
        self.marks = QMenu(self)
        for kind in _MARK_KINDS:
            words, mark = kind.replace("_", " "), partial(self._call, "mark", kind=kind)
            self.marks.addAction(words.capitalize(), partial(self._ask, _MARK, mark, kind=words))
        self.buttons["Mark"] = QPushButton("Mark")
        self.buttons["Mark"].setMenu(self.marks)
        self._lay_out()

    def _lay_out(self) -> None:
        """The monitor's buttons, and below them the episode's. One row would cut their texts."""
        rows, of_monitor, of_episode = QVBoxLayout(self), QHBoxLayout(), QHBoxLayout()
        rows.setContentsMargins(0, 0, 0, 0)
        rows.addLayout(of_monitor)
        rows.addLayout(of_episode)
        of_episode.addWidget(self.case, 1)
        for text, button in self.buttons.items():
            (of_episode if text in _EPISODE_BUTTONS else of_monitor).addWidget(button)

    def show_monitor(self, monitor: WatchedMonitor, link: RobotLink | None) -> None:
        if link is not self._link:
            self.question.reject()  # It was about another robot.
        self._link = link
        self._alerts = [alert for alert in monitor.alerts if not alert.acknowledged]
        is_reachable = bool(link and link.is_ready and not monitor.is_silent)
        is_in_episode = bool(link and link.trace.case_id)
        makes_sense = {
            "Acknowledge all": bool(self._alerts),
            "Resume": monitor.state == "paused",
            "End: success": is_in_episode,
            "End: failure": is_in_episode,
        }
        for text, button in self.buttons.items():
            button.setEnabled(is_reachable and makes_sense.get(text, True))

    def acknowledge(self, alerts: Sequence[Alert]) -> None:
        """Each goes by its id, so that one which the operator has not seen is never among them."""

        def call_for_each() -> None:
            for alert in alerts:
                self._call("acknowledge", id=alert.id)

        accepted = [a.finding for a in alerts if a.kind is Kind.STANDING and a.needs_attention]
        if accepted:
            self._ask(_ACCEPT, call_for_each, findings=". ".join(accepted))
        else:
            call_for_each()

    def _call(self, service: str, **fields: object) -> None:
        if self._link:
            self._link.call(service, **fields)

    def _ask(self, question: str, if_confirmed: Callable[[], None], **texts: str) -> None:
        """The console goes on updating while the question is open."""
        if self._link:
            self._if_confirmed = if_confirmed
            self.question.setText(question.format(robot=robot_name(self._link.namespace), **texts))
            self.question.open()

    def _on_answer(self, answer: int) -> None:
        action, self._if_confirmed = self._if_confirmed, None
        if action and answer == QMessageBox.Yes:
            action()
