"""Saving what the node's next start needs: its baseline, acceptances and open alerts."""

import os
from dataclasses import replace
from functools import partial

from gap_monitor.checks.dynamics.check import DynamicsCheck
from gap_monitor.checks.perception.check import PerceptionCheck
from gap_monitor.monitor.monitor import Monitor, Tick
from gap_monitor.monitor.setup import Setup
from gap_monitor.recording.accepted import ACCEPTED_NAME, save_accepted
from gap_monitor.recording.disk_queue import DiskQueue
from gap_monitor.recording.node_folder import NodeFolder
from gap_monitor.recording.open_alerts import OPEN_ALERTS_NAME, save_open_alerts
from gap_monitor.recording.stored_baselines import BASELINE_NAME, StoredBaselines
from gap_monitor.signals.requests import OpenAlert, Relearn
from gap_monitor.signals.time import SECOND

#: ns. Open alerts in which only sizes and texts have changed are saved at most this often, to spare
#: the robot's flash memory. Any other change is saved at once.
ESTIMATE_PERIOD = 10 * SECOND


class Persistence:
    """Has ``disk`` write each of those files whenever its content has changed."""

    def __init__(self, folder: NodeFolder, monitor: Monitor, disk: DiskQueue) -> None:
        self._folder, self._monitor, self._disk = folder, monitor, disk
        self._baseline = _BaselineSaver(folder, monitor, disk)
        self._accepted = monitor.alerting.accepted
        self._saved_alerts = folder.open_alerts
        self._alerts = folder.open_alerts
        self._alerts_saved_at = 0

    def update(self, tick: Tick) -> None:
        """Call this after each step of the monitor."""
        if tick.alerts:
            self._alerts = self._monitor.alerts.to_restore()
        is_due = tick.frame.time - self._alerts_saved_at >= ESTIMATE_PERIOD
        if is_due or (tick.alerts and _outline(self._alerts) != _outline(self._saved_alerts)):
            self._alerts_saved_at = tick.frame.time
            self._save_alerts()
        if (accepted := self._monitor.alerting.accepted) != self._accepted:
            self._accepted = accepted
            write = partial(save_accepted, self._folder.state_path / ACCEPTED_NAME, accepted)
            self._disk.keep_trying(ACCEPTED_NAME, write)
        self._baseline.update(tick)

    def finish(self) -> None:
        self._save_alerts()

    def how_to_undo_relearn(self) -> str:
        """What to tell an operator who has just asked to relearn. Empty if nothing is at stake."""
        return self._baseline.how_to_restore()

    def _save_alerts(self) -> None:
        if self._alerts != self._saved_alerts:
            self._saved_alerts = self._alerts
            write = partial(save_open_alerts, self._folder.alerts_path, self._alerts)
            self._disk.keep_trying(OPEN_ALERTS_NAME, write)


def _outline(alerts: tuple[OpenAlert, ...]) -> list[OpenAlert]:
    return [replace(alert, message="", estimate=None) for alert in alerts]


class _BaselineSaver:
    """Saves each new baseline. One that it does not improve on is set aside, and never replaced."""

    def __init__(self, folder: NodeFolder, monitor: Monitor, disk: DiskQueue) -> None:
        self._setup, self._disk = folder.setup, disk
        self._dynamics = monitor.check(DynamicsCheck)
        self._perception = monitor.check(PerceptionCheck)
        self._files = StoredBaselines(folder.baseline_path)
        # What ``learned.json`` and the old baselines will be, once the queued writes have run.
        self._is_stored = os.path.isfile(self._files.current)
        # A link leads to a file of the user's, so it is set aside and not written through.
        self._may_replace = folder.setup.is_resumed and not os.path.islink(self._files.current)
        self._newest_old = max(self._files.old_numbers(), default=0)
        self._set_aside_as = 0
        # The baselines as of the last ``update``, to detect changes.
        self._baseline, self._sensors = self._dynamics.baseline, self._perception.baselines
        self._behavior_check, self._behavior = monitor.behavior, folder.setup.behavior

    def update(self, tick: Tick) -> None:
        if any(isinstance(request, Relearn) for request in tick.frame.requests):
            self._may_replace = False
            self._write(None)
        baseline, sensors = self._dynamics.baseline, self._perception.baselines
        behavior = self._behavior_check.state.baseline if self._behavior_check else self._behavior
        if baseline is self._baseline and sensors is self._sensors and behavior is self._behavior:
            return
        self._baseline, self._sensors, self._behavior = baseline, sensors, behavior
        if baseline or behavior:
            learned = replace(
                self._setup, baseline=baseline, sensor_baselines=sensors.entries, behavior=behavior
            )
            self._write(learned)

    def how_to_restore(self) -> str:
        setup = self._setup
        if setup.baseline_path and not setup.is_resumed:
            return f"To go back to {setup.baseline_path}, restart the node"
        number = self._newest_old + 1 if self._is_stored else self._newest_old
        if not number:
            return ""
        return (
            f"The last baseline is kept as {self._files.old_path(number)}. To go back to it, stop "
            f"the node and copy it to {self._files.current}"
        )

    def _write(self, learned: Setup | None) -> None:
        if self._is_stored and not self._may_replace:
            self._set_aside_as = self._newest_old = self._newest_old + 1
        self._is_stored = self._may_replace = learned is not None
        write = partial(self._files.write, self._set_aside_as, learned)
        self._disk.keep_trying(BASELINE_NAME, write)
