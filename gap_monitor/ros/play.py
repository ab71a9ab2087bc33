"""Publishing a log in real time, on the topics that a config names."""

import gc
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import chain, islice

from rclpy.duration import Duration
from rclpy.node import Node
from rclpy.publisher import Publisher

from gap_monitor.config.perception import CLOUD, COMPRESSED, IMAGE, TRANSFORMS
from gap_monitor.config.presets import STRING
from gap_monitor.config.schema import Config
from gap_monitor.io.logs.base import LoggedMessage
from gap_monitor.io.messages.stamps import first_stamp, with_first_stamp
from gap_monitor.ros.discovery import SolePublisher, wait_for_subscribers
from gap_monitor.ros.process import StopFlag, message_class, running
from gap_monitor.ros.schedule import ScheduleWriter
from gap_monitor.ros.subscriptions import LATCHED
from gap_monitor.signals.time import SECOND
from gap_monitor.utils.errors import InputError

#: Messages read before the start, so that a bad log fails before anything is published.
READ_AHEAD = 2000
#: A publisher's queue depth in messages: ``BULKY_DEPTH`` for images and point clouds, and ``DEPTH``
#: for all other types.
DEPTH = 1000
BULKY_DEPTH = 5
#: The longest single sleep, in s, so that Ctrl-C is noticed during a long pause in the log.
MAX_SLEEP = 0.1


def play(
    config: Config,
    description: str,
    messages: Iterable[LoggedMessage],
    ros_args: Sequence[str],
    say: Callable[[str], None],
) -> int:
    """Publish ``messages`` at the log's pace, and return how many were published.

    ``description`` is the text of the robot's model, or empty. It is latched on the model's topic.
    Raises ``InputError`` as soon as something else publishes the commands, or a topic of the log.
    """
    remaining = iter(messages)
    first = list(islice(remaining, READ_AHEAD))
    if not first:
        return 0
    with running("gap_monitor_play", ros_args) as (node, stop):
        schedule = ScheduleWriter(node)
        by_topic = _create_publishers(node, config, say)
        topics = [topic for topic, _ in config.logged_topics]
        publishers = [by_topic.get(topic) for topic in topics]
        in_use = [by_topic[source.topic] for source in (*config.command, *config.state)]
        in_use += filter(None, (publishers[message.source] for message in first))
        string, latched = message_class(STRING), None
        if description and config.model:
            latched = node.create_publisher(string, config.model.topic, LATCHED)
            in_use.append(latched)
        sole = SolePublisher(node, in_use)
        sole.listen(stop)
        if latched and not stop:
            latched.publish(string(data=description))
        gc.freeze()  # A full garbage collection over the imported libraries would pause playback.
        needed = [by_topic[source.topic] for source in config.sources if source.GROUP != "goal"]
        wait_for_subscribers(node, needed, sole, stop, say)
        count = 0
        for publisher, due, raw in _when_due(chain(first, remaining), publishers, stop):
            sole.check(publisher)
            schedule.announce(due)
            publisher.publish(raw)
            count += 1
        schedule.announce(0)
        for publisher in by_topic.values():
            publisher.wait_for_all_acked(Duration(seconds=1))
    return count


def _create_publishers(
    node: Node, config: Config, say: Callable[[str], None]
) -> dict[str, Publisher]:
    publishers = {}
    for topic, type_name in dict(config.logged_topics).items():
        depth = BULKY_DEPTH if type_name in (IMAGE, COMPRESSED, CLOUD) else DEPTH
        qos = LATCHED if topic == f"{config.perception.tf}_static" else depth
        try:
            publishers[topic] = node.create_publisher(message_class(type_name), topic, qos)
        except InputError as error:
            if type_name != TRANSFORMS:
                raise
            say(f"note: {topic} is not played: {error}")
    return publishers


def _when_due(
    messages: Iterable[LoggedMessage], publishers: Sequence[Publisher | None], stop: StopFlag
) -> Iterator[tuple[Publisher, int, bytes]]:
    """Yield each message once it is due, with its publisher and that time in ns on the wall clock.

    All header stamps are shifted by one offset, which moves the first of them to the present.
    """
    has_header = [
        publisher and next(iter(publisher.msg_type.get_fields_and_field_types())) == "header"
        for publisher in publishers
    ]
    steady_start, wall_start = time.monotonic_ns(), time.time_ns()
    log_start = shift = None
    for source, log_time, raw in messages:
        log_start = log_time if log_start is None else log_start
        elapsed = log_time - log_start
        while not stop and (wait := steady_start + elapsed - time.monotonic_ns()) > 0:
            time.sleep(min(wait / SECOND, MAX_SLEEP))
        if stop:
            break
        if has_header[source] and (stamp := first_stamp(raw)):
            shift = wall_start + elapsed - stamp if shift is None else shift
            raw = with_first_stamp(raw, stamp + shift)
        if publisher := publishers[source]:
            yield publisher, wall_start + elapsed, raw
