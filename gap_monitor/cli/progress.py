"""Progress bars on standard error, which appear once the work has taken more than a moment."""

import mmap
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from itertools import count
from typing import Any, TypeVar

import numpy as np
from tqdm import tqdm

from gap_monitor.checks.jobs import on_progress
from gap_monitor.io.logs.base import Log
from gap_monitor.tools.parallel import job
from gap_monitor.utils.errors import printable

_Item = TypeVar("_Item")
_BAR_STEPS = 1000
_WITH_TOTAL = "{desc} {percentage:3.0f}%|{bar}| {remaining} left"

#: For each log that shares a bar with others, the function that takes the share of it that is read.
_SHARED: dict[Log, Callable[[float], None]] = {}


def with_progress(log: Log, items: Iterable[_Item]) -> Iterator[_Item]:
    """Show how much of a log has been read while ``items`` are taken."""
    is_unseen = log in _SHARED or job.in_worker
    with _bar(printable(log.path.name), _BAR_STEPS, disable=is_unseen) as bar:
        show, shown = _SHARED.get(log) or partial(_move, bar), 0.0
        for item in items:
            if log.progress - shown >= 1 / _BAR_STEPS:
                show(shown := log.progress)
            yield item


@contextmanager
def one_bar_for(logs: Sequence[Log]) -> Iterator[Callable[[], object]]:
    """Have several logs share a bar. Yields the function to call after each of them, in order.

    Forked processes move the bar too, since the shares are in memory that they have in common.
    """
    if len(logs) < 2:
        yield lambda: None
        return
    shares, finished = np.frombuffer(mmap.mmap(-1, 8 * len(logs))), count()
    with _bar(f"{len(logs)} logs", _BAR_STEPS) as bar:

        def show(index: int, share: float) -> None:
            shares[index] = share
            _move(bar, float(shares.mean()))

        _SHARED.update({log: partial(show, index) for index, log in enumerate(logs)})
        try:
            yield lambda: show(next(finished), 1.0)
        finally:
            _SHARED.clear()


@contextmanager
def busy_with(title: str) -> Iterator[None]:
    """Show that work of unknown length goes on, at each of its ``note_progress`` calls."""
    with _bar(title, None) as bar:
        token = on_progress.set(bar.update)
        try:
            yield
        finally:
            on_progress.reset(token)


def _move(bar: Any, share: float) -> None:
    bar.update(int(_BAR_STEPS * share) - bar.n)


def _bar(title: str, total: int | None, *, disable: bool = False) -> Any:
    terminal = sys.stderr.isatty()
    return tqdm(
        total=total,
        desc=title,
        bar_format=_WITH_TOTAL if total else "{desc}: {n} steps in {elapsed}",
        delay=1 if terminal else 3,
        mininterval=0.2 if terminal else 3,
        miniters=1,
        leave=False,
        disable=disable,
    )
