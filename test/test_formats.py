"""What users have stored must open in every release. The samples are never rewritten."""

import json

import pytest

from gap_monitor import replay
from gap_monitor.episodes.tracker import RECORD_FORMAT, RECORD_VERSION
from rig import ROOT, records_in

SAMPLES = sorted((ROOT / "test/fixtures").glob("v*"))


@pytest.mark.parametrize("folder", SAMPLES, ids=lambda folder: folder.name)
def test_a_stored_replay_and_baseline_give_the_stored_records(folder):
    result = replay(folder / "leg.yaml", folder, baseline=folder / "baseline.json")
    stored = records_in(folder)
    assert result["ticks"] == 150
    assert [(alert["kind"], alert["where"]) for alert in result["alerts"]] == [("change", "knee")]
    for new, old in zip(result["episodes"], stored, strict=True):
        assert old["format"] == RECORD_FORMAT
        assert old.keys() - {"run_id"} <= new.keys()
        for name, metric in old["metrics"].items():
            assert new["metrics"][name]["real"] == pytest.approx(metric["real"], rel=1e-6)


def test_the_newest_sample_has_the_versions_that_are_written(rig):
    written, kept = (
        json.loads(path.read_text()) for path in (rig.baseline(), SAMPLES[-1] / "baseline.json")
    )
    assert written["version"] == kept["version"]
    assert records_in(SAMPLES[-1])[0]["version"] == RECORD_VERSION
