"""The demo's output folder, which is never one that a real robot's files are in."""

import json
import math
import os
import tempfile
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path

from gap_monitor.monitor.setup import Setup
from gap_monitor.recording.journal import stored_lines
from gap_monitor.recording.node_folder import OWNER_NAME, NodeFolder, belongs_to_a_robot
from gap_monitor.recording.open_alerts import OPEN_ALERTS_NAME
from gap_monitor.recording.records_file import RECORDS_NAME
from gap_monitor.recording.store import Store
from gap_monitor.recording.stored_baselines import BASELINE_NAME
from gap_monitor.utils.errors import InputError
from gap_monitor.utils.output import check_writable
from gap_monitor.utils.unit_names import namespace_of

#: A demo's robot is named as if it ran in this namespace, which tells its files from a real one's.
NAMESPACE = "stand_in"
#: The baseline that a demo learns beforehand, if its fault comes early.
DEMO_BASELINE_NAME = "baseline.json"


def output_folder(out: Path | None) -> Path:
    """``out``, or else a new folder. Raises ``InputError`` if the demo may not write there."""
    if out is None:
        return Path(tempfile.mkdtemp(prefix="gap_monitor_demo_"))
    check_writable(out)
    Store(out, math.inf).check()
    is_used = belongs_to_a_robot(out) or os.path.lexists(out / "replays")
    is_unclaimed = is_used and not (out / OWNER_NAME).exists()
    if is_unclaimed or any(namespace_of(unit) != NAMESPACE for unit in _units_in(out)):
        raise InputError(f"{out} holds files that are not from a demo; choose another folder")
    return out


def start_afresh(setup: Setup, out: Path) -> None:
    """Mark ``out`` as the stand-in's, and drop the alerts that an earlier demo left open there."""
    with closing(NodeFolder(setup, out, relearn=True)) as folder:
        (folder.state_path / OPEN_ALERTS_NAME).unlink(missing_ok=True)


def _units_in(folder: Path) -> Iterator[str]:
    """The unit of each file and record that a demo might change; empty where there is none."""
    for path in map(folder.joinpath, (OWNER_NAME, BASELINE_NAME, DEMO_BASELINE_NAME)):
        if path.exists():
            try:
                content = json.loads(path.read_bytes())
                yield str(content.get("unit") or content["robot_id"])
            except (ValueError, RecursionError, AttributeError, KeyError):
                yield ""
    for record in stored_lines(folder / RECORDS_NAME):
        yield str(record.get("robot_id"))
