"""The other topics that the config lists for replays, taken as raw bytes."""

import time
from typing import Any

from rclpy.node import Node
from rclpy.qos import QoSProfile, ReliabilityPolicy

from gap_monitor.config.schema import Config
from gap_monitor.io.messages.definitions import Definitions
from gap_monitor.recording.recorder import Recorder
from gap_monitor.ros.inputs import NeverExecuted
from gap_monitor.ros.process import message_class
from gap_monitor.utils.errors import InputError

#: Only the newest message is wanted, so older ones never reach Python.
NEWEST = QoSProfile(depth=1, reliability=ReliabilityPolicy.BEST_EFFORT)


class ListedTopics:
    """Each is subscribed to once it has a publisher, which tells its type."""

    def __init__(self, node: Node, config: Config, recorder: Recorder) -> None:
        self._node, self._config, self._recorder = node, config, recorder
        self._periods = {
            node.resolve_topic_name(r.topic): 1 / r.rate for r in config.episodes.record
        }
        self._sought = set(self._periods)
        self._found: dict[str, tuple[str, Any]] = {}
        self._due = dict.fromkeys(self._periods, 0.0)
        self._group = NeverExecuted()

    def poll(self) -> None:
        now = time.monotonic()
        for topic in [topic for topic, due in self._due.items() if now >= due]:
            if topic in self._sought:
                self._due[topic] = now + 0.5
                self._seek(topic)
            elif topic in self._found:
                kind, subscription = self._found[topic]
                with subscription.handle:
                    taken = subscription.handle.take_message(subscription.msg_type, True)
                if taken:
                    self._due[topic] = max(self._due[topic] + self._periods[topic], now)
                    self._recorder.add(topic, kind, taken[0])

    def _seek(self, topic: str) -> None:
        for info in self._node.get_publishers_info_by_topic(topic)[:1]:
            self._sought.remove(topic)
            try:
                Definitions(self._config.messages).schema(info.topic_type)
                kind = message_class(info.topic_type)
            except InputError as error:
                self._node.get_logger().warning(f"{topic} is not recorded: {error}")
                return
            subscription = self._node.create_subscription(
                kind, topic, lambda _: None, NEWEST, callback_group=self._group, raw=True
            )
            self._found[topic] = info.topic_type, subscription
