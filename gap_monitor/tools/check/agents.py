"""The preflight's items on the people, vehicles and peers around the robot."""

from collections.abc import Iterator

from gap_monitor.config.agents import AgentsConfig
from gap_monitor.signals.frame import Frame
from gap_monitor.tools.check.items import PreflightItem


class AgentCounts:
    """Counts what comes on each topic of the config's ``agents``."""

    def __init__(self, settings: AgentsConfig) -> None:
        self._sources = settings.sources
        self._most: dict[int, int] = {}  # By source: the most agents in one message.
        self._problems: dict[int, str] = {}

    def add(self, frame: Frame) -> None:
        for sighting in frame.agents:
            if sighting.problem:
                self._problems[sighting.source] = sighting.problem
            else:
                self._most[sighting.source] = max(
                    self._most.get(sighting.source, 0), len(sighting.rows)
                )

    def items(self) -> Iterator[PreflightItem]:
        for index, (settings, peer, _) in enumerate(self._sources):
            topic, key = settings.topic, ("agents", "topics" if peer is None else "peers")
            if problem := self._problems.get(index):
                yield PreflightItem.problem("agents", f"{topic} sent {problem}", "", key)
            elif index not in self._most:
                yield PreflightItem.warning(
                    "agents", f"Nothing came on {topic}", "Check the topic's name.", key
                )
            elif not self._most[index]:
                remedy = "If somebody was in sight, name their class in agents.classes."
                yield PreflightItem.warning("agents", f"{topic} had no agent", remedy, key)
            else:
                yield PreflightItem.ok("agents", f"{topic} had up to {self._most[index]} at once")
