"""What is beyond a limit is refused by name, within a cap on memory and time."""

import json
import shutil
import subprocess
import sys

import pytest
from mcap.writer import Writer

from gap_monitor.recording.accepted import load_accepted
from gap_monitor.recording.replay_file import FORMAT
from gap_monitor.recording.store import Store
from gap_monitor.utils.errors import MAX_MESSAGE, InputError
from rigs.leg import ROOT, record
from rigs.oversized import CASES

STORED = ROOT / "test/fixtures/v1"


@pytest.mark.slow
@pytest.mark.skipif(sys.platform != "linux", reason="the caps are Linux's")
def test_each_oversized_input_is_refused_under_the_caps():
    command = [sys.executable, "-m", "rigs.oversized"]
    lines = subprocess.run(
        command, stdout=subprocess.PIPE, check=True, timeout=300, cwd=ROOT / "test"
    ).stdout
    outcomes = {line["case"]: line["outcome"] for line in map(json.loads, lines.splitlines())}
    errors = ("InputError", "BadMessageError", "PolicyError")
    wrong = {
        name: outcomes[name]
        for name, case in CASES.items()
        if not (outcomes[name].startswith(errors) and case.refusal in outcomes[name])
    }
    assert wrong == {}


def newer_replay(path):
    with path.open("wb") as file:
        writer = Writer(file)
        writer.start()
        writer.add_metadata(FORMAT, {"version": "7"})
        writer.finish()
    return path


def test_every_stored_format_refuses_a_newer_version_alike(rig, tool):
    for file in ("baseline.json", "accepted.json", "records.jsonl", "fit/calibration.json"):
        text = (STORED / file).read_text().replace('"version": 1', '"version": 7')
        (rig.folder / file.removeprefix("fit/")).write_text(text)
    log = rig.log(record(0.1))
    answer = "newer gap_monitor: its format is version 7"
    for words in (
        ("replay", rig.config, log, "--baseline", "baseline.json"),
        ("replay", rig.config, log, "--set", "calibration=calibration.json"),
        ("replay", rig.config, newer_replay(rig.folder / "a.mcap")),
        ("report", "records.jsonl"),
    ):
        status, output = tool(*words)
        assert status == 2, output
        assert answer in output
    with pytest.raises(InputError, match=answer):
        load_accepted(rig.folder / "accepted.json")


def test_pruning_spares_a_newer_replay_and_goes_on(tmp_path):
    shutil.copytree(STORED / "replays", tmp_path / "replays")
    newer = newer_replay(tmp_path / "replays/0.mcap")
    newest = max(tmp_path.glob("replays/*"))
    Store(tmp_path, 1e-6).prune()
    assert sorted(tmp_path.glob("replays/*")) == [newer, newest]


def test_an_error_quotes_little_and_cannot_steer_the_terminal(rig, tool):
    name = "\x1b]0;title\x07\x9b2J\u202e" + "x" * 100_000
    rig.configure(joints=[name], state={"topic": name})
    status, output = tool("replay", rig.config, "log.csv")
    assert status == 2
    assert output.strip().endswith("use letters, digits, _ and /")
    assert len(output) < MAX_MESSAGE + 20
    assert str(InputError(name)).startswith("?]0;title??2J?x")
