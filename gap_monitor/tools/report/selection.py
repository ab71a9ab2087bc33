"""Which results ``report`` and ``gate`` look at."""

import math
from collections.abc import Collection, Iterable
from datetime import date
from operator import attrgetter
from typing import NamedTuple

from gap_monitor.signals.time import SECOND
from gap_monitor.tools.report.records import ReadEpisode, ReportedEpisode
from gap_monitor.tools.report.trials import SHORT_HASH, Trial
from gap_monitor.utils.errors import InputError, unknown

_ORIGIN = attrgetter("robot_id", "policy_id", "policy_hash")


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


class Sieve:
    """Lets the selected results through, and notes what there was, to explain a wrong selection."""

    def __init__(self, selection: Selection) -> None:
        self._selection = selection
        #: For each unit, policy and policy hash: whether it has a selected result.
        self._origins: dict[tuple[str, str, str], bool] = {}
        self._first, self._last = math.inf, -math.inf  # s since 1970, of the episodes left out.

    def trials(self, trials: Iterable[Trial]) -> Iterable[Trial]:
        if self._selection == EVERYTHING:
            return trials
        return (trial for trial in trials if self._has_names(trial) and self._take(trial))

    def episodes(self, episodes: Iterable[ReadEpisode]) -> Iterable[ReadEpisode]:
        """Those that are selected, and those that ``since`` has yet to leave out."""
        if self._selection == EVERYTHING:
            return episodes
        return (
            read
            for read in episodes
            if self._has_names(read[0]) and self._is_within(read[0], -math.inf)
        )

    def since(self, episodes: Iterable[ReportedEpisode]) -> Iterable[ReportedEpisode]:
        if self._selection == EVERYTHING:
            return episodes
        return (e for e in episodes if self._is_within(e, self._selection.since) and self._take(e))

    def _has_names(self, result: Trial | ReportedEpisode) -> bool:
        unit, *policy = origin = _ORIGIN(result)
        self._origins.setdefault(origin, False)
        return self._selection.has_unit(unit) and self._selection.has_policy(*policy)

    def _is_within(self, episode: ReportedEpisode, since: float) -> bool:
        if since <= (time := episode.stamp / SECOND) < self._selection.until:
            return True
        self._first, self._last = min(self._first, time), max(self._last, time)
        return False

    def _take(self, result: Trial | ReportedEpisode) -> bool:
        self._origins[_ORIGIN(result)] = True
        return True

    def check(self) -> None:
        """Raises ``InputError``, since a mistyped name would leave its results out unnoticed."""
        selection = self._selection
        selected = [origin for origin, passes in self._origins.items() if passes]
        if selection != EVERYTHING and not self._origins:
            raise InputError("no result has these dates")
        asked = [("unit", name) for name in selection.units]
        asked += [("policy", name) for name in selection.policies]
        for noun, name in asked:
            if name not in (known := _names(noun, self._origins)):
                raise InputError(f"--{noun}: {unknown(noun, name, known)}")
        if selection != EVERYTHING and not selected:
            raise InputError(f"no result has these dates, units and policies{self._dates_text()}")
        for noun, name in asked:
            if name not in _names(noun, selected):
                raise InputError(f"--{noun}: none of the selected results is of {name!r}")

    def _dates_text(self) -> str:
        if self._first > self._last:
            return ""
        first, last = (date.fromtimestamp(max(time, 0)) for time in (self._first, self._last))
        return f". The dates leave out records from {first} to {last}"


def _names(noun: str, origins: Iterable[tuple[str, str, str]]) -> list[str]:
    if noun == "unit":
        return sorted({unit for unit, _, _ in origins})
    policies = {(policy_id, policy_hash) for _, policy_id, policy_hash in origins}
    return sorted({name for name, _ in policies} | {with_hash(*p) for p in policies if p[1]})


def with_hash(policy_id: str, policy_hash: str) -> str:
    """What tells a policy from another with the same file name."""
    return f"{policy_id}@{policy_hash[:SHORT_HASH]}"
