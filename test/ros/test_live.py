"""The node on the real rclpy, in real time, on this computer only.

A busy computer may make the node say that it is overloaded. It must never change a verdict.
"""

import json
import shutil
import sqlite3
import subprocess
from contextlib import closing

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

from gap_monitor.ros.subscriptions import LATCHED
from rigs.bags import EPOCH, BagMessage, leg_messages
from rigs.live import (
    PATIENT,
    SIM_TIME,
    TOOL,
    finds_fault_or_is_overloaded,
    patient,
    verdicts,
)

pytestmark = pytest.mark.live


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
