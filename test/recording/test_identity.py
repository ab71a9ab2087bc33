"""A log is the same log under any name, and a unit is told by its name and namespace."""

import shutil

import pytest

from gap_monitor.recording.identity import distinct_logs, log_id
from gap_monitor.recording.opening import open_logs
from gap_monitor.utils.unit_names import folder_name, may_be_same_unit, unit_name
from rigs.bags import leg_messages, write_bag
from rigs.leg import CONFIG, record


def opened(rig, *names):
    setup = rig.setup()
    return open_logs([rig.folder / name for name in names], setup.config, setup.robot.layout)


def test_a_copy_of_a_bag_and_a_part_of_one_are_repeats(rig):
    (rig.folder / "split").mkdir()
    for seed, name in enumerate(["split/0.bag", "split/1.bag", "other.bag"]):
        write_bag(rig.folder / name, leg_messages(record(0.1, seed=seed)))
    shutil.copytree(rig.folder / "split", rig.folder / "copy")
    part, whole, other, copy = opened(rig, "split/1.bag", "split", "other.bag", "copy")
    distinct, repeats = distinct_logs([part, whole, other, copy])
    assert distinct == [whole, other]
    assert repeats == [(part, whole), (copy, whole)]
    assert distinct_logs([other, copy], known=[whole])[0] == [other]


def test_a_folder_of_tables_is_told_by_the_files_that_the_config_reads(rig):
    columns = {
        group: {key: {"file": "*.txt", "column": column} for key, column in entries.items()}
        for group, entries in CONFIG["csv"].items()
    }
    rig.configure(csv=columns)
    for name, seed in (("a", 0), ("b", 0), ("c", 1)):
        (rig.folder / name).mkdir()
        rig.log(record(0.1, seed=seed), f"{name}/{name}.txt")
    (rig.folder / "b/notes.csv").write_text("belt,loose\n")
    first, second, third = map(log_id, opened(rig, "a", "b", "c"))
    assert first == second != third


@pytest.mark.parametrize(
    ("first", "second", "may_be_same"),
    [
        (("go1", "/"), ("go1", ""), True),
        (("go1", "/"), ("go1", "/left"), True),
        (("go1", "/right"), ("go1", "/left"), False),
        (("go1", "/left"), ("go2", "/left"), False),
    ],
)
def test_units_differ_by_name_or_by_namespace(first, second, may_be_same):
    assert may_be_same_unit(unit_name(*first), unit_name(*second)) == may_be_same


def test_different_units_have_different_folders():
    units = ["go1", "Go1", "go1@/a", "go1__a", "../go1", "x" * 70, "x" * 71]
    folders = set(map(folder_name, units))
    assert len(folders) == len(units)
    assert not any("/" in name or "." in name for name in folders)
