"""The node's recorder on a disk that is slow, hangs or fails."""

import errno
import os
import shutil
import sys
import threading
import time
from contextlib import closing

import pytest

from gap_monitor import InputError
from gap_monitor.monitor.builder import offline_monitor
from gap_monitor.recording import disk_queue, record_queue
from gap_monitor.recording.disk_queue import DiskQueue, ThreadedDiskQueue
from gap_monitor.recording.live_recorder import LiveRecorder
from gap_monitor.recording.node_folder import NodeFolder
from gap_monitor.recording.opening import open_logs
from rigs.leg import comparable, record, records_in
from rigs.operating import leg_frames

pytestmark = pytest.mark.usefixtures("undiagnosed")


class Node:
    """A recorder with its writer thread, whose clock is the frames' time."""

    def __init__(self, rig, folder):
        self.rig, self.seconds = rig, 0.0
        self.disk = ThreadedDiskQueue(folder.path, lambda: self.seconds)
        self.recorder = LiveRecorder(offline_monitor(folder.setup), folder, self.disk)
        self.alerts, self.published = [], []
        self._hang = None

    def run(self, rows, actions):
        """Calls ``actions[second]``. A disk that does not hang keeps up with each frame."""
        for frame in leg_frames(self.rig, rows):
            self.seconds = frame.time / 1e9
            actions.get(self.seconds, lambda: None)()
            tick = self.recorder.step(frame)
            self.alerts += tick.alerts
            self.published += [(self.seconds, episode) for episode in tick.records]
            self.recorder.flush()
            if not self._hang:
                self.wait_for_disk()
        self.published += [(self.seconds, episode) for episode in self.recorder.finish()]

    def hang(self):
        self._hang = threading.Event()
        self.disk.submit(self._hang.wait)

    def release(self):
        if self._hang:
            self._hang.set()
        self._hang = None

    def recover(self):
        self.release()
        self.wait_for_disk()

    def wait_for_disk(self):
        while self.disk._waiting:
            time.sleep(0.0002)


@pytest.fixture
def node(rig):
    rig.configure(episodes={"duration": 1}, detector={"learning_time": 3})
    with closing(NodeFolder(rig.setup(), rig.folder / "out")) as folder:
        node = Node(rig, folder)
        yield node
        node.release()


def test_no_step_touches_the_output_folder(node, rig, monkeypatch):
    touched, is_watching, thread = [], False, threading.get_ident()

    def note(name, arguments):
        is_ours = str(rig.folder / "out") in repr(arguments) or name in ("fsync", "fcntl.flock")
        if is_watching and is_ours and threading.get_ident() == thread:
            touched.append(name)

    def noting(name, function):
        return lambda *arguments, **named: note(name, arguments) or function(*arguments, **named)

    for name in ("stat", "lstat", "fsync", "statvfs"):
        monkeypatch.setattr(os, name, noting(name, getattr(os, name)))
    sys.addaudithook(lambda name, arguments: is_watching and note(name, arguments))
    monitor, saves = node.recorder.monitor, []
    is_watching = True
    try:
        node.run(record(6, push=(4.5, 9, 0.5)), {5.5: lambda: saves.append(node.recorder.save())})
    finally:
        is_watching = False
    assert touched == []
    written = {path.name for path in (rig.folder / "out").iterdir()}
    assert {"records.jsonl", "replays", "learned.json", "open_alerts.json", "saved"} <= written
    assert saves[0].result().is_file()
    assert rig.replay(rig.folder / "out")["alerts"] == [a.to_json() for a in monitor.alerts.open]


def test_a_record_is_published_once_it_is_on_the_disk(node, rig):
    def expect_only_the_first():
        assert len(node.published) == len(records_in(rig.folder / "out")) == 1

    node.run(record(4), {1.5: node.hang, 3.4: expect_only_the_first, 3.5: node.recover})
    assert [round(seconds, 1) for seconds, _ in node.published[1:3]] == [3.5, 3.5]
    assert node.alerts == []
    stored = rig.replay(rig.folder / "out")
    assert stored["ticks"] == 200
    episodes = records_in(rig.folder / "out")
    assert comparable(stored) == comparable(stored | {"episodes": episodes})


