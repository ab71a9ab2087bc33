"""Publishing statuses on /diagnostics, through diagnostic_updater where that is installed."""

from collections.abc import Sequence
from functools import partial
from typing import Any

from diagnostic_msgs.msg import DiagnosticArray, DiagnosticStatus, KeyValue
from rclpy.node import Node

from gap_monitor.monitor.status import Status

try:
    import diagnostic_updater
except ImportError:
    diagnostic_updater = None


class Diagnostics:
    """Publishes one diagnostic status for each of ``tasks``.

    A status is named ``node: task``. In a namespace it is named ``node: /namespace task``, so that
    the statuses of several robots can be told apart.
    """

    def __init__(self, node: Node, hardware_id: str, tasks: Sequence[str]) -> None:
        self._node = node
        self._hardware_id = hardware_id
        self._statuses: dict[str, Status] = {}
        namespace = node.get_namespace()
        self._names = {task: task if namespace == "/" else f"{namespace} {task}" for task in tasks}
        self._updater = None
        if diagnostic_updater is None:
            self._publisher = node.create_publisher(DiagnosticArray, "/diagnostics", 10)
            return
        self._updater = diagnostic_updater.Updater(node)
        self._updater.setHardwareID(hardware_id)
        # The updater's own timer would stop whenever /clock does, so ``publish`` drives the
        # updater. Its callback is disabled because it would announce each added task as OK.
        self._updater.timer.cancel()
        self._updater.addedTaskCallback = lambda _task: None
        for task, name in self._names.items():
            self._updater.add(name, partial(self._fill, task))

    def publish(self, statuses: dict[str, Status]) -> None:
        self._statuses = statuses
        if self._updater:
            self._updater.force_update()
            return
        message = DiagnosticArray()
        message.header.stamp = self._node.get_clock().now().to_msg()
        for task, name in self._names.items():
            full_name = f"{self._node.get_name()}: {name}"
            status = DiagnosticStatus(name=full_name, hardware_id=self._hardware_id)
            message.status.append(self._fill(task, status))
        self._publisher.publish(message)

    def _fill(self, task: str, status: Any) -> Any:
        level, status.message, values = self._statuses[task]
        status.level = bytes([level])
        status.values = [KeyValue(key=key, value=value) for key, value in values.items()]
        return status
