"""A stand-in robot as a ROS 2 node, in real time."""

import gc
import time
from collections.abc import Sequence

from gap_monitor.demo.plant import SECOND, Plant
from gap_monitor.demo.wire import IMAGE, SCAN
from gap_monitor.ros.discovery import SolePublisher, wait_for_subscribers
from gap_monitor.ros.process import message_class, running

#: ns that a second robot of the same kind runs for before the start. Every sensor is due within it.
REHEARSAL = SECOND // 5


def run_stand_in(plant: Plant, ros_args: Sequence[str]) -> None:
    """Simulate ``plant`` in real time and publish its topics, until a signal stops it.

    It starts only once its topics have subscribers, so that a fault's start time counts from the
    first sample that the monitor sees. Raises ``InputError`` if something else publishes them.
    """
    with running("stand_in", ros_args) as (node, stop):
        publishers = {
            topic: node.create_publisher(message_class(type_name), topic, 100)
            for topic, type_name in plant.TOPICS.items()
        }
        sole = SolePublisher(node, publishers.values())
        _rehearse(type(plant)())
        sole.listen(stop)
        gc.freeze()  # A full garbage collection over the imported libraries would pause the robot.
        # Do not wait for subscribers to scans and images. The worker subscribes to those, and it
        # may start later than the monitor.
        of_monitor = [
            publisher
            for topic, publisher in publishers.items()
            if plant.TOPICS[topic] not in (SCAN, IMAGE)
        ]
        wait_for_subscribers(node, of_monitor, sole, stop, node.get_logger().info)
        # Stamps start at wall time but advance with the steady clock, so that a step of the system
        # clock does not stall the robot.
        plant.epoch = time.time_ns()
        wall_offset = plant.epoch - time.monotonic_ns()

        def clock() -> int:
            return time.monotonic_ns() + wall_offset

        while not stop:
            sole.check()
            plant.run(clock, lambda topic, raw: publishers[topic].publish(raw))
            time.sleep(max(0, plant.next_due - clock()) / SECOND)


def _rehearse(plant: Plant) -> None:
    """Run a robot in virtual time, so that all that its first ticks need is loaded.

    The first message of each type imports modules and generates code. On a cold computer that takes
    long enough for the monitor to find the commands silent.
    """
    now = 0

    def clock() -> int:
        return now

    while (now := plant.next_due) < REHEARSAL:
        plant.run(clock, lambda _topic, _raw: None)
