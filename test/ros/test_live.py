"""The node on the real rclpy, in real time, on this computer only.

A busy computer may make the node say that it is overloaded. It must never change a verdict.
"""

import json
import math
import os
import shutil
import signal
import sqlite3
import subprocess
import time
import warnings
from contextlib import closing

import numpy as np
import psutil
import pytest

from gap_monitor import replay
from gap_monitor.cli.main import main
from gap_monitor.demo.arm import COMMAND_TOPIC
from gap_monitor.io.messages.stamps import with_first_stamp
from gap_monitor.monitor.setup import Setup
from gap_monitor.recording.opening import open_logs
from gap_monitor.ros import environment
from rigs.leg import MODEL, POLICY, ROOT, as_text, column, record, records_in, worst_ratio

if reason := environment.why_unavailable():
    pytest.skip(reason, allow_module_level=True)

from sensor_msgs.msg import JointState
from std_msgs.msg import Float64MultiArray, String
from visualization_msgs.msg import MarkerArray

from gap_monitor.ros.inputs import BACKLOG
from gap_monitor.ros.subscriptions import LATCHED
from rigs.bags import EPOCH, BagMessage, leg_messages, write_bag
from rigs.live import PATIENT, SIM_TIME, TOOL, patient, verdicts

pytestmark = pytest.mark.live
needs_launch = pytest.mark.skipif(not shutil.which("ros2"), reason="ros2 launch is not installed")


def recorded_frames(setup, out):
    return [
        frame
        for log in open_logs([out], setup.config, setup.robot.layout)
        for frame in log.frames()
    ]


def finds_fault_or_is_overloaded(alerts, start):
    """Whether a change alert is open within 2 s of a fault, or the node was overloaded by then.

    A stand-in runs in real time, so on a full computer the monitor can neither learn nor judge it.
    """
    in_time = [alert for alert in alerts if alert["start"] < start + 2]
    if any(alert["kind"] == "change" and (alert["end"] or math.inf) > start for alert in in_time):
        return True
    warnings.warn("the fault was not found within 2 s", stacklevel=2)
    return any(alert["cause"] == "overloaded" for alert in in_time)


def test_the_demo_reports_what_arrived_on_the_topics(tmp_path):
    config = ROOT / "config/arm.yaml"
    arguments = ["demo", "--json", "--fault-at=3", "--seconds=6", f"--out={tmp_path}"]
    # A session of its own, as in a terminal, gives it a fair share of a busy computer.
    output = subprocess.check_output([*TOOL, *arguments], start_new_session=True)
    result = json.loads(output)
    assert result["transport"] == "ros2"
    assert result["channels"]["elbow/velocity"]["has_skill"]
    assert finds_fault_or_is_overloaded(result["alerts"], result["fault"]["start"])
    has_records = (tmp_path / "records.jsonl").exists()
    assert result["episodes"] == (records_in(tmp_path) if has_records else [])
    replayed = replay(config, tmp_path)
    assert replayed["alerts"] == result["alerts"]
    # Ticks are left out, and episodes cut short, exactly when an alert says why.
    causes = {alert["cause"] for alert in result["alerts"] if alert["kind"] == "data"}
    assert replayed["ticks"] >= 300
    assert result["states"][-1]["state"] in ("gap", "overloaded")
    assert result["ticks"] == replayed["ticks"] or "overloaded" in causes
    assert causes & {"overloaded", "sensor_stale"} or result["episodes"][-1]["ended_by"] == "stop"


