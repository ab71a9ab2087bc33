"""What an output may replace, and what is left when writing fails or the writer is killed."""

import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from gap_monitor.utils.errors import InputError
from gap_monitor.utils.file_kinds import json_of_format, starting_with
from gap_monitor.utils.output import (
    OutputFile,
    OutputFolder,
    clear_leftovers,
    earlier_versions,
    workspace_in,
)

NOTE = starting_with("note", b"note")


def contents(folder):
    files = (path for path in folder.rglob("*") if path.is_file())
    return {str(path.relative_to(folder)): path.read_text() for path in files}


def claim_folder(path, **options):
    return OutputFolder.claim(path, "set", ["a", "b", "c"], NOTE.recognizes, **options)


def write_set(path, text, names="ab", **options):
    with claim_folder(path, **options).writing() as draft:
        for name in names:
            (draft / name).write_text(text)


def test_a_claim_writes_nothing(tmp_path):
    OutputFile.claim(tmp_path / "new" / "a", NOTE)
    claim_folder(tmp_path / "set")
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("old", ["note 1", ""], ids=["of its kind", "empty"])
def test_a_replaced_file_keeps_its_permissions(tmp_path, old):
    path = tmp_path / "a"
    path.write_text(old)
    path.chmod(0o600)
    OutputFile.claim(path, NOTE).write_text("note 2")
    assert contents(tmp_path) == {"a": "note 2"}
    assert path.stat().st_mode & 0o777 == 0o600


def test_another_kind_is_refused_even_if_it_appears_during_the_work(tmp_path):
    output = OutputFile.claim(tmp_path / "a", NOTE)
    (tmp_path / "a").write_text("thesis")
    with pytest.raises(InputError, match="is no note"):
        output.write_text("note")
    with pytest.raises(InputError, match="is no note"):
        OutputFile.claim(tmp_path / "a", NOTE)
    assert contents(tmp_path) == {"a": "thesis"}


@pytest.mark.parametrize("name", ["in/a", "symbolic", "hard"])
def test_an_input_is_refused_by_any_name(tmp_path, name):
    source = tmp_path / "in" / "a"
    source.parent.mkdir()
    source.write_text("note")
    (tmp_path / "symbolic").symlink_to(source)
    os.link(source, tmp_path / "hard")
    with pytest.raises(InputError, match="is an input"):
        OutputFile.claim(tmp_path / name, NOTE, [source])
    with pytest.raises(InputError, match="is an input"):
        OutputFile.claim(source, NOTE, [source.parent])


def test_what_cannot_be_written_is_found_by_the_claim(tmp_path):
    (tmp_path / "a").write_text("note")
    (tmp_path / "a").chmod(0o444)
    for path in (tmp_path / "a", tmp_path / "a" / "b", tmp_path / ("x" * 300)):
        with pytest.raises(InputError, match="cannot write"):
            OutputFile.claim(path, NOTE)


def test_a_symbolic_link_stays_one(tmp_path):
    (tmp_path / "latest").symlink_to("a")
    OutputFile.claim(tmp_path / "latest", NOTE).write_text("note")
    assert (tmp_path / "latest").is_symlink()
    assert (tmp_path / "a").read_text() == "note"


def test_a_pipe_and_standard_output_are_written_to(tmp_path, capfd):
    os.mkfifo(tmp_path / "pipe")
    with ThreadPoolExecutor() as pool:
        received = pool.submit((tmp_path / "pipe").read_text)
        OutputFile.claim(tmp_path / "pipe", NOTE).write_text("note")
    assert received.result() == "note"
    OutputFile.claim(Path("/dev/stdout"), NOTE).write_text("note")
    assert capfd.readouterr().out == "note"


