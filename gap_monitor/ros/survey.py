"""The ``check`` command on a live ROS graph: inspecting publishers and a few seconds of data."""

import time
from collections.abc import Iterator, Sequence

from rclpy.node import Node
from rclpy.qos import QoSCompatibility, qos_check_compatible

from gap_monitor.config.perception import SensorConfig
from gap_monitor.config.sources import SourceConfig
from gap_monitor.io.sync.intake import Intake
from gap_monitor.ros.inputs import Inputs
from gap_monitor.ros.process import running
from gap_monitor.tools.check.inspection import DataInspection
from gap_monitor.tools.check.items import ItemLevel, PreflightItem

#: Timeout in s for the first state message, including DDS discovery.
DISCOVERY_TIMEOUT = 8.0
POLL_PERIOD = 0.02  # s


def survey(
    inspection: DataInspection, seconds: float, ros_args: Sequence[str]
) -> list[PreflightItem]:
    """Listen for ``seconds`` from the first state, then judge each topic and what came on it."""
    config = inspection.monitor.config
    intake = Intake(config, inspection.monitor.layout)
    with running("gap_monitor_check", ros_args) as (node, stop):
        inputs, deadline = Inputs(node, config, intake), time.monotonic() + DISCOVERY_TIMEOUT
        while not stop and time.monotonic() < deadline:
            had_started = inspection.monitor.gate.ticks
            inspection.feed(inputs.poll())
            if inspection.monitor.gate.ticks and not had_started:
                deadline = time.monotonic() + seconds
            time.sleep(POLL_PERIOD)
        topics = {source.topic: source for source in reversed(config.sources)}
        items = [item for source in reversed(topics.values()) for item in _endpoints(node, source)]
        items += [item for sensor in config.perception.sensors for item in _endpoints(node, sensor)]
    if inspection.monitor.gate.ticks:
        return items + inspection.items()
    if all(item.level != ItemLevel.PROBLEM for item in items):
        text = f"There is {intake.why_waiting()}"
        items.append(PreflightItem.problem("names", text, "Correct joints, aliases or the topics."))
    return items


def _endpoints(node: Node, source: SourceConfig | SensorConfig) -> Iterator[PreflightItem]:
    """Check that a topic has a publisher of the right type, and that its subscribers' QoS fits."""
    topic = node.resolve_topic_name(source.topic)
    publishers = node.get_publishers_info_by_topic(topic)
    if not publishers:
        of_same_type = [
            name
            for name, types in node.get_topic_names_and_types()
            if source.type in types and node.count_publishers(name)
        ]
        remedy = "Start the robot, and check ROS_DOMAIN_ID and the namespace."
        if of_same_type:
            remedy = f"Of that type there are {', '.join(of_same_type[:20])}."
        level = ItemLevel.PROBLEM if source.GROUP in ("state", "command") else ItemLevel.WARNING
        yield PreflightItem("topics", level, f"Nobody publishes {topic}", remedy)
        return
    first = publishers[0]
    if all(info.topic_type != source.type for info in publishers):
        text = f"{topic} is a {first.topic_type}, but the config says {source.type}"
        yield PreflightItem.problem("types", text, f"Correct {source.GROUP}.type.")
        return
    qos = first.qos_profile
    policies = f"{qos.reliability.name}, {qos.durability.name}".lower().replace("_", " ")
    yield PreflightItem.ok(
        "topics", f"{topic} is a {source.type} from {first.node_name} ({policies})"
    )
    for reader in node.get_subscriptions_info_by_topic(topic):
        verdicts = [
            qos_check_compatible(writer.qos_profile, reader.qos_profile) for writer in publishers
        ]
        if all(verdict == QoSCompatibility.ERROR for verdict, _ in verdicts):
            reason = verdicts[0][1].removeprefix("ERROR: ").rstrip(";")
            text = f"{reader.node_name} gets nothing from {topic}: {reason}"
            yield PreflightItem.problem(
                "qos", text, "Let the subscriber ask for no more than is offered."
            )
