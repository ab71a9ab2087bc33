"""What the node keeps in its output folder for the next start."""

import os
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path

from gap_monitor.episodes.accepted import load_accepted, save_accepted
from gap_monitor.errors import InputError
from gap_monitor.monitor import Monitor
from gap_monitor.setting_up import Setup
from gap_monitor.streams.requests import ACCEPT, request

LEARNED, ACCEPTED = "learned.json", "accepted.json"


def resume(setup: Setup, folder: Path) -> tuple[Setup, str]:
    """With no baseline given, take what the last run learned. Also returns what to tell of that."""
    path = folder / LEARNED
    if setup.healthy or not os.path.isfile(path):
        return setup, ""
    try:
        setup = replace(setup.with_baseline(path), is_resumed=True)
    except InputError as error:
        with suppress(OSError):
            path.replace(path.with_name(f"learned-{path.stat().st_mtime:.0f}.json"))
        return setup, f"learning afresh, and setting the old file aside: {error}"
    return setup, f"going on from the baseline that was learned before, in {path}"


class Keeper:
    """Saves acceptances, and what is learned."""

    def __init__(self, setup: Setup, monitor: Monitor, folder: Path) -> None:
        self._setup, self._monitor, self._folder = setup, monitor, folder
        stored = load_accepted(folder / ACCEPTED)
        self._unsaved: dict[str, Callable[[], None]] = {}
        #: For the first frame.
        self.requests = [request(ACCEPT, stored)] if stored else []
        self._accepted, self._healthy = monitor.verdicts.accepted, monitor.detector.healthy
        self._learned = monitor.sensing and monitor.sensing.learned

    def update(self, *, retry: bool = False) -> None:
        """Write what has changed, and with ``retry`` what failed before. Raises ``InputError``."""
        monitor, folder = self._monitor, self._folder
        due = dict(self._unsaved) if retry else {}
        if monitor.verdicts.accepted != self._accepted:
            self._accepted = monitor.verdicts.accepted
            due[ACCEPTED] = partial(save_accepted, folder / ACCEPTED, self._accepted)
        healthy, learned = monitor.detector.healthy, monitor.sensing and monitor.sensing.learned
        if self._healthy and not healthy:  # The operator has asked to relearn.
            self._healthy, due[LEARNED] = None, self._forget
        if healthy and (healthy is not self._healthy or learned is not self._learned):
            self._healthy, self._learned = healthy, learned
            sensors = {**self._setup.sensors, **(learned or {})}
            known = replace(self._setup, healthy=healthy, sensors=sensors)
            due[LEARNED] = partial(known.save_baseline, folder / LEARNED)
        self._unsaved |= due
        for name, write in due.items():
            write()
            del self._unsaved[name]

    def _forget(self) -> None:
        with suppress(OSError):
            (self._folder / LEARNED).unlink()
