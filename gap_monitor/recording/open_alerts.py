"""``open_alerts.json``: the alerts that are open, so that a restart does not forget them."""

import json
import math
import os
from collections.abc import Iterable
from dataclasses import asdict, replace
from pathlib import Path

from pydantic import TypeAdapter

from gap_monitor.alerts.rules import CAUSE_LABELS
from gap_monitor.signals.requests import OpenAlert
from gap_monitor.utils.errors import MAX_MESSAGE, InputError, abridged
from gap_monitor.utils.file_kinds import json_of_format
from gap_monitor.utils.files import read_versioned_json
from gap_monitor.utils.output import OutputFile

OPEN_ALERTS_NAME = "open_alerts.json"
FORMAT = "gap_monitor.open_alerts"
VERSION = 1
MAX_BYTES = 1 << 20
#: An id is published in 32 bits, and later alerts count on from it.
_MAX_ID = 2**31
OPEN_ALERTS = json_of_format("file of open alerts", FORMAT)
_SCHEMA = TypeAdapter(tuple[OpenAlert, ...])


def load_open_alerts(path: Path) -> tuple[OpenAlert, ...]:
    """Read the alerts at ``path``; none if there is no file. Raises ``InputError`` on damage."""
    if not os.path.exists(path):
        return ()
    try:
        saved = read_versioned_json("file", path, FORMAT, VERSION, MAX_BYTES)
        alerts = _SCHEMA.validate_python(saved["alerts"])
        ids = {alert.id for alert in alerts if 0 < alert.id < _MAX_ID}
        "".join(alert.where for alert in alerts).encode()  # Raises on text that ROS cannot send.
        if len(ids) < len(alerts):
            raise ValueError("id")
    except (ValueError, KeyError, TypeError, RecursionError):
        raise InputError(f"{path} is damaged") from None
    return tuple(map(_publishable, alerts))


def save_open_alerts(path: Path, alerts: Iterable[OpenAlert]) -> None:
    entries = [asdict(_publishable(alert)) for alert in alerts]
    content = {"format": FORMAT, "version": VERSION, "alerts": entries}
    OutputFile(path, OPEN_ALERTS).write_text(json.dumps(content, indent=1))


def _publishable(alert: OpenAlert) -> OpenAlert:
    """The alert with only such text and numbers as a terminal, ROS and JSON can take."""
    is_finite = alert.estimate is not None and math.isfinite(alert.estimate)
    return replace(
        alert,
        message=abridged(alert.message, MAX_MESSAGE),
        unit=abridged(alert.unit, MAX_MESSAGE),
        estimate=alert.estimate if is_finite else None,
        rivals=tuple(cause for cause in alert.rivals if cause in CAUSE_LABELS),
    )
