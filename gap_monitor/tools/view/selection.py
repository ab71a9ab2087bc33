"""Which of a folder's replays are shown: those of one run, from about its first alert."""

from pathlib import Path
from typing import NamedTuple

from gap_monitor.recording.replay_folder import has_alerts
from gap_monitor.recording.replay_log import ReplayPart
from gap_monitor.utils.errors import InputError, unknown
from gap_monitor.utils.files import missing_path_error

#: Of a longer run, only this many replays are shown. That is over half an hour of usual episodes.
MAX_REPLAYS = 100
#: The most other runs that a note names.
_MAX_NAMED = 5


class Selection(NamedTuple):
    run_id: str
    parts: list[ReplayPart]
    notes: list[str]


def select(path: Path, run_id: str | None) -> Selection:
    """``path`` is a replay or a folder. By default, take the newest run that has an alert."""
    runs: dict[str, list[ReplayPart]] = {}
    for part in _parts_at(path):
        name = part.about.get("id", part.path.stem)
        run, _, number = name.rpartition("-")
        runs.setdefault(run if "-" in run and number.isdecimal() else name, []).append(part)
    if run_id is None:
        alerted = (run for run in reversed(runs) if any(has_alerts(p.path) for p in runs[run]))
        run_id = next(alerted, list(runs)[-1])
    if run_id not in runs:
        raise InputError(f"--run: {unknown('run', run_id, runs)}")
    notes = []
    if others := [run for run in reversed(runs) if run != run_id]:
        named = ", ".join(others[:_MAX_NAMED]) + (", ..." if others[_MAX_NAMED:] else "")
        notes.append(f"this is run {run_id}. --run chooses another: {named}")
    parts = runs[run_id]
    if len(parts) > MAX_REPLAYS:
        alerted_at = next((i for i, part in enumerate(parts) if has_alerts(part.path)), len(parts))
        first = max(0, min(alerted_at - 1, len(parts) - MAX_REPLAYS))
        notes.append(
            f"of {len(parts)} replays, {MAX_REPLAYS} are shown, from {parts[first].path.name}"
        )
        parts = parts[first : first + MAX_REPLAYS]
    return Selection(run_id, parts, notes)


def _parts_at(path: Path) -> list[ReplayPart]:
    if not path.exists():
        raise missing_path_error("replay", path)
    folder = path / "replays" if (path / "replays").is_dir() else path
    files = sorted(folder.glob("*.mcap")) if path.is_dir() else [path]
    parts = [part for part in map(ReplayPart.of, files) if part]
    if not parts:
        what = "holds no replay" if path.is_dir() else "is no replay"
        raise InputError(
            f"{path} {what} of gap_monitor. To make one from a log, use replay --out DIR"
        )
    return parts
