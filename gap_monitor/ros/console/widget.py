"""The console's window, which polls its own ROS node on Qt's thread."""

import secrets
from collections.abc import Sequence

from python_qt_binding.QtCore import Qt, QTimer
from python_qt_binding.QtWidgets import QSplitter, QTabBar, QVBoxLayout, QWidget
from rclpy.node import Node

from gap_monitor.ros.console import situation
from gap_monitor.ros.console.buttons import ButtonRow
from gap_monitor.ros.console.glance import BannerView, CardList
from gap_monitor.ros.console.labels import PlainLabel
from gap_monitor.ros.console.link import RobotLink
from gap_monitor.ros.console.plot import ChannelPlot
from gap_monitor.ros.console.situation import Banner, Tone, robot_name
from gap_monitor.ros.console.tables import DetailTabs
from gap_monitor.ros.console.trace import TickTrace
from gap_monitor.ros.fleet import Fleet
from gap_monitor.ros.watched import WatchedMonitor

#: ms between updates.
PERIOD = 250
#: Pixels. rqt would open far smaller. This shows two alerts whole, and fits a small laptop.
MIN_SIZE = 1100, 680
_DISCONNECTED = Banner(Tone.UNHEARD, "DISCONNECTED", "ROS has shut down. Open the console again.")
_NO_STOP = "These buttons act on the monitor. None of them stops the robot."
_NONE_FOUND = Banner(Tone.UNHEARD, "NO MONITOR", "None has been found yet. Check ROS_DOMAIN_ID.")


class ConsoleWidget(QWidget):
    """Follows the monitors in ``namespaces``, or all if that is empty. rclpy must be initialized.

    It shows one robot at a time, at first the one in the namespace ``first``.
    """

    def __init__(self, namespaces: Sequence[str] = (), first: str | None = None) -> None:
        super().__init__()
        self.setObjectName("GapMonitorConsole")
        self.setWindowTitle("Gap monitor")
        # rqt spins its own node on another thread, which would need a lock around all of this.
        self._node = Node(
            f"gap_monitor_console_{secrets.token_hex(3)}",
            use_global_arguments=False,
            start_parameter_services=False,
        )
        self.fleet = Fleet(self._node, namespaces)
        shown = None if first is None else self.fleet.add(first)
        self.link: RobotLink | None = None
        self._is_shut_down = False
        self._lay_out()
        self._timer = QTimer(self)
        self._timer.timeout.connect(self._on_timer)
        self._timer.start(PERIOD)
        if shown is not None:
            self._list_robots()
            self.robots.setCurrentIndex(list(self.fleet.monitors).index(shown))

    def _lay_out(self) -> None:
        self.setMinimumSize(*MIN_SIZE)
        self.robots = QTabBar(autoHide=True, expanding=False)
        self.banner, self.cards, self.buttons = BannerView(), CardList(), ButtonRow()
        self.cards.acknowledged.connect(lambda alert: self.buttons.acknowledge([alert]))
        self.reply, self.caption = PlainLabel(), PlainLabel()
        self.plot, self.tabs = ChannelPlot(), DetailTabs(self.caption)
        details = QSplitter(Qt.Horizontal)
        details.addWidget(self.plot)
        details.addWidget(_column(self.tabs, self.caption))
        details.setSizes([500, 600])
        body = QSplitter(Qt.Vertical)
        body.addWidget(_column(self.cards, self.buttons, self.reply))
        body.addWidget(details)
        body.setChildrenCollapsible(False)
        body.setSizes([300, 300])
        layout = QVBoxLayout(self)
        layout.addWidget(self.robots)
        layout.addWidget(self.banner)
        layout.addWidget(body, 1)

    def _on_timer(self) -> None:
        try:
            self.refresh()
        except Exception:
            # On Ctrl-C, rqt shuts ROS and this widget down in the middle of whatever is running.
            if self._is_shut_down:
                return
            if self._node.context.ok():
                raise
            # SIGTERM ends ROS and leaves rqt open. What was last shown must not pass for current.
            self._timer.stop()
            self.banner.show_banner(_DISCONNECTED, "")
            self.cards.show_cards([])
            self.setEnabled(False)

    def refresh(self) -> None:
        self.fleet.refresh()
        self._list_robots()
        if not self.fleet.monitors:
            self.banner.show_banner(_NONE_FOUND, "")
            self.buttons.show_monitor(WatchedMonitor(), None)
            self.plot.show_trace(TickTrace(), None, 0.0)
            return
        link = self._link_to(list(self.fleet.monitors)[self.robots.currentIndex()])
        link.poll()
        self._show(self.fleet.monitors[link.namespace], link)

    def _list_robots(self) -> None:
        """Each robot's tab has its state, so that trouble on one that is not shown is seen too."""
        for index, (namespace, monitor) in enumerate(self.fleet.monitors.items()):
            tone, word, _ = situation.banner(monitor)
            if index == self.robots.count():
                self.robots.addTab("")
            self.robots.setTabText(index, f"{tone.sign} {robot_name(namespace)}  {word}")

    def _link_to(self, namespace: str) -> RobotLink:
        if not self.link or self.link.namespace != namespace:
            if self.link:
                self.link.close()
            self.link = RobotLink(self._node, namespace)
            self.caption.show_text("")
        return self.link

    def _show(self, monitor: WatchedMonitor, link: RobotLink) -> None:
        self.banner.show_banner(situation.banner(monitor), monitor.robot_id or link.namespace)
        self.cards.show_cards(situation.cards(monitor))
        self.buttons.show_monitor(monitor, link)
        self.reply.show_text(f"{_NO_STOP}   {link.reply}")
        self.tabs.show_monitor(monitor, link.trace.parameters)
        alert = next((alert for alert in monitor.alerts if alert.needs_attention), None)
        self.plot.show_trace(
            link.trace, alert, monitor.time + monitor.seconds_unheard * monitor.is_silent
        )

    def shut_down(self) -> None:
        """Leave the ROS graph, after which the robot does no more work for this console."""
        if not self._is_shut_down:
            self._is_shut_down = True
            self._timer.stop()
            self._node.destroy_node()


def _column(first: QWidget, *others: QWidget) -> QWidget:
    """The widgets above each other. The first takes all the room that is to spare."""
    column = QWidget()
    layout = QVBoxLayout(column)
    layout.setContentsMargins(0, 0, 0, 0)
    layout.addWidget(first, 1)
    for widget in others:
        layout.addWidget(widget)
    return column