def test_a_failed_write_leaves_the_old_file_and_nothing_else(tmp_path, monkeypatch):
    def fail(_descriptor):
        raise OSError(28, "No space left on device")

    output = OutputFile.claim(tmp_path / "a", NOTE, keep=1)
    output.write_text("note 1")
    monkeypatch.setattr("os.fsync", fail)
    with pytest.raises(InputError, match="No space left"):
        output.write_text("note 2")
    assert os.listdir(tmp_path) == ["a"]
    assert contents(tmp_path) == {"a": "note 1"}


def test_only_the_newest_earlier_versions_are_kept(tmp_path):
    output = OutputFile.claim(tmp_path / "a", NOTE, keep=2)
    kept = [output.write_text(f"note {number}") for number in (1, 2, 3, 3, 4)]
    assert [path and path.name for path in kept] == [None, "a.~1~", "a.~2~", None, "a.~3~"]
    assert output.set_aside().read_text() == "note 4"
    assert contents(tmp_path) == {"a.~3~": "note 3", "a.~4~": "note 4"}


@pytest.mark.parametrize(
    ("text", "is_recognized"),
    [
        ('{"format": "a.b", "cut', True),
        ('{"a": 1, "format": "a.b"}', True),
        ('{"about": {"format": "a.b"}}', False),
        ('{"format": "a.bc"}', False),
        ("The format is a.b", False),
    ],
)
def test_json_is_told_by_its_format(tmp_path, text, is_recognized):
    (tmp_path / "a").write_text(text)
    assert json_of_format("file", "a.b").recognizes(tmp_path / "a") == is_recognized


def test_a_set_replaces_all_its_members_and_nothing_else(tmp_path):
    (tmp_path / "mine").write_text("thesis")
    for number, names in enumerate(["a", "abc", "ab"]):
        write_set(tmp_path, f"note {number}", names)
    earlier = {f"earlier.~2~/{name}": "note 1" for name in "abc"}
    assert contents(tmp_path) == {"a": "note 2", "b": "note 2", "mine": "thesis", **earlier}


def test_a_set_refuses_a_foreign_member_and_an_input(tmp_path):
    write_set(tmp_path, "note")
    with pytest.raises(InputError, match="is an input"):
        claim_folder(tmp_path, inputs=[tmp_path / "b"])
    (tmp_path / "c").write_text("thesis")
    with pytest.raises(InputError, match="is not from a set"):
        claim_folder(tmp_path)


KILLED_WRITER = """
import os, sys
from pathlib import Path
from gap_monitor.utils.output import OutputFolder
moves, rename = iter(range(int(sys.argv[2]))), Path.rename
Path.rename = lambda *paths: os._exit(9) if next(moves, None) is None else rename(*paths)
with OutputFolder.claim(Path(sys.argv[1]), "set", "ab", bool).writing() as draft:
    for name in "ab":
        (draft / name).write_text("note 2")
"""


@pytest.mark.parametrize("moves", range(7))
def test_a_writer_that_dies_at_any_step_leaves_no_mix_and_loses_nothing(tmp_path, moves):
    write_set(tmp_path, "note 1")
    command = [sys.executable, "-c", KILLED_WRITER, tmp_path, str(moves)]
    assert subprocess.run(command, check=False).returncode == 9
    assert len({path.read_text() for path in tmp_path.glob("[ab]")}) <= 1
    clear_leftovers(tmp_path)
    assert not list(tmp_path.glob(".*"))
    old = dict.fromkeys("ab", "note 1")
    if moves:
        assert (tmp_path / "a").read_text() == (tmp_path / "b").read_text() == "note 2"
        assert [contents(path) for path in earlier_versions(tmp_path / "earlier")] == [old]
    else:
        assert contents(tmp_path) == old


def test_clearing_spares_a_live_writer_and_a_users_folder(tmp_path):
    for name in (".unfinished-thesis", ".unfinished-0123abcd"):
        (tmp_path / name).mkdir()
    with workspace_in(tmp_path) as live:
        clear_leftovers(tmp_path)
        assert set(os.listdir(tmp_path)) == {".unfinished-thesis", live.name}
