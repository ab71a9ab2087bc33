"""``alerts.jsonl``: what gets a line, and what the file survives."""

import json
import math
from datetime import datetime

import pytest

from gap_monitor import InputError
from gap_monitor.recording import journal
from gap_monitor.recording.alert_log import ALERT_VERSION, read_events
from gap_monitor.recording.store import Store
from rigs.alerts import event_at, weak_motor
from rigs.leg import ROOT, record
from rigs.operating import operate

pytestmark = pytest.mark.usefixtures("undiagnosed")

SAMPLE = ROOT / "test/fixtures/alerts_1.jsonl"


def lines_in(path):
    return [json.loads(line) for line in path.read_text().splitlines()]


def test_a_replay_lists_each_alert_once_however_often_it_is_run(rig):
    options = {"baseline": rig.baseline(), "out": rig.folder / "out"}
    (alert,) = rig.replay(record(4, push=(1, 1.3, 0.5)), **options)["alerts"]
    lines = lines_in(rig.folder / "out/alerts.jsonl")
    assert (lines[0]["event"], lines[-1]["event"]) == ("raised", "cleared")
    assert lines[-1].items() >= alert.items()
    first, last = (datetime.fromisoformat(line["time"]) for line in (lines[0], lines[-1]))
    assert (last - first).total_seconds() == pytest.approx(alert["end"] - alert["start"], abs=1e-3)
    assert lines[0]["replay_uri"] in [file.as_uri() for file in rig.folder.glob("out/replays/*")]
    rig.replay(record(4, push=(1, 1.3, 0.5)), **options)
    assert lines_in(rig.folder / "out/alerts.jsonl") == lines


def test_a_quiet_run_leaves_an_empty_file(rig):
    rig.replay(record(1), out=rig.folder / "out")
    assert (rig.folder / "out/alerts.jsonl").read_text() == ""


def test_the_node_lists_an_acknowledgement(rig):
    actions = {2.0: lambda controls, _recorder: controls.acknowledge()}
    operate(rig, record(3, push=(1, 9, 0.5)), actions, rig.baseline())
    events = [line["event"] for line in lines_in(rig.folder / "out/alerts.jsonl")]
    assert (events[0], events.count("acknowledged")) == ("raised", 1)


def test_a_line_that_a_kill_cut_off_is_removed(tmp_path):
    store = Store(tmp_path, math.inf)
    store.append_alerts([event_at(4, weak_motor()), event_at(5, weak_motor(0.5))])
    store.alerts.write_bytes(store.alerts.read_bytes()[:-40])
    store.recover()
    store.append_alerts([event_at(6, weak_motor(0.4))])
    assert [line["estimate"] for line in lines_in(store.alerts)] == [0.6, 0.4]


def test_old_lines_move_to_compressed_parts_and_none_is_lost(tmp_path, monkeypatch):
    monkeypatch.setattr(journal, "PART_BYTES", 2000)
    store, events = Store(tmp_path, math.inf), [event_at(i, weak_motor(id=i)) for i in range(20)]
    for event in events:
        store.append_alerts([event])
    assert store.alerts.stat().st_size < 3000
    assert (tmp_path / "alerts/000001.jsonl.zst").exists()
    assert list(read_events(store.alerts)) == events


def test_a_users_own_file_of_that_name_is_left_alone(tmp_path):
    (tmp_path / "alerts.jsonl").write_text('{"mine": 1}')
    store = Store(tmp_path, math.inf)
    store.recover()
    store.append_alerts([event_at(4, weak_motor())])
    assert (tmp_path / "alerts.jsonl").read_text() == '{"mine": 1}'
    assert len(lines_in(tmp_path / "alerts.monitor.jsonl")) == 1


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_the_stored_sample_opens_as_any_editor_saves_it(tmp_path, encoding):
    path, notes = tmp_path / "alerts.jsonl", []
    path.write_text(f"{SAMPLE.read_text()}\n[1]\n".replace("\n", "\r\n"), encoding)
    assert [event.to_json() for event in read_events(path, notes)] == lines_in(SAMPLE)
    assert notes == [f"{path}: passed over 1 damaged lines"]
    assert lines_in(SAMPLE)[0]["version"] == ALERT_VERSION


def test_a_later_version_is_refused(tmp_path):
    (tmp_path / "a.jsonl").write_text(json.dumps(lines_in(SAMPLE)[0] | {"version": 99}))
    with pytest.raises(InputError, match="version"):
        list(read_events(tmp_path / "a.jsonl"))
