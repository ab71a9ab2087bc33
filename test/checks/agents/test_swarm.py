"""Ten drones in formation, in virtual time. test/demo has the healthy run."""

import json

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.transform import Rotation

from gap_monitor.demo.faults import Fault
from gap_monitor.demo.robots import EPOCH
from gap_monitor.demo.swarm import OFFSETS, Swarm
from gap_monitor.io.logs.message_log import StreamLog
from gap_monitor.monitor.setup import Setup
from gap_monitor.signals.sightings import along_body_axes, along_own_axes
from gap_monitor.tools.replay.run import replay_log
from rigs import crowds

pytestmark = pytest.mark.slow
SECONDS = 18


def test_a_weak_unit_and_a_slow_link_are_each_named_with_their_unit():
    setup = Setup.load(crowds.SWARM_CONFIG)
    plant = Swarm([Fault("weak_unit", 7, "drone_3", 0.8), Fault("slow_link", 7, "drone_8", 0.2)], 7)
    log = StreamLog(crowds.simulate(plant, SECONDS), SECONDS, setup.config, setup.robot.layout)
    result = replay_log(setup, log).to_json()
    alerts = {alert["cause"]: alert for alert in result["alerts"] if alert["label"] == "behavior"}
    assert {cause: (a["kind"], a["where"]) for cause, a in alerts.items()} == {
        "odd_unit": ("change", "drone_3"),
        "slow_link": ("change", "drone_8"),
    }
    assert alerts["slow_link"]["estimate"] == pytest.approx(0.22, abs=0.03)
    metrics = result["episodes"][-1]["metrics"]
    assert metrics["formation_error"]["real"] > metrics["formation_error"]["sim"]
    assert 1 < metrics["spacing"]["real"] < 4  # Their places are 4 m apart.
    assert metrics["near_misses"]["real"] == 0


def summary_with(alter, seconds):
    """Of a healthy swarm of four, whose messages pass through ``alter``."""
    peers = [
        {"name": n, "topic": f"{n}/odom", "offset": OFFSETS[n].tolist()} for n in list(OFFSETS)[:3]
    ]
    setup = Setup.load(crowds.SWARM_CONFIG, [f"agents.peers={json.dumps(peers)}"])
    sent = sorted(map(alter, crowds.simulate(Swarm(seed=7), seconds)), key=lambda m: m[1])
    sent = [message for message in sent if message[1] < EPOCH + seconds * 10**9]
    log = StreamLog(iter(sent), seconds, setup.config, setup.robot.layout)
    return replay_log(setup, log).to_json()


def test_a_link_too_slow_for_its_unit_to_be_compared_is_named_and_a_blind_spot():
    def late(message):
        topic, time, raw = message
        return topic, time + (topic == "drone_3/odom") * 1_500_000_000, raw

    result = summary_with(late, 9)
    (alert,) = [alert for alert in result["alerts"] if alert["label"] == "behavior"]
    assert (alert["kind"], alert["cause"], alert["where"]) == ("standing", "slow_link", "drone_3")
    assert alert["estimate"] == pytest.approx(1.52, abs=0.03)
    assert "odometry is late or has gaps" in json.dumps(result)


@given(st.lists(st.floats(-1.5, 1.5), min_size=12, max_size=12))
def test_a_peers_velocity_is_turned_for_a_robot_that_measures_its_own_in_the_world(values):
    row, world = np.array(values), ["base/linear_velocity"]
    turned = along_own_axes(row, world)
    assert turned[6:9] == pytest.approx(Rotation.from_euler("xyz", row[3:6]).apply(row[6:9]))
    assert along_body_axes(turned, world) == pytest.approx(row)
