# TEMPORARY {
from typing import Any

from gap_monitor.tools.report.evidence import Evidence
from gap_monitor.tools.report.records import _EPISODE_SCHEMA, trials_of


def evidence_of(records: list[Any]) -> Evidence:
    episodes = [_EPISODE_SCHEMA.validate_python(record) for record in records]
    return Evidence(list(trials_of(episodes)), episodes)


# }
