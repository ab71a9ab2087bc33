"""Long work: several logs on all cores, under one progress bar."""

import json
import subprocess
import sys
from types import SimpleNamespace

import pytest

from gap_monitor.checks.jobs import note_progress
from gap_monitor.cli import progress
from gap_monitor.tools.parallel import parallel_map
from rigs.leg import record


class FakeLog:
    path = SimpleNamespace(name="log")
    progress = 0.0

    def read(self):
        for tenth in range(1, 11):
            self.progress = tenth / 10
            yield tenth


def test_forked_readers_move_one_bar_by_the_share_of_all_logs(monkeypatch, tmp_path):
    def note(_bar, share):
        with (tmp_path / "shares").open("a") as file:
            print(share, file=file)

    monkeypatch.setattr(progress, "_move", note)
    logs = [FakeLog(), FakeLog()]
    with progress.one_bar_for(logs):
        parallel_map(lambda log: list(progress.with_progress(log, log.read())), logs, 2)
    shares = [float(line) for line in (tmp_path / "shares").read_text().split()]
    assert (len(shares), min(shares) <= 0.1, max(shares)) == (20, True, 1.0)


def test_work_of_unknown_length_counts_its_steps(monkeypatch):
    bars, make_bar = [], progress._bar
    monkeypatch.setattr(progress, "_bar", lambda *given: bars.append(make_bar(*given)) or bars[0])
    with progress.busy_with("fitting"):
        note_progress()
        note_progress()
    note_progress()
    assert bars[0].n == 2


@pytest.mark.slow
def test_a_baseline_is_the_same_on_all_cores_and_each_note_is_told_once(rig):
    logs = [rig.log(record(7, seed=seed), f"{seed}.csv") for seed in (1, 2)]
    with logs[1].open("a") as file:
        file.write("7.0,0.1")  # A last line that was cut off.
    outputs = []
    for jobs in (1, 2):
        words = "baseline", rig.config, *logs, "--allow-code", "--jobs", jobs, "-o", f"{jobs}.json"
        process = subprocess.run(
            [sys.executable, "-m", "gap_monitor", *map(str, words)],
            cwd=rig.folder,
            capture_output=True,
            text=True,
            check=True,
        )
        notes = [
            line for line in process.stderr.splitlines() if "note:" in line and "2.csv" in line
        ]
        outputs.append((json.loads((rig.folder / f"{jobs}.json").read_text()), len(notes)))
    assert outputs[0] == outputs[1]
    assert outputs[0][1] == 1
