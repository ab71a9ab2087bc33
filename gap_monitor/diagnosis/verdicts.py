"""From the results of slow work to findings, and from many findings to one alert a fault."""

from collections.abc import Mapping, Sequence
from typing import Any

from gap_monitor.config.schema import Config
from gap_monitor.core.snapshot import Stateful
from gap_monitor.diagnosis import baseline
from gap_monitor.diagnosis.alerts import Alert, AlertBook, key_of
from gap_monitor.diagnosis.causes import CAUSES
from gap_monitor.diagnosis.change import ChangeDetector
from gap_monitor.diagnosis.jobs import AUDIT, LEARN
from gap_monitor.diagnosis.ranking import Cause
from gap_monitor.diagnosis.rules import ALL_RULES, LABELS
from gap_monitor.errors import InputError, unknown
from gap_monitor.streams.frame import SECOND, Finding

#: These explain a change that begins within this many s of them.
EXPLAINING = (
    *("frozen", "sensor_scale", "sensor_frame", "control_rate", "second_commander"),
    *("gyro_bias", "gyro_drift"),
    *("joint_order", "action_scale", "action_offset", "observation", "gains"),
)
TOGETHER = 4.0
PASSING = {"external_force", "localization"}
#: A diagnosis that explained less than this is withdrawn when a later window does not bear it out.
DOUBTFUL = 0.8
#: An acceptance lapses when the gap has grown by this factor.
GROWN = 1.25


class Verdicts(Stateful):
    MEMORY = ("known", "known_when_healthy", "accepted", "_second", "_absorbed")

    def __init__(self, config: Config, detector: ChangeDetector, book: AlertBook) -> None:
        self._config, self._detector, self._book = config, detector, book
        causes = [cause for own in LABELS.values() for cause in own]
        for key, names in (
            ("training", [key.rpartition("/")[2] for key in config.training]),
            ("accepted", [a.cause for a in config.accepted]),
        ):
            for name in (name for name in names if name not in causes):
                raise InputError(f"{key}: {unknown('cause', name, causes)}")
        self.known: list[Cause] = []  # The standing gaps.
        self.known_when_healthy: list[Cause] = []
        self.accepted: list[dict[str, Any]] = []  # By the operator, beside the config's.
        self._in_config = [own.model_dump() for own in config.accepted]
        self._second: list[Any] = []  # A change alert's id, and another cause beside its own.
        self._absorbed = False  # Whether the present change belongs to another alert.

    def take(self, verdicts: Sequence[dict[str, Any]]) -> list[Alert]:
        events = []
        for verdict in verdicts:
            if verdict["kind"] == LEARN:
                channels = len(verdict["healthy"]["mean"])
                self._detector.adopt(baseline.from_json(verdict["healthy"], channels))
            elif verdict["kind"] == AUDIT:
                self.known = verdict["causes"]
                if not self._book.of_key("change"):
                    self.known_when_healthy = self.known
            elif causes := verdict["causes"]:
                events += self._book.amend(verdict["alert"], self._finding("change", causes[0]))
                self._detector.lasting = not PASSING & {causes[0]["cause"], *causes[0]["rivals"]}
                self._second = [verdict["alert"], causes[1]] if causes[1:] else []
            elif (alert := self._book.of_key("change")) and (alert["explained"] or 1) < DOUBTFUL:
                text = f"{alert['where']} departs from its healthy self, and no cause fits for long"
                events += self._book.amend(
                    verdict["alert"], Finding("change", alert["where"], text)
                )
                self._second = []
        return events

    def accept(self, gaps: Sequence[Mapping[str, Any]]) -> None:
        """Each, an alert or a stored entry, replaces any earlier one of its cause and place."""
        entries = {(own["cause"], own["where"]): own for own in (*self.accepted, *gaps)}
        keys = ("cause", "where", "estimate")
        self.accepted = [{key: own[key] for key in keys} for own in entries.values()]

    def forget_changes(self) -> None:
        self._second, self._absorbed = [], False

    def merged(self, time: int, findings: list[Finding]) -> tuple[list[Finding], list[Alert]]:
        """This tick's findings with the lasting ones, and the alerts that changed hands."""
        book, events = self._book, []
        change = book.of_key("change")
        reasons = [finding for finding in findings if finding.rule in EXPLAINING]
        if not any(finding.rule == "change" for finding in findings):
            self._absorbed &= not self._detector.score <= 1
        elif reasons and not self._absorbed:
            other, now = book.of_key(key_of(reasons[0])), time / SECOND
            if (
                change
                and not other
                and (now - change["start"] < TOGETHER or change["cause"] == "unknown")
            ):
                events, change, self._absorbed = book.hand_over("change", reasons[0]), None, True
            elif not change:
                self._absorbed = (
                    not other or now - other["start"] < TOGETHER or other["kind"] == "data"
                )
        if self._absorbed and reasons:
            findings = [finding for finding in findings if finding.rule != "change"]
        named = {change["cause"], *change["rivals"]} if change else set()
        findings = findings + [
            self._finding("standing", gap)
            for gap in self.known
            if not named & {gap["cause"], *gap["rivals"]}
        ]
        if change and self._second and self._second[0] == change["id"]:
            findings.append(self._finding("change", self._second[1]))
        if self._config.training or self._in_config or self.accepted:
            findings = [
                own._replace(expected=own.expected or self._is_expected(own)) for own in findings
            ]
        return findings, events

    def _finding(self, kind: str, cause: Cause) -> Finding:
        finding = finding_of(kind, cause)
        ends, size = self._config.trained(cause["cause"], cause["where"]), finding.estimate
        if ends and size is not None and not ends[0] <= size <= ends[1]:
            span = f"{ends[0]:g} to {ends[1]:g} {finding.unit}".rstrip()
            return finding._replace(text=f"{finding.text}. That is outside training's {span}")
        return finding

    def _is_expected(self, finding: Finding) -> bool:
        rule, size = ALL_RULES[finding.rule], finding.estimate
        if rule.kind != "standing":
            return False
        low, high = self._config.trained(rule.cause, finding.where) or (1.0, 0.0)
        neutral = {"": 1.0, "Hz": self._config.rate}.get(finding.unit, 0.0)
        for own in self._in_config + self.accepted:
            if own["cause"] == rule.cause and own["where"] in (None, finding.where):
                if own["estimate"] is None or size is None:
                    return size is None
                ends = neutral, neutral + GROWN * (own["estimate"] - neutral)
                if min(ends) <= size <= max(ends):
                    return True
        return size is not None and low <= size <= high


def finding_of(kind: str, cause: Cause) -> Finding:
    own, size, rivals = CAUSES[cause["cause"]], cause["estimate"], tuple(cause["rivals"])
    unit = cause["unit"] or "times the model's"
    text = own.text.format(where=cause["where"], size=size, milli=1e3 * (size or 0), unit=unit)
    if rivals:
        tellings = dict.fromkeys(CAUSES[name].telling for name in (cause["cause"], *rivals))
        text += f". It may as well be {' or '.join(rivals)}; {', or '.join(tellings)}, would tell"
    numbers = {key: cause[key] for key in ("estimate", "unit", "explained", "low", "high")}
    return Finding(f"{kind}:{cause['cause']}", cause["where"], text, rivals=rivals, **numbers)