def test_a_pushed_pendulum_gives_the_same_alerts_live_from_its_replay_and_from_its_log(
    data, graph, tmp_path
):
    config = ROOT / "test/field/double_pendulum.yaml"
    folder = data / "double_pendulum"
    baseline = tmp_path / "baseline.json"
    log = folder / "swingup_perturbed/experiment08.csv"
    clean = [str(folder / f"swingup/experiment0{n}.csv") for n in (1, 2)]
    assert main(["baseline", str(config), *clean, "-o", str(baseline)]) == 0
    overrides = {"state.timeout": PATIENT, "command.timeout": PATIENT}
    settings = [f"--set={key}={value}" for key, value in overrides.items()]
    options = "--baseline", baseline, "--out", tmp_path / "out"
    node = graph.tool("run", config, *settings, *options, ros=SIM_TIME)
    setup = Setup.load(config)
    (opened,) = open_logs([log], setup.config, setup.robot.layout)
    sources = setup.config.sources
    messages = (
        BagMessage(
            f"/{sources[i].topic}", sources[i].type, EPOCH + t, with_first_stamp(raw, EPOCH + t)
        )
        for i, t, raw in opened.messages()
    )
    graph.start_robot(messages, setup.config.rate)
    graph.until(lambda: graph.robot.has_ended)
    graph.interrupt(node)
    replayed = replay(config, tmp_path / "out", baseline=baseline, overrides=overrides)
    assert replayed["alerts"] == graph.alerts
    offline = replay(config, log, baseline=baseline)["alerts"]
    assert len(offline) >= 3
    live = verdicts(graph.alerts)
    assert [alert["where"] for alert in live] == [alert["where"] for alert in offline]
    assert [alert["start"] for alert in live] == pytest.approx(
        [alert["start"] for alert in offline], abs=0.02
    )


def test_a_robot_that_stops_is_stale_and_its_return_is_quiet(rig, graph):
    patient(rig, timeout=2)
    log = rig.log(record(120, still=True))
    node = graph.tool("run", rig.config, "--baseline", rig.baseline(), "--out", rig.folder / "out")
    graph.until(lambda: graph.state == "waiting")
    robot = graph.tool("play", rig.config, log)
    graph.until(lambda: graph.state == "healthy")
    robot.kill()
    graph.until(lambda: graph.state == "stale")
    graph.tool("play", rig.config, log)
    graph.until(lambda: graph.state == "healthy")
    returned = graph.listener.tick.time
    graph.until(lambda: graph.listener.tick.time > returned + 2)
    graph.interrupt(node)

    main_states = ("waiting", "healthy", "stale")
    states = dict.fromkeys(state for state, _ in graph.states if state in main_states)
    assert tuple(states) == main_states
    assert {(alert["cause"], alert["end"] is None) for alert in verdicts(graph.alerts)} == {
        ("sensor_stale", False)
    }
    for status in graph.statuses:
        if status.name.endswith("summary"):
            assert (status.level == b"\x00") == status.message.startswith("healthy")


def test_a_worker_that_is_killed_or_stopped_is_reported_and_replaced(rig, graph):
    patient(rig)
    options = "--baseline", rig.baseline(), "--out", rig.folder / "out"
    node = graph.tool("run", rig.config, *options, ros=SIM_TIME)
    graph.start_robot(leg_messages(record(120, still=True)))
    graph.until(lambda: graph.state == "healthy")

    def fail_worker(number, words):
        (worker,) = psutil.Process(node.pid).children()
        worker.send_signal(number)

        def alerts():
            return [alert for alert in graph.alerts if words in alert["message"]]

        graph.until(lambda: alerts() and graph.state == "limited")
        graph.until(lambda: alerts()[0]["end"] and graph.state == "healthy")
        assert [(alert["cause"], alert["level"]) for alert in alerts()] == [("worker_down", "warn")]
        assert not worker.is_running()

    (rig.folder / "leg.xml").rename(rig.folder / "moved.xml")
    fail_worker(signal.SIGKILL, "has died")
    fail_worker(signal.SIGSTOP, "has hung")
    graph.interrupt(node)
    (rig.folder / "moved.xml").rename(rig.folder / "leg.xml")

    assert len(verdicts(graph.alerts)) == 2
    assert rig.replay(rig.folder / "out")["alerts"] == graph.alerts


def test_nan_and_a_raising_policy_never_crash_the_node(rig, graph):
    (rig.folder / "policy.py").write_text("def act(observation):\n    raise ValueError('no')")
    rows = record(3)
    rows[100:110, column("q_knee")] = float("nan")
    (rig.folder / "log.csv").write_text(as_text(rows))
    patient(rig, policy=POLICY)
    node = graph.tool("run", rig.config, "--allow-code", "--out", rig.folder / "out")
    graph.finish(graph.tool("play", rig.config, rig.folder / "log.csv"))
    graph.interrupt(node)
    alerts = verdicts(graph.alerts)
    assert {alert["kind"] for alert in alerts} == {"data"}
    assert alerts[0]["cause"] == "policy_error"
    assert "NaN for knee/position" in alerts[1]["message"]
    assert {state for state, _ in graph.states} <= {"waiting", "stale", "overloaded", "limited"}


