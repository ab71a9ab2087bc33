"""The node on the real rclpy, in real time, on this computer only."""

import json
import os
import shutil
import signal
import sqlite3
import subprocess
import time
from contextlib import closing

import psutil
import pytest

from gap_monitor import replay
from gap_monitor.cli.main import main
from gap_monitor.ros import environment
from rigs.leg import MODEL, POLICY, ROOT, as_text, column, record, records_in, worst_ratio

if reason := environment.why_unavailable():
    pytest.skip(reason, allow_module_level=True)

from builtin_interfaces.msg import Time
from rosgraph_msgs.msg import Clock
from sensor_msgs.msg import Imu, JointState
from std_msgs.msg import Float64MultiArray, String
from visualization_msgs.msg import MarkerArray

from gap_monitor.ros.subscriptions import LATCHED
from rigs.bags import leg_messages, write_bag
from rigs.live import TOOL

pytestmark = pytest.mark.xdist_group("live")
needs_launch = pytest.mark.skipif(not shutil.which("ros2"), reason="ros2 launch is not installed")


#: What a test asserts under this mark holds on an idle computer, and fails at times on a busy one.
needs_idle_computer = pytest.mark.xfail(
    raises=AssertionError,
    strict=False,
    reason="beside other work the node gives up ticks, or takes a late message for a fault",
)


@pytest.fixture(scope="module")
def demo(tmp_path_factory):
    """The JSON of a demo over ROS 2, and its output folder."""
    out = tmp_path_factory.mktemp("demo")
    arguments = ["demo", "--json", "--fault-at=3", "--seconds=7", f"--out={out}"]
    process = subprocess.run([*TOOL, *arguments], check=True, capture_output=True)
    return json.loads(process.stdout), out


def test_the_demo_reports_what_arrived_on_the_topics(demo):
    result, out = demo
    assert result["transport"] == "ros2"
    assert result["channels"]["elbow/velocity"]["has_skill"]
    changes = [alert["start"] for alert in result["alerts"] if alert["kind"] == "change"]
    assert any(0 < start - result["fault"]["start"] < 2 for start in changes)
    assert result["episodes"] == records_in(out)
    assert replay(ROOT / "config/arm.yaml", out)["alerts"] == result["alerts"]


@needs_idle_computer
def test_the_demo_publishes_every_tick_and_is_never_interrupted(demo):
    result, _ = demo
    assert result["ticks"] > 300
    assert result["episodes"][-1]["ended_by"] == "stop"


@pytest.fixture
def played_pendulum(data, graph, tmp_path):
    """The alerts of a pushed run: live, from the node's replay, and from the log itself."""
    config = ROOT / "test/field/double_pendulum.yaml"
    folder = data / "double_pendulum"
    baseline = tmp_path / "baseline.json"
    log = folder / "swingup_perturbed/experiment08.csv"
    clean = [str(folder / f"swingup/experiment0{n}.csv") for n in (1, 2)]
    assert main(["baseline", str(config), *clean, "-o", str(baseline)]) == 0
    node = graph.tool("run", config, "--baseline", baseline, "--out", tmp_path / "out")
    graph.finish(graph.tool("play", config, log))
    graph.until(lambda: graph.state == "stale")
    graph.interrupt(node)
    replayed = replay(config, tmp_path / "out", baseline=baseline)
    offline = replay(config, log, baseline=baseline)
    return graph.alerts, replayed["alerts"], offline["alerts"]


def test_a_pushed_pendulum_gives_the_same_alerts_live_and_from_its_replay(played_pendulum):
    live, replayed, offline = played_pendulum
    assert replayed == live
    assert len(offline) >= 3


@needs_idle_computer
def test_a_pushed_pendulum_gives_the_same_alerts_live_and_from_its_log(played_pendulum):
    live, _, offline = played_pendulum
    live = [alert for alert in live if alert["start"] < 10]  # The log's end is a silence.
    assert [alert["where"] for alert in live] == [alert["where"] for alert in offline]
    assert [alert["start"] for alert in live] == pytest.approx(
        [alert["start"] for alert in offline], abs=0.1
    )


