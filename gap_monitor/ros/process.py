"""Starting and stopping a node, with a clean end on Ctrl-C; and importing message types safely."""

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
from rclpy.signals import SignalHandlerOptions

from gap_monitor.utils.errors import InputError, one_line


class StopFlag:
    """True once the process has been asked to end. It takes no lock, so a signal may set it."""

    def __init__(self) -> None:
        self._is_set = False

    def __bool__(self) -> bool:
        return self._is_set

    def set(self, *_signal: object) -> None:
        self._is_set = True


@contextmanager
def running(
    name: str, ros_args: Sequence[str] = (), *, is_secondary: bool = False
) -> Iterator[tuple[Node, StopFlag]]:
    """Start rclpy, and yield a node and a flag that SIGINT, SIGTERM or SIGHUP sets.

    The node stays usable after a signal, so that its owner can finish its work. With
    ``is_secondary``, no signal handlers are installed and the node offers no parameter services.
    """
    stop = StopFlag()
    signals = [] if is_secondary else [signal.SIGINT, signal.SIGTERM]
    if signals and signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:  # nohup ignores SIGHUP.
        signals.append(signal.SIGHUP)
    old_handlers = {number: signal.signal(number, stop.set) for number in signals}
    try:
        rclpy.init(args=[name, *ros_args], signal_handler_options=SignalHandlerOptions.NO)
        node = Node(name, start_parameter_services=not is_secondary)
    except Exception as error:  # rclpy's errors share no base class.
        raise InputError(f"ROS 2 did not start: {one_line(error)}") from None
    try:
        yield node, stop
    finally:
        node.destroy_node()
        rclpy.shutdown()
        for number, handler in old_handlers.items():
            # Under ros2 launch Ctrl-C arrives twice: from the terminal, and from launch.
            signal.signal(number, signal.SIG_IGN if stop else handler)


def message_class(type_name: str) -> Any:
    """Import the class of a message type such as ``sensor_msgs/msg/Imu``, or raise ``InputError``.

    The name comes from a config or the ROS graph, so only an installed message is ever imported.
    """
    if parts := re.fullmatch(r"(\w+)/msg/([A-Z][A-Za-z0-9]*)", type_name, re.ASCII):
        package, name = parts.groups()
        if _is_generated(package, name):
            with suppress(ImportError, AttributeError):
                return getattr(import_module(f"{package}.msg"), name)
    raise InputError(f"{type_name} is not installed; source the workspace that has it")


def _is_generated(package: str, name: str) -> bool:
    """Whether ``package`` has rosidl's generated file for the message. Runs none of its code."""
    if package in sys.modules:
        folders = getattr(sys.modules[package], "__path__", ())
    else:
        spec = find_spec(package)
        folders = (spec and spec.submodule_search_locations) or ()
        # ``python -m`` puts the working folder on the import path, and that folder may hold
        # untrusted files.
        if any(Path(folder).parent.resolve() == Path.cwd().resolve() for folder in folders):
            return False
    files = (file for folder in folders for file in Path(folder).glob("msg/_*.py"))
    return any(file.stem.replace("_", "") == name.lower() for file in files)
