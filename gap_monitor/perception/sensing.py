"""The tick's side of perception: it only keeps the newest verdict on each sensor."""

from typing import Any, Protocol

from gap_monitor.config.schema import Config
from gap_monitor.core.snapshot import Stateful
from gap_monitor.streams.frame import SECOND, Finding, Frame

KIND = "perception"
#: How long a verdict holds, and how long the first may take, as the worker has to start.
HOLDS, FIRST = 4 * SECOND, 30 * SECOND


class Senses(Protocol):
    """Whatever looks at the sensors: in this process, or in the worker."""

    def step(self, frame: Frame, *, active: bool) -> None: ...

    def relearn(self) -> None: ...

    def collect(self) -> tuple[str, ...]: ...


class Sensing(Stateful):
    MEMORY = ("is_live", "_verdicts", "_since")

    def __init__(self, config: Config) -> None:
        self.topics = [sensor.topic for sensor in config.perception.sensors]
        self._ranging = [sensor.topic for sensor in config.perception.range]
        self._has_scene = bool(config.perception.scene)
        #: A log may lack a sensor, but live each must be heard of.
        self.is_live = False
        self._verdicts: dict[str, dict[str, Any]] = {}
        self._since: int | None = None
        #: What has been learned in this run, by topic.
        self.learned: dict[str, Any] = {}

    def take(self, time: int, verdict: dict[str, Any]) -> None:
        if "healthy" in verdict:
            self.learned = self.learned | {verdict["topic"]: verdict.pop("healthy")}
        self._verdicts[verdict["topic"]] = verdict | {"time": time}

    def pause(self) -> None:
        self._since = None

    def findings(self, time: int) -> list[Finding]:
        self._since = time if self._since is None else self._since
        found = []
        for topic in self.topics:
            verdict = self._verdicts.get(topic, {})
            age = time - max(verdict.get("time", 0), self._since)
            if self.is_live and age > (HOLDS if verdict else FIRST):
                found.append(Finding("unjudged", topic, f"The worker has fallen behind on {topic}"))
            else:
                found += [Finding(*own) for own in verdict.get("findings", ())]
        return found

    @property
    def learning(self) -> list[str]:
        """The sensors on which a change would not show yet."""
        unheard = {"ready": not self.is_live}
        return [own for own in self.topics if not self._verdicts.get(own, unheard)["ready"]]

    def not_testable(self) -> list[tuple[str, str]]:
        """Causes, and what they need."""
        needs = {
            "ray_dropout"
            if topic in self._ranging
            else "image_shift": f"a baseline of {topic}, or more of its messages"
            for topic in self.topics
            if not self._verdicts.get(topic, {}).get("ready")
        }
        if self._ranging and not self._has_scene:
            needs["unexpected_object"] = "a scene"
        return list(needs.items())

    def summaries(self) -> dict[str, dict[str, Any]]:
        return {topic: own["summary"] for topic, own in self._verdicts.items()}
