"""A stand-in robot as a ROS 2 node, in real time."""

import gc
import time
from collections.abc import Sequence

from gap_monitor.demo.plant import SECOND, Plant
from gap_monitor.demo.wire import IMAGE, SCAN
from gap_monitor.ros.discovery import wait_for_subscribers
from gap_monitor.ros.process import message_class, running


def run_stand_in(plant: Plant, ros_args: Sequence[str]) -> None:
    """Simulate ``plant`` in real time and publish its topics, until a signal stops it.

    It starts only once its topics have subscribers, so that a fault's start time counts from the
    first sample that the monitor sees.
    """
    with running("stand_in", ros_args) as (node, stop):
        publishers = {
            topic: node.create_publisher(message_class(type_name), topic, 100)
            for topic, type_name in plant.TOPICS.items()
        }
        gc.freeze()  # A full garbage collection over the imported libraries would pause the robot.
        # Do not wait for subscribers to scans and images. The worker subscribes to those, and it
        # may start later than the monitor.
        of_monitor = [
            publisher
            for topic, publisher in publishers.items()
            if plant.TOPICS[topic] not in (SCAN, IMAGE)
        ]
        wait_for_subscribers(node, of_monitor, stop, node.get_logger().info)
        # Stamps start at wall time but advance with the steady clock, so that a step of the system
        # clock does not stall the robot.
        plant.epoch = time.time_ns()
        wall_offset = plant.epoch - time.monotonic_ns()

        def clock() -> int:
            return time.monotonic_ns() + wall_offset

        while not stop:
            plant.run(clock, lambda topic, raw: publishers[topic].publish(raw))
            time.sleep(max(0, plant.next_due - clock()) / SECOND)
