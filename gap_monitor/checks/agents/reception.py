"""Whether the topics of agents arrive, and can be used."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from gap_monitor.checks.base import BlindSpot
from gap_monitor.config.agents import AgentsConfig
from gap_monitor.signals.frame import Frame
from gap_monitor.signals.time import nanoseconds
from gap_monitor.utils.state import ComponentState

#: s for which a topic may be silent, unless the config says otherwise.
DEFAULT_TIMEOUT = 2.0


@dataclass
class ReceptionState(ComponentState):
    heard_at: dict[int, int]  # By source: its last usable message, or the start of watching, in ns.
    problems: dict[int, str]  # By source: what it has sent since, if that was of no use.


class Reception:
    """Watches some of ``AgentsConfig.sources``."""

    def __init__(self, settings: AgentsConfig, sources: Iterable[int]) -> None:
        self._topics = {source: settings.sources[source].settings for source in sources}
        self._timeouts = {
            source: nanoseconds(topic.timeout or DEFAULT_TIMEOUT)
            for source, topic in self._topics.items()
            if topic.timeout or not topic.frames  # TF has no way to say that nobody is there.
        }
        self.state = ReceptionState({}, {})

    def reset(self) -> None:
        self.state.heard_at.clear()

    def step(self, frame: Frame) -> Iterator[BlindSpot]:
        state = self.state
        for sighting in frame.agents:
            if sighting.source in self._topics:
                state.problems.pop(sighting.source, None)
                if sighting.problem:
                    state.problems[sighting.source] = sighting.problem
                else:
                    state.heard_at[sighting.source] = frame.time
        for source, problem in state.problems.items():
            topic = self._topics[source].topic
            yield BlindSpot(topic, f"it sent {problem}", remedy="Correct the config's agents.")
        for source, timeout in self._timeouts.items():
            is_silent = frame.time - state.heard_at.setdefault(source, frame.time) > timeout
            if is_silent and source not in state.problems:
                topic = self._topics[source].topic
                yield BlindSpot(topic, "nothing arrives on it", remedy="Start what publishes it.")
