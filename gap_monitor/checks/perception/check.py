"""The perception check on the tick. It only holds the newest report on each sensor.

Scans and images are too slow to judge here: a ``SensorWatch`` does that, in the worker when live.
"""

from dataclasses import dataclass, field, replace
from typing import Protocol

from gap_monitor.alerts.finding import Finding
from gap_monitor.alerts.scope import Scope
from gap_monitor.checks.base import Check, CheckInput, CheckResult, Coverage, Untestable
from gap_monitor.checks.results import SensorReport
from gap_monitor.config.modes import CheckGroup
from gap_monitor.config.perception import PerceptionConfig
from gap_monitor.signals.frame import Frame, JobResult
from gap_monitor.signals.requests import Relearn, Request
from gap_monitor.signals.time import SECOND
from gap_monitor.utils.json_types import JsonObject
from gap_monitor.utils.state import ComponentState

#: How long a sensor's report stays valid, in ns. A report comes every second, unless the worker is
#: behind.
REPORT_LIFETIME = 4 * SECOND
#: The timeout for a sensor's first report, in ns. It is long because the worker has to start.
FIRST_REPORT_TIMEOUT = 30 * SECOND

_COVERAGE = Coverage.of(Scope.PERCEPTION)
_NO_SENSORS = CheckResult((), Coverage.of())


class SensorWatch(Protocol):
    """The interface to what judges the sensors: a ``watcher.SensorWatcher``, or a link to one."""

    def step(self, frame: Frame, *, active: bool) -> None:
        """Take the robot's state. Unless ``active``, no sensor is to be judged."""

    def relearn(self) -> None:
        """Drop every sensor's baseline and learn it again."""

    def collect(self) -> tuple[SensorReport, ...]:
        """The reports since the last call."""


@dataclass
class PerceptionState(ComponentState):
    is_live: bool  # A log may lack a sensor, but in a live run every sensor needs a report.
    reports: dict[str, SensorReport] = field(default_factory=dict)  # The newest, by topic.
    reported_at: dict[str, int] = field(default_factory=dict)  # ns
    running_since: int | None = None  # ns


class PerceptionCheck(Check):
    """Passes on the findings of each sensor's report, and notices when reports stop coming."""

    name = "perception"
    group = CheckGroup.PERCEPTION
    needs_valid_input = False  # A camera can be judged while a command topic is silent.
    state: PerceptionState

    def __init__(
        self, settings: PerceptionConfig, watch: SensorWatch | None, *, is_live: bool
    ) -> None:
        self.topics = [sensor.topic for sensor in settings.sensors]
        self._range_topics = [sensor.topic for sensor in settings.range]
        self._has_scene = bool(settings.scene)
        self._watch = watch
        self.state = PerceptionState(is_live)
        #: The baselines learned in this run, by topic. Adding one replaces the whole mapping.
        self.learned: dict[str, JsonObject] = {}

    def receive(self, time: int, event: JobResult | Request) -> None:
        if isinstance(event, SensorReport) and self.topics:
            if event.baseline is not None:
                self.learned = self.learned | {event.topic: event.baseline}
            self.state.reports[event.topic] = replace(event, baseline=None)
            self.state.reported_at[event.topic] = time
        elif isinstance(event, Relearn) and self._watch:
            self._watch.relearn()

    def skip(self, frame: Frame) -> None:
        if self._watch:
            self._watch.step(frame, active=False)
        self.state.running_since = None

    def step(self, inputs: CheckInput) -> CheckResult:
        if not self.topics:
            return _NO_SENSORS
        state, time = self.state, inputs.frame.time
        if self._watch:
            self._watch.step(inputs.frame, active=True)
        if state.running_since is None:
            state.running_since = time
        findings = []
        for topic in self.topics:
            report = state.reports.get(topic)
            age = time - max(state.reported_at.get(topic, 0), state.running_since)
            if state.is_live and age > (REPORT_LIFETIME if report else FIRST_REPORT_TIMEOUT):
                text = f"The worker has fallen behind on {topic}"
                findings.append(Finding("unjudged", topic, text))
            elif report:
                findings += report.findings
        return CheckResult(findings, _COVERAGE)

    @property
    def still_learning(self) -> list[str]:
        """The topics whose baseline is not ready. Topics that a log lacks are left out."""
        expected = self.topics if self.state.is_live else self.state.reports
        return [topic for topic in self.topics if topic in expected and not self._is_ready(topic)]

    def _is_ready(self, topic: str) -> bool:
        return topic in self.state.reports and self.state.reports[topic].ready

    def untestable(self) -> list[Untestable]:
        needs = {}
        for topic in self.topics:
            if not self._is_ready(topic):
                cause = "ray_dropout" if topic in self._range_topics else "image_shift"
                needs[cause] = f"a baseline of {topic}, or more of its messages"
        if self._range_topics and not self._has_scene:
            needs["unexpected_object"] = "a scene"
        return [Untestable(cause, need) for cause, need in needs.items()]

    def summaries(self) -> dict[str, JsonObject]:
        return {topic: report.summary for topic, report in self.state.reports.items()}
