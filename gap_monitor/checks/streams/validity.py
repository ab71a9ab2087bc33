"""Whether a frame can be judged at all."""

from collections.abc import Sequence

from gap_monitor.alerts.finding import Finding
from gap_monitor.checks.streams.stamps import stamp_finding
from gap_monitor.config.sources import SourceConfig
from gap_monitor.signals.frame import Frame, StampProblem

#: How the text about a silent topic starts.
SILENCE = "Nothing arrives on"


class InputValidator:
    """Finds invalid messages, silent topics, and rows whose time is unknown."""

    def __init__(self, sources: Sequence[SourceConfig]) -> None:
        self._topics = [source.topic for source in sources]
        self._timeouts = [source.stale_after for source in sources]
        self._is_state = [source.GROUP == "state" for source in sources]

    def problems(self, frame: Frame, seconds_watched: float) -> list[Finding]:
        """The findings that keep the frame from being judged.

        A topic is stale only if checks have also been running for longer than its timeout, which
        ``seconds_watched`` tells.
        """
        findings = [
            Finding("invalid", self._topics[source], f"{self._topics[source]} sent {problem}")
            for source, problem in frame.topics.invalid
        ]
        for fault in frame.topics.stamp_faults:
            if fault.problem is StampProblem.UNTIMED:
                findings.append(stamp_finding(fault, self._topics[fault.source]))
        ages = frame.topics.ages.tolist()
        silent = [
            topic
            for topic, timeout, age in zip(self._topics, self._timeouts, ages, strict=True)
            if timeout is not None and timeout < age and timeout < seconds_watched
        ]
        if silent:
            findings.append(Finding("stale", silent[0], f"{SILENCE} {', '.join(silent)}"))
        return findings

    def unheard(self, frame: Frame, *, is_switched_off: bool) -> list[tuple[str, str]]:
        """The rule and topic of each silence that goes on, even if it raises no alert just now.

        A robot that is switched off is meant to get no commands, so only its state counts.
        """
        sources = zip(self._topics, self._timeouts, self._is_state, strict=True)
        return [
            ("stale", topic)
            for (topic, timeout, is_state), age in zip(
                sources, frame.topics.ages.tolist(), strict=True
            )
            if timeout is not None and not age <= timeout and (is_state or not is_switched_off)
        ]
