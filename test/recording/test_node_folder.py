"""What a node keeps for its next start, and whose that is."""

import json
import os
import shutil
from contextlib import closing
from dataclasses import asdict

import pytest

from gap_monitor import InputError
from gap_monitor.recording.node_folder import NodeFolder, belongs_to_a_robot
from gap_monitor.recording.open_alerts import load_open_alerts
from gap_monitor.recording.stored_baselines import StoredBaselines
from rigs.leg import ROOT, Rig, record, records_in
from rigs.operating import operate

pytestmark = pytest.mark.usefixtures("undiagnosed")
STORED = ROOT / "test/fixtures/output_1"


@pytest.fixture(scope="module")
def baseline(tmp_path_factory):
    return Rig(tmp_path_factory.mktemp("rig")).baseline()


@pytest.fixture
def out(rig, baseline):
    """An output folder in which a node has learned a baseline."""
    (rig.folder / "out").mkdir()
    shutil.copy(baseline, rig.folder / "out/learned.json")
    return rig.folder / "out"


@pytest.fixture
def home(rig, monkeypatch):
    monkeypatch.setenv("ROS_HOME", str(rig.folder))
    return rig.folder / "gap_monitor"


def opened(rig, out, namespace="/", **options):
    """The folder as a starting node finds it."""
    with closing(NodeFolder(rig.setup(), out, namespace, **options)) as folder:
        return folder


@pytest.mark.parametrize("given", [None, "shared"])
def test_two_namespaces_have_their_own_baselines_ids_and_acceptances(rig, home, given):
    rig.configure(detector={"learning_time": 3})
    out = given and rig.folder / given
    with closing(NodeFolder(rig.setup(), out, "/left")) as left:
        operate(rig, record(4), {}, out=given, namespace="/right")
    shutil.copy(ROOT / "test/fixtures/v1/accepted.json", left.state_path)
    left, right = opened(rig, out, "/left"), opened(rig, out, "/right")
    assert (left.setup.is_resumed, right.setup.is_resumed) == (False, True)
    assert (len(left.first_requests), len(right.first_requests)) == (1, 0)
    assert {episode["robot_id"] for episode in records_in(right.path)} == {"leg@/right"}
    assert (left.path == right.path) == bool(given)
    assert not opened(rig, out).setup.is_resumed


@pytest.mark.parametrize("namespace", ["/", "/robot1"])
def test_what_the_first_release_stored_goes_to_one_robot_only(rig, home, namespace):
    shutil.copytree(ROOT / "test/fixtures/v1", rig.folder, dirs_exist_ok=True)
    (home / "leg").mkdir(parents=True)
    shutil.copy(rig.folder / "baseline.json", home / "leg/learned.json")
    shutil.copy(rig.folder / "accepted.json", home / "leg")
    for _restart in range(2):
        first, other = opened(rig, None, namespace), opened(rig, None, "/other")
        assert first.state_path == home / "leg"
        assert (first.setup.is_resumed, len(first.first_requests)) == (True, 1)
        assert (other.setup.is_resumed, other.first_requests) == (False, ())


def test_a_second_node_of_the_same_robot_is_refused(rig, out):
    with closing(NodeFolder(rig.setup(), out)), pytest.raises(InputError, match="already running"):
        NodeFolder(rig.setup(), out)
    assert opened(rig, out).setup.is_resumed
    assert belongs_to_a_robot(out)


def test_a_folder_whose_owner_cannot_be_read_is_nobodys(rig, out):
    (out / "monitor_owner.json").write_text("{")
    folder = opened(rig, out)
    assert not folder.setup.is_resumed
    assert "monitor_owner.json is damaged" in folder.notes[0]


def test_relearn_keeps_the_baseline_and_says_how_to_restore_it(rig, out, baseline):
    answers = []

    def relearn(controls, recorder):
        controls.relearn()
        answers.append(recorder.persistence.how_to_undo_relearn())

    rig.configure(detector={"learning_time": 3})
    operate(rig, record(5), {0.2: relearn, 0.4: relearn})
    (kept,) = out.glob("old_baselines/*")
    assert kept.read_bytes() == baseline.read_bytes() != (out / "learned.json").read_bytes()
    assert answers[0] == answers[1]
    assert f"kept as {kept}" in answers[0]
    assert f"copy it to {out / 'learned.json'}" in answers[0]


@pytest.mark.parametrize("reason", ["--relearn", "another model"])
def test_a_baseline_that_was_not_resumed_is_not_replaced(rig, out, baseline, reason):
    rig.configure(detector={"learning_time": 3})
    if reason == "another model":
        rig.configure(twin={"horizon": 0.1})
    operate(rig, record(4), {}, relearn=reason == "--relearn")
    (kept,) = out.glob("old_baselines/*")
    assert kept.read_bytes() == baseline.read_bytes() != (out / "learned.json").read_bytes()


