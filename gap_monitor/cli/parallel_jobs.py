"""``--jobs`` and ``--scheduler``: what a cluster's workers are sent, and what they open themselves.

The config, the model and the baseline are sent. Logs, and the config's other files, are opened at
the same paths. The user's Python code is never sent.
"""

from argparse import Namespace
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import fields, replace
from functools import partial
from pathlib import Path
from typing import Any

from gap_monitor.config.schema import Config
from gap_monitor.episodes.task import Task
from gap_monitor.io.logs.base import Log
from gap_monitor.monitor.setup import Setup, paths_in
from gap_monitor.policy.contract import Policy
from gap_monitor.recording.identity import file_hash
from gap_monitor.recording.replay_log import ReplayLog
from gap_monitor.signals.layout import Layout
from gap_monitor.tools.parallel import Jobs, available_cores
from gap_monitor.tools.parallel.cluster import connect
from gap_monitor.utils.errors import InputError

#: The fields of a ``Setup`` that hold code or open files. A worker builds them itself.
_REBUILT_FIELDS = ("policy", "task", "perception")

#: Each file's hash, by its absolute path. A file that cannot be read has None.
Fingerprints = dict[str, str | None]


@contextmanager
def open_jobs(args: Namespace, setup: Setup) -> Iterator[Jobs]:
    """The number of local processes, or the connected cluster, that the options ask for."""
    if args.scheduler is None:
        yield args.jobs or available_cores()
        return
    reducer = partial(_reduce, setup.config, setup.robot.layout, args.allow_code)
    with connect(args.scheduler, args.jobs, reducer) as cluster:
        yield cluster


def _reduce(config: Config, layout: Layout, allow_code: bool, value: object) -> Any:
    """A pickle reducer: the function and arguments that rebuild a log or a setup on a worker."""
    if isinstance(value, Log):
        source = value.parts if isinstance(value, ReplayLog) else value.path
        paths = [source] if isinstance(source, Path) else [part.path for part in source]
        return _reopen_log, (_fingerprints(paths), type(value), source, config, layout)
    if isinstance(value, Setup):
        names = [field.name for field in fields(value) if field.name not in _REBUILT_FIELDS]
        unfinished = partial(Setup, **{name: getattr(value, name) for name in names})
        paths = list(paths_in(value.config.model_dump(exclude={"model", "calibration"})))
        return _rebuild_setup, (_fingerprints(paths), unfinished, allow_code, _code_hashes(value))
    return NotImplemented


def _reopen_log(
    fingerprints: Fingerprints, log_class: type[Log], source: Any, config: Config, layout: Layout
) -> Log:
    _check_files(fingerprints)
    return log_class(source, config, layout)


def _rebuild_setup(
    fingerprints: Fingerprints,
    unfinished: partial[Setup],
    allow_code: bool,
    client_hashes: dict[str, str],
) -> Setup:
    _check_files(fingerprints)
    config = unfinished.keywords["config"]
    robot = unfinished.keywords["robot"]
    setup = unfinished(task=Task(config, robot.layout, allow_code=allow_code))
    if config.policy and config.policy.runs_on_tick:
        setup = replace(setup, policy=Policy(config, robot.layout, allow_code=allow_code))
    if config.perception.sensors:
        from gap_monitor.checks.perception.references import PerceptionReferences

        setup = replace(setup, perception=PerceptionReferences(config, robot))
    for subject, worker_hash in _code_hashes(setup).items():
        if worker_hash != client_hashes[subject]:
            raise InputError(f"{subject} differs from the one that the command was given")
    return setup


def _code_hashes(setup: Setup) -> dict[str, str]:
    """The hashes of the policy and the metrics, keyed by the words that name them in an error."""
    return {
        "the policy": setup.policy.hash if setup.policy else "",
        "the code of a metric": setup.task.metric_hash,
    }


def _fingerprints(paths: Iterable[Path]) -> Fingerprints:
    """The fingerprint of each path and, for a folder, of each file directly in it."""
    fingerprints = {}
    for path in paths:
        for member in (path, *filter(Path.is_file, sorted(path.glob("*")))):
            fingerprints[str(member.absolute())] = _fingerprint(member)
    return fingerprints


def _fingerprint(path: Path) -> str | None:
    try:
        if not path.is_file():
            return "folder" if path.is_dir() else None
        return file_hash(path)
    except OSError:
        return None


def _check_files(client_fingerprints: Fingerprints) -> None:
    for path, expected in client_fingerprints.items():
        actual = _fingerprint(Path(path))
        if actual != expected:
            problem = "has other content" if actual else "cannot be read"
            raise InputError(f"{path} {problem}. Every worker needs the same file at that path")
