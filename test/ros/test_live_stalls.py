"""A robot, a worker or the node itself that stands still for a while."""

import signal
import time

import numpy as np
import psutil
import pytest

from gap_monitor.ros import environment
from rigs.leg import record

if reason := environment.why_unavailable():
    pytest.skip(reason, allow_module_level=True)


from gap_monitor.ros.inputs import BACKLOG
from rigs.bags import leg_messages, write_bag
from rigs.live import (
    SIM_TIME,
    patient,
    recorded_frames,
    verdicts,
)

pytestmark = pytest.mark.live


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
