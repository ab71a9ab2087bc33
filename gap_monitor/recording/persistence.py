"""What the node keeps in its output folder for the next start: its baseline and acceptances."""

import os
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path

from gap_monitor.checks.dynamics.check import DynamicsCheck
from gap_monitor.checks.perception.check import PerceptionCheck
from gap_monitor.monitor.monitor import Monitor
from gap_monitor.monitor.setup import Setup
from gap_monitor.recording.accepted import load_accepted, save_accepted
from gap_monitor.signals.requests import AcceptGaps, Request
from gap_monitor.utils.errors import InputError

BASELINE_NAME = "learned.json"
ACCEPTED_NAME = "accepted.json"


def resume(setup: Setup, folder: Path) -> tuple[Setup, str]:
    """Load the baseline that the last run saved in ``folder``, unless ``setup`` has one already.

    Returns the setup to use and a line for the log, which may be empty. A saved baseline that
    cannot be used is renamed, and the monitor learns afresh.
    """
    path = folder / BASELINE_NAME
    if setup.baseline or not os.path.isfile(path):
        return setup, ""
    try:
        setup = replace(setup.with_baseline(path), is_resumed=True)
    except InputError as error:
        with suppress(OSError):
            path.replace(path.with_name(f"learned-{path.stat().st_mtime:.0f}.json"))
        return setup, f"learning afresh, and setting the old file aside: {error}"
    return setup, f"going on from the baseline that was learned before, in {path}"


class Persistence:
    """Saves a monitor's acceptances and baselines whenever they have changed."""

    def __init__(self, setup: Setup, monitor: Monitor, folder: Path) -> None:
        self._setup, self._folder = setup, folder
        self._alerting = monitor.alerting
        self._dynamics = monitor.check(DynamicsCheck)
        self._perception = monitor.check(PerceptionCheck)
        stored = load_accepted(folder / ACCEPTED_NAME)
        #: Requests for the first frame. They restore the acceptances of earlier runs, and being in
        #: a frame, they reach the replay too.
        self.initial_requests: list[Request] = [AcceptGaps(stored)] if stored else []
        # The acceptances and baselines as of the last ``update``, to detect changes.
        self._accepted = self._alerting.accepted
        self._baseline, self._sensors = self._dynamics.baseline, self._perception.learned
        self._pending: dict[str, Callable[[], None]] = {}  # Writes, by the name of their file.

    def update(self, *, retry: bool = False) -> None:
        """Write the files whose content has changed. ``retry`` also repeats failed writes.

        Raises ``InputError`` if a write fails.
        """
        new_writes = self._new_writes()
        self._pending |= new_writes
        for name in list(self._pending if retry else new_writes):
            self._pending[name]()
            del self._pending[name]

    def _new_writes(self) -> dict[str, Callable[[], None]]:
        writes: dict[str, Callable[[], None]] = {}
        accepted = self._alerting.accepted
        if accepted != self._accepted:
            self._accepted = accepted
            writes[ACCEPTED_NAME] = partial(save_accepted, self._folder / ACCEPTED_NAME, accepted)
        baseline, sensors = self._dynamics.baseline, self._perception.learned
        if self._baseline and not baseline:  # The operator has asked to relearn.
            self._baseline, writes[BASELINE_NAME] = None, self._delete_baseline
        if baseline and (baseline is not self._baseline or sensors is not self._sensors):
            self._baseline, self._sensors = baseline, sensors
            all_sensors = {**self._setup.sensor_baselines, **sensors}
            learned = replace(self._setup, baseline=baseline, sensor_baselines=all_sensors)
            writes[BASELINE_NAME] = partial(learned.save_baseline, self._folder / BASELINE_NAME)
        return writes

    def _delete_baseline(self) -> None:
        with suppress(OSError):
            (self._folder / BASELINE_NAME).unlink()
