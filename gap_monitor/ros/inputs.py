"""The robot's topics, drained as raw bytes at each poll.

rclpy's executor costs several hundred microseconds a message, far more than the monitor's own
work, so these subscriptions are kept from it.
"""

import time
from functools import partial
from itertools import islice
from operator import itemgetter
from typing import Any

from rclpy.callback_groups import CallbackGroup
from rclpy.node import Node
from rclpy.qos import DurabilityPolicy, QoSProfile, ReliabilityPolicy

from gap_monitor.config.schema import Config
from gap_monitor.config.sources import CaseSource
from gap_monitor.io.messages.codec import CLOCK_TOPIC, first_stamp
from gap_monitor.io.sync.clock import SenderClock
from gap_monitor.io.sync.intake import Intake
from gap_monitor.ros.joining import Joiner, joinable
from gap_monitor.ros.process import LATCHED, message_class
from gap_monitor.signals.frame import Frame
from gap_monitor.signals.time import SECOND

#: s of messages that each subscription holds while the monitor is busy.
BACKLOG = 3
UNDECLARED_RATE, DEEPEST = 1000, 5000
GRAPH_PERIOD = STALL = SECOND // 4
CATCH_UP = 0.1  # s


class NeverExecuted(CallbackGroup):
    def can_execute(self, entity: Any) -> bool:
        return False

    def beginning_execution(self, entity: Any) -> bool:
        return False

    def ending_execution(self, entity: Any) -> None:
        """Never called, as nothing begins."""


class Inputs:
    """Subscribes best-effort and volatile, which fits any publisher and never slows one down."""

    def __init__(self, node: Node, config: Config, intake: Intake) -> None:
        self._node = node
        self._intake = intake
        self._group = NeverExecuted()
        self._sources = [self._subscribe(s.topic, s.type, s.rate) for s in config.sources]
        self._config = config
        self._all = list(self._sources)
        self._latched: set[int] = set()
        for codec in intake.codecs:
            codec.check_paths()
        if node.get_parameter("use_sim_time").value:
            self._all.append(self._subscribe(CLOCK_TOPIC, "rosgraph_msgs/msg/Clock", None))
        self._clocks = [SenderClock() for _ in self._all]
        self.joiner = None
        if joined := joinable(config):
            self.joiner = Joiner(joined, config.state[0].rate or 0.0, intake.aligner.push)
        self._graph_due = 0
        self._polled = time.monotonic_ns()

    def _subscribe(
        self, topic: str, type_name: str, rate: float | None, *, latched: bool = False
    ) -> Any:
        depth = max(100, round(BACKLOG * (rate or UNDECLARED_RATE)))
        qos = QoSProfile(depth=min(depth, DEEPEST), reliability=ReliabilityPolicy.BEST_EFFORT)
        return self._node.create_subscription(
            message_class(type_name),
            topic,
            lambda _: None,
            LATCHED if latched else qos,
            callback_group=self._group,
            raw=True,
        )

    def poll(self) -> list[Frame]:
        aligner = self._intake.aligner
        # Read the clock first: a pause of this process must not look like the robot's silence.
        before = time.monotonic_ns()
        if before - self._polled > STALL:
            time.sleep(CATCH_UP)  # DDS's threads were paused too, and still hold messages.
        self._polled = before
        if before >= self._graph_due:
            self._graph_due = before + GRAPH_PERIOD
            self._look_at_graph()
        taken = self._drain()
        arrived = time.monotonic_ns()
        push = self.joiner.push if self.joiner else aligner.push
        for sent, source, raw in taken:
            if source == len(self._sources):
                aligner.timeline.set_simulated_time(first_stamp(raw))
            elif sample := self._intake.decode(source, raw, sent, arrived):
                push(sample)
        if self.joiner and not taken:
            self.joiner.release()
        return aligner.poll(before)

    def _look_at_graph(self) -> None:
        aligner = self._intake.aligner
        for i, source in enumerate(self._config.sources):
            found = self._node.get_publishers_info_by_topic(self._sources[i].topic_name)
            aligner.publishers[i] = len(found)
            if found and all(info.topic_type != source.type for info in found):
                aligner.reject(i, f"a {found[0].topic_type}, but the config says {source.type}")
            # A mode or a goal is often sent once and latched, and only such a subscriber gets it.
            kept = found and all(
                info.qos_profile.durability == DurabilityPolicy.TRANSIENT_LOCAL
                and info.qos_profile.reliability == ReliabilityPolicy.RELIABLE
                for info in found
            )
            held = source.GROUP in ("mode", "goal") and not isinstance(source, CaseSource)
            if held and found and bool(kept) != (i in self._latched):
                self._latched ^= {i}
                self._node.destroy_subscription(self._sources[i])
                self._sources[i] = self._all[i] = self._subscribe(
                    source.topic, source.type, source.rate, latched=bool(kept)
                )

    def _drain(self) -> list[tuple[int, int, bytes]]:
        """Send time, source and bytes of every waiting message, in the order they were sent."""
        taken = []
        for source, subscription in enumerate(self._all):
            with subscription.handle:
                take = partial(subscription.handle.take_message, subscription.msg_type, True)
                own: list[Any] = list(islice(iter(take, None), DEEPEST))
            if not own:
                continue
            now, steady = time.time_ns(), time.monotonic_ns()
            stamps = [(info["source_timestamp"], info["received_timestamp"]) for _, info in own]
            sent = self._clocks[source].send_times(stamps, now, steady)
            taken += [(at, source, raw) for at, (raw, _) in zip(sent, own, strict=True)]
        taken.sort(key=itemgetter(0))
        return taken