def test_a_pause_of_the_node_loses_nothing_of_a_played_bag(rig, graph):
    patient(rig)
    bag = write_bag(rig.folder / "bag", leg_messages(record(4)))
    node = graph.tool("run", rig.config, "--out", rig.folder / "out")
    player = graph.tool("play", rig.config, bag)
    for process, after in ((node, 0.4), (player, 1.5)):
        graph.until(lambda after=after: graph.listener.tick.time > after)
        process.send_signal(signal.SIGSTOP)
        time.sleep(0.7)
        process.send_signal(signal.SIGCONT)
    graph.finish(player)
    graph.interrupt(node)
    assert verdicts(graph.alerts) == []
    frames = recorded_frames(rig.setup(), rig.folder / "out")
    assert sum(frame.has_state for frame in frames) == 200
    commanded = np.concatenate([frame.command.times for frame in frames])
    # The first command's latency cannot yet be told from an offset of the sender's clock. The last
    # is sent after the state that ends the last frame, so it may belong to none.
    assert len(commanded) in (199, 200)
    assert commanded[1:199] == pytest.approx(np.arange(1, 199) * 20e6, abs=1e3)


def test_a_node_learns_and_a_pause_that_loses_messages_is_put_down_to_it(rig, graph):
    patient(rig, timeout=2, detector={"learning_time": 3})
    node = graph.tool("run", rig.config, "--out", rig.folder / "out")
    graph.tool("play", rig.config, rig.log(record(120)))
    graph.until(lambda: graph.listener.values.get("healthy_seconds_learned", "0") != "0")
    node.send_signal(signal.SIGSTOP)
    time.sleep(BACKLOG + 0.5)
    node.send_signal(signal.SIGCONT)
    graph.until(lambda: any("cannot keep up" in a["message"] and a["end"] for a in graph.alerts))
    graph.interrupt(node)
    assert verdicts(graph.alerts) == []


def test_play_and_the_stand_in_send_nothing_where_something_else_publishes(rig, graph):
    node, heard = graph.node, []
    node.create_subscription(Float64MultiArray, f"{graph.namespace}/commands", heard.append, 10)
    node.create_subscription(JointState, f"{graph.namespace}/joint_states", heard.append, 10)
    node.create_publisher(Float64MultiArray, f"{graph.namespace}/commands", 10)
    graph.finish(graph.tool("play", rig.config, rig.log(record())), status=2)
    graph.finish(graph.tool("stand-in", ros=["-r", f"{COMMAND_TOPIC}:=commands"]), status=2)
    assert graph.output.count(f"{graph.namespace}/commands, so a robot may be listening") == 2
    assert heard == []


def test_play_stops_when_a_robot_appears(rig, graph):
    node, heard = graph.node, []
    node.create_subscription(Float64MultiArray, f"{graph.namespace}/commands", heard.append, 10)
    node.create_subscription(JointState, f"{graph.namespace}/joint_states", lambda _: None, 10)
    player = graph.tool("play", rig.config, rig.log(record(60)))
    graph.until(lambda: heard)
    node.create_publisher(JointState, f"{graph.namespace}/joint_states", 10)
    graph.finish(player, status=2)
    assert f"something else publishes {graph.namespace}/joint_states" in graph.output


def test_a_neato_bag_gives_the_same_gap_live_and_from_the_file(data, graph, tmp_path):
    config = ROOT / "test/field/neato_rosbag2.yaml"
    bag = tmp_path / "start.db3"
    shutil.copyfile(next((data / "neato_rosbag2/obstacle-avoider").glob("*.db3")), bag)
    with closing(sqlite3.connect(bag)) as database, database:
        database.execute(
            "DELETE FROM messages WHERE timestamp > (SELECT min(timestamp) FROM messages) + 14e9"
        )
    node = graph.tool("run", config, f"--set=state.timeout={PATIENT}", "--out", tmp_path / "out")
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
    patient(rig, model={"topic": "robot_description"}, modes={"policy": {"topic": "mode"}})
    for topic, text in (("robot_description", MODEL), ("mode", "policy")):
        publisher = graph.node.create_publisher(String, f"{graph.namespace}/{topic}", LATCHED)
        publisher.publish(String(data=text))
    node = graph.tool("run", rig.config, "--out", rig.folder / "out", ros=SIM_TIME)
    graph.start_robot(leg_messages(record(1.5, noise=0)))
    graph.until(lambda: graph.robot.has_ended)
    graph.interrupt(node)
    assert graph.listener.tick.mode == "policy"
    assert worst_ratio(graph.listener.summary().to_json()) < 0.01


