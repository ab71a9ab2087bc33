"""``--jobs`` and ``--scheduler``: what a cluster's workers are sent, and what they open themselves.

The config, the model and the baseline are sent. Logs, and the config's other files, are opened at
the same paths. Python code is never sent.
"""

import hashlib
import os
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
from gap_monitor.monitor.setup import Setup
from gap_monitor.policy.contract import Policy
from gap_monitor.recording.replay_log import ReplayLog
from gap_monitor.signals.layout import Layout
from gap_monitor.tools.parallel import Jobs, cores
from gap_monitor.tools.parallel.cluster import connected
from gap_monitor.utils.errors import InputError

#: Bytes from a file's start that, with its size, stand for its content.
SAMPLED = 1 << 16
#: By absolute path. None for what cannot be read.
Marks = dict[str, tuple[int, str] | None]


@contextmanager
def jobs_of(args: Namespace, setup: Setup) -> Iterator[Jobs]:
    if args.scheduler is None:
        yield args.jobs or cores()
        return
    reducer = partial(_reduced, setup.config, setup.robot.layout, args.allow_code)
    with connected(args.scheduler, args.jobs, reducer) as cluster:
        yield cluster


def _reduced(config: Config, layout: Layout, allow_code: bool, own: Any) -> Any:
    if isinstance(own, Log):
        source = own.parts if isinstance(own, ReplayLog) else own.path
        paths = [source] if isinstance(source, Path) else [part.path for part in source]
        return _log, (_marks(paths), type(own), source, config, layout)
    if isinstance(own, Setup):
        names = {field.name for field in fields(own)} - {"policy", "task", "world"}
        sent = {name: getattr(own, name) for name in names}
        named = _paths(own.config.model_dump(exclude={"model", "calibration"}))
        return _setup, (_marks(named), sent, allow_code, _hashes(own))
    return NotImplemented


def _log(marks: Marks, kind: type[Log], source: Any, config: Config, layout: Layout) -> Log:
    _check(marks)
    return kind(source, config, layout)


def _setup(marks: Marks, sent: dict[str, Any], allow_code: bool, hashes: dict[str, str]) -> Setup:
    _check(marks)
    config, robot = sent["config"], sent["robot"]
    setup = Setup(task=Task(config, robot.layout, allow_code=allow_code), **sent)
    if config.policy and not config.policy.external:
        setup = replace(setup, policy=Policy(config, robot.layout, allow_code=allow_code))
    if config.perception.sensors:
        from gap_monitor.checks.perception.watcher import World

        setup = replace(setup, world=World(config, robot))
    for name in (name for name, own in _hashes(setup).items() if own != hashes[name]):
        raise InputError(f"{name} differs from the one that the command was given")
    return setup


def _hashes(setup: Setup) -> dict[str, str]:
    return {
        "the policy": setup.policy.hash if setup.policy else "",
        "the code of a metric": setup.task.metric_hash,
    }


def _paths(tree: Any) -> Iterator[Path]:
    if isinstance(tree, Path):
        yield tree
    elif isinstance(tree, dict):
        file = str(tree.get("callable")).rpartition(":")[0]
        yield from _paths([*tree.values(), Path(file) if file.endswith(".py") else None])
    elif isinstance(tree, list | tuple):
        yield from (path for own in tree for path in _paths(own))


def _marks(paths: Iterable[Path]) -> Marks:
    """A folder stands for the files directly in it."""
    found = [own for path in paths for own in (path, *filter(Path.is_file, sorted(path.glob("*"))))]
    return {str(path.absolute()): _mark(path) for path in found}


def _mark(path: Path) -> tuple[int, str] | None:
    try:
        if not path.is_file():
            return (0, "") if path.is_dir() else None
        with path.open("rb") as file:
            return os.fstat(file.fileno()).st_size, hashlib.sha256(file.read(SAMPLED)).hexdigest()
    except OSError:
        return None


def _check(marks: Marks) -> None:
    for path, mark in marks.items():
        if (own := _mark(Path(path))) != mark:
            problem = "has other content" if own else "cannot be read"
            raise InputError(f"{path} {problem}. Every worker needs the same file at that path")
