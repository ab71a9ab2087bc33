"""The calibration file that ``fit`` writes, as the twins and the records need it."""

from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from gap_monitor.config.schema import Config
from gap_monitor.signals.layout import Layout
from gap_monitor.twin.learned import Learned
from gap_monitor.utils.errors import InputError
from gap_monitor.utils.files import digest, read_stored
from gap_monitor.utils.jit import Floats

FORMAT = "gap_monitor.calibration"
VERSION = 1
FILE = "calibration.json"
MAX_BYTES = 16 << 20


class Estimate(NamedTuple):
    before: float
    value: float
    low: float
    high: float
    identifiable: bool


class Calibration(NamedTuple):
    hash: str
    estimates: dict[str, Estimate]
    learned: Learned | None
    note: str = ""

    def cited(self) -> dict[str, Any]:
        changed = {
            name: own.value for name, own in self.estimates.items() if own.value != own.before
        }
        return {"hash": self.hash, "values": changed}


def load_calibration(path: Path, config: Config, layout: Layout) -> Calibration:
    """``path`` is the file, or the fit's folder."""
    path = path / FILE if path.is_dir() else path
    try:
        saved = read_stored("calibration", path, FORMAT, VERSION, MAX_BYTES)
        estimates = {str(own["name"]): _estimate(own) for own in saved["parameters"]}
        learned, note, own = None, "", saved["residual"]
        if own and (own["horizon"] != config.horizon or set(own["channels"]) - set(layout.state)):
            note = f"the residual in {path} is for another horizon or other signals, so is not used"
        elif own:
            size = len(own["channels"])
            learned = Learned(
                layout.columns("state", own["channels"]),
                _finite(own["weights"]).reshape(Learned.TERMS * size + 1, size),
                _finite(own["reach"]).reshape(2, Learned.TERMS * size),
            )
    except (ValueError, TypeError, KeyError, AttributeError, RecursionError, OverflowError):
        raise InputError(f"{path} is not a calibration that gap-monitor fit wrote") from None
    return Calibration(digest(saved), estimates, learned, note)


def _estimate(saved: dict[str, Any]) -> Estimate:
    before, value, low, high = _finite([saved[key] for key in Estimate._fields[:4]]).tolist()
    return Estimate(before, value, low, high, bool(saved["identifiable"]))


def _finite(values: Any) -> Floats:
    array = np.array(values, float)
    if not (np.abs(array) < 1e30).all():
        raise ValueError
    return array
