"""Markers, services, listed topics and watch, on the real rclpy and this computer only."""

import math
from types import SimpleNamespace

import mujoco
import numpy as np
import pytest
from rosbags.highlevel import AnyReader

from gap_monitor.recording.marks import read_marks
from gap_monitor.ros import environment
from rigs.alerts import weak_motor
from rigs.bags import leg_messages
from rigs.leg import MODEL, POLICY, record, records_in

if reason := environment.why_unavailable():
    pytest.skip(reason, allow_module_level=True)

from diagnostic_msgs.msg import DiagnosticArray, DiagnosticStatus, KeyValue
from sensor_msgs.msg import CompressedImage
from std_srvs.srv import Trigger
from visualization_msgs.msg import Marker, MarkerArray

from gap_monitor.msg import GapAlert, GapTick
from gap_monitor.ros.fleet import Fleet
from gap_monitor.ros.outputs import AlertPublisher
from gap_monitor.ros.scene import RED
from gap_monitor.ros.subscriptions import LATCHED
from gap_monitor.srv import Acknowledge, EndEpisode, Mark, StartEpisode
from rigs.live import SIM_TIME, TOOL, patient

pytestmark = pytest.mark.live
TORQUE = 1.0


def geom_poses(positions):
    """The position in m and the z axis of each geom, at these joint positions in rad."""
    model = mujoco.MjModel.from_xml_string(MODEL)
    data = mujoco.MjData(model)
    data.qpos[:] = positions
    mujoco.mj_kinematics(model, data)
    return data.geom_xpos, data.geom_xmat[:, 2::3]


def marker_poses(markers, group):
    """The position in m and the z axis of each marker in a group."""
    poses = [
        marker.pose
        for marker in markers.markers
        if marker.ns == group and marker.action == Marker.ADD
    ]
    axes = np.empty((len(poses), 3))
    for pose, axis in zip(poses, axes, strict=True):
        rotation = pose.orientation
        mujoco.mju_rotVecQuat(axis, [0, 0, 1.0], [rotation.w, rotation.x, rotation.y, rotation.z])
    positions = [[pose.position.x, pose.position.y, pose.position.z] for pose in poses]
    return np.array(positions), axes


def test_an_operator_sees_and_handles_a_fault(rig, graph):
    patient(rig, policy=POLICY, frame="rig", episodes={"duration": 120, "record": "camera"})
    rows = record(60, push=(1.5, 99, TORQUE), still=True)
    out = rig.folder / "out"
    marker_arrays = []
    prefix = f"{graph.namespace}/gap_monitor"
    node = graph.node
    node.create_subscription(MarkerArray, f"{prefix}/markers", marker_arrays.append, 50)
    camera = node.create_publisher(CompressedImage, f"{graph.namespace}/camera", 1)
    picture, sent = CompressedImage(format="jpeg", data=b"image"), []
    node.create_timer(0.05, lambda: sent.append(camera.publish(picture)))

    def call(name, kind=Trigger, /, **fields):
        client = node.create_client(kind, f"{prefix}/{name}")
        graph.until(client.service_is_ready)
        future = client.call_async(kind.Request(**fields))
        graph.until(future.done)
        return future.result()

    options = "--allow-code", "--baseline", rig.baseline(), "--out", out
    monitor = graph.tool("run", rig.config, *options, ros=SIM_TIME)
    watch = graph.start(*TOOL, "watch", graph.namespace)
    ticks = []
    node.create_subscription(GapTick, f"{prefix}/tick", ticks.append, 500)
    graph.until(lambda: node.count_publishers(f"{prefix}/tick"))
    assert not call("save").success
    graph.start_robot(leg_messages(rows))
    graph.until(lambda: graph.listener.tick.time > 4)
    marker_arrays.clear()
    unpushed = record(9, still=True)[-1, 1:3]

    def shows(group, positions):
        shown, expected = marker_poses(marker_arrays[-1], group), geom_poses(positions)
        return len(shown[0]) and np.array(shown) == pytest.approx(np.array(expected), abs=0.01)

    # After an overload, the twin starts again from the pushed pose and takes a moment to settle.
    graph.until(lambda: marker_arrays and graph.state == "gap" and shows("twin", unpushed))

    markers = marker_arrays[-1]
    assert {(marker.header.frame_id, marker.header.stamp.sec) for marker in markers.markers} == {
        ("rig", 0)
    }
    assert shows("robot", rows[-1, 1:3])
    assert np.abs(rows[-1, 1:3] - unpushed).max() > 0.05
    by_group = {(marker.ns, marker.id): marker for marker in markers.markers}
    knee = by_group["gaps", 1].color
    assert (knee.r, knee.g, knee.b) == pytest.approx(RED[:3])
    assert min(len(by_group[f"{side}_path", 0].points) for side in ("robot", "twin")) > 5
    assert "knee" in by_group["status", 0].text
    assert by_group["fault", 0].pose.position == by_group["gaps", 1].pose.position
    assert "knee" in by_group["fault_text", 0].text
    # rqt_plot gives up for good at an index that the first message lacks.
    assert ticks[0].ticks == 1
    assert {(tuple(tick.channels), len(tick.observed)) for tick in ticks} == {
        (tuple(ticks[-1].channels), 6)
    }
    # That is where rqt_robot_monitor shows it.
    assert graph.listener.values["remedy"] in [alert.remedy for alert in graph.listener.alerts]

    graph.until(lambda: f"{graph.namespace}  gap" in graph.output)

    assert call("acknowledge", Acknowledge, id=99).message.startswith("alert 99 is not open")
    assert call("acknowledge", Acknowledge).success
    assert call("start_episode", StartEpisode, case_id="../x").success
    graph.until(lambda: graph.listener.tick.case_id == "../x" and graph.listener.records)
    saved_path = call("save").message
    assert call("end_episode", EndEpisode, outcome="failure").success
    graph.until(lambda: any(episode["case_id"] == "../x" for episode in graph.records))
    assert "Valid: repair" in call("mark", Mark, kind="wash").message
    assert call("mark", Mark, kind="repair", note="a belt").success
    (mark,) = read_marks(out, [])
    assert 0 < mark.time.timestamp() - graph.records[0]["stamp"] / 1e9 < 60
    assert mark.robot_id == graph.records[0]["robot_id"]
    twin = next(status for status in reversed(graph.statuses) if status.name.endswith("twin"))
    numbers = {entry.key: float(entry.value) for entry in twin.values if entry.key != "remedy"}
    assert {"score", "knee/velocity/bias", "parameters/knee/friction"} <= numbers.keys()
    assert call("pause").success
    graph.until(lambda: graph.state == "paused")
    assert call("resume").success
    assert call("relearn").success
    graph.until(lambda: graph.state == "learning")
    graph.interrupt(monitor)
    graph.interrupt(watch)

    assert any(alert["acknowledged"] for alert in graph.alerts if alert["where"] == "knee")
    episodes = [episode for episode in records_in(out) if episode["case_id"] == "../x"]
    assert [episode["metrics"]["success"]["real"] for episode in episodes] == [0]
    assert rig.replay(out)["alerts"] == graph.alerts
    for file in (saved_path, min(out.glob("replays/*"))):
        with AnyReader([out / file]) as reader:
            images = [
                reader.deserialize(raw, connection.msgtype)
                for connection, _, raw in reader.messages()
                if "camera" in connection.topic
            ]
        assert {bytes(image.data) for image in images} == {b"image"}
        assert 1 < len(images) < len(sent)  # The config's rate is lower than the camera's.
    assert "knee/velocity" in graph.output