def test_repeated_relearning_is_bounded_and_keeps_what_served_long(tmp_path):
    files = StoredBaselines(tmp_path / "learned.json")
    for number in range(1, 101):
        files.current.write_text(str(number))
        if number == 30:
            month_ago = files.current.stat().st_mtime - 30 * 86_400
            os.utime(files.current, (month_ago, month_ago))
        files.write(number, None)
    kept = {int(file.read_text()) for file in tmp_path.glob("old_baselines/*")}
    assert len(kept) == 20
    assert {1, 30, 100} <= kept


def test_saving_is_refused_at_its_limit_and_deletes_nothing(rig):
    saves = []

    def save_often(_controls, recorder):
        saves.extend(recorder.save() for _ in range(40))

    rig.configure(episodes={"disk_limit": 1})
    operate(rig, record(4), {3.5: save_often})
    saved = {saving.result() for saving in saves if not saving.exception()}
    assert set(rig.folder.glob("out/saved/*")) == saved
    sizes = [file.stat().st_size for file in saved]
    assert 0.5e6 <= sum(sizes) < 0.5e6 + max(sizes)
    assert "Move its files elsewhere" in str(saves[-1].exception())


@pytest.mark.slow
@pytest.mark.parametrize("is_killed", [False, True], ids=["stopped", "killed"])
def test_an_open_alert_survives_a_restart_and_ends_under_its_id(rig, out, is_killed):
    def kill(*_):
        shutil.copytree(out, rig.folder / "killed")

    _, (before,) = operate(rig, record(1.5, push=(0.5, 9, 0.5)), {1.0: kill})
    name = "killed" if is_killed else "out"
    operate(rig, None, {}, out=name)  # The robot stays silent in this run.
    states, (after,) = operate(rig, record(15), {}, out=name)
    assert (after["id"], after["where"], after["start"]) == (before["id"], "knee", 0)
    assert {state for seconds, state in states.items() if seconds < after["end"]} == {"gap"}
    assert load_open_alerts(rig.folder / name / "open_alerts.json") == ()
    first_replay = max(rig.folder.glob(f"{name}/replays/*-00001.mcap"), key=os.path.getmtime)
    assert rig.replay(first_replay)["alerts"][0]["id"] == before["id"]


def test_an_alert_about_the_old_process_is_restored_and_ends(rig, out):
    shutil.copy(STORED / "open_alerts.json", out)
    stored = json.loads((out / "open_alerts.json").read_text())["alerts"]
    loaded = [asdict(alert) for alert in load_open_alerts(out / "open_alerts.json")]
    assert all(old.items() <= new.items() for old, new in zip(stored, loaded, strict=True))
    _, alerts = operate(rig, record(0.2), {}, relearn=True)
    assert [(alert["label"], alert["end"]) for alert in alerts] == [("other", 0), ("monitor", 0)]
    assert opened(rig, out).open_alerts == ()


def test_a_stored_owner_is_known(rig, out):
    shutil.copy(STORED / "monitor_owner.json", out)
    assert opened(rig, out).state_path == out != opened(rig, out, "/other").state_path


@pytest.mark.parametrize(
    ("old", "new", "answer"),
    [
        ("]", "", "is damaged"),
        ('"id": 1', '"id": -1', "is damaged"),
        ('"id": 1', '"id": 2', "is damaged"),
        ('"rule"', '"rulez"', "is damaged"),
        ('"version": 1', '"version": 9', "newer gap_monitor"),
    ],
)
def test_damaged_open_alerts_get_one_message_and_the_monitor_starts(rig, out, old, new, answer):
    text = (STORED / "open_alerts.json").read_text().replace(old, new)
    (out / "open_alerts.json").write_text(text)
    folder = opened(rig, out)
    (note,) = [note for note in folder.notes if "alerts" in note and "not restored" in note]
    assert answer in note
    assert folder.first_requests == ()
    assert (out / "open_alerts.unread").read_text() == text
    assert len(opened(rig, out).notes) == 1


@pytest.mark.parametrize("name", ["learned.json", "open_alerts.json"])
def test_an_unrecognizable_file_stays_and_the_node_stores_beside_it(rig, name):
    out = rig.configure(detector={"learning_time": 3}).folder / "out"
    out.mkdir()
    (out / name).write_bytes(b"\xff garbage")
    (note,) = opened(rig, out).notes
    assert f"{name} is damaged or is no" in note
    _, (alert,) = operate(rig, record(4.5, push=(4, 9, 0.5)), {})
    folder = opened(rig, out)
    assert folder.setup.is_resumed
    assert [stored.id for stored in folder.open_alerts] == [alert["id"]]
    assert (out / name).read_bytes() == b"\xff garbage"
