"""A stand-in robot as a ROS 2 node, in real time."""

import gc
import time
from collections.abc import Sequence

from gap_monitor.demo.plant import SECOND, Plant
from gap_monitor.demo.wire import IMAGE, SCAN
from gap_monitor.ros.discovery import wait_for_subscribers
from gap_monitor.ros.process import message_class, running


def run_stand_in(plant: Plant, ros_args: Sequence[str]) -> None:
    """Starts once something listens, so that the fault's time counts from the first sample seen."""
    with running("stand_in", ros_args) as (node, stop):
        publishers = {
            topic: node.create_publisher(message_class(type_name), topic, 100)
            for topic, type_name in plant.TOPICS.items()
        }
        gc.freeze()  # A full collection over the imported libraries would pause the robot.
        # The worker, which takes the sensors' topics, may start later than the monitor.
        of_monitor = [
            publisher
            for topic, publisher in publishers.items()
            if plant.TOPICS[topic] not in (SCAN, IMAGE)
        ]
        wait_for_subscribers(node, of_monitor, stop, node.get_logger().info)
        # Stamps are wall time, paced by the steady clock so that a clock step is no stall.
        plant.epoch = time.time_ns()
        wall_offset = plant.epoch - time.monotonic_ns()

        def clock() -> int:
            return time.monotonic_ns() + wall_offset

        while not stop:
            plant.run(clock, lambda topic, raw: publishers[topic].publish(raw))
            time.sleep(max(0, plant.next_due - clock()) / SECOND)
