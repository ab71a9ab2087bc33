"""The console's connection to the robot that it shows: its ticks, and its services."""

import time
from typing import Any

from rclpy.client import Client
from rclpy.node import Node
from std_srvs.srv import Trigger

from gap_monitor.msg import GapTick
from gap_monitor.ros.console.trace import TickTrace
from gap_monitor.ros.fleet import TICK_TOPIC, take
from gap_monitor.ros.subscriptions import best_effort, subscribe_polled
from gap_monitor.srv import Acknowledge, EndEpisode, Mark, StartEpisode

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
    "mark": Mark,
    "start_episode": StartEpisode,
    "end_episode": EndEpisode,
}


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
        #: By service and sequence number: when each call is given up, in s on the steady clock.
        self.unanswered: dict[tuple[str, int], float] = {}

    @property
    def is_ready(self) -> bool:
        return all(client.service_is_ready() for client in self._clients.values())

    def call(self, service: str, **fields: Any) -> None:
        with (handle := self._clients[service].handle):
            number = handle.send_request(SERVICES[service].Request(**fields))
        self.unanswered[service, number] = time.monotonic() + ANSWER_TIMEOUT
        self.reply = f"{service}: waiting for the answer"

    def poll(self) -> None:
        """Take in the ticks and the answers.

        That needs no executor, whose end would race with rclpy's signal thread on Ctrl-C.
        """
        for tick in take(self._ticks):
            self.trace.add(tick)
        for service, _ in list(self.unanswered):
            with (handle := self._clients[service].handle):
                header, answer = handle.take_response(SERVICES[service].Response)
            if header and self.unanswered.pop((service, header.request_id.sequence_number), None):
                self.reply = f"{'Done' if answer.success else 'Refused'}: {answer.message}"
        for call, deadline in list(self.unanswered.items()):
            if time.monotonic() > deadline:
                del self.unanswered[call]
                self.reply = f"No answer to {call[0]}. It may or may not have been done"

    def close(self) -> None:
        self._node.destroy_subscription(self._ticks)
        for client in self._clients.values():
            self._node.destroy_client(client)
