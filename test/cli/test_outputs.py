"""Every output option of every command, aimed at each kind of file that a user has."""

import os
import shutil
import tempfile
from contextlib import closing
from dataclasses import replace
from pathlib import Path

import pytest

from gap_monitor.cli.main import build_parser
from gap_monitor.monitor.builder import offline_monitor
from gap_monitor.recording.live_recorder import LiveRecorder
from gap_monitor.recording.node_folder import NodeFolder
from gap_monitor.recording.opening import open_log
from gap_monitor.signals.requests import AcceptedGap, AcceptGaps, Relearn
from rigs.bags import leg_messages, write_bag
from rigs.deployed import save_network
from rigs.leg import POLICY, ROOT, as_text, record

#: Any other option that takes a path counts as an output, so that a new one is tested too.
INPUT_OPTIONS = {
    "--limits",
    "--baseline",
    "--fit",
    "--sim",
    "--policy",
    "--config",
    "--lpips",
    "--inception",
}
WITH_LOG = ["leg.yaml", "log.csv", "--allow-code"]
#: For each command that has an output, the other words of a valid command line.
WORDS = {
    "baseline": [*WITH_LOG, "--set=name=this_unit"],
    "demo": ["--seconds=1"],
    "excite": ["leg.yaml", "--allow-code"],
    "export": WITH_LOG,
    "fit": WITH_LOG,
    "init": ["leg.xml"],
    "panel": ["leg.yaml", "panel.yaml", "--allow-code"],
    "replay": WITH_LOG,
    "report": ["pairs.csv"],
    "retrain": ["leg.yaml", "--fit=.", "--allow-code"],
    "run": ["leg.yaml", "--allow-code"],
    "view": [min(ROOT.glob("test/fixtures/v1/replays/*"))],
}
#: For each command whose output is a folder, the names that it writes in there.
WRITTEN_NAMES = {
    "demo": ["records.jsonl", "replays", "baseline.json", "learned.json", "monitor_owner.json"],
    "fit": [
        *("calibration.json", "config.yaml", "model.xml", "model.diff", "ranges.yaml"),
        *("randomize.py", "report.html", "units", "workload.json"),
    ],
    "replay": ["records.jsonl", "replays", "report.html"],
    "retrain": ["policy.onnx", "rejected.onnx", "report.html", "retraining.json"],
    "run": [
        "records.jsonl",
        "alerts.jsonl",
        "replays",
        "learned.json",
        "accepted.json",
        "open_alerts.json",
        "monitor_owner.json",
    ],
}
UNRELATED = {
    "notes.txt": "Change the knee's belt.\n",
    "page.html": '<!DOCTYPE html>\n<html lang="en">\n<title>Sim-to-real gap</title>\n',
    "parts.csv": "part,price\nbelt,12\n",
    "camera.json": '{"format": "opencv", "version": 1, "about": "gap_monitor.baseline"}\n',
}


def output_options():
    (commands,) = (action for action in build_parser()._actions if action.dest == "command")
    for command, parser in commands.choices.items():
        for action in parser._actions:
            takes_path = action.type is Path or action.metavar in ("FILE", "DIR", "CSV")
            if (
                takes_path
                and action.option_strings
                and INPUT_OPTIONS.isdisjoint(action.option_strings)
            ):
                yield command, action.option_strings[-1], action.metavar in ("DIR", "OUT")


OUTPUTS = list(output_options())


