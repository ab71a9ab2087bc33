"""The console's connection to the robot that it shows: its ticks, and its services."""

import time
from typing import Any, NamedTuple

from rclpy.client import Client
from rclpy.node import Node
from rclpy.task import Future
from std_srvs.srv import Trigger

from gap_monitor.msg import GapTick
from gap_monitor.ros.console.trace import TickTrace
from gap_monitor.ros.fleet import TICK_TOPIC, take
from gap_monitor.ros.subscriptions import best_effort, subscribe_polled
from gap_monitor.srv import Acknowledge, EndEpisode, StartEpisode

#: Enough for the ticks of a robot at 1 kHz between two polls.
TICK_DEPTH = 500
#: s that a service gets to answer. ``save`` waits for the robot's disk.
ANSWER_TIMEOUT = 10.0
SERVICES = {
    "acknowledge": Acknowledge,
    "pause": Trigger,
    "resume": Trigger,
    "relearn": Trigger,
    "save": Trigger,
    "start_episode": StartEpisode,
    "end_episode": EndEpisode,
}


class _Call(NamedTuple):
    service: str
    future: Future
    deadline: float  # s on the steady clock.


class RobotLink:
    """The node publishes ticks only while they have a reader, so ``close`` this once it is done."""

    def __init__(self, node: Node, namespace: str) -> None:
        self.namespace, self._node = namespace, node
        self.trace = TickTrace()
        self.reply = ""  # What became of the last call.
        self._ticks = subscribe_polled(
            node, GapTick, namespace + TICK_TOPIC, best_effort(TICK_DEPTH)
        )
        self._clients: dict[str, Client] = {
            name: node.create_client(kind, f"{namespace}/gap_monitor/{name}")
            for name, kind in SERVICES.items()
        }
        self._calls: list[_Call] = []

    @property
    def is_ready(self) -> bool:
        return all(client.service_is_ready() for client in self._clients.values())

    @property
    def unanswered(self) -> int:
        return len(self._calls)

    def call(self, service: str, **fields: Any) -> None:
        future = self._clients[service].call_async(SERVICES[service].Request(**fields))
        self._calls.append(_Call(service, future, time.monotonic() + ANSWER_TIMEOUT))
        self.reply = f"{service}: waiting for the answer"

    def poll(self) -> None:
        """Take in the ticks. An answer arrives only while the node is spun."""
        for tick in take(self._ticks):
            self.trace.add(tick)
        for call in list(self._calls):
            if call.future.done():
                answer = call.future.result()
                self.reply = f"{'Done' if answer.success else 'Refused'}: {answer.message}"
            elif time.monotonic() > call.deadline:
                self._clients[call.service].remove_pending_request(call.future)
                self.reply = f"No answer to {call.service}. It may or may not have been done"
            else:
                continue
            self._calls.remove(call)

    def close(self) -> None:
        self._node.destroy_subscription(self._ticks)
        for client in self._clients.values():
            self._node.destroy_client(client)
