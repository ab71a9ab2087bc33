"""The model that ``fit`` gives of a sensor, against planted noise, bias and dropout."""

import json
import runpy
from functools import cache

import numpy as np
import pytest
import yaml

from gap_monitor import replay
from gap_monitor.config.load import load_config
from gap_monitor.io.messages.definitions import typestore
from gap_monitor.tools.fit.sensor_models import model_sensors
from gap_monitor.tools.fit.sensor_survey import SurveyResult
from rigs import room
from rigs.bags import write_bag
from rigs.leg import ROOT

pytestmark = pytest.mark.usefixtures("undiagnosed")
BIAS = 0.02


def noise_at(ranges):
    return 0.005 + 0.004 * ranges


def dropout_at(ranges):
    """With the 1% that the room's sensor always drops."""
    return 0.01 + 0.99 * 0.03 * ranges


def flawed(ranges, _, rng):
    known = np.nan_to_num(ranges, posinf=0)
    noisy = ranges + BIAS + rng.normal(0, np.sqrt(noise_at(known) ** 2 - noise_at(0) ** 2))
    return np.where(rng.random(len(ranges)) < 0.03 * known, np.inf, noisy)


@cache
def messages(kind, seconds, fault):
    types = room.TYPES | {"sensor": room.KINDS[kind]}
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(room, "ONSET", 0.0)
        stream = room.Room(kind, fault=fault).stream(seconds)
        return [(f"/{topic.lstrip('/')}", types[topic], at, raw) for topic, at, raw in stream]


def bag_of(path, kind="scan", seconds=7, fault=flawed, without=""):
    remaining = [message for message in messages(kind, seconds, fault) if message[0] != without]
    return write_bag(path, remaining, store=typestore())


def fitted(tool, config, *words):
    code, result = tool("fit", config, *words, "-o", "fit", "--json", "--jobs=1")
    assert code == 0, result
    return result


@pytest.mark.parametrize(
    ("kind", "scene", "quantities"),
    [
        ("scan", "room.xml", {"dropout", "bias", "noise"}),
        ("scan", "null", {"dropout", "noise"}),
        ("depth", "room.xml", {"dropout", "bias", "noise"}),
        ("depth", "null", {"dropout"}),
        ("cloud", "room.xml", {"bias", "noise"}),
    ],
)
def test_planted_flaws_are_recovered_at_each_range(tmp_path, tool, kind, scene, quantities):
    bag = bag_of(tmp_path / "bag", kind, 7 if kind == "scan" else 2)
    model = fitted(tool, room.config_of(tmp_path, kind, scene), bag)["sensors"]["sensor"]
    assert model.keys() & {"dropout", "bias", "noise"} == quantities
    rows = [row for row in model["by_range"] if 2 <= row["from"] < 4]
    assert len(rows) == 2
    for row in rows:
        at = row["range"]
        truth = {"dropout": dropout_at(at), "bias": BIAS, "noise": noise_at(at)}
        for name in quantities:
            assert row[name] == pytest.approx(truth[name], rel=0.15), (name, row)
            line = model[name]["at_zero"] + model[name]["per_metre"] * at
            assert line == pytest.approx(truth[name], rel=0.15), (name, model[name])


def test_training_gets_the_flaws_of_the_robot(tmp_path, tool):
    result = fitted(tool, room.config_of(tmp_path), bag_of(tmp_path / "bag"))
    assert result["parameters"]
    assert not any("orse" in note for note in result["notes"])
    for saved in (
        json.loads((tmp_path / "fit/calibration.json").read_text()),
        yaml.safe_load((tmp_path / "fit/ranges.yaml").read_text()),
    ):
        assert saved["sensors"] == result["sensors"]
    assert "dropout" in (tmp_path / "fit/report.html").read_text()

    measured = runpy.run_path(str(tmp_path / "fit/randomize.py"))["measured_ranges"]
    rng = np.random.default_rng(0)
    ranges = measured("sensor", np.full((100, 360), 3.0), rng)
    errors = ranges[np.isfinite(ranges)] - 3
    assert [np.isinf(ranges).mean(), errors.mean(), errors.std()] == pytest.approx(
        [dropout_at(3), BIAS, noise_at(3)], rel=0.1
    )
    assert np.isinf(measured("sensor", np.full(9, np.inf), rng)).all()


@pytest.mark.slow
def test_each_unit_has_its_own_model_and_the_fleet_their_mean(tmp_path, tool):
    bags = bag_of(tmp_path / "a", fault=None), bag_of(tmp_path / "b", fault=room.drop_rays)
    units = "--unit", "a", bags[0], "--unit", "b", bags[1], "--only", "lag"
    result = fitted(tool, room.config_of(tmp_path), *units)
    dropouts = [
        fit["sensors"]["sensor"]["dropout"]["mean"] for fit in (*result["units"].values(), result)
    ]
    assert dropouts == pytest.approx([0.01, 0.307, 0.158], abs=0.01)


def test_a_bag_without_commands_gives_the_sensor_alone(tmp_path, tool):
    config, bag = room.config_of(tmp_path), bag_of(tmp_path / "bag", without="/cmd_vel")
    code, text = tool("fit", config, bag, "-o", "fit", "--set", "training.command_delay=[0, 1]")
    assert code == 0
    for expected in ("unknown topic 'cmd_vel'", "Only the sensors were modelled", "noise"):
        assert expected in text
    saved = json.loads((tmp_path / "fit/calibration.json").read_text())
    assert saved["parameters"] == []
    assert saved["sensors"]["sensor"]["bias"]["mean"] == pytest.approx(BIAS, rel=0.1)
    assert load_config(tmp_path / "fit/config.yaml").training == {"command_delay": (0, 1)}
    assert replay("fit/config.yaml", bag_of(tmp_path / "driven", seconds=2))["channels"]
    code, text = tool("fit", config, bag, "-o", "fit", "--set", "perception.range.topic=other")
    assert (code, "unknown topic 'cmd_vel'" in text) == (2, True)


def test_a_sensor_with_no_model_is_named_with_the_reason(tmp_path, tool):
    bag = bag_of(tmp_path / "bag", without="/tf_static")
    result = fitted(tool, room.config_of(tmp_path), bag, "--only", "lag")
    assert result["sensors"] == {}
    assert result["notes"][-1].startswith("No model of sensor: No static transform")


def test_a_cameras_spans_cover_all_logs(tmp_path):
    config = load_config(room.config_of(tmp_path), ["perception={camera: eye}"])
    summaries = [
        {"looks": looks, "drift": None, "light": {"low": at, "mean": at, "high": at}}
        for looks, at in ((30, 0.2), (10, 0.6))
    ]
    expected = {"eye": {"looks": 40, "light": {"low": 0.2, "mean": 0.3, "high": 0.6}}}
    logs = [{"eye": SurveyResult.from_json(summary)} for summary in summaries]
    models = model_sensors(config.perception, logs)
    assert (models.to_json(), models.notes) == (expected, [])


def test_the_neatos_noise_grows_with_range(data, tool):
    bag = data / "neato_rosbag2/obstacle-avoider"
    result = fitted(tool, ROOT / "test/field/neato_rosbag2.yaml", bag, "--only", "lag")
    model = result["sensors"]["scan"]
    assert 0.01 < model["dropout"]["mean"] < 0.15
    assert model["noise"]["at_zero"] >= 0
    assert model["noise"]["per_metre"] > 0.001
