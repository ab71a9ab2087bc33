"""A trial: one metric's value on the robot and in simulation, for one attempt at a case."""

import re
from typing import NamedTuple

#: The name of a CSV file's metric, where it has no column for that.
UNNAMED_METRIC = "metric"
#: Matches the id of an episode that is only numbered, and so is no case of a panel.
NUMBERED_EPISODE = re.compile(r"(^|/)episode_\d+$")
#: The limit on a metric's absolute value, in its unit. Below it, sums of squares cannot overflow.
MAX_VALUE = 1e100
#: A gap smaller than this, in the metric's unit, is rounding error.
NEGLIGIBLE_GAP = 1e-12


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
    better: str = ""  # ``more``, ``less``, or empty if it is not known.
    time: float | None = None  # s since 1970.
