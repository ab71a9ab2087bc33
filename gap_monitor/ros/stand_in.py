"""A stand-in robot as a ROS 2 node, in real time."""

import gc
import time
from collections.abc import Sequence

from gap_monitor.demo.plant import SECOND, Plant
from gap_monitor.demo.wire import IMAGE, SCAN
from gap_monitor.ros.play import wait_for_subscribers
from gap_monitor.ros.process import message_class, running


def run_stand_in(plant: Plant, ros_args: Sequence[str]) -> None:
    """Starts once something listens, so that the fault's time counts from the first sample seen."""
    with running("stand_in", ros_args) as (node, stop):
        publishers = {
            topic: node.create_publisher(message_class(kind), topic, 100)
            for topic, kind in plant.TOPICS.items()
        }
        gc.freeze()  # A full collection over the imported libraries would pause the robot.
        watched = [
            own for topic, own in publishers.items() if plant.TOPICS[topic] not in (SCAN, IMAGE)
        ]
        wait_for_subscribers(node, watched, stop, node.get_logger().info)
        # Stamps are wall time, paced by the steady clock so that a clock step is no stall.
        plant.epoch = time.time_ns()
        ahead = plant.epoch - time.monotonic_ns()

        def clock() -> int:
            return time.monotonic_ns() + ahead

        while not stop:
            plant.run(clock, lambda topic, raw: publishers[topic].publish(raw))
            time.sleep(max(0, plant.next_due - clock()) / SECOND)
