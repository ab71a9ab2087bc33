"""A node's life in a process: start, QoS, message classes, and a clean end on Ctrl-C."""

import re
import signal
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import rclpy
from rclpy.node import Node
from rclpy.qos import DurabilityPolicy, QoSProfile
from rclpy.signals import SignalHandlerOptions

from gap_monitor.utils.errors import InputError, one_line

#: Late subscribers still get the last alerts and episodes.
LATCHED = QoSProfile(depth=200, durability=DurabilityPolicy.TRANSIENT_LOCAL)


class Stop:
    """True once the process has been asked to end."""

    def __init__(self) -> None:
        self._asked = False

    def __bool__(self) -> bool:
        return self._asked

    def ask(self, *_: object) -> None:
        self._asked = True


@contextmanager
def running(
    name: str, ros_args: Sequence[str] = (), *, helper: bool = False
) -> Iterator[tuple[Node, Stop]]:
    """A node that stays usable after a signal, so that its owner can finish its work.

    A ``helper`` leaves signals to its process, and offers no services.
    """
    stop = Stop()
    signals = () if helper else (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)
    before = {
        number: signal.signal(number, stop.ask)
        for number in signals
        if number != signal.SIGHUP or signal.getsignal(number) != signal.SIG_IGN  # As under nohup.
    }
    try:
        rclpy.init(args=[name, *ros_args], signal_handler_options=SignalHandlerOptions.NO)
        node = Node(name, start_parameter_services=not helper)
    except Exception as error:  # rclpy's errors share no base class.
        raise InputError(f"ROS 2 did not start: {one_line(error)}") from None
    try:
        yield node, stop
    finally:
        node.destroy_node()
        rclpy.shutdown()
        for number, handler in before.items():
            # Under ros2 launch Ctrl-C arrives twice: from the terminal, and from launch.
            signal.signal(number, signal.SIG_IGN if stop else handler)


def message_class(type_name: str) -> Any:
    """A config or the graph gives the name, so nothing but an installed message is imported."""
    found = re.fullmatch(r"(\w+)/msg/([A-Z][A-Za-z0-9]*)", type_name, re.ASCII)
    if found and _is_generated(found[1], found[2]):
        with suppress(ImportError, AttributeError):
            return getattr(import_module(f"{found[1]}.msg"), found[2])
    raise InputError(f"{type_name} is not installed; source the workspace that has it")


def _is_generated(package: str, name: str) -> bool:
    """Whether the package has rosidl's file for the message. Runs none of its code."""
    if package in sys.modules:
        folders = getattr(sys.modules[package], "__path__", ())
    else:
        spec = find_spec(package)
        # ``python -m`` searches the working folder, which may be where someone's files lie.
        folders = (spec and spec.submodule_search_locations) or ()
        if any(Path(own).parent.resolve() == Path.cwd().resolve() for own in folders):
            return False
    files = (file for own in folders for file in Path(own).glob("msg/_*.py"))
    return any(file.stem.replace("_", "") == name.lower() for file in files)