def test_a_robot_that_stops_is_stale_and_its_return_is_quiet(graph, tmp_path):
    config = ROOT / "config/arm.yaml"
    node = graph.tool("run", config, "--set=detector.learning_time=6", "--out", tmp_path / "out")
    graph.until(lambda: graph.state == "waiting")
    robot = graph.tool("stand-in", "--fault=none")
    graph.until(lambda: graph.state == "healthy")
    robot.kill()
    stopped = time.monotonic()
    graph.until(lambda: graph.state == "stale")
    assert graph.states[-1][1] - stopped < 1
    graph.tool("stand-in", "--fault=none")
    graph.until(lambda: graph.state == "healthy")
    ticks = graph.listener.ticks
    graph.until(lambda: graph.listener.ticks > ticks + 150)
    graph.interrupt(node)

    assert [state for state, _ in graph.states[:4]] == ["waiting", "learning", "healthy", "stale"]
    assert {(alert["cause"], alert["end"] is None) for alert in graph.alerts} == {
        ("sensor_stale", False)
    }
    for status in graph.statuses:
        if status.name.endswith("summary"):
            assert (status.level == b"\x00") == status.message.startswith("healthy")


def test_nan_and_a_raising_policy_never_crash_the_node(rig, graph):
    (rig.folder / "policy.py").write_text("def act(observation):\n    raise ValueError('no')")
    rows = record(3)
    rows[100:110, column("q_knee")] = float("nan")
    (rig.folder / "log.csv").write_text(as_text(rows))
    rig.configure(policy=POLICY)
    node = graph.tool("run", rig.config, "--allow-code", "--out", rig.folder / "out")
    graph.finish(graph.tool("play", rig.config, rig.folder / "log.csv"))
    graph.interrupt(node)
    assert {alert["kind"] for alert in graph.alerts} == {"data"}
    assert graph.alerts[0]["cause"] == "policy_error"
    assert "NaN for knee/position" in graph.alerts[1]["message"]
    assert {state for state, _ in graph.states} <= {"waiting", "stale"}


def test_a_pause_of_the_node_loses_nothing_of_a_played_bag(rig, graph):
    bag = write_bag(rig.folder / "bag", leg_messages(record(4)))
    node = graph.tool("run", rig.config, "--out", rig.folder / "out")
    player = graph.tool("play", rig.config, bag)
    graph.until(lambda: graph.listener.ticks > 20)
    node.send_signal(signal.SIGSTOP)
    time.sleep(0.7)
    node.send_signal(signal.SIGCONT)
    graph.finish(player)
    graph.interrupt(node)
    assert graph.listener.tick.ticks == 200
    assert [alert for alert in graph.alerts if alert["start"] < 4] == []


def test_a_neato_bag_gives_the_same_gap_live_and_from_the_file(data, graph, tmp_path):
    config = ROOT / "test/field/neato_rosbag2.yaml"
    bag = tmp_path / "start.db3"
    shutil.copyfile(next((data / "neato_rosbag2/obstacle-avoider").glob("*.db3")), bag)
    with closing(sqlite3.connect(bag)) as database, database:
        database.execute(
            "DELETE FROM messages WHERE timestamp > (SELECT min(timestamp) FROM messages) + 14e9"
        )
    node = graph.tool("run", config, "--out", tmp_path / "out")
    graph.finish(graph.tool("play", config, bag))
    graph.interrupt(node)
    live = graph.listener.summary().to_json()
    offline = replay(config, bag)
    assert graph.listener.tick.ticks == pytest.approx(offline["ticks"], abs=2)
    for name in ("base/linear_velocity_x", "base/angular_velocity_z"):
        assert live["channels"][name]["rms"] == pytest.approx(
            offline["channels"][name]["rms"], rel=0.05
        )


