"""Stamps that jump and stall on the node's topics."""

import time

import pytest

from gap_monitor.demo import wire
from gap_monitor.ros import environment
from rigs.leg import JOINTS

if reason := environment.why_unavailable():
    pytest.skip(reason, allow_module_level=True)

pytestmark = pytest.mark.live


def test_a_robot_that_learns_the_time_gives_a_notice_and_stuck_stamps_an_error(rig, graph):
    from gap_monitor.ros.process import message_class

    rig.configure(state={"topic": "joint_states", "timeout": 60}, command="commands")
    node = graph.tool("run", rig.config, "--out", rig.folder / "out")
    states, commands = (
        graph.node.create_publisher(message_class(kind), f"{graph.namespace}/{topic}", 100)
        for topic, kind in (("joint_states", wire.JOINT_STATE), ("commands", wire.FLOAT_ARRAY))
    )

    def rest_until(condition, clock):
        """Publishes a leg that hangs still, with stamps from ``clock``."""

        def publish():
            states.publish(wire.joint_state(clock(), JOINTS, [0.0, 0.0], [0.0, 0.0]))
            commands.publish(wire.float_array([0.0, 0.0]))
            time.sleep(0.01)
            return condition()

        graph.until(publish)

    def levels():
        return [alert["level"] for alert in graph.alerts if alert["label"] == "sensing"]

    rest_until(lambda: graph.state == "learning", time.monotonic_ns)
    assert levels() == []
    rest_until(levels, time.time_ns)
    assert levels() == ["info"]
    stuck = time.time_ns()
    rest_until(lambda: "error" in levels(), lambda: stuck)
    sensing = [alert for alert in graph.alerts if alert["label"] == "sensing"]
    assert {alert["cause"] for alert in sensing} == {"timestamps"}
    graph.interrupt(node)
