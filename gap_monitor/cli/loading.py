"""Loading the config and the logs that a command line names, and telling the user of any notes."""

import sys
from argparse import Namespace
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import redirect_stdout
from functools import partial
from pathlib import Path
from weakref import WeakKeyDictionary

from gap_monitor.cli.printing import say
from gap_monitor.cli.progress import with_progress
from gap_monitor.io.logs.base import Log
from gap_monitor.monitor.setup import Setup, no_description
from gap_monitor.recording.identity import distinct_logs, log_files
from gap_monitor.recording.opening import open_logs, recorded_description
from gap_monitor.signals.frame import Frame
from gap_monitor.tools.parallel import job

#: The notes of each log that the user has been told.
_SAID: WeakKeyDictionary[Log, set[str]] = WeakKeyDictionary()


def load_setup(
    args: Namespace, baseline: Path | None = None, describe: Callable[[str], str] = no_description
) -> Setup:
    """Load the ``Setup`` that the command line names, and print the robot's warnings.

    If the config takes its model from a topic, ``describe`` is called with the topic's name and
    returns the model's text.
    """
    with redirect_stdout(sys.stderr):  # A user's policy may print.
        setup = Setup.load(
            args.config, args.set, baseline, allow_code=args.allow_code, describe=describe
        )
    for note in setup.robot.notes:
        say(f"warning: {note}")
    if other := setup.other_unit:
        say(f"warning: {baseline} was learned on {other}, but this unit is {setup.config.name}")
    elif baseline and not setup.baseline_unit:
        say(f"note: {baseline} is from an earlier release, so its unit and meshes are not checked")
    return setup


def load_with_logs(
    args: Namespace, paths: Sequence[str], baseline: Path | None = None
) -> tuple[Setup, list[Log]]:
    """The setup, whose model may come from the logs, and one log for each recording."""
    setup = load_setup(args, baseline, partial(recorded_description, paths))
    return setup, open_logs(paths, setup.config, setup.robot.layout)


def input_files(setup: Setup, logs: Iterable[Log] = ()) -> list[Path]:
    """All that a command reads, for the claim of its output."""
    return [*setup.files(), *(file for log in logs for file in log_files(log))]


def without_repeats(logs: Sequence[Log], known: Iterable[Log] = ()) -> list[Log]:
    """The logs that repeat neither each other nor one of ``known``. Tells the user of the rest."""
    distinct, repeats = distinct_logs(logs, known)
    for note in dict.fromkeys(repeat.note() for repeat in repeats):
        say(f"note: {note}")
    return distinct


def read(log: Log) -> Iterator[Frame]:
    """The log's frames, under a progress bar. Outside a parallel worker, its notes follow."""
    try:
        yield from with_progress(log, log.frames())
    finally:  # What was left out may be why the command fails.
        if not job.in_worker:
            say_notes([log])


def say_notes(logs: Iterable[Log]) -> None:
    """Tell the user each note of these logs, once."""
    for log in logs:
        said = _SAID.setdefault(log, set())
        for note in log.notes:
            if note not in said:
                say(f"note: {note}")
                said.add(note)
