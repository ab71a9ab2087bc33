"""The worker's node for range sensors and cameras, which keeps images out of the main process."""

import faulthandler
import os
import socket
import sys
import threading
import time
import traceback
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace

import numpy as np
from rclpy.node import Node
from rclpy.subscription import Subscription

from gap_monitor.checks.perception.references import PerceptionReferences
from gap_monitor.checks.perception.watcher import SensorWatcher
from gap_monitor.config.schema import Config
from gap_monitor.ros.markers import MarkerPublisher
from gap_monitor.ros.process import StopFlag, message_class, running
from gap_monitor.ros.scene import range_items
from gap_monitor.ros.subscriptions import LATCHED, NEWEST, best_effort, subscribe_polled, take_raw
from gap_monitor.runtime.sensor_link import Endpoint, SensorStart, StateBatch
from gap_monitor.signals.frame import Frame, SensorMessage, Series
from gap_monitor.twin.robot import Robot
from gap_monitor.utils.errors import InputError

NODE_NAME = "gap_monitor_senses"
#: Python's thread switch interval, in s. It limits how long a job on the worker's main thread keeps
#: the GIL from the sensor thread.
SWITCH_INTERVAL = 0.0005
#: Period in s at which the sensor thread polls for the monitor's states. If the monitor woke the
#: thread instead, that would cost the tick time, and often its CPU core.
POLL_PERIOD = 0.03
TF_DEPTH = 100
#: The worker ends itself, and so is replaced, once the sensor thread has stood still for this many
#: s. Its heartbeat comes from the other thread. The tick reports the missing reports much sooner.
STANDSTILL_LIMIT = 30.0


@contextmanager
def watch_sensors(
    config: Config,
    robot: Robot,
    start: SensorStart,
    *,
    references: PerceptionReferences,
    ros_args: Sequence[str],
) -> Iterator[None]:
    """Run a ``SensorNode`` on a thread for as long as the context lasts.

    With its keyword arguments bound, this function is a ``worker_process.SensorService``.
    """
    watcher = SensorWatcher(config, robot, references, start.baselines)
    # The first remapping of a node's name wins, so this one overrides any in ``ros_args``.
    renamed = ["--ros-args", "-r", f"__node:={NODE_NAME}", "--", *ros_args]
    with (
        running(NODE_NAME, renamed, is_secondary=True) as (node, stop),
        socket.socket(fileno=start.descriptor) as link,
    ):
        sensor_node = SensorNode(node, config, robot, watcher, Endpoint(link))
        thread = threading.Thread(target=sensor_node.spin, args=(stop,))
        sys.setswitchinterval(SWITCH_INTERVAL)
        thread.start()
        try:
            yield
        finally:
            stop.set()
            thread.join()


class SensorNode:
    """Feeds scans, images and the monitor's states to a ``SensorWatcher``, and sends its reports.

    Each sensor's subscription holds one message, so skipped messages never reach Python.
    """

    def __init__(
        self,
        node: Node,
        config: Config,
        robot: Robot,
        watcher: SensorWatcher,
        link: Endpoint,
    ) -> None:
        settings = config.perception
        self._watcher, self._link = watcher, link
        self._sensor_topics = tuple(sensor.topic for sensor in settings.sensors)
        self._markers = MarkerPublisher(node, robot.frame)
        self._subscriptions: dict[str, Subscription] = {}
        tf_qos = {settings.tf: best_effort(TF_DEPTH), f"{settings.tf}_static": LATCHED}
        for topic, type_name in settings.topics.items():
            try:
                message_type = message_class(type_name)
            except InputError as error:
                node.get_logger().info(f"{topic} is not read: {error}")
            else:
                qos = tf_qos.get(topic, NEWEST)
                self._subscriptions[topic] = subscribe_polled(node, message_type, topic, qos)

    def spin(self, stop: StopFlag) -> None:
        try:
            self._link.receive_all()  # Drop what was sent before this process was ready.
            renewal_due = 0.0
            while not stop:
                if (now := time.monotonic()) >= renewal_due:
                    renewal_due = now + STANDSTILL_LIMIT / 10
                    faulthandler.dump_traceback_later(STANDSTILL_LIMIT, exit=True)
                time.sleep(POLL_PERIOD)
                if batches := self._link.receive_all():
                    self._judge(batches)
        # The worker is useless without this thread, so exit. The monitor's node replaces it.
        except Exception:
            traceback.print_exc()
            os._exit(1)

    def _judge(self, batches: list[StateBatch]) -> None:
        watcher, newest = self._watcher, batches[-1]
        watcher.instruct(newest.orders)
        times, rows = zip(*(series for batch in batches for series in batch.states), strict=True)
        frame = Frame(
            time=newest.time,
            stamp=newest.stamp,
            state=Series(np.concatenate(times), np.concatenate(rows)),
            jumped=any(batch.jumped for batch in batches),
            sensor_topics=self._sensor_topics,
            sensor_messages=tuple(self._take_messages(newest)),
        )
        if newest.goal:
            frame = replace(frame, goal=newest.goal)
        watcher.step(frame, active=newest.active)
        for report in watcher.collect():
            self._link.send(report)
        self._markers.update(time.monotonic(), lambda: range_items(watcher.marker_points()))

    def _take_messages(self, batch: StateBatch) -> Iterator[SensorMessage]:
        """Take all transforms and camera infos, and the newest message of each due sensor."""
        now, offset = time.time_ns(), batch.clock_offset
        for topic, subscription in self._subscriptions.items():
            is_sensor = topic in self._sensor_topics
            if is_sensor and not (batch.active and self._watcher.wants(topic, now + offset)):
                continue
            for raw, info in take_raw(subscription, subscription.qos_profile.depth):
                received = info["received_timestamp"] or now  # Cyclone DDS gives no receive time.
                yield SensorMessage(topic, received + offset, raw)