@pytest.mark.slow
def test_a_hung_disk_is_an_alert_holds_bounded_memory_and_loses_no_record(node, rig, monkeypatch):
    monkeypatch.setattr(disk_queue, "MAX_BACKLOG", 5.0)
    queued, saves = [], []
    actions = {
        1.5: node.hang,
        2.0: lambda: saves.append(node.recorder.save()),
        7.5: lambda: queued.append((len(node.disk._waiting), node.disk._backlog()[1])),
        8.0: lambda: saves.append(node.recorder.save()),
        12.0: lambda: queued.append((len(node.disk._waiting), node.disk._backlog()[1])),
        12.5: node.recover,
    }
    node.run(record(17), actions)
    raised, cleared = node.alerts
    assert (raised.cause, round(raised.start, 1), round(cleared.end, 1)) == ("disk", 5.5, 15.5)
    assert queued[0] == queued[1]
    for saving in saves:
        with pytest.raises(InputError, match="not saved"):
            saving.result(0)
    assert sum(seconds < 12 for seconds, _ in node.published) == 11
    out = rig.folder / "out"
    assert records_in(out) == [episode.to_json() for _, episode in node.published]
    assert rig.setup().with_baseline(out / "learned.json").baseline
    setup = rig.setup()
    before, after = open_logs([out], setup.config, setup.robot.layout)
    times = [frame.time for frame in before.frames()]
    assert times == list(range(0, times[-1] + 1, 20_000_000))
    assert next(after.frames()).time > 12.5e9


def test_a_node_ends_although_its_disk_hangs(node, monkeypatch):
    monkeypatch.setattr(disk_queue, "CLOSE_TIMEOUT", 0.01)
    monkeypatch.setattr(record_queue, "MAX_UNSAVED", 1)
    node.run(record(2.5), {0.5: node.hang})
    assert len(node.published) == 3
    assert "does not keep up" in node.recorder.error
    assert "2 records were published but are not saved" in node.recorder.error


def test_a_pause_of_the_process_is_not_blamed_on_the_disk(node):
    node.hang()
    node.seconds = 60
    node.recorder.flush()
    assert node.recorder.error == ""


def test_a_bug_in_a_write_is_raised_in_the_node(node):
    node.disk.submit(lambda: 1 / 0)
    node.wait_for_disk()
    with pytest.raises(ZeroDivisionError):
        node.recorder.flush()


def test_only_the_newest_of_the_failed_writes_of_a_file_is_repeated(tmp_path):
    disk, file = DiskQueue(tmp_path), tmp_path / "missing/file"
    for text in "ab":
        disk.keep_trying("file", lambda text=text: file.write_text(text))
    assert "No such file" in disk.error
    file.parent.mkdir()
    disk.retry()
    assert (disk.error, file.read_text()) == ("", "b")


def test_a_record_whose_write_failed_halfway_is_stored_once(node, rig, monkeypatch):
    def fail(_descriptor):
        raise OSError(errno.EIO, "Input/output error")

    sync = os.fsync
    actions = {
        0.5: lambda: monkeypatch.setattr(os, "fsync", fail),
        2.5: lambda: monkeypatch.setattr(os, "fsync", sync),
    }
    node.run(record(3.5), actions)
    assert node.alerts[0].cause == "disk"
    assert [round(episode["start"]) for episode in records_in(rig.folder / "out")] == [0, 1, 2, 3]


def test_replays_leave_the_last_free_space_to_the_records(node, rig, monkeypatch):
    usage = shutil.disk_usage(rig.folder)._replace(total=64e9, free=100e6)
    monkeypatch.setattr(shutil, "disk_usage", lambda _: usage)
    node.run(record(2), {})
    assert "no space" in node.alerts[0].message
    assert list(rig.folder.glob("out/replays/*")) == []
    assert [episode["replay_uri"] for episode in records_in(rig.folder / "out")] == ["", ""]
