"""The robot's model from a latched topic."""

import math
import time
from collections.abc import Sequence

import rclpy

from gap_monitor.config.presets import STRING
from gap_monitor.ros.process import message_class, running
from gap_monitor.ros.subscriptions import LATCHED
from gap_monitor.utils.errors import InputError


def wait_for_description(topic: str, ros_args: Sequence[str], seconds: float = math.inf) -> str:
    """Wait for the robot's model on ``topic``, and return its text.

    Raises ``InputError`` if no model comes within ``seconds``.
    """
    texts: list[str] = []
    deadline = time.monotonic() + seconds
    with running("gap_monitor", ros_args) as (node, stop):
        subscription = node.create_subscription(
            message_class(STRING), topic, lambda message: texts.append(message.data), LATCHED
        )
        node.get_logger().info(f"waiting for the model on {subscription.topic_name}")
        while not (stop or texts):
            if time.monotonic() > deadline:
                raise InputError(f"no model came on {subscription.topic_name}")
            rclpy.spin_once(node, timeout_sec=0.1)
    if stop:
        raise KeyboardInterrupt
    return texts[-1]
