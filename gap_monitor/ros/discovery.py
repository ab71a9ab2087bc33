"""Holding a publisher back until it is known to be the only one, and has its subscribers."""

import time
from collections.abc import Callable, Iterable, Sequence

import rclpy
from diagnostic_msgs.msg import DiagnosticArray, DiagnosticStatus
from rclpy.node import Node
from rclpy.publisher import Publisher

from gap_monitor.ros.process import StopFlag
from gap_monitor.utils.errors import InputError

#: After this many seconds without a subscriber, the user is told which topics still lack one.
NOTICE_DELAY = 2.0
#: Timeout in s for a monitor to confirm that it has discovered the publishers. The subscriber may
#: not be a monitor, in which case no confirmation comes.
CONFIRMATION_TIMEOUT = 3.0
#: The time, in s, that a new node gives the graph's other nodes to make themselves known.
DISCOVERY_TIME = 1.0
#: s between looks for other publishers.
LOOK_PERIOD = 0.1
_SPIN_TIME = 0.05


class SolePublisher:
    """Makes sure that nothing else publishes on the topics of some of a node's publishers.

    Another publisher means that a robot, or another player, is on the graph. Commands would move
    that robot, and states would mislead its controller.
    """

    def __init__(self, node: Node, publishers: Iterable[Publisher]) -> None:
        self._node = node
        self._topics = dict.fromkeys(publisher.topic_name for publisher in publishers)
        self._due = 0.0

    def listen(self, stop: StopFlag) -> None:
        """Call ``check`` for ``DISCOVERY_TIME``."""
        for _ in range(round(DISCOVERY_TIME / LOOK_PERIOD)):
            if not stop:
                time.sleep(LOOK_PERIOD)
                self.check()

    def check(self, publisher: Publisher | None = None) -> None:
        """Raise ``InputError`` if a topic has another publisher. ``publisher`` adds its topic.

        The graph is asked only every ``LOOK_PERIOD`` and for a new topic, so call it freely.
        """
        if publisher and publisher.topic_name not in self._topics:
            self._topics[publisher.topic_name] = None
        elif time.monotonic() < self._due:
            return
        self._due = time.monotonic() + LOOK_PERIOD
        if taken := [topic for topic in self._topics if self._node.count_publishers(topic) > 1]:
            raise InputError(
                f"something else publishes {', '.join(taken)}, so a robot may be listening. Stop "
                "that, or use another ROS_DOMAIN_ID"
            )


def wait_for_subscribers(
    node: Node,
    publishers: Sequence[Publisher],
    sole: SolePublisher,
    stop: StopFlag,
    say: Callable[[str], None],
) -> None:
    """Return once each publisher has a subscriber. Raises ``InputError`` as ``sole`` does.

    DDS discovery completes separately for the publisher and the subscriber, and a best-effort
    subscriber drops messages until it has discovered the publisher. So this also waits, for up to
    ``CONFIRMATION_TIMEOUT``, until a monitor's diagnostics show that it has found the publishers.
    """
    is_confirmed = False

    def on_diagnostics(message: DiagnosticArray) -> None:
        nonlocal is_confirmed
        is_confirmed |= any(_has_found(status, publishers) for status in message.status)

    subscription = node.create_subscription(DiagnosticArray, "/diagnostics", on_diagnostics, 10)
    notice_due, has_said = time.monotonic() + NOTICE_DELAY, False
    while not stop:
        sole.check()
        unheard = [p.topic_name for p in publishers if not p.get_subscription_count()]
        if not unheard:
            break
        if not has_said and time.monotonic() > notice_due:
            say(f"waiting for a subscriber on {', '.join(unheard)}")
            has_said = True
        rclpy.spin_once(node, timeout_sec=_SPIN_TIME)
    deadline = time.monotonic() + CONFIRMATION_TIMEOUT
    while not (stop or is_confirmed) and time.monotonic() < deadline:
        rclpy.spin_once(node, timeout_sec=_SPIN_TIME)
    node.destroy_subscription(subscription)


def _has_found(status: DiagnosticStatus, publishers: Sequence[Publisher]) -> bool:
    """Whether a monitor's ``streams`` status counts a publisher on each of these topics."""
    published = tuple(
        "/" + pair.key.split()[0].lstrip("/")
        for pair in status.values
        if pair.key.endswith(" publishers") and pair.value != "0"
    )
    return all(publisher.topic_name.endswith(published) for publisher in publishers)
