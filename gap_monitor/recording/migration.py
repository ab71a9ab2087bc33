"""Bringing the snapshot of an older replay into today's layout of ``MonitorState``."""

from gap_monitor.utils.json_types import JsonObject
from gap_monitor.version import __version__

RESUMABLE_RELEASES = ("0.1.0", __version__)


def migrate_snapshot(saved: JsonObject, version: int) -> JsonObject:
    return saved
