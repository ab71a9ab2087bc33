"""Damaged bytes on the node's topics."""

import random

import pytest

from gap_monitor.ros import environment
from rigs.bags import leg_messages
from rigs.leg import record
from rigs.mutating import mutated_bytes

if reason := environment.why_unavailable():
    pytest.skip(reason, allow_module_level=True)

pytestmark = pytest.mark.live


def test_damaged_messages_raise_a_data_alert_and_the_node_goes_on(rig, graph):
    from gap_monitor.ros.process import message_class

    node = graph.tool("run", rig.config, "--out", rig.folder / "out")
    rng = random.Random(0)
    messages = [
        (graph.namespace + topic, kind, raw) for topic, kind, _, raw in leg_messages(record())
    ]
    publishers = {
        topic: graph.node.create_publisher(message_class(kind), topic, 100)
        for topic, kind in {(topic, kind) for topic, kind, _ in messages}
    }
    graph.until_publishers_are_seen()
    unsent = iter(enumerate(messages))

    def publish_next():
        """Publishes one message. True once enough have been sent."""
        for count, (topic, _, raw) in unsent:
            # DDS itself reads the first four bytes.
            damaged = raw[:4] + mutated_bytes(rng, raw[4:])
            publishers[topic].publish(damaged if count > 50 and count % 3 == 0 else raw)
            return count > 300
        return True

    graph.until(publish_next)
    graph.until(lambda: any("a message that is no" in alert["message"] for alert in graph.alerts))
    assert node.poll() is None
    graph.interrupt(node)
