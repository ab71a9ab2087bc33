"""Telling what kind of log each path is."""

import os
from collections.abc import Iterable
from pathlib import Path
from urllib.parse import urlparse
from urllib.request import url2pathname

from gap_monitor.config.schema import Config
from gap_monitor.errors import InputError
from gap_monitor.files import missing
from gap_monitor.logs.bag import BagLog
from gap_monitor.logs.base import Log
from gap_monitor.logs.csv_log import CsvLog
from gap_monitor.logs.replay_file import ReplayLog, ReplayPart
from gap_monitor.logs.storage import in_order, storage_files
from gap_monitor.streams.frame import Layout


def open_logs(given: Iterable[str | Path], config: Config, layout: Layout) -> list[Log]:
    """One log for each recording. Consecutive replay files of a run are one recording."""
    found: list[Log | list[ReplayPart]] = []
    for name in map(str, given):
        path = Path(url2pathname(urlparse(name).path) if name.startswith("file://") else name)
        if not os.path.exists(path):
            raise missing("log", path)
        if (path / "replays").is_dir():
            path /= "replays"
        files = storage_files(path)
        parts = [part for part in map(ReplayPart.of, files) if part]
        for part in parts:
            if found and isinstance(found[-1], list) and part.follows(found[-1][-1]):
                found[-1].append(part)
            else:
                found.append([part])
        if parts:
            continue
        if files:
            found.append(BagLog(path, config, layout))
        elif path.is_dir():
            tables = in_order([file for file in path.iterdir() if file.suffix.lower() == ".csv"])
            if not tables:
                raise InputError(f"{path} holds no .mcap, .db3, .bag or .csv file")
            found += [CsvLog(table, config, layout) for table in tables]
        else:
            found.append(CsvLog(path, config, layout))
    return [ReplayLog(log, config, layout) if isinstance(log, list) else log for log in found]
