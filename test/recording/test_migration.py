"""Replays that start in the middle of a run, so that all depends on their snapshot.

The fixtures are the same part of one run, as each format version stores it. The run has a policy, a
standing delay, and a push that began before this part. Each ``expected_*.json`` is what the
release that wrote that version made of it.
"""

import json

import pytest

from gap_monitor import replay
from gap_monitor.alerts.finding import Finding
from gap_monitor.monitor.builder import offline_monitor
from gap_monitor.monitor.setup import Setup
from gap_monitor.recording.migration import migrate_snapshot
from gap_monitor.recording.replay_file import VERSION
from gap_monitor.recording.replay_log import ReplayPart
from gap_monitor.utils.state import dump_state, restore_state
from rigs.leg import ROOT

FOLDER = ROOT / "test/fixtures/mid_run"


def stored_snapshot(version):
    part = ReplayPart.of(FOLDER / f"version_{version}.mcap")
    assert part.about["version"] == str(version)
    return json.loads(part.attachment("snapshot", []))


def restored(snapshot, version):
    monitor = offline_monitor(Setup.load(FOLDER / "leg.yaml", allow_code=True))
    restore_state(monitor.state, migrate_snapshot(snapshot, version))
    return monitor


@pytest.mark.parametrize("version", range(1, VERSION + 1))
def test_a_replay_of_each_version_gives_the_alerts_and_metrics_of_its_run(version):
    expected = json.loads((FOLDER / f"expected_{version}.json").read_text())
    result = replay(FOLDER / "leg.yaml", FOLDER / f"version_{version}.mcap", allow_code=True)
    assert (result["notes"], result["ticks"]) == ([], expected["ticks"])
    assert [alert["cause"] for alert in result["alerts"]] == ["command_delay", "external_force"]
    assert result["alerts"] == expected["alerts"]
    for record, metrics in zip(result["episodes"], expected["metrics"], strict=True):
        for name, metric in metrics.items():
            for side in ("real", "sim"):
                value = record["metrics"][name][side]
                assert value == pytest.approx(metric[side], rel=1e-6, abs=1e-9)


def test_a_migrated_snapshot_is_the_same_state():
    old, new = (dump_state(restored(stored_snapshot(v), v).state) for v in (1, 2))
    # The two runs had other detectors, and version 1 had fewer checks.
    for part in ("gate", "buffers", "predictor", "time"):
        assert json.dumps(old[part]) == json.dumps(new[part])
    for check in ("topics", "joints", "policy"):
        assert json.dumps(old["checks"][check]) == json.dumps(new["checks"][check])
    shadows = [state["checks"]["shadow_twin"]["pairing"]["shadow"] for state in (old, new)]
    assert json.dumps(shadows[0]) == json.dumps(shadows[1])


def test_version_1_in_an_episode_with_a_failed_twin_and_short_of_time():
    snapshot = stored_snapshot(1)
    alert = snapshot["alerts"]["_entries"]["change"]["alert"]
    snapshot["modes"]["sparing"] = True
    snapshot["alerts"]["_entries"]["sparing monitor"] = {
        "rule": "sparing",
        "since": 5,
        "seen": 7,
        "alert": None,
    }
    episodes = snapshot["episodes"]
    episodes["_asked"] = ["far", 9]
    episodes["pairing"]["failure"] = ["twin_diverged", "It blew up"]
    episodes["_open"] = {
        "case_id": "near",
        "start": 3,
        "stamp": 4,
        "start_state": {"hip/position": 0.5},
        "alerts": {"2": alert},
        "ended_by": "",
    }
    monitor = restored(snapshot, 1)
    assert monitor.gate.is_degraded
    waiting = monitor.alerts.state.tracked["degraded monitor"]
    assert (waiting.rule, waiting.first_seen, waiting.last_seen) == ("degraded", 5, 7)
    tracker = monitor.episodes.state
    assert tracker.requested == ("far", 9)
    assert tracker.pairing.failure == Finding("twin_diverged", "monitor", "It blew up")
    assert (tracker.episode.case_id, tracker.episode.ended_by) == ("near", None)
    assert tracker.episode.alerts[2].to_json() == alert


def test_a_check_that_is_newer_than_the_snapshot_starts_afresh():
    snapshot = stored_snapshot(VERSION)
    del snapshot["checks"]["joints"]
    monitor = restored(snapshot, VERSION)
    assert monitor.state.checks["joints"].window_start == 0
    assert monitor.state.checks["dynamics"].baseline is not None
