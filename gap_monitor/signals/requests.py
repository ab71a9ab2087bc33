"""Requests from the operator or the node. They travel in frames, so replays include them."""

from dataclasses import dataclass

from gap_monitor.config.episodes import END_WORDS, MAX_ID


@dataclass(frozen=True)
class AcceptedGap:
    """A standing gap that the operator knows of. The fields are those of its alert."""

    cause: str
    where: str | None  # None for anywhere.
    estimate: float | None


@dataclass(frozen=True)
class OpenAlert:
    """What is kept of an open alert over a restart. The fields are those of the alert."""

    id: int
    rule: str  # The rule of the finding that keeps it open.
    cause: str  # The rule's own, or the one that a diagnosis has named.
    where: str
    message: str
    estimate: float | None
    unit: str
    expected: bool  # As ``Finding.expected``.
    acknowledged: bool
    rivals: tuple[str, ...] = ()


@dataclass(frozen=True)
class StartEpisode:
    case: str = ""  # Empty for the next case.


@dataclass(frozen=True)
class EndEpisode:
    outcome: str = ""  # ``success``, ``failure``, or empty to leave that to the config's rule.


@dataclass(frozen=True)
class Pause:
    """Run no check until ``Resume``."""


@dataclass(frozen=True)
class Resume:
    """End a ``Pause``."""


@dataclass(frozen=True)
class Relearn:
    """Drop the baseline, and learn a new one from the motion that follows."""


@dataclass(frozen=True)
class Acknowledge:
    alert_id: int = 0  # 0 for all open alerts.


@dataclass(frozen=True)
class AcceptGaps:
    """Restores the acknowledgements of an earlier run."""

    gaps: tuple[AcceptedGap, ...]


@dataclass(frozen=True)
class RestoreAlerts:
    """Reopens the alerts that an earlier run left open. Each ends once it is tested again."""

    alerts: tuple[OpenAlert, ...]


@dataclass(frozen=True)
class SetDegraded:
    """From the node: whether it is so short of CPU time that it gives up episodes and displays."""

    degraded: bool


Request = (
    StartEpisode
    | EndEpisode
    | Pause
    | Resume
    | Relearn
    | Acknowledge
    | AcceptGaps
    | RestoreAlerts
    | SetDegraded
)


def episode_request(text: str) -> StartEpisode | EndEpisode:
    """Parse a message on the episode topic: an outcome ends an episode, a case id starts one."""
    text = text.strip()[:MAX_ID]
    return EndEpisode(text.lower()) if text.lower() in END_WORDS else StartEpisode(text)
