"""Subscriptions that are read by polling, as raw bytes, and the QoS profiles in use.

rclpy's executor costs several hundred microseconds a message, far more than the monitor's own
work, so these subscriptions are kept from it.
"""

from functools import partial
from itertools import islice
from typing import Any

from rclpy.callback_groups import CallbackGroup
from rclpy.node import Node
from rclpy.qos import DurabilityPolicy, QoSProfile, ReliabilityPolicy
from rclpy.subscription import Subscription

#: A message's CDR bytes, and rclpy's message info.
RawMessage = tuple[bytes, Any]

#: Reliable, and late subscribers still get the last messages.
LATCHED = QoSProfile(depth=200, durability=DurabilityPolicy.TRANSIENT_LOCAL)


def best_effort(depth: int) -> QoSProfile:
    """A best-effort QoS profile, which is compatible with any publisher and never slows it down."""
    return QoSProfile(depth=depth, reliability=ReliabilityPolicy.BEST_EFFORT)


#: Only the newest message is wanted, so older ones never reach Python.
NEWEST = best_effort(1)


class _NeverExecuted(CallbackGroup):
    """A callback group whose subscriptions the executor never serves."""

    def can_execute(self, entity: Any) -> bool:
        return False

    def beginning_execution(self, entity: Any) -> bool:
        return False

    def ending_execution(self, entity: Any) -> None:
        """Never called, as nothing begins."""


_POLLED = _NeverExecuted()


def subscribe_polled(node: Node, message_type: Any, topic: str, qos: QoSProfile) -> Subscription:
    """Create a subscription that the executor ignores. Read it with ``take_raw``."""
    return node.create_subscription(
        message_type, topic, lambda _message: None, qos, callback_group=_POLLED, raw=True
    )


def take_raw(subscription: Subscription, limit: int) -> list[RawMessage]:
    """Take up to ``limit`` waiting messages, oldest first."""
    with subscription.handle:
        take = partial(subscription.handle.take_message, subscription.msg_type, True)
        messages: list[Any] = list(islice(iter(take, None), limit))
    return messages