def test_watch_keeps_the_alerts_that_a_restarted_monitor_has_reopened(graph):
    node = graph.node
    fleet = Fleet(node, [graph.namespace])
    watched = fleet.monitors[graph.namespace]
    diagnostics = node.create_publisher(DiagnosticArray, "/diagnostics", 10)

    def run_monitor(run_id, alert_ids):
        """Publishes alerts and, once they have arrived, the first diagnostics."""
        alerts = node.create_publisher(GapAlert, f"{graph.namespace}/gap_monitor/alerts", LATCHED)
        for number in alert_ids:
            fields = {"kind": "change", "level": "warn", "label": "dynamics", "end": math.nan}
            details = [KeyValue(key="run_id", value=run_id)]
            alerts.publish(GapAlert(id=number, details=details, **fields))
        sent = {(run_id, number) for number in alert_ids}
        graph.until(lambda: fleet.refresh() or watched.history.keys() >= sent)
        values = {"run_id": run_id, "open_alerts": "2", "state": "gap"}
        status = DiagnosticStatus(
            name=f"gap_monitor: {graph.namespace} summary",
            values=[KeyValue(key=key, value=value) for key, value in values.items()],
        )
        message = DiagnosticArray(status=[status])
        graph.until(
            lambda: diagnostics.publish(message) or fleet.refresh() or watched.run_id == run_id
        )
        return alerts

    node.destroy_publisher(run_monitor("first", {1, 2}))
    run_monitor("second", {2, 3})
    assert {alert.id for alert in watched.alerts} == {2, 3}


def test_a_storm_of_open_alerts_takes_a_few_messages_each(graph):
    publisher, sent = AlertPublisher(graph.node, "leg", "run"), []
    publisher.publisher = SimpleNamespace(publish=sent.append)
    for number in range(1, 301):
        publisher.publish(weak_motor(id=number), 0)
        if number == 140:
            assert len({message.id for message in sent[-LATCHED.depth :]}) == number
    assert len(sent) <= 4 * 300


def test_a_late_subscriber_gets_an_open_alert_however_many_have_come_since(graph):
    publisher = AlertPublisher(graph.node, "leg", "run")
    publisher.publish(weak_motor(id=1), 0)
    for number in range(2, 2 * LATCHED.depth):
        publisher.publish(weak_motor(id=number, end=9.0), 0)
    late = []
    graph.node.create_subscription(GapAlert, "gap_monitor/alerts", late.append, LATCHED)
    graph.until(lambda: len(late) == LATCHED.depth)
    assert {message.id for message in late if math.isnan(message.end)} == {1}
