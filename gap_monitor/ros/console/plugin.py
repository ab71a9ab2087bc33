"""The console as rqt loads it; see ``plugin.xml``."""

from argparse import ArgumentParser
from typing import Any

from rqt_gui_py.plugin import Plugin

from gap_monitor.ros.console.widget import ConsoleWidget


class Console(Plugin):
    """``rqt -s gap_monitor/Console --args [--show NAMESPACE] [NAMESPACE...]``."""

    def __init__(self, context: Any) -> None:
        super().__init__(context)
        self.setObjectName("GapMonitorConsole")
        parser = ArgumentParser(prog="gap_monitor/Console")
        parser.add_argument("namespaces", nargs="*", help="the robots to follow; default: all")
        parser.add_argument("--show", metavar="NAMESPACE", help="the robot to show first")
        words = list(context.argv())
        args = parser.parse_args(words[: [*words, "--ros-args"].index("--ros-args")])
        self._widget = ConsoleWidget(args.namespaces, args.show)
        context.add_widget(self._widget)

    def shutdown_plugin(self) -> None:
        self._widget.shut_down()
