"""Qt widgets in which text stays text. By default, Qt takes what looks like HTML for HTML."""

from python_qt_binding.QtCore import Qt
from python_qt_binding.QtWidgets import QLabel, QSizePolicy

from gap_monitor.utils.errors import abridged

#: The most characters in one label or cell.
MAX_TEXT = 600


class PlainLabel(QLabel):
    """A label that wraps its text, and never makes the window wider."""

    def __init__(self, text: str = "", style: str = "", *, wraps: bool = True) -> None:
        super().__init__()
        self.setTextFormat(Qt.PlainText)
        self.setStyleSheet(style)
        self.setWordWrap(wraps)
        if wraps:
            policy = QSizePolicy(QSizePolicy.Ignored, QSizePolicy.Preferred)
            policy.setHeightForWidth(True)
            self.setSizePolicy(policy)
        self.show_text(text)

    def show_text(self, text: str) -> None:
        self.setText(abridged(text, MAX_TEXT))
