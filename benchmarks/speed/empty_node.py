"""A plain rclpy node that receives the legged robot's topics, and does nothing with them.

Usage: python -m benchmarks.speed.empty_node [ROS ARGS]
"""

import sys

import rclpy
from rclpy.qos import qos_profile_sensor_data

from benchmarks.speed.robots import LeggedRobot
from gap_monitor.ros.process import message_class


def main():
    rclpy.init(args=sys.argv[1:])
    node = rclpy.create_node("empty")
    for topic, type_name in LeggedRobot.TOPICS.items():
        node.create_subscription(
            message_class(type_name), topic, lambda _message: None, qos_profile_sensor_data
        )
    rclpy.spin(node)


if __name__ == "__main__":
    main()
