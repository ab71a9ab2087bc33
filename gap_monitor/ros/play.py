"""Publishing a log in real time, on the topics that a config names."""

import gc
import time
from collections.abc import Callable, Iterable, Sequence
from itertools import chain, islice
from typing import Any

import rclpy
from diagnostic_msgs.msg import DiagnosticArray
from rclpy.duration import Duration
from rclpy.node import Node

from gap_monitor.config.perception import CLOUD, COMPRESSED, IMAGE, TRANSFORMS
from gap_monitor.config.presets import STRING
from gap_monitor.config.schema import Config
from gap_monitor.io.logs.base import Message
from gap_monitor.io.messages.codec import first_stamp, with_first_stamp
from gap_monitor.ros.process import LATCHED, Stop, message_class, running
from gap_monitor.signals.time import SECOND
from gap_monitor.utils.errors import InputError

#: s to wait for a monitor to confirm that it has found the publishers.
CONFIRMATION = 3.0
#: Messages read before the start, so that a bad log fails before anything is published.
READ_AHEAD = 2000
_BULKY = (IMAGE, COMPRESSED, CLOUD)


def play(
    config: Config,
    description: str,
    messages: Iterable[Message],
    ros_args: Sequence[str],
    say: Callable[[str], None],
) -> int:
    """Returns how many messages were published. Stamps move to now and keep their spacing."""
    rest = iter(messages)
    first = list(islice(rest, READ_AHEAD))
    if not first:
        return 0
    with running("gap_monitor_play", ros_args) as (node, stop):
        kinds = {source.topic: source.type for source in config.sources} | config.perception.topics
        topics = [*(source.topic for source in config.sources), *config.perception.topics]
        by_topic: dict[str, Any] = {}
        for topic, kind in kinds.items():
            qos = LATCHED if topic == f"{config.perception.tf}_static" else 1000
            try:
                by_topic[topic] = node.create_publisher(
                    message_class(kind), topic, 5 if kind in _BULKY else qos
                )
            except InputError as error:
                if kind != TRANSFORMS:
                    raise
                say(f"note: {topic} is not played: {error}")
        publishers = [by_topic.get(topic) for topic in topics]
        stamped = [
            own and next(iter(own.msg_type.get_fields_and_field_types())) == "header"
            for own in publishers
        ]
        if description and config.model:
            text = message_class(STRING)
            node.create_publisher(text, config.model.topic, LATCHED).publish(text(data=description))
        needed = [by_topic[source.topic] for source in config.sources if source.GROUP != "goal"]
        gc.freeze()  # A full collection over the imported libraries would pause the log.
        wait_for_subscribers(node, needed, stop, say)
        start, wall = time.monotonic_ns(), time.time_ns()
        shift, count = None, 0
        for source, at, raw in chain(first, rest):
            elapsed = at - first[0].time
            while not stop and (wait := start + elapsed - time.monotonic_ns()) > 0:
                time.sleep(min(wait / SECOND, 0.1))
            if stop:
                break
            if stamped[source] and len(raw) >= 12 and (stamp := first_stamp(raw)):
                shift = wall + elapsed - stamp if shift is None else shift
                raw = with_first_stamp(raw, stamp + shift)
            if publisher := publishers[source]:
                publisher.publish(raw)
                count += 1
        for publisher in by_topic.values():
            publisher.wait_for_all_acked(Duration(seconds=1))
    return count


def wait_for_subscribers(
    node: Node, publishers: Sequence[Any], stop: Stop, say: Callable[[str], None]
) -> None:
    """Return once each topic has a subscriber that will get the very first message.

    Discovery completes on each side separately, and a best-effort subscriber drops what comes
    before its side has. A monitor's diagnostics say when it has.
    """
    confirmed = []

    def read(message: Any) -> None:
        for status in message.status:
            counts = {
                v.key.split()[0]: v.value for v in status.values if v.key.endswith(" publishers")
            }
            found = tuple("/" + topic.lstrip("/") for topic, n in counts.items() if n != "0")
            if all(publisher.topic_name.endswith(found) for publisher in publishers):
                confirmed.append(True)

    subscription = node.create_subscription(DiagnosticArray, "/diagnostics", read, 10)
    patience: float | None = time.monotonic() + 2
    while not stop and (
        lonely := [p.topic_name for p in publishers if not p.get_subscription_count()]
    ):
        if patience and time.monotonic() > patience:
            say(f"waiting for a subscriber on {', '.join(lonely)}")
            patience = None
        rclpy.spin_once(node, timeout_sec=0.05)
    deadline = time.monotonic() + CONFIRMATION
    while not (stop or confirmed) and time.monotonic() < deadline:
        rclpy.spin_once(node, timeout_sec=0.05)
    node.destroy_subscription(subscription)
