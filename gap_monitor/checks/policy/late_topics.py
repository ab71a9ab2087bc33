"""Whether a state topic that the policy reads is late, so that its inputs are unknown."""

from dataclasses import dataclass

import numpy as np

from gap_monitor.config.schema import Config
from gap_monitor.config.sources import StateSourceConfig
from gap_monitor.policy.contract import Policy
from gap_monitor.signals.layout import Layout
from gap_monitor.utils.jit import Floats, Ints
from gap_monitor.utils.state import ComponentState

#: A state topic has lost samples once it is silent for this many of its periods, plus the margin.
OVERDUE_PERIODS = 3
#: The time, in s, for which scheduling may delay a message, whatever the topic's rate.
OVERDUE_MARGIN = 0.02


@dataclass
class LateTopicsState(ComponentState):
    late: tuple[int, ...] = ()  # Positions in ``Config.state``.
    #: The late topics are all of objects, and the policy was seen to go on with their last poses.
    are_held: bool = False


class LateTopics:
    """Follows the state topics that have a ``rate``, and whose signals the policy observes.

    While one is late, the policy may have samples that did not get here. But an object that is out
    of sight is out of the policy's sight too, and one step with known inputs shows that.
    """

    def __init__(self, config: Config, layout: Layout, policy: Policy) -> None:
        self._sources = config.state
        self._max_ages = {
            index: OVERDUE_PERIODS / source.rate + OVERDUE_MARGIN
            for index, source in enumerate(config.state)
            if source.rate and _is_read(policy, layout, _columns_of(config, layout, source))
        }
        self.state = LateTopicsState()

    @property
    def in_doubt(self) -> list[str]:
        """The topics on which the policy may have had other samples than the monitor."""
        return [] if self.state.are_held else [self._sources[i].topic for i in self.state.late]

    def update(self, ages: Floats) -> None:
        """Take each source's time since its last message, in s."""
        state = self.state
        late = tuple(index for index, max_age in self._max_ages.items() if ages[index] > max_age)
        state.are_held = state.are_held and bool(late) and set(late) <= set(state.late)
        state.late = late

    def note_known_inputs(self) -> None:
        """The samples that did get here have explained a command."""
        late = [self._sources[index] for index in self.state.late]
        self.state.are_held = bool(late) and all(source.body != "base" for source in late)


def _columns_of(config: Config, layout: Layout, source: StateSourceConfig) -> Ints:
    joints = source.joints or layout.joints + layout.steering
    prefixes = tuple(
        entry.replace("{joint}", joint)
        for entry in config.entries(source)
        for joint in joints or ("",)
    )
    return layout.columns("state", [name for name in layout.state if name.startswith(prefixes)])


def _is_read(policy: Policy, layout: Layout, columns: Ints) -> bool:
    """Whether the policy's observation or command changes with these columns of the state."""
    driven = layout.columns("state", [layout.command[column] for column in policy.columns])
    if policy.settings.relative_to == "state" and np.isin(columns, driven).any():
        return True
    state, goal = np.full(len(layout.state), 0.1), np.ones(len(layout.goal))
    before = policy.observe(policy.initial_memory(), state, goal)
    state[columns] = 0.3
    after = policy.observe(policy.initial_memory(), state, goal)
    return not np.array_equal(before, after, equal_nan=True)
