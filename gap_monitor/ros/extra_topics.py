"""Copying the topics of the config's ``episodes.record`` into replays, at a limited rate."""

import time
from dataclasses import dataclass

from rclpy.node import Node
from rclpy.subscription import Subscription

from gap_monitor.config.schema import Config
from gap_monitor.io.messages.definitions import Definitions
from gap_monitor.recording.recorder import Recorder
from gap_monitor.ros.process import message_class
from gap_monitor.ros.subscriptions import NEWEST, subscribe_polled, take_raw
from gap_monitor.utils.errors import InputError

#: Period in s at which a topic that has no publisher yet is checked for one.
DISCOVERY_PERIOD = 0.5


@dataclass
class _Topic:
    period: float  # s between the messages that are kept.
    due: float = 0.0  # When the topic is next polled, in s on the steady clock.
    type_name: str = ""
    subscription: Subscription | None = None


class ExtraTopics:
    """Passes messages of the ``episodes.record`` topics to the recorder.

    A topic is subscribed to only once it has a publisher, from which its message type is taken.
    """

    def __init__(self, node: Node, config: Config, recorder: Recorder) -> None:
        self._node, self._definition_files, self._recorder = node, config.messages, recorder
        self._topics = {
            node.resolve_topic_name(entry.topic): _Topic(period=1 / entry.rate)
            for entry in config.episodes.record
        }

    def poll(self) -> None:
        now = time.monotonic()
        for name, topic in list(self._topics.items()):
            if now < topic.due:
                continue
            if topic.subscription is None:
                topic.due = now + DISCOVERY_PERIOD
                self._subscribe(name, topic)
            elif taken := take_raw(topic.subscription, 1):
                topic.due = max(topic.due + topic.period, now)
                self._recorder.add(name, topic.type_name, taken[0][0])

    def _subscribe(self, name: str, topic: _Topic) -> None:
        if not (publishers := self._node.get_publishers_info_by_topic(name)):
            return
        topic.type_name = publishers[0].topic_type
        try:
            # A replay file must store the type's schema, so check that the schema is known.
            Definitions(self._definition_files).schema(topic.type_name)
            message_type = message_class(topic.type_name)
        except InputError as error:
            self._node.get_logger().warning(f"{name} is not recorded: {error}")
            del self._topics[name]
            return
        topic.subscription = subscribe_polled(self._node, message_type, name, NEWEST)
