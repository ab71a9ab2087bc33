"""A node's life in a process: start, QoS, message classes, and a clean end on Ctrl-C."""

import signal
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from importlib import import_module
from typing import Any

import rclpy
from rclpy.node import Node
from rclpy.qos import DurabilityPolicy, QoSProfile
from rclpy.signals import SignalHandlerOptions

from gap_monitor.errors import InputError, one_line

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
    package, _, name = type_name.split("/")
    try:
        return getattr(import_module(f"{package}.msg"), name)
    except (ImportError, AttributeError):
        raise InputError(
            f"{type_name} is not installed; source the workspace that has it"
        ) from None
