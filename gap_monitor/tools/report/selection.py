"""Which results ``report`` and ``gate`` look at."""

import math
from collections.abc import Collection
from typing import NamedTuple

from gap_monitor.tools.report.trials import SHORT_HASH


class Selection(NamedTuple):
    """An empty collection selects all."""

    since: float = -math.inf  # s since 1970.
    until: float = math.inf
    units: Collection[str] = ()
    policies: Collection[str] = ()  # Each an id, or an id with ``@`` and the start of its hash.

    @property
    def has_dates(self) -> bool:
        return math.isfinite(self.since) or math.isfinite(self.until)

    def has_moment(self, robot_id: str, time: float) -> bool:
        return self.since <= time < self.until and self.has_unit(robot_id)

    def has_unit(self, robot_id: str) -> bool:
        return not self.units or robot_id in self.units

    def has_policy(self, policy_id: str, policy_hash: str) -> bool:
        policies = self.policies
        return (
            not policies or policy_id in policies or with_hash(policy_id, policy_hash) in policies
        )


EVERYTHING = Selection()


def with_hash(policy_id: str, policy_hash: str) -> str:
    """What tells a policy from another with the same file name."""
    return f"{policy_id}@{policy_hash[:SHORT_HASH]}"