def test_the_preflight_passes_a_live_robot_and_names_wrong_topics_types_and_qos(rig, graph):
    patient(rig, policy=POLICY)

    def start_check(namespace, *options):
        words = ["check", str(rig.config), "--allow-code", "--json", "--seconds=3", *options]
        command = [*TOOL, *words, "--ros-args", "-r", f"__ns:={namespace}"]
        graph.processes.append(subprocess.Popen(command, stdout=subprocess.PIPE))
        return graph.processes[-1]

    def result_of(process):
        """The exit status, and the findings by check and level."""
        checks = json.loads(process.communicate()[0])["checks"]
        return process.returncode, {(item["check"], item["level"]): item for item in checks}

    node, wrong = graph.node, f"{graph.namespace}/wrong"
    node.create_publisher(JointState, f"{wrong}/joints", 10)
    node.create_publisher(String, f"{wrong}/goal", 10)
    node.create_publisher(Float64MultiArray, f"{wrong}/commands", 10)
    node.create_subscription(Float64MultiArray, f"{wrong}/commands", lambda _: None, LATCHED)
    failing = start_check(wrong)
    heard = []
    node.create_subscription(Float64MultiArray, f"{graph.namespace}/commands", heard.append, 10)
    node.create_subscription(JointState, f"{graph.namespace}/joint_states", lambda _: None, 10)
    graph.tool("play", rig.config, rig.log(record(120)))
    graph.until(lambda: heard)

    code, findings = result_of(start_check(graph.namespace))
    assert code == 0, [item["message"] for item in findings.values() if item["level"] == "problem"]
    assert {("contract", "ok"), ("skill", "ok"), ("rollout", "ok")} <= findings.keys()
    code, findings = result_of(failing)
    assert code == 1
    assert f"{wrong}/joints" in findings["topics", "problem"]["remedy"]
    assert "is a std_msgs/msg/String," in findings["types", "problem"]["message"]
    assert "test gets nothing" in findings["qos", "problem"]["message"]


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


def press_ctrl_c(graph, process):
    os.killpg(process.pid, signal.SIGINT)
    graph.finish(process)
    assert "process has died" not in graph.output


@needs_launch
def test_the_monitor_launch_file_alerts_records_and_stops_cleanly(rig, graph):
    patient(rig)
    launch = graph.start(
        *("ros2", "launch", "gap_monitor", "monitor.launch.py", f"config:={rig.config}"),
        *(f"namespace:={graph.namespace}", f"baseline:={rig.baseline()}", f"out:={rig.folder}/out"),
    )
    graph.tool("play", rig.config, rig.log(record(20, push=(1, 1.5, 1.0))))
    graph.until(lambda: graph.listener.tick.time > 3)
    press_ctrl_c(graph, launch)
    assert verdicts(graph.alerts)[0]["kind"] == "change"
    assert graph.records == records_in(rig.folder / "out")
    # A node that is short of time ends its episode there and then, and says so.
    assert graph.records[-1]["ended_by"] == "stop" or verdicts(graph.alerts) != graph.alerts


@needs_launch
def test_the_demo_launch_file_detects_its_fault_and_stops_cleanly(graph, tmp_path, monkeypatch):
    monkeypatch.setenv("ROS_HOME", str(tmp_path))
    launch = graph.start(
        *("ros2", "launch", "gap_monitor", "demo.launch.py", f"namespace:={graph.namespace}"),
        f"domain_id:={os.environ['ROS_DOMAIN_ID']}",
    )
    graph.until(lambda: graph.listener.tick.time > 37 and graph.state in ("gap", "overloaded"))
    press_ctrl_c(graph, launch)
    assert finds_fault_or_is_overloaded(graph.alerts, 35)
    assert "joining the state topics with message_filters" in graph.output
    assert not any("Node starting up" in status.message for status in graph.statuses)
    assert records_in(next(tmp_path.glob("gap_monitor/demo_arm*"))) == graph.records
