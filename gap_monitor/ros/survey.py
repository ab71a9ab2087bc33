"""The preflight on the live graph: who publishes what, and a few seconds of it."""

import time
from collections.abc import Iterator, Sequence

from rclpy.node import Node
from rclpy.qos import QoSCompatibility, qos_check_compatible

from gap_monitor.config.perception import Sensor
from gap_monitor.config.sources import Source
from gap_monitor.io.sync.intake import Intake
from gap_monitor.ros.inputs import Inputs
from gap_monitor.ros.process import running
from gap_monitor.tools.check.items import OK, PROBLEM, WARNING, Item
from gap_monitor.tools.check.observed import Observed

#: s that the first state may take, discovery included.
DISCOVERY_TIMEOUT = 8.0
POLL_PERIOD = 0.02  # s


def survey(observed: Observed, seconds: float, ros_args: Sequence[str]) -> list[Item]:
    config = observed.monitor.config
    intake = Intake(config, observed.monitor.layout)
    with running("gap_monitor_check", ros_args) as (node, stop):
        inputs, deadline = Inputs(node, config, intake), time.monotonic() + DISCOVERY_TIMEOUT
        while not stop and time.monotonic() < deadline:
            started = observed.monitor.gate.ticks
            observed.take(inputs.poll())
            if observed.monitor.gate.ticks and not started:
                deadline = time.monotonic() + seconds
            time.sleep(POLL_PERIOD)
        topics = {source.topic: source for source in reversed(config.sources)}
        items = [item for source in reversed(topics.values()) for item in _endpoints(node, source)]
        items += [item for sensor in config.perception.sensors for item in _endpoints(node, sensor)]
    if observed.monitor.gate.ticks:
        return items + observed.items()
    if all(item.level != PROBLEM for item in items):
        text = f"There is {intake.why_waiting()}"
        items.append(Item("names", PROBLEM, text, "Correct joints, aliases or the topics."))
    return items


def _endpoints(node: Node, source: Source | Sensor) -> Iterator[Item]:
    topic = node.resolve_topic_name(source.topic)
    publishers = node.get_publishers_info_by_topic(topic)
    if not publishers:
        alike = [
            name
            for name, types in node.get_topic_names_and_types()
            if source.type in types and node.count_publishers(name)
        ]
        remedy = "Start the robot, and check ROS_DOMAIN_ID and the namespace."
        remedy = f"Of that type there are {', '.join(alike[:20])}." if alike else remedy
        level = PROBLEM if source.GROUP in ("state", "command") else WARNING
        yield Item("topics", level, f"Nobody publishes {topic}", remedy)
        return
    first = publishers[0]
    if all(info.topic_type != source.type for info in publishers):
        text = f"{topic} is a {first.topic_type}, but the config says {source.type}"
        yield Item("types", PROBLEM, text, f"Correct {source.GROUP}.type.")
        return
    qos = first.qos_profile
    policies = f"{qos.reliability.name}, {qos.durability.name}".lower().replace("_", " ")
    yield Item("topics", OK, f"{topic} is a {source.type} from {first.node_name} ({policies})")
    for reader in node.get_subscriptions_info_by_topic(topic):
        verdicts = [
            qos_check_compatible(writer.qos_profile, reader.qos_profile) for writer in publishers
        ]
        if all(verdict == QoSCompatibility.ERROR for verdict, _ in verdicts):
            reason = verdicts[0][1].removeprefix("ERROR: ").rstrip(";")
            text = f"{reader.node_name} gets nothing from {topic}: {reason}"
            yield Item("qos", PROBLEM, text, "Let the subscriber ask for no more than is offered.")
