"""Long histories of records, and records that repeat an episode."""

import json
import shutil
import tracemalloc

import numpy as np
import pytest

from gap_monitor import replay
from gap_monitor.recording import journal, records_file
from gap_monitor.tools.report import batches, build, history, parameters
from gap_monitor.tools.report.evidence import read_evidence
from rigs.leg import POLICY, ROOT, record, records_in
from rigs.records import line

STORED = ROOT / "test/fixtures/v1"


def trial_counts(result, metric="energy"):
    return [case["trials"] for case in result["metrics"][metric]["cases"]]


@pytest.mark.usefixtures("undiagnosed")
def test_a_log_that_was_replayed_twice_counts_once_by_its_last_replay(rig, report):
    log = rig.log(record(3))
    for name, kp in (("first", 15), ("second", 20)):
        rig.replay(log, out=rig.folder / name, overrides={"actuators.kp": kp})
    first, second = ((rig.folder / n / "records.jsonl").read_text() for n in ("first", "second"))
    twice, once = report(first + second), report(second)
    assert twice["metrics"] == once["metrics"] != report(first)["metrics"]
    assert twice["warnings"] == once["warnings"]
    assert "2 records repeat an episode" in twice["notes"][0]


def test_a_log_that_another_config_cuts_into_other_episodes_counts_once(report):
    def episodes(log, config, *starts):
        about = {"log_id": log, "config_hash": config}
        return "".join(line("a", 0, start, "m", stamp=start, **about) for start in starts)

    records = episodes("x", "old", 1, 3, 5) + episodes("y", "old", 7) + episodes("x", "new", 2, 6)
    result = report(records)
    assert (trial_counts(result, "m"), result["metrics"]["m"]["mean_gap"]) == ([3], 5)
    assert "3 records repeat" in result["notes"][0]


@pytest.mark.usefixtures("undiagnosed")
def test_a_record_of_the_first_release_is_repeated_by_its_replay(tmp_path, report):
    again = replay(STORED / "leg.yaml", STORED / "replays")["episodes"]
    lines = "".join(json.dumps(episode) + "\n" for episode in again)
    assert trial_counts(report((STORED / "records.jsonl").read_text(), lines)) == [1, 1]


@pytest.mark.usefixtures("undiagnosed")
def test_two_logs_that_start_alike_are_not_taken_for_one(rig, report):
    rig.configure(policy=POLICY, episodes={"duration": 9})
    for name, push in (("free", None), ("pushed", (1, 1.2, 0.2))):
        rig.replay(record(2, push=push), out=rig.folder / name)
    lines = [json.dumps(records_in(rig.folder / name)[0]) for name in ("free", "pushed")]
    assert trial_counts(report(*lines)) == [1, 1]


def numbered(gaps, first=0):
    return "".join(
        line(f"episode_{i:04d}", 1, 1 + gap, "m", robot_id="r", stamp=(10**9 + 60 * i) * 10**9)
        for i, gap in enumerate(gaps.tolist(), first)
    )


def test_a_history_in_several_files_is_one(tmp_path, tool, monkeypatch):
    monkeypatch.setattr(journal, "PART_BYTES", 1)
    (tmp_path / "out").mkdir()
    path = tmp_path / "out/records.jsonl"
    for part in range(4):
        records_file.append_records(path, [])
        path.write_text(numbered(np.full(10, part), 10 * part))
    assert {file.suffix for file in (tmp_path / "out/records").iterdir()} == {".jsonl", ".zst"}
    for named in (path, path.parent):
        _, result = tool("report", named, "--json")
        metric = result["metrics"]["m"]
        assert (len(metric["cases"]), metric["mean_gap"], result["notes"]) == (40, 1.5, [])


def test_a_long_history_has_exact_statistics_in_bounded_memory(tmp_path, monkeypatch):
    monkeypatch.setattr(build, "MAX_LISTED_CASES", 20)
    monkeypatch.setattr(build, "MIN_LISTED_CASES", 20)
    monkeypatch.setattr(history, "KEPT_EPISODES", 20)
    monkeypatch.setattr(parameters, "MAX_SAMPLES", 20)
    monkeypatch.setattr(batches, "BATCH_SIZE", 100)
    path, peaks = tmp_path / "records.jsonl", []
    for count in (10, 1200, 3200):  # The first loads the libraries.
        gaps = np.random.default_rng(0).normal(0, 0.1, count) + np.arange(count) / 1440 * 0.2
        path.write_text(numbered(gaps))
        tracemalloc.start()
        result = build.build_report(read_evidence([path]))
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[2] - peaks[1] < 80 * 2000

    metric = result.metrics["m"]
    assert (metric.mean_gap, metric.std_gap) == pytest.approx((gaps.mean(), gaps.std()))
    assert [case.gap for case in metric.cases] == pytest.approx(sorted(gaps)[:-21:-1])
    assert metric.case_count == metric.units["r"].trials == 3200
    assert metric.units["r"].drift.low < 0.2 < metric.units["r"].drift.high < 0.22
    assert "20 largest gaps of 3200 cases" in result.notes[0]


def test_a_case_that_returns_late_in_a_long_history_stays_one(report, monkeypatch):
    monkeypatch.setattr(build, "MAX_LISTED_CASES", 3)
    monkeypatch.setattr(build, "MIN_LISTED_CASES", 3)
    first, last = line("rare", 1, 1, "m", stamp=1), line("rare", 1, 9, "m", stamp=2)
    worst = report(first + numbered(np.ones(30)) + last)["metrics"]["m"]["cases"][0]
    assert (worst["case_id"], worst["trials"], worst["gap"]) == ("rare", 2, 4)


def test_a_deleted_replay_is_said_to_be_gone_and_a_moved_one_is_found(tmp_path, tool):
    out = tmp_path / "out"
    shutil.copytree(STORED / "replays", out / "replays")
    shutil.copy(STORED / "records.jsonl", out)
    deleted, kept = sorted((out / "replays").iterdir())
    deleted.unlink()
    _, result = tool("report", out, "--metric=energy", "--html", out / "report.html", "--json")
    uris = sorted(case["replay_uri"] for case in result["metrics"]["energy"]["cases"])
    assert uris == [kept.as_uri(), f"gone:///data/replays/{deleted.name}"]
    assert "1 of the cases' replays are gone" in result["notes"][0]
    page = (out / "report.html").read_text()
    assert "replay is gone" in page
    assert deleted.name not in page
