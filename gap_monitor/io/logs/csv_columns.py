"""The config's ``csv`` section, spelled out: which file and columns give each signal."""

from collections.abc import Iterator, Sequence
from fnmatch import fnmatch
from pathlib import Path
from typing import NamedTuple

from gap_monitor.config.logs import CsvConfig
from gap_monitor.io.messages.readings import Reading, check_signal, readings_of
from gap_monitor.signals.layout import GROUPS, Layout
from gap_monitor.utils.errors import InputError


class CsvReading(NamedTuple):
    group: str
    file_pattern: str | None  # None where a recording is one file.
    reading: Reading


def column_map(settings: CsvConfig, layout: Layout) -> list[CsvReading]:
    """Every reading that the config takes from tables.

    Raises ``InputError`` if a required state signal, or a command with no default, has no column.
    """
    readings = [each for group in GROUPS for each in _readings_of_group(settings, layout, group)]
    # Of two readings of the same signals, the later one counts.
    readings = list({(each.group, each.reading.columns): each for each in readings}.values())
    _check_complete(readings, layout, has_commands=bool(settings.command))
    _check_gyro(readings, layout)
    if len({each.file_pattern is None for each in readings}) > 1:
        raise InputError("csv: give a file for every column, or for none")
    return readings


def file_patterns(settings: CsvConfig | None) -> list[str]:
    """The name patterns of a recording's files; empty unless a recording is a folder."""
    if settings is None:
        return []
    columns = [column for group in GROUPS for column in settings.columns(group).values()]
    return list(dict.fromkeys(column.file for column in columns if column.file))


def files_like(pattern: str, folder: Path) -> list[Path]:
    """The files in ``folder`` whose names fit a shell pattern, in any letter case."""
    return sorted(file for file in folder.iterdir() if fnmatch(file.name.lower(), pattern.lower()))


def _readings_of_group(settings: CsvConfig, layout: Layout, group: str) -> Iterator[CsvReading]:
    """The CSV readings of one group of signals.

    Entries with ``{joint}`` come first, so that an entry that names one joint overrides them.
    """
    joints = layout.observation if group == "observation" else settings.joints
    joints = joints or tuple(layout.main_signals(group))
    columns = settings.columns(group)
    for name in sorted(columns, key=lambda name: "{" not in name):
        check_signal(name, columns[name], layout, group, f"csv.{group}", joints)
        for reading in readings_of({name: columns[name]}, joints, layout, group):
            yield CsvReading(group, columns[name].file, reading)


def needed_signals(layout: Layout) -> list[tuple[str, str]]:
    """The group and name of each signal without which a log cannot be judged."""
    needed = [("state", name) for name in layout.required]
    return needed + [("command", name) for name in layout.command if name not in layout.defaults]


def _check_complete(readings: Sequence[CsvReading], layout: Layout, *, has_commands: bool) -> None:
    mapped = {(each.group, column) for each in readings for column in each.reading.columns}
    for group, signal in needed_signals(layout):
        is_needed = has_commands or group != "command"
        if is_needed and (group, layout.index[group][signal]) not in mapped:
            raise InputError(f"csv.{group} has no column for {signal}")


def _check_gyro(readings: Sequence[CsvReading], layout: Layout) -> None:
    """Refuse an orientation from gravity whose yaw cannot be integrated."""
    gyro = "base/angular_velocity"
    mapped = {col for each in readings if each.group == "state" for col in each.reading.columns}
    has_gyro = layout.index["state"].get(f"{gyro}_z") in mapped and gyro not in layout.world
    for group, _, reading in readings:
        if reading.is_gravity and (group, reading.name) != ("state", "base/orientation"):
            raise InputError(f"csv.{group}: order: gravity is only for the base's orientation")
        if reading.is_gravity and not has_gyro:
            raise InputError(f"csv.state: gravity has no yaw, so needs {gyro} along the body")
