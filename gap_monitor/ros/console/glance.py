"""The top of the console: the state as a banner, and a card for each thing to know of."""

from collections.abc import Sequence

from python_qt_binding.QtCore import Qt, Signal
from python_qt_binding.QtWidgets import (
    QFrame,
    QGridLayout,
    QHBoxLayout,
    QPushButton,
    QScrollArea,
    QVBoxLayout,
    QWidget,
)

from gap_monitor.ros.console.labels import PlainLabel
from gap_monitor.ros.console.situation import Banner, Card, Tone

#: The most cards. The tab of the history has every alert.
MAX_CARDS = 20
#: Pixels that two usual cards need.
MIN_HEIGHT = 250
#: The most rows on a card.
_ROWS = 4


class BannerView(QFrame):
    def __init__(self) -> None:
        super().__init__()
        self.word = PlainLabel(style="color: white; font: bold 24pt", wraps=False)
        self.sentence = PlainLabel(style="color: white; font: 14pt")
        self.robot = PlainLabel(style="color: white; font: bold 14pt", wraps=False)
        layout = QGridLayout(self)
        for column, label in enumerate((self.word, self.sentence, self.robot)):
            layout.addWidget(label, 0, column)
        layout.setColumnStretch(1, 1)
        layout.setHorizontalSpacing(24)
        self._tone: Tone | None = None

    def show_banner(self, banner: Banner, robot: str) -> None:
        if banner.tone is not self._tone:
            self._tone = banner.tone
            self.setStyleSheet(f"background: {banner.tone.colour}")
        self.word.show_text(f"{banner.tone.sign} {banner.word}")
        self.sentence.show_text(banner.sentence)
        self.robot.show_text(robot)


class CardView(QFrame):
    """It is reused for one card after another, so that the console's memory stays flat."""

    acknowledged = Signal(object)

    def __init__(self) -> None:
        super().__init__()
        self.setFrameShape(QFrame.Box)
        self.card: Card | None = None
        self.heading, self.since = PlainLabel(), PlainLabel(wraps=False)
        self.button = QPushButton("Acknowledge")
        self.button.clicked.connect(lambda: self.acknowledged.emit(self.card and self.card.alert))
        self._rows = [(PlainLabel(wraps=False), PlainLabel()) for _ in range(_ROWS)]
        layout = QGridLayout(self)
        bar = QHBoxLayout()
        bar.setSpacing(0)
        bar.addWidget(self.heading, 1)
        bar.addWidget(self.since)
        layout.addLayout(bar, 0, 0, 1, 3)
        layout.addWidget(self.button, 1, 2, 2, 1, Qt.AlignTop)
        for row, (label, text) in enumerate(self._rows, 1):
            layout.addWidget(label, row, 0, Qt.AlignTop)
            layout.addWidget(text, row, 1)
        layout.setColumnStretch(1, 1)
        layout.setColumnMinimumWidth(0, 80)
        layout.setVerticalSpacing(1)
        layout.setContentsMargins(5, 4, 5, 4)

    def show_card(self, card: Card) -> None:
        before, self.card = self.card, card
        if not before or (before.tone, len(before.rows)) != (card.tone, len(card.rows)):
            self._restyle(card)
        self.heading.show_text(f"{card.tone.sign} {card.heading}")
        self.since.show_text(card.since)
        self.button.setVisible(card.alert is not None)
        for (label, text), (name, content) in zip(self._rows, card.rows, strict=False):
            label.show_text(name)
            text.show_text(content)

    def _restyle(self, card: Card) -> None:
        colours = f"color: white; background: {card.tone.colour}"
        self.heading.setStyleSheet(f"{colours}; font: bold 13pt; padding: 2px")
        self.since.setStyleSheet(f"{colours}; font: 12pt; padding: 2px")
        for row, labels in enumerate(self._rows, 1):
            is_next_step = row == len(card.rows)
            for label in labels:
                label.setVisible(row <= len(card.rows))
                label.setStyleSheet("font: bold 12pt" if is_next_step else "font: 12pt")


class CardList(QScrollArea):
    acknowledged = Signal(object)

    def __init__(self) -> None:
        super().__init__()
        self.setWidgetResizable(True)
        self.setFrameShape(QFrame.NoFrame)
        self.setMinimumHeight(MIN_HEIGHT)
        self.views: list[CardView] = []
        self.setWidget(QWidget())
        self._layout = QVBoxLayout(self.widget())
        self._layout.setContentsMargins(0, 0, 0, 0)
        self._layout.addStretch()

    def show_cards(self, cards: Sequence[Card]) -> None:
        while len(self.views) < min(len(cards), MAX_CARDS):
            view = CardView()
            view.acknowledged.connect(self.acknowledged)
            self._layout.insertWidget(len(self.views), view)
            self.views.append(view)
        for index, view in enumerate(self.views):
            view.setVisible(index < len(cards))
            if index < len(cards):
                view.show_card(cards[index])
