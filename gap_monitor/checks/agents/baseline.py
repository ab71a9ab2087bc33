"""How the agents behaved in the healthy data. It is part of the unit's baseline file."""

from collections.abc import Sequence
from typing import Annotated

from pydantic import BaseModel, ConfigDict, Field

#: Agents that come one after another are alike, so a *group* of so many counts as one observation.
GROUP_SIZE = 8
#: A run's last group may have as few as this.
MIN_GROUP_SIZE = 3
#: The groups of a measure that judging needs, and the most that are kept.
MIN_GROUPS, MAX_GROUPS = 2, 64

_Value = Annotated[float, Field(ge=0, lt=1e9)]
#: Each agent's value, and its double's.
Group = Annotated[tuple[tuple[_Value, _Value], ...], Field(min_length=2, max_length=GROUP_SIZE)]


class MeasureBaseline(BaseModel):
    model_config = ConfigDict(frozen=True)

    groups: tuple[Group, ...] = Field(default=(), max_length=MAX_GROUPS)
    #: How many samples of it came in how many s, whether or not they are in a group.
    samples: _Value = 0
    seconds: _Value = 0

    @property
    def is_enough(self) -> bool:
        return len(self.groups) >= MIN_GROUPS


#: By the agents and the measure, such as ``people/speed``.
BehaviorBaseline = dict[str, MeasureBaseline]


def merged(runs: Sequence[BehaviorBaseline]) -> BehaviorBaseline:
    """One baseline from those of several runs, with their groups thinned evenly."""
    baseline = {}
    for key in dict.fromkeys(key for run in runs for key in run):
        parts = [run[key] for run in runs if key in run]
        groups = [group for part in parts for group in part.groups]
        count = min(len(groups), MAX_GROUPS)
        baseline[key] = MeasureBaseline(
            groups=tuple(groups[index * len(groups) // count] for index in range(count)),
            samples=sum(part.samples for part in parts),
            seconds=sum(part.seconds for part in parts),
        )
    return baseline
