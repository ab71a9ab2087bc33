"""The ``view`` subcommand."""

from __future__ import annotations

import subprocess
import sys
import tempfile
from argparse import ArgumentParser, Namespace
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING

from gap_monitor.cli.printing import say
from gap_monitor.utils.errors import InputError
from gap_monitor.utils.file_kinds import starting_with

if TYPE_CHECKING:
    from gap_monitor.recording.replay_log import ReplayPart
    from gap_monitor.tools.view.figure import RobotFigure

PURPOSE = "Open a run in Rerun: the robot and its twin, the signals and the alerts"

_RECORDING = starting_with("Rerun recording", b"RRF")


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("path", metavar="DIR|REPLAY", help="an output folder, or one replay")
    parser.add_argument("-o", "--output", type=Path, metavar="FILE", help="only write this .rrd")
    parser.add_argument("--run", metavar="ID", help="default: the newest run that has an alert")
    parser.add_argument(
        "--config", type=Path, help="where the model is, if not where it was on the robot"
    )


def run(args: Namespace) -> None:
    from gap_monitor.recording.opening import log_path
    from gap_monitor.tools.view.selection import select
    from gap_monitor.tools.view.signals import read_signals
    from gap_monitor.utils.output import OutputFile

    run_id, parts, notes = select(log_path(args.path), args.run)
    with tempfile.TemporaryDirectory() as folder:
        path = args.output or Path(folder, "run.rrd")
        output = OutputFile.claim(path, _RECORDING, [part.path for part in parts])
        if not find_spec("rerun"):
            raise InputError('view needs Rerun. In the clone of gap_monitor: pip install ".[view]"')
        from gap_monitor.tools.view.recording import write_recording

        figure = _figure(args.config, parts[0], notes)
        signals = read_signals(parts, notes)
        with output.writing() as draft:
            write_recording(draft, f"{parts[0].about.get('unit', '')} {run_id}", signals, figure)
        for note in dict.fromkeys(notes):
            say(f"note: {note}")
        if args.output:
            say(f"Wrote {path}. To open it: rerun {path}")
        else:
            _open_viewer(path)


def _figure(config_path: Path | None, part: ReplayPart, notes: list[str]) -> RobotFigure | None:
    """None if the replay's model is not on this computer. A config that was given has to work."""
    from gap_monitor.monitor.setup import Setup
    from gap_monitor.tools.view.figure import RobotFigure, recorded_config

    description = part.attachment("model", notes).decode(errors="replace")
    if config_path:
        setup = Setup.load(config_path, describe=lambda _topic: description)
        return RobotFigure(setup.config, description)
    try:
        return RobotFigure(recorded_config(part), description)
    except InputError as error:
        notes.append(f"the robot is not drawn: {error}. Give its config with --config")
        return None


def _open_viewer(path: Path) -> None:
    """Returns once its window is closed. It listens on this computer only."""
    viewer = [sys.executable, "-I", "-m", "rerun_cli", "--bind", "127.0.0.1", "--new", str(path)]
    if subprocess.run(viewer, check=False).returncode:
        raise InputError("Rerun's viewer failed. With no screen, write a file with -o FILE.rrd")
