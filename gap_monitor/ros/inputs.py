"""The robot's topics, drained at each poll and joined into frames."""

import time
from operator import itemgetter
from typing import Any

from rclpy.node import Node
from rclpy.qos import DurabilityPolicy, ReliabilityPolicy
from rclpy.subscription import Subscription

from gap_monitor.config.schema import Config
from gap_monitor.config.sources import CaseSourceConfig, SourceConfig
from gap_monitor.io.messages.stamps import CLOCK_TOPIC, first_stamp
from gap_monitor.io.sync.clock import SenderClock
from gap_monitor.io.sync.intake import Intake
from gap_monitor.ros.joining import Joiner, joinable
from gap_monitor.ros.losses import LossDetector
from gap_monitor.ros.process import message_class
from gap_monitor.ros.schedule import ScheduleReader
from gap_monitor.ros.subscriptions import (
    LATCHED,
    RawMessage,
    best_effort,
    subscribe_polled,
    take_raw,
)
from gap_monitor.signals.frame import Frame
from gap_monitor.signals.time import SECOND

#: Each subscription's queue holds this many seconds of messages, for when the monitor is busy. The
#: queue's depth is kept between ``MIN_DEPTH`` and ``MAX_DEPTH`` messages.
BACKLOG = 3
MIN_DEPTH = 100
MAX_DEPTH = 5000
#: The rate in Hz that sizes the queue of a topic whose rate the config does not give.
ASSUMED_RATE = 1000
#: Period in ns at which the ROS graph is asked for each topic's publishers.
GRAPH_PERIOD = SECOND // 4
#: A gap of more than ``STALL_TIME`` ns between polls means that the process was paused, along with
#: its DDS threads. The poll then sleeps ``CATCH_UP_TIME`` s, so that those threads can deliver the
#: messages that they still hold.
STALL_TIME = SECOND // 4
CATCH_UP_TIME = 0.1
#: The most passes over the subscriptions in one poll.
MAX_PASSES = 4


