"""One value of one metric, and the evidence that a report is made from."""

import re
from dataclasses import dataclass, field
from typing import NamedTuple

from gap_monitor.utils.json_types import JsonObject

#: The name of a CSV file's metric, where it has no column for that.
UNNAMED = "metric"
#: The id of an episode that is no case.
NUMBERED = re.compile(r"(^|/)episode_\d+$")
MAX_TRIALS = 2_000_000


class Trial(NamedTuple):
    case_id: str
    metric: str
    sim: float | None
    real: float | None
    policy_id: str = ""
    robot_id: str = ""
    failure_label: str = ""
    replay_uri: str = ""
    metric_hash: str = ""
    panel_hash: str = ""
    unit: str = ""
    better: str = ""
    time: float | None = None  # s since 1970.


@dataclass
class Evidence:
    trials: list[Trial] = field(default_factory=list)
    records: list[JsonObject] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)  # What was passed over.
