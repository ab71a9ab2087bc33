"""Sensors through bags, baselines, saved replays and the page."""

import json

import pytest
import yaml

from gap_monitor import replay
from gap_monitor.io.messages.definitions import typestore
from gap_monitor.utils.errors import InputError
from rigs.bags import write_bag
from rigs.room import ONSET, TYPES, Room, config_of, dropping

pytestmark = pytest.mark.usefixtures("undiagnosed")


def bag_of(path, room):
    messages = [(f"/{t.lstrip('/')}", TYPES[t], at, raw) for t, at, raw in room.stream()]
    return write_bag(path, messages, store=typestore())


def test_a_baseline_knows_the_sensor_and_a_replay_keeps_its_alerts(tmp_path, tool):
    config, baseline, out = config_of(tmp_path), tmp_path / "baseline.json", tmp_path / "out"
    assert (
        tool("baseline", config, bag_of(tmp_path / "clean", Room(seed=1)), "-o", baseline)[0] == 0
    )
    bag, slow = bag_of(tmp_path / "run", Room(fault=dropping)), {"detector.learning_time": 60}
    unready = replay(config, bag, overrides=slow)
    assert unready["alerts"] == []
    assert "ray_dropout" in [own["cause"] for own in unready["not_testable"]]

    result = replay(config, bag, baseline=baseline, out=out, overrides=slow)
    (alert,) = result["alerts"]
    assert (alert["cause"], ONSET < alert["start"] < ONSET + 2) == ("ray_dropout", True)
    assert "drops" in (out / "report.html").read_text()
    assert replay(config, out, baseline=baseline, overrides=slow)["alerts"] == [alert]

    damaged = json.loads(baseline.read_text())
    damaged["sensors"]["sensor"]["cells"] = 3
    baseline.write_text(json.dumps(damaged))
    with pytest.raises(InputError, match="baseline of sensor is damaged"):
        replay(config, bag, baseline=baseline)


def test_init_finds_the_scanner(data, tool, tmp_path):
    bag = data / "neato_rosbag2/obstacle-avoider"
    assert tool("init", "--log", bag, "-o", "drafted.yaml")[0] == 0
    drafted = yaml.safe_load((tmp_path / "drafted.yaml").read_text())["perception"]
    assert drafted["range"]["type"] == "LaserScan"
    (summary,) = replay(tmp_path / "drafted.yaml", bag)["perception"].values()
    assert summary["looks"] > 30
