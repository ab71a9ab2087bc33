"""What the node keeps in its output folder for the next start."""

from pathlib import Path

from gap_monitor.diagnosis.baseline import save_baseline
from gap_monitor.episodes.accepted import load_accepted, save_accepted
from gap_monitor.episodes.provenance import residual_settings
from gap_monitor.monitor import Monitor
from gap_monitor.streams.requests import ACCEPT, request


class Keeper:
    """Acceptances come back by themselves. What was learned is there to be given as a baseline."""

    def __init__(self, monitor: Monitor, folder: Path) -> None:
        self._monitor, self._folder = monitor, folder
        stored = load_accepted(folder / "accepted.json")
        #: For the first frame.
        self.requests = [request(ACCEPT, stored)] if stored else []
        self._accepted, self._healthy = monitor.verdicts.accepted, monitor.detector.healthy

    def update(self) -> None:
        """Write what has changed. Raises ``InputError``, once, if that fails."""
        monitor = self._monitor
        if monitor.verdicts.accepted != self._accepted:
            self._accepted = monitor.verdicts.accepted
            save_accepted(self._folder / "accepted.json", self._accepted)
        if (healthy := monitor.detector.healthy) and healthy is not self._healthy:
            self._healthy, settings = healthy, residual_settings(monitor.config, monitor.robot)
            save_baseline(self._folder / "learned.json", healthy, settings)
