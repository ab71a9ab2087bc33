"""Holding a publisher back until its subscribers will get its very first message."""

import time
from collections.abc import Callable, Sequence

import rclpy
from diagnostic_msgs.msg import DiagnosticArray, DiagnosticStatus
from rclpy.node import Node
from rclpy.publisher import Publisher

from gap_monitor.ros.process import StopFlag

#: After this many seconds without a subscriber, the user is told which topics still lack one.
NOTICE_DELAY = 2.0
#: Timeout in s for a monitor to confirm that it has discovered the publishers. The subscriber may
#: not be a monitor, in which case no confirmation comes.
CONFIRMATION_TIMEOUT = 3.0
_SPIN_TIME = 0.05


def wait_for_subscribers(
    node: Node, publishers: Sequence[Publisher], stop: StopFlag, say: Callable[[str], None]
) -> None:
    """Return once each publisher has a subscriber.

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
