"""What ``replay --out`` and ``demo --out`` do to a folder that is already in use."""

import json
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from gap_monitor.recording.replay_folder import ReplayFolder
from gap_monitor.ros import environment
from rigs.leg import ROOT, record, records_in

pytestmark = pytest.mark.usefixtures("undiagnosed")

OUT = Path("out")
#: Kills the command once its first record is written.
KILLED_REPLAY = """
import os, signal
from gap_monitor.cli.main import main
from gap_monitor.recording.store import Store
append = Store.append
Store.append = lambda *both: (append(*both), os.kill(os.getpid(), signal.SIGKILL))
main(["replay", "leg.yaml", "log.csv", "--out", "out"])
"""


@pytest.fixture
def replay(rig, tool):
    """Replays into ``out``. ``log.csv`` has three episodes."""
    rig.configure(episodes={"duration": 0.5}).log(record(1.4))

    def replay(*words):
        status, result = tool("replay", "leg.yaml", *words, "--out", OUT, "--json", "--jobs=1")
        assert status == 0, result
        return result

    return replay


def contents(folder, pattern="*"):
    return {file: file.read_bytes() for file in folder.rglob(pattern) if file.is_file()}


@pytest.mark.parametrize("again", ["log.csv", "copy.csv", "out"])
def test_a_log_counts_once_in_a_folder(replay, again):
    first = replay("log.csv")
    shutil.copy("log.csv", "copy.csv")
    records, replays = records_in(OUT), contents(OUT / "replays")
    second = replay(again)
    assert "already has 3 of the 3 episodes" in second["notes"][-1]
    assert first["episodes"] == second["episodes"] == records_in(OUT) == records
    assert contents(OUT / "replays") == replays


def test_a_log_that_is_given_twice_counts_once_and_another_is_added(rig, replay):
    results = replay("log.csv", "log.csv", rig.log(record(1, seed=1), "other.csv"))["logs"]
    assert records_in(OUT) == results[1]["episodes"] + results[2]["episodes"]
    assert len({episode["log_id"] for episode in records_in(OUT)}) == 2


@pytest.mark.slow
def test_a_log_is_stored_again_once_its_records_are_deleted(replay):
    replay("log.csv")
    (OUT / "records.jsonl").unlink()
    assert replay("log.csv")["episodes"] == records_in(OUT)


def test_a_full_folder_that_is_replayed_into_itself_loses_no_input(replay, monkeypatch):
    replay("log.csv")
    prune = ReplayFolder.prune  # The lowest ``disk_limit`` would take minutes of logs to fill.
    monkeypatch.setattr(ReplayFolder, "prune", lambda folder, _limit: prune(folder, 1000))
    inputs = contents(OUT / "replays")
    result = replay(OUT, "--set=twin.horizon=0.06")
    assert inputs.items() < contents(OUT / "replays").items()
    uris = [episode["replay_uri"] for episode in result["episodes"]]
    assert uris == [episode["replay_uri"] for episode in records_in(OUT)[3:]]
    assert [uri.partition(":")[0] for uri in uris] == ["gone", "gone", "file"]
    assert "unfinished" not in "".join(uris)


@pytest.mark.slow
def test_a_killed_replay_leaves_nothing_after_the_next_one(replay):
    assert subprocess.run([sys.executable, "-c", KILLED_REPLAY]).returncode == -signal.SIGKILL
    assert list(OUT.glob(".unfinished-*"))
    assert replay("log.csv")["episodes"] == records_in(OUT)
    assert not list(OUT.glob(".*"))


@pytest.mark.slow
def test_a_replay_keeps_its_unit(rig, replay, tool):
    rig.log(record(5, seed=9), "long.csv")
    for unit in ("left", "right"):
        rig.replay("long.csv", out=unit, overrides={"name": f"leg@/{unit}"})
    assert tool("baseline", "leg.yaml", "left", "-o", "left.json")[0] == 0
    assert json.loads(Path("left.json").read_text())["unit"] == "leg@/left"
    status, output = tool("baseline", "leg.yaml", "left", "right", "-o", "both.json")
    assert status == 2
    assert "was recorded on leg@/right" in output
    result = replay("right", "--baseline=left.json")
    assert result["episodes"][0]["robot_id"] == "leg@/right"
    assert "foreign_baseline" in [alert["cause"] for alert in result["alerts"]]


@pytest.mark.parametrize("robot", ["arm", "panel"])
@pytest.mark.parametrize("name", ["records.jsonl", "replays", "baseline.json", "accepted.json"])
def test_a_demo_refuses_a_robots_folder(tool, robot, name):
    stored = ROOT / "test/fixtures/v1" / name
    OUT.mkdir()
    (shutil.copytree if stored.is_dir() else shutil.copy)(stored, OUT / name)
    before = contents(OUT)
    status, output = tool("demo", robot, "--out", OUT)
    assert status == 2
    assert "not from a demo" in output
    assert contents(OUT) == before


def test_a_demo_may_use_an_earlier_demos_folder(tool, monkeypatch):
    monkeypatch.setattr(environment, "why_unavailable", lambda: "it is switched off")
    for robot in ("arm", "drone"):
        assert tool("demo", robot, "--fault=none", "--seconds=1", "--out", OUT)[0] == 0
    assert {record["robot_id"] for record in records_in(OUT)} == {
        "demo_arm@/stand_in",
        "demo_drone@/stand_in",
    }
