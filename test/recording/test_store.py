"""What an output folder keeps, deletes and mends."""

import json
import shutil
from dataclasses import replace

import pytest
from rosbags.highlevel import AnyReader

from gap_monitor import InputError
from gap_monitor.monitor.builder import offline_monitor
from gap_monitor.recording import journal
from gap_monitor.recording.journal import history_of, open_part
from gap_monitor.recording.locks import try_lock
from gap_monitor.recording.opening import log_path
from gap_monitor.recording.recorder import Recorder
from gap_monitor.recording.records_file import current_uri
from gap_monitor.recording.store import Store
from rigs.leg import ROOT, Rig, record, records_in
from rigs.operating import leg_frames


@pytest.fixture(scope="module")
def recorded(tmp_path_factory):
    """A rig whose ``out`` has a run of four episodes, and that run's records."""
    rig = Rig(tmp_path_factory.mktemp("rig")).configure(episodes={"duration": 0.5})
    recorder = Recorder(offline_monitor(rig.setup()), rig.folder / "out")
    records = []
    for frame in leg_frames(rig, record(1.9)):
        records += recorder.step(frame).records
        recorder.flush()
    return rig, records + recorder.finish()


@pytest.fixture
def out(recorded, tmp_path):
    """A copy of that folder, whose records point into the copy."""
    rig, records = recorded
    shutil.copytree(rig.folder / "out/replays", tmp_path / "out/replays")
    old, new = rig.folder.as_uri(), tmp_path.as_uri()
    moved = [replace(entry, replay_uri=entry.replay_uri.replace(old, new)) for entry in records]
    Store(tmp_path / "out", 1).append(moved)
    return tmp_path / "out"


def history_in(folder):
    lines = []
    for part in history_of(folder / "records.jsonl"):
        with open_part(part) as file:
            lines += file
    return [json.loads(line) for line in lines]


def schemes_in(folder):
    return [episode["replay_uri"].partition(":")[0] for episode in history_in(folder)]


def replays_in(folder):
    return sorted(folder.glob("replays/*"))


def test_records_that_outgrow_their_file_stay_one_history(recorded, tmp_path, monkeypatch):
    monkeypatch.setattr(journal, "PART_BYTES", 10_000)
    store, (first, *_) = Store(tmp_path, 1), recorded[1]
    store.records.touch(0o600)
    for number in range(30):
        store.append([replace(first, case_id=str(number))])
        assert records_in(tmp_path)[-1]["case_id"] == str(number)
    assert [episode["case_id"] for episode in history_in(tmp_path)] == list(map(str, range(30)))
    *older, newest, current = files = history_of(store.records)
    assert {file.suffix for file in older} == {".zst"}
    assert older[0].stat().st_size < newest.stat().st_size / 3
    assert {file.stat().st_mode & 0o777 for file in files} == {0o600}

    # A kill after compressing a part, or after renaming the current file.
    with open_part(older[0]) as file:
        older[0].with_suffix("").write_bytes(file.read())
    current.rename(newest.with_name("000099.jsonl"))
    store.recover()
    assert len(history_in(tmp_path)) == 30


def test_a_stored_history_opens():
    folder = ROOT / "test/fixtures/output_1"
    assert [file.name for file in history_of(folder / "records.jsonl")] == [
        "000001.jsonl.zst",
        "000002.jsonl",
        "records.jsonl",
    ]
    assert [round(episode["start"]) for episode in history_in(folder)] == [0, 1, 2]


@pytest.mark.parametrize("damage", [lambda raw: raw[:-40], lambda raw: raw[:99] + raw[:98:-1]])
def test_a_damaged_part_is_refused(tmp_path, damage):
    stored = ROOT / "test/fixtures/output_1/records/000001.jsonl.zst"
    (tmp_path / stored.name).write_bytes(damage(stored.read_bytes()))
    with pytest.raises(InputError, match="is damaged"), open_part(tmp_path / stored.name):
        pass


