"""Sensors through bags, baselines, saved replays and the page."""

import json
import math

import pytest
import yaml

from gap_monitor import replay
from gap_monitor.checks.perception.references import PerceptionReferences
from gap_monitor.checks.perception.watch import SensorBaselines
from gap_monitor.checks.perception.watcher import SensorWatcher
from gap_monitor.io.messages.definitions import typestore
from gap_monitor.monitor.setup import Setup
from gap_monitor.utils.errors import InputError
from rigs.bags import write_bag
from rigs.room import ONSET, TYPES, Room, config_of, drop_rays

pytestmark = pytest.mark.usefixtures("undiagnosed")


def bag_of(path, room):
    messages = [
        (f"/{topic.lstrip('/')}", TYPES[topic], at, raw) for topic, at, raw in room.stream()
    ]
    return write_bag(path, messages, store=typestore())


@pytest.mark.slow
def test_a_baseline_knows_the_sensor_and_a_replay_keeps_its_alerts(tmp_path, tool):
    config = config_of(tmp_path)
    baseline, out = tmp_path / "baseline.json", tmp_path / "out"
    clean_bag = bag_of(tmp_path / "clean", Room(seed=1))
    assert tool("baseline", config, clean_bag, "-o", baseline)[0] == 0
    bag = bag_of(tmp_path / "run", Room(fault=drop_rays))
    slow_learning = {"detector.learning_time": 60}
    unready = replay(config, bag, overrides=slow_learning)
    assert unready["alerts"] == []
    assert "ray_dropout" in [entry["cause"] for entry in unready["not_testable"]]

    result = replay(config, bag, baseline=baseline, out=out, overrides=slow_learning)
    (alert,) = result["alerts"]
    assert (alert["cause"], ONSET < alert["start"] < ONSET + 2) == ("ray_dropout", True)
    assert "drops" in (out / "report.html").read_text()
    assert replay(config, out, baseline=baseline, overrides=slow_learning)["alerts"] == [alert]

    damaged = json.loads(baseline.read_text())
    damaged["sensors"]["sensor"]["cells"] = 3
    baseline.write_text(json.dumps(damaged))
    with pytest.raises(InputError, match="baseline of sensor is damaged"):
        replay(config, bag, baseline=baseline)


CELLS = {"grid": [1, 2, 0.0, 0.1], "looks": 9.0, "returns": [9, 0], "points": [9, 0]}
STORED = {"seconds": 3.0, "measures": {"lost": [9, 0.9, 0.1, 0.2]}, "cells": CELLS}


def watcher_with(folder, stored):
    setup = Setup.load(config_of(folder))
    references = PerceptionReferences(setup.config, setup.robot)
    return SensorWatcher(setup.config, setup.robot, references, SensorBaselines({"sensor": stored}))


def test_a_stored_baseline_loads(tmp_path):
    assert watcher_with(tmp_path, STORED).summaries()["sensor"]["looks"] == 0


@pytest.mark.parametrize(
    "damage",
    [
        {"seconds": 10**400},
        {"measures": {"lost": [0, 0.0, 0.0, 0.0]}},
        {"measures": {"lost": [9, 0.9, 0.1]}},
        {"measures": {"lost": [9, math.nan, 0.1, 0.2]}},
        {"measures": {"lost": [9, 1e30, 0.1, 0.2]}},
        {"cells": None},
        {"cells": CELLS | {"returns": [9]}},
        {"cells": CELLS | {"grid": [10**6, 10**6, 0.0, 0.1]}},
        {"cells": CELLS | {"revived": [2]}},
        {"first": {"lost": [0, 0.0, 0.0, 0.0]}},
    ],
    ids=range(10),
)
def test_a_damaged_baseline_is_refused(tmp_path, damage):
    with pytest.raises(InputError, match="baseline of sensor is damaged"):
        watcher_with(tmp_path, STORED | damage)


def test_init_finds_the_scanner(data, tool, tmp_path):
    bag = data / "neato_rosbag2/obstacle-avoider"
    assert tool("init", "--log", bag, "-o", "drafted.yaml")[0] == 0
    drafted = yaml.safe_load((tmp_path / "drafted.yaml").read_text())["perception"]
    assert drafted["range"]["type"] == "LaserScan"
    (summary,) = replay(tmp_path / "drafted.yaml", bag)["perception"].values()
    assert summary["looks"] > 30
