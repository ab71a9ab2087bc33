"""Perception in the worker, as a node of its own, so that no image ever reaches the monitor's."""

import os
import socket
import sys
import threading
import time
import traceback
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np
from rclpy.node import Node
from rclpy.qos import QoSProfile, ReliabilityPolicy

from gap_monitor.checks.perception.watcher import Watcher, World
from gap_monitor.config.schema import Config
from gap_monitor.ros.inputs import NeverExecuted
from gap_monitor.ros.listed import NEWEST
from gap_monitor.ros.markers import Markers
from gap_monitor.ros.process import LATCHED, Stop, message_class, running
from gap_monitor.ros.scene import marked
from gap_monitor.runtime import sensor_link as link
from gap_monitor.signals.frame import Frame, SensorMessage, Series
from gap_monitor.twin.robot import Robot
from gap_monitor.utils.errors import InputError

NAME = "gap_monitor_senses"
#: s that diagnosis, on the other thread, may keep the interpreter at a time.
SLICE = 0.0005
#: s between turns. To be woken by the tick would cost it time, and often its core.
PERIOD = 0.03


@contextmanager
def sensing(
    config: Config,
    robot: Robot,
    healthy: Mapping[str, Any],
    descriptor: int,
    *,
    ros_args: Sequence[str],
) -> Iterator[None]:
    """Watches the sensors on a thread, for as long as the block lasts."""
    # Of two rules for a node's name, the first counts.
    renamed = ["--ros-args", "-r", f"__node:={NAME}", "--", *ros_args]
    with (
        running(NAME, renamed, helper=True) as (node, stop),
        socket.socket(fileno=descriptor) as end,
    ):
        thread = threading.Thread(
            target=Senses(node, config, robot, healthy, end).spin, args=(stop,)
        )
        sys.setswitchinterval(SLICE)
        thread.start()
        try:
            yield
        finally:
            stop.ask()
            thread.join()


class Senses:
    """Each sensor's subscription holds one message, so those not looked at never reach Python."""

    def __init__(
        self,
        node: Node,
        config: Config,
        robot: Robot,
        healthy: Mapping[str, Any],
        end: socket.socket,
    ) -> None:
        watcher, settings = Watcher(config, robot, World(config, robot), healthy), config.perception
        self._node, self._end, self._watcher = node, link.Endpoint(end), watcher
        self._sensors = tuple(sensor.topic for sensor in settings.sensors)
        self._markers = Markers(node, robot.frame)
        self._subscriptions: dict[str, Any] = {}
        transforms = QoSProfile(depth=100, reliability=ReliabilityPolicy.BEST_EFFORT)
        for topic, kind in settings.topics.items():
            qos = {settings.tf: transforms, f"{settings.tf}_static": LATCHED}.get(topic, NEWEST)
            try:
                self._subscriptions[topic] = node.create_subscription(
                    message_class(kind),
                    topic,
                    lambda _: None,
                    qos,
                    callback_group=NeverExecuted(),
                    raw=True,
                )
            except InputError as error:
                node.get_logger().info(f"{topic} is not read: {error}")

    def spin(self, stop: Stop) -> None:
        try:
            self._end.receive_all()  # From before this process was ready.
            while not stop:
                time.sleep(PERIOD)
                packets = self._end.receive_all()
                if packets:
                    self._judge(packets, self._watcher)
        except Exception:  # Without this thread the process is of no use, and it gets a successor.
            traceback.print_exc()
            os._exit(1)

    def _judge(self, packets: list[link.StateBatch], watcher: Watcher) -> None:
        last = packets[-1]
        if any(own.relearn for own in packets):
            watcher.relearn()
        times, rows = zip(*(state for own in packets for state in own.states), strict=True)
        state = Series(np.concatenate(times), np.concatenate(rows))
        frame = Frame(
            time=last.time,
            stamp=last.stamp,
            state=state,
            jumped=any(own.jumped for own in packets),
            sensor_topics=self._sensors,
            sensor_messages=tuple(self._take(last.clock_offset, active=last.active)),
        )
        watcher.step(frame, active=last.active)
        for report in watcher.collect():
            self._end.send(report)
        self._markers.update(time.monotonic(), lambda: marked(watcher.marks()))

    def _take(self, ahead: int, *, active: bool) -> Iterator[SensorMessage]:
        now = time.time_ns()
        for topic, subscription in self._subscriptions.items():
            if topic in self._sensors and not (active and self._watcher.wants(topic, now + ahead)):
                continue
            for _ in range(subscription.qos_profile.depth):
                with subscription.handle:
                    taken = subscription.handle.take_message(subscription.msg_type, True)
                if not taken:
                    break
                # Cyclone DDS does not say when a message came.
                yield SensorMessage(
                    topic, (taken[1]["received_timestamp"] or now) + ahead, taken[0]
                )