def test_the_record_of_a_pruned_replay_says_that_it_is_gone(out, monkeypatch):
    monkeypatch.setattr(journal, "BLOCK_SIZE", 1500)
    before = records_in(out)
    (out / "records").mkdir()
    (out / "records.jsonl").rename(out / "records/000001.jsonl")
    (out / "records.jsonl").touch()
    Store(out, sum(file.stat().st_size for file in replays_in(out)[2:]) / 1e6 + 1e-6).prune()
    assert schemes_in(out) == ["gone", "gone", "file", "file"]
    assert history_in(out) == [
        episode | {"replay_uri": current_uri(episode["replay_uri"])} for episode in before
    ]
    with pytest.raises(InputError, match="was deleted, to keep"):
        log_path(history_in(out)[0]["replay_uri"])


def test_only_the_monitors_own_replays_count_and_are_deleted(out):
    replays = replays_in(out)
    limit = sum(file.stat().st_size for file in replays) / 1e6 + 1e-6
    shutil.copy(replays[0], out / "replays/keep_this.mcap")
    (out / "replays/20200101T000000Z-abcdef-00001.mcap").write_bytes(b"a look-alike" * 100_000)
    (out / "replays/20200101T000000Z-abcdef-00002.mcap").symlink_to(replays[-1])
    (out / "video.mp4").write_bytes(bytes(1_000_000))
    everything = replays_in(out)
    Store(out, limit).recover()
    Store(out, limit).prune()
    assert replays_in(out) == everything
    Store(out, 0).prune()
    assert set(everything) - set(replays_in(out)) == set(replays[:-1])


def test_inputs_open_files_and_other_robots_replays_are_not_deleted(out):
    replays = replays_in(out)
    Store(out, 0, robot_id="another").prune()
    assert replays_in(out) == replays
    with replays[1].open("ab") as being_written:
        assert try_lock(being_written)
        Store(out, 0, robot_id="leg", spare=[out / "replays/../replays" / replays[0].name]).prune()
    assert replays_in(out) == [replays[0], replays[1], replays[3]]


def test_a_replay_from_a_clock_that_is_not_set_yet_is_still_the_newest(out):
    store, replays = Store(out, 1), replays_in(out)
    store.prune()
    newest = shutil.copy(replays[0], out / "replays/19700101T000012Z-abcdef-00001.mcap")
    store.max_bytes = 0
    store.prune()
    assert replays_in(out) == [newest]


@pytest.mark.parametrize("kept", [0.6, 0.99])
def test_the_next_start_mends_what_a_kill_has_left(recorded, out, kept):
    rig, _ = recorded
    cut, empty, being_written, _ = replays_in(out)
    recorder = Recorder(offline_monitor(rig.setup("episodes.duration=30")), out / "long")
    for frame in leg_frames(rig, record(3)):
        recorder.step(frame)
        recorder.flush()
    recorder.finish()
    whole = replays_in(out / "long")[0].read_bytes()
    for file in (cut, being_written):
        file.write_bytes(whole[: int(kept * len(whole))])
    empty.write_bytes(b"")
    ticks, records = rig.replay(cut)["ticks"], (out / "records.jsonl").read_bytes()
    (out / "records.jsonl").write_bytes(records + records[:200] + bytes(50))
    (out / ".unfinished-0123abcd").mkdir()

    with being_written.open("ab") as file:
        assert try_lock(file)
        Store(out, 1).recover()
    assert (out / "records.jsonl").read_bytes() == records
    assert not empty.exists()
    assert not list(out.glob(".unfinished-*"))
    assert being_written.read_bytes() == whole[: int(kept * len(whole))]
    mended = rig.replay(cut)
    assert mended["ticks"] == ticks > 0
    assert "cut short" not in " ".join(mended["notes"])
    with AnyReader([cut]) as reader:
        topics = [connection.topic for connection, _, _ in reader.messages()]
    assert topics.count("/gap_monitor/frames") == ticks


@pytest.mark.parametrize("text", ["time,angle\n0,1\n", '{"prompt": "hello"}'])
def test_someone_elses_file_is_not_appended_to(recorded, tmp_path, text):
    (tmp_path / "records.jsonl").write_text(text)
    with pytest.raises(InputError, match="holds no records"):
        Recorder(offline_monitor(recorded[0].setup()), tmp_path)
    assert (tmp_path / "records.jsonl").read_text() == text
