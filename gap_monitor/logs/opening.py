"""Telling what kind of log each path is."""

import os
from collections.abc import Iterable
from pathlib import Path
from urllib.parse import urlparse
from urllib.request import url2pathname

from gap_monitor.config.schema import Config
from gap_monitor.errors import InputError
from gap_monitor.files import missing
from gap_monitor.logs.bag import BagLog, description_in
from gap_monitor.logs.base import Log
from gap_monitor.logs.csv_log import CsvLog, file_patterns, files_like
from gap_monitor.logs.lerobot import LeRobotLog, dataset_root
from gap_monitor.logs.replay_file import ReplayLog, ReplayPart
from gap_monitor.logs.storage import in_order, storage_files
from gap_monitor.streams.frame import Layout


def open_logs(given: Iterable[str | Path], config: Config, layout: Layout) -> list[Log]:
    """One log for each recording. Consecutive replay files of a run are one recording."""
    found: list[Log | list[ReplayPart]] = []
    for path in map(log_path, given):
        if dataset_root(path):
            found.append(LeRobotLog(path, config, layout))
            continue
        files = storage_files(path)
        parts = [part for part in map(ReplayPart.of, files) if part]
        for part in parts:
            if found and isinstance(found[-1], list) and part.follows(found[-1][-1]):
                found[-1].append(part)
            else:
                found.append([part])
        if files and not parts:
            found.append(BagLog(path, config, layout))
        elif not files:
            known = [log.path for log in found if isinstance(log, CsvLog) and log.path.is_dir()]
            tables = [table for table in _tables(path, config) if table not in known]
            found += [CsvLog(table, config, layout) for table in tables]
    return [ReplayLog(log, config, layout) if isinstance(log, list) else log for log in found]


def recorded_description(given: Iterable[str | Path], topic: str) -> str:
    """The model that the first of the logs to have one holds."""
    for path in map(log_path, given):
        part = next(filter(None, map(ReplayPart.of, storage_files(path))), None)
        attached = part.attachment("model", []).decode(errors="replace") if part else None
        if text := attached if part else description_in(path, topic):
            return text
    raise InputError(f"the log has no {topic}; give the model with --set model.path=FILE")


def log_path(given: str | Path) -> Path:
    name = str(given)
    path = Path(url2pathname(urlparse(name).path) if name.startswith("file://") else name)
    if not os.path.exists(path):
        raise missing("log", path)
    if path.name == "metadata.yaml":
        return path.parent
    return path / "replays" if (path / "replays").is_dir() else path


def _tables(path: Path, config: Config) -> list[Path]:
    """The CSV recordings at a path: files, or folders if the config names files."""
    if patterns := file_patterns(config.csv):
        folder = path if path.is_dir() else path.parent
        if files_like(patterns[0], folder):
            return [folder]
        inner = [own for own in folder.iterdir() if own.is_dir() and files_like(patterns[0], own)]
        return in_order(inner) if inner and path.is_dir() else [folder]
    if not path.is_dir():
        return [path]
    tables = in_order([file for file in path.iterdir() if file.suffix.lower() in (".csv", ".tsv")])
    if not tables:
        bags = [own.name for own in path.iterdir() if own.is_dir() and storage_files(own)]
        hint = f". Give the bags in it: {', '.join(sorted(bags)[:20])}" if bags else ""
        raise InputError(f"{path} holds no .mcap, .db3, .bag or .csv file{hint}")
    return tables


def open_log(path: str | Path, config: Config, layout: Layout) -> Log:
    """For a command that works on one recording."""
    logs = open_logs([path], config, layout)
    if len(logs) > 1:
        raise InputError(f"{path} holds {len(logs)} recordings; give one of them")
    return logs[0]