@pytest.fixture
def users_files(rig):
    """One file of each kind. The commands' inputs are among them, also behind links."""
    folder, stored = rig.folder, ROOT / "test/fixtures/v1"
    rig.configure(policy=POLICY)
    texts = UNRELATED | {
        "log.csv": as_text(record(1)),
        "other_log.csv": as_text(record(0.1)),
        "panel.yaml": "- {id: reach, goal: {hip/position: 0.3}}\n",
        "pairs.csv": "case_id,sim_metric,real_metric\na,1,0.5\nb,1,0.9\n",
        "other_pairs.csv": "metric,case_id,policy_id,sim_metric,real_metric\nm,a,p,1,0.5\n",
    }
    for name, text in texts.items():
        (folder / name).write_text(text)
    write_bag(folder / "run.bag", leg_messages(record(0.1)))
    save_network(folder / "policy.onnx", {"obs": 2})
    for path in (
        stored / "records.jsonl",
        stored / "fit/calibration.json",
        min(stored.glob("replays/*")),
        ROOT / "test/fixtures/baseline_2.json",
    ):
        shutil.copyfile(path, folder / path.name)
    (folder / "symbolic.csv").symlink_to("log.csv")
    os.link(folder / "pairs.csv", folder / "hard.csv")
    return sorted(folder.iterdir())


@pytest.fixture(autouse=True)
def short_node(request, monkeypatch):
    """Has ``run`` record a few ticks without a ROS graph, with requests that make it store."""
    if request.node.callspec.params["command"] != "run":
        return
    pytest.importorskip("rclpy")

    def run_node(setup, out, _ros_args, *, relearn):
        first, *frames = open_log("other_log.csv", setup.config, setup.robot.layout).frames()
        requests = (AcceptGaps((AcceptedGap("gains", "knee", 0.7),)), Relearn())
        with closing(NodeFolder(setup, out, relearn=relearn)) as folder:
            recorder = LiveRecorder(offline_monitor(folder.setup), folder)
            for frame in (replace(first, requests=requests), *frames):
                recorder.step(frame)
            recorder.finish()

    monkeypatch.setattr("gap_monitor.ros.node.run_node", run_node)


def state_of(files):
    return {file: (file.read_bytes(), file.lstat().st_mode, file.stat().st_ino) for file in files}


def assert_refused(tool, command, option, target):
    status, output = tool(command, *WORDS[command], option, target)
    if command == "run" and status == 0:  # A node goes on monitoring, whatever its disk does.
        return
    assert status == 2, f"{command} {option} {target}"
    assert target in output  # It was refused for its output, and not for another mistake.


@pytest.mark.parametrize(("command", "option"), [output[:2] for output in OUTPUTS])
def test_no_output_replaces_a_users_file(tool, users_files, command, option):
    before = state_of(users_files)
    for file in users_files:
        assert_refused(tool, command, option, file.name)
        assert state_of(users_files) == before, file.name


@pytest.mark.parametrize(("command", "option"), [output[:2] for output in OUTPUTS if output[2]])
def test_no_output_folder_loses_a_users_file_with_a_name_that_is_written(
    rig, tool, users_files, command, option
):
    for name in WRITTEN_NAMES[command]:
        for content in UNRELATED.values():
            file = Path(tempfile.mkdtemp(dir=rig.folder), name)
            file.write_text(content)
            before = state_of([file])
            assert_refused(tool, command, option, file.parent.name)
            assert file.exists(), name
            assert state_of([file]) == before, name


@pytest.mark.parametrize(
    ("command", "option"), [output[:2] for output in OUTPUTS if output[0] != "run"]
)
def test_a_place_that_cannot_be_written_is_refused_before_the_work(
    tool, users_files, monkeypatch, command, option
):
    monkeypatch.setattr("gap_monitor.twin.physics.Physics.__init__", None)
    monkeypatch.setattr("gap_monitor.io.logs.base.Log.frames", None)
    assert_refused(tool, command, option, "notes.txt/out.csv")


@pytest.mark.parametrize("command", ["view"])
def test_view_without_rerun_says_what_to_install_and_writes_nothing(
    tool, users_files, monkeypatch, command
):
    monkeypatch.setattr("gap_monitor.cli.commands.view.find_spec", lambda name: None)
    status, output = tool(command, *WORDS[command], "-o", "run.rrd")
    assert (status, 'pip install ".[view]"' in output) == (2, True)
    assert not list(users_files[0].parent.glob("*run.rrd*"))
