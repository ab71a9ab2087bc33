"""What users have stored must open in every release. The samples are never rewritten."""

import json

import pytest

from gap_monitor import replay
from gap_monitor.episodes.record import RECORD_FORMAT, RECORD_VERSION
from gap_monitor.io.logs.message_log import StreamLog
from gap_monitor.monitor.setup import Setup
from gap_monitor.tools.replay.run import replay_log
from rigs.leg import ROOT, causes, records_in
from rigs.room import SECONDS, Room, config_of, drop_rays

SAMPLES = sorted((ROOT / "test/fixtures").glob("v*"))


@pytest.mark.parametrize("folder", SAMPLES, ids=lambda folder: folder.name)
def test_a_stored_replay_and_baseline_give_the_stored_lines(folder):
    result = replay(folder / "leg.yaml", folder, baseline=folder / "baseline.json")
    stored = records_in(folder)
    assert result["ticks"] == 150
    assert [(alert["kind"], alert["where"]) for alert in result["alerts"]] == [("change", "knee")]
    for new, old in zip(result["episodes"], stored, strict=True):
        assert old["format"] == RECORD_FORMAT
        assert old.keys() - {"run_id"} <= new.keys()
        for name, metric in old["metrics"].items():
            assert new["metrics"][name]["real"] == pytest.approx(metric["real"], rel=1e-6)


def test_the_newest_sample_has_the_versions_that_are_written():
    assert records_in(SAMPLES[-1])[0]["version"] == RECORD_VERSION


@pytest.mark.parametrize("folder", SAMPLES, ids=lambda folder: folder.name)
def test_a_stored_scanner_baseline_still_detects_dropout(folder, tmp_path, undiagnosed):
    setup = Setup.load(config_of(tmp_path), ["detector.learning_time=60"], folder / "sensors.json")
    log = StreamLog(Room(fault=drop_rays).stream(), SECONDS, setup.config, setup.robot.layout)
    assert causes(replay_log(setup, log).to_json()) == ["ray_dropout"]


@pytest.mark.parametrize("folder", SAMPLES, ids=lambda folder: folder.name)
def test_transitions_keep_their_columns(folder, tool, tmp_path, undiagnosed):
    parquet = pytest.importorskip("pyarrow.parquet")
    assert tool("export", folder / "leg.yaml", folder, "-o", tmp_path / "new.parquet")[0] == 0
    old = parquet.read_table(folder / "transitions.parquet")
    new = parquet.read_table(tmp_path / "new.parquet")
    assert set(old.schema) <= set(new.schema)
    old_metadata = json.loads(old.schema.metadata[b"gap_monitor"])
    new_metadata = json.loads(new.schema.metadata[b"gap_monitor"])
    assert old_metadata.keys() <= new_metadata.keys()
    assert old_metadata["names"] == new_metadata["names"]
    assert old["state"].to_pylist() == new["state"].to_pylist()
