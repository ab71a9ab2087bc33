"""A trial: one metric's value on the robot and in simulation, for one attempt at a case."""

import re
from typing import NamedTuple

from gap_monitor.utils.errors import InputError

#: The name of a CSV file's metric, where it has no column for that.
UNNAMED_METRIC = "metric"
#: Matches the id of an episode that is only numbered, and so is no case of a panel.
NUMBERED_EPISODE = re.compile(r"(^|/)episode_\d+$")
#: The limit on a metric's absolute value, in its unit. Below it, sums of squares cannot overflow.
MAX_VALUE = 1e100
#: A gap smaller than this, in the metric's unit, is rounding error.
ROUNDING_ERROR = 1e-12
#: How many characters of a hash are shown, to tell apart two things with the same name.
SHORT_HASH = 8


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
    policy_hash: str = ""
    config_hash: str = ""
    #: Of a panel's trial: the hash that its config has without the panel.
    bare_config_hash: str = ""
    unit: str = ""
    better: str = ""  # ``more``, ``less``, or empty if it is not known.
    #: s since 1970. None if it is not known, or the unit has since been changed.
    time: float | None = None
    policy_suffix: str = ""  # The end of ``policy_id``, if that was added to make it unique.
    ends_case: bool = False  # Whether it is known that no later trial has this case and policy.
    attempts: int = 1  # How many a row with a rate stands for.


def common_unit(metric: str, one: str, other: str) -> str:
    """The unit of two values of a metric. Raises ``InputError`` if they have different ones.

    An empty unit is unknown, and one such as ``rad or m`` may be either.
    """
    if not other or one == other or other in one.split(" or "):
        return one
    if not one or one in other.split(" or "):
        return other
    raise InputError(
        f"{metric!r} has values in {one!r} and in {other!r}. "
        "Convert them to one unit, or give them different names in the column metric"
    )
