"""The worker that watches scanners and cameras, on the real rclpy."""

import psutil
import pytest

from gap_monitor import replay
from gap_monitor.monitor.setup import Setup
from gap_monitor.ros import environment
from rigs.leg import ROOT

if reason := environment.why_unavailable():
    pytest.skip(reason, allow_module_level=True)

from visualization_msgs.msg import MarkerArray

from rigs.bags import BagMessage
from rigs.live import (
    PATIENT,
    SIM_TIME,
)

pytestmark = pytest.mark.live


def test_the_worker_watches_the_scanner_and_is_replaced_if_it_dies(graph, tmp_path):
    config = ROOT / "config/forklift.yaml"
    markers = []
    topic = f"{graph.namespace}/gap_monitor/markers"
    graph.node.create_subscription(
        MarkerArray, topic, lambda message: markers.extend(message.markers), 5
    )
    node = graph.tool("run", config, "--set=detector.learning_time=3", "--out", tmp_path / "out")

    def drive_until(condition):
        """The robot waits for the worker, which on a busy computer it would keep from starting."""
        graph.until(lambda: graph.listener.values.get("worker") == "working")
        robot = graph.tool("stand-in", "forklift", "--fault=unexpected_object", "--fault-at=2")
        graph.until(condition)
        graph.interrupt(robot)

    drive_until(lambda: "unexpected_object" in [alert["cause"] for alert in graph.alerts])

    def camera_subscribers():
        endpoints = graph.node.get_subscriptions_info_by_topic(f"{graph.namespace}/camera/image")
        return [endpoint.node_name for endpoint in endpoints]

    # This process discovers a subscription, and then its node's name, in its own time.
    graph.until(lambda: camera_subscribers() and "_NODE_NAME_UNKNOWN_" not in camera_subscribers())
    assert camera_subscribers() == ["gap_monitor_senses"]
    (worker,) = psutil.Process(node.pid).children()
    worker.kill()
    graph.until(lambda: graph.listener.values["worker"] == "dead")
    markers.clear()
    drive_until(lambda: any(marker.ns == "unexpected" and marker.points for marker in markers))
    graph.interrupt(node)
    replayed = replay(config, tmp_path / "out", overrides={"detector.learning_time": 3})
    assert replayed["alerts"] == graph.alerts


def test_the_worker_plays_a_camera_policy_and_finds_a_moved_camera(data, graph, tmp_path):
    pytest.importorskip("pybullet", reason="needs PyBullet: make test-data")
    from rigs.bullet.reacher import TOPIC, BulletReacher, Looks

    config = BulletReacher.CONFIG
    overrides = {"detector.learning_time": 4, "episodes.duration": 5}
    overrides |= {f"{key}.timeout": PATIENT for key in ("state.0", "state.1", "command")}
    settings = [f"--set={key}={value}" for key, value in overrides.items()]
    kinds = {source.topic: source.type for source in Setup.load(config).config.sources}
    messages = (
        BagMessage(f"/{topic}", kinds.get(topic, "sensor_msgs/msg/Image"), stamp, raw)
        for topic, stamp, raw in BulletReacher(Looks(yaw=0.06), start=12).messages(60)
    )
    node = graph.tool("run", config, *settings, "--out", tmp_path / "out", ros=SIM_TIME)
    graph.until(lambda: graph.listener.values.get("worker") == "working")
    graph.start_robot(messages)

    def is_found():
        return any(alert["message"].startswith(f"The view of {TOPIC}") for alert in graph.alerts)

    def was_played():
        return any(record["shadow"] == "policy" for record in graph.records)

    def cannot_render():
        return any("EGL cannot render" in " ".join(record["notes"]) for record in graph.records)

    graph.until(lambda: (is_found() and was_played()) or cannot_render())
    if cannot_render():
        pytest.skip("EGL cannot render here")
    graph.interrupt(node)
    replayed = replay(config, tmp_path / "out", overrides=overrides)
    assert replayed["alerts"] == graph.alerts
    assert [e["shadow"] for e in replayed["episodes"]] == [e["shadow"] for e in graph.records]