class Inputs:
    """Subscribes to the config's sources, and turns their messages into frames."""

    def __init__(self, node: Node, config: Config, intake: Intake) -> None:
        self._node, self._sources, self._intake = node, config.sources, intake
        self._schedule = ScheduleReader(node)
        #: One subscription for each source, and a last one for ``/clock`` under simulated time.
        self._subscriptions = [
            self._subscribe(source.topic, source.type, source.rate) for source in config.sources
        ]
        self._is_latched = [False] * len(config.sources)
        for codec in intake.codecs:
            codec.check_paths()
        if node.get_parameter("use_sim_time").value:
            self._subscriptions.append(self._subscribe(CLOCK_TOPIC, "rosgraph_msgs/msg/Clock"))
        self._agent_subscriptions = [
            self._subscribe(topic, type_name) for topic, type_name in config.agent_topics
        ]
        agent_sources = enumerate(config.agents.sources if config.agents else ())
        self._peer_goals = {i: source.settings for i, source in agent_sources if source.is_goal}
        self._sender_clocks = [SenderClock() for _ in self._subscriptions]
        self._losses = LossDetector(config.sources)
        self.joiner = None
        if joined := joinable(config.state):
            self.joiner = Joiner(joined, config.state[0].rate or 0.0, intake.aligner.push)
        self._graph_due = 0
        self._polled_at = time.monotonic_ns()

    def _subscribe(
        self, topic: str, type_name: str, rate: float | None = None, *, latched: bool = False
    ) -> Subscription:
        depth = min(max(MIN_DEPTH, round(BACKLOG * (rate or ASSUMED_RATE))), MAX_DEPTH)
        qos = LATCHED if latched else best_effort(depth)
        return subscribe_polled(self._node, message_class(type_name), topic, qos)

    def poll(self) -> list[Frame]:
        """The frames that the messages since the last poll have completed.

        If a stall of this process has cost messages, the frames are marked as shed: the robot is
        not to blame for what they lack.
        """
        aligner = self._intake.aligner
        # Read the clock first: a pause of this process must not look like the robot's silence.
        now = time.monotonic_ns()
        if now - self._polled_at > STALL_TIME:
            self._losses.note_stall(now)
            for clock in self._sender_clocks:
                clock.note_stall(now - self._polled_at)
            time.sleep(CATCH_UP_TIME)
        self._polled_at = now
        if now >= self._graph_due:
            self._graph_due = now + GRAPH_PERIOD
            for index, source in enumerate(self._sources):
                self._inspect_publishers(index, source)
            self._match_peer_goals()
        taken = self._drain()
        self._look_for_losses(taken)
        messages = self._in_order_of_sending(taken)
        arrived = time.monotonic_ns()
        push = self.joiner.push if self.joiner else aligner.push
        for sent, index, raw in messages:
            if index == len(self._sources):
                aligner.timeline.set_simulated_time(first_stamp(raw))
            elif sample := self._intake.decode(index, raw, sent, arrived):
                push(sample)
        if self.joiner and not messages:
            self.joiner.release()
        self._take_agents()
        return self._losses.marked(aligner.poll(now), now)

    def _take_agents(self) -> None:
        """Their times of reception count, since a slow link lies between sending and that."""
        now = time.time_ns()
        messages = [
            (info["received_timestamp"] or now, source, raw)
            for source, subscription in enumerate(self._agent_subscriptions)
            for raw, info in take_raw(subscription, MAX_DEPTH)
        ]
        for received, source, raw in sorted(messages, key=itemgetter(0)):
            self._intake.push_agents(source, raw, received)

    def _inspect_publishers(self, index: int, source: SourceConfig) -> None:
        """Count a source's publishers, check their type, and match their latching QoS."""
        aligner, subscription = self._intake.aligner, self._subscriptions[index]
        publishers = self._node.get_publishers_info_by_topic(subscription.topic_name)
        aligner.publishers[index] = len(publishers)
        if not publishers:
            return
        if all(publisher.topic_type != source.type for publisher in publishers):
            problem = f"a {publishers[0].topic_type}, but the config says {source.type}"
            aligner.reject(index, problem)
        # A mode or a goal is often sent once and latched, and only a latched subscriber gets it.
        if source.GROUP in ("mode", "goal") and not isinstance(source, CaseSourceConfig):
            latched = all(map(_is_latched, publishers))
            if latched != self._is_latched[index]:
                self._node.destroy_subscription(subscription)
                self._is_latched[index] = latched
                self._subscriptions[index] = self._subscribe(
                    source.topic, source.type, source.rate, latched=latched
                )

    def _match_peer_goals(self) -> None:
        """A peer's goal may be latched, as this robot's may."""
        for index, goal in self._peer_goals.items():
            subscription = self._agent_subscriptions[index]
            publishers = self._node.get_publishers_info_by_topic(subscription.topic_name)
            latched = all(map(_is_latched, publishers))
            if publishers and latched != _is_latched(subscription):
                self._node.destroy_subscription(subscription)
                self._agent_subscriptions[index] = self._subscribe(
                    goal.topic, goal.type, latched=latched
                )

    def _drain(self) -> list[list[RawMessage]]:
        """Take each subscription's waiting messages.

        It goes round until nothing more has come, so that no message is left behind while a later
        one of another topic is taken.
        """
        taken: list[list[RawMessage]] = [[] for _ in self._subscriptions]
        for _ in range(MAX_PASSES):
            batches = [take_raw(subscription, MAX_DEPTH) for subscription in self._subscriptions]
            if not any(batches):
                break
            for messages, batch in zip(taken, batches, strict=True):
                messages += batch
        self._schedule.update()
        return taken

    def _look_for_losses(self, taken: list[list[RawMessage]]) -> None:
        for source, publishers in enumerate(self._intake.aligner.publishers.tolist()):
            if batch := taken[source]:
                number = batch[-1][1].get("publication_sequence_number") if publishers == 1 else 0
                is_full = len(batch) >= self._subscriptions[source].qos_profile.depth
                self._losses.note_batch(source, len(batch), number or 0, is_full=is_full)

    def _in_order_of_sending(self, taken: list[list[RawMessage]]) -> list[tuple[int, int, bytes]]:
        """The messages as (send time, subscription index, bytes), oldest first."""
        messages = []
        wall, steady = time.time_ns(), time.monotonic_ns()
        for index, batch in enumerate(taken):
            stamps = [(info["source_timestamp"], info["received_timestamp"]) for _, info in batch]
            send_times = self._sender_clocks[index].send_times(stamps, wall, steady)
            due_times = self._schedule.due_times(send_times, [stamp for stamp, _ in stamps])
            messages += [(due, index, raw) for due, (raw, _) in zip(due_times, batch, strict=True)]
        messages.sort(key=itemgetter(0))
        return messages


def _is_latched(endpoint: Any) -> bool:
    qos = endpoint.qos_profile
    is_reliable = qos.reliability == ReliabilityPolicy.RELIABLE
    return bool(is_reliable and qos.durability == DurabilityPolicy.TRANSIENT_LOCAL)