def test_the_model_and_a_mode_come_latched_and_time_is_simulated(rig, graph):
    rig.configure(model={"topic": "robot_description"}, modes={"policy": {"topic": "mode"}})
    for topic, text in (("robot_description", MODEL), ("mode", "policy")):
        publisher = graph.node.create_publisher(String, f"{graph.namespace}/{topic}", LATCHED)
        publisher.publish(String(data=text))
    node = graph.tool(
        "run", rig.config, "--out", rig.folder / "out", ros=["-p", "use_sim_time:=true"]
    )
    kinds = {"/joint_states": JointState, "/commands": Float64MultiArray, "/goal": JointState}
    publishers = {
        topic: graph.node.create_publisher(kind, graph.namespace + topic, 100)
        for topic, kind in kinds.items()
    }
    clock = graph.node.create_publisher(Clock, "/clock", 100)

    def node_sees_the_command_publisher():
        return any(
            entry.key == "commands publishers" and entry.value == "1"
            for status in graph.statuses
            for entry in status.values
        )

    graph.until(node_sees_the_command_publisher)
    for topic, _, stamp, raw in leg_messages(record(1.5, noise=0)):
        if topic == "/joint_states":  # At half of real time.
            time.sleep(0.02)
            clock.publish(Clock(clock=Time(sec=stamp // 10**9, nanosec=stamp % 10**9)))
        publishers[topic].publish(raw)
    graph.interrupt(node)
    assert graph.listener.tick.mode == "policy"
    assert worst_ratio(graph.listener.summary().to_json()) < 0.01


def test_the_preflight_passes_a_live_robot_and_names_wrong_topics_types_and_qos(graph):
    def run_check(*options):
        """The exit status, and the findings by check and level."""
        ros = ["--ros-args", "-r", f"__ns:={graph.namespace}"]
        words = ["check", str(ROOT / "config/quadruped.yaml"), "--json", "--seconds=3"]
        process = subprocess.run([*TOOL, *words, *options, *ros], capture_output=True)
        checks = json.loads(process.stdout)["checks"]
        return process.returncode, {(item["check"], item["level"]): item for item in checks}

    graph.tool("stand-in", "quadruped", "--fault=none")
    graph.until(lambda: graph.node.count_publishers(f"{graph.namespace}/imu"))
    code, findings = run_check()
    assert code == 0, [item["message"] for item in findings.values() if item["level"] == "problem"]
    assert {("contract", "ok"), ("skill", "ok"), ("rollout", "ok")} <= findings.keys()
    graph.node.create_subscription(Imu, f"{graph.namespace}/imu", lambda _: None, LATCHED)
    code, findings = run_check("--set=state.0.topic=joints", "--set=goal.type=TwistStamped")
    assert code == 1
    assert "joint_states" in findings["topics", "problem"]["remedy"]
    assert "is a geometry_msgs/msg/Twist," in findings["types", "problem"]["message"]
    assert "test gets nothing" in findings["qos", "problem"]["message"]


def test_the_worker_watches_the_scanner_and_is_replaced_if_it_dies(graph, tmp_path):
    config = ROOT / "config/forklift.yaml"
    markers = []
    topic = f"{graph.namespace}/gap_monitor/markers"
    graph.node.create_subscription(
        MarkerArray, topic, lambda message: markers.extend(message.markers), 5
    )
    node = graph.tool("run", config, "--set=detector.learning_time=3", "--out", tmp_path / "out")
    graph.tool("stand-in", "forklift", "--fault=unexpected_object", "--fault-at=2")
    graph.until(lambda: "unexpected_object" in [alert["cause"] for alert in graph.alerts])

    def camera_subscribers():
        endpoints = graph.node.get_subscriptions_info_by_topic(f"{graph.namespace}/camera/image")
        return [endpoint.node_name for endpoint in endpoints]

    # This process discovers a subscription, and then its node's name, in its own time.
    graph.until(lambda: camera_subscribers() and "_NODE_NAME_UNKNOWN_" not in camera_subscribers())
    assert camera_subscribers() == ["gap_monitor_senses"]
    (worker,) = psutil.Process(node.pid).children()
    worker.kill()
    graph.until(lambda: not worker.is_running())
    markers.clear()
    graph.until(lambda: any(marker.ns == "unexpected" and marker.points for marker in markers))
    graph.interrupt(node)
    replayed = replay(config, tmp_path / "out", overrides={"detector.learning_time": 3})
    assert replayed["alerts"] == graph.alerts


def press_ctrl_c(graph, process):
    os.killpg(process.pid, signal.SIGINT)
    graph.finish(process)
    assert "process has died" not in graph.output


@needs_launch
def test_the_monitor_launch_file_alerts_records_and_stops_cleanly(rig, graph):
    launch = graph.start(
        *("ros2", "launch", "gap_monitor", "monitor.launch.py", f"config:={rig.config}"),
        *(f"namespace:={graph.namespace}", f"baseline:={rig.baseline()}", f"out:={rig.folder}/out"),
    )
    graph.tool("play", rig.config, rig.log(record(20, push=(1, 1.5, 1.0))))
    graph.until(lambda: graph.listener.tick.time > 3)
    press_ctrl_c(graph, launch)
    assert graph.alerts[0]["kind"] == "change"
    assert graph.records == records_in(rig.folder / "out")
    assert graph.records[-1]["ended_by"] == "stop"


@needs_launch
def test_the_demo_launch_file_detects_its_fault_and_stops_cleanly(graph, tmp_path, monkeypatch):
    monkeypatch.setenv("ROS_HOME", str(tmp_path))
    launch = graph.start(
        *("ros2", "launch", "gap_monitor", "demo.launch.py", f"namespace:={graph.namespace}"),
        f"domain_id:={os.environ['ROS_DOMAIN_ID']}",
    )
    graph.until(lambda: graph.state == "gap")
    press_ctrl_c(graph, launch)
    assert 15 < graph.alerts[0]["start"] < 17
    assert "joining the state topics with message_filters" in graph.output
    assert not any("starting up" in status.message for status in graph.statuses)
    assert records_in(tmp_path / "gap_monitor/demo_arm") == graph.records
