"""The perception check on the tick. It only holds the newest report on each sensor.

Scans and images are too slow to judge here: a ``SensorWatch`` does that, in the worker when live.
"""

from dataclasses import dataclass, field, replace

from gap_monitor.alerts.alert import Kind
from gap_monitor.alerts.finding import Finding
from gap_monitor.alerts.rules.perception import RULES
from gap_monitor.alerts.scope import Scope
from gap_monitor.checks.base import BlindSpot, Check, CheckInput, CheckResult, Coverage, Untestable
from gap_monitor.checks.perception.watch import SensorBaselines, SensorWatch, WatchOrders
from gap_monitor.checks.results import SensorReport
from gap_monitor.config.modes import CheckGroup
from gap_monitor.config.perception import PerceptionConfig
from gap_monitor.signals.frame import Frame, JobResult
from gap_monitor.signals.requests import Relearn, Request, RestoreAlerts
from gap_monitor.signals.time import MILLISECOND, SECOND
from gap_monitor.utils.json_types import JsonObject
from gap_monitor.utils.state import ComponentState

#: ns. A report comes every second, so a sensor whose newest is older than this is not being judged.
MAX_REPORT_AGE = 1500 * MILLISECOND
#: ns without a report after which the worker is said to have fallen behind.
REPORT_TIMEOUT = 4 * SECOND
#: The timeout for a sensor's first report, in ns. It is long because the worker has to start.
FIRST_REPORT_TIMEOUT = 30 * SECOND

#: The rules that say that a sensor is not being judged, and not what it shows.
_ABSENCE_RULES = ("unseen", "unjudged")
_NO_SENSORS = CheckResult((), Coverage.of())


@dataclass
class PerceptionState(ComponentState):
    is_live: bool  # A log may lack a sensor, but in a live run every sensor needs a report.
    reports: dict[str, SensorReport] = field(default_factory=dict)  # The newest, by topic.
    reported_at: dict[str, int] = field(default_factory=dict)  # ns
    running_since: int | None = None  # ns
    generation: int = 0  # The ``relearn`` requests so far.
    unresolved: tuple[Finding, ...] = ()  # As in ``WatchOrders``.


class PerceptionCheck(Check):
    """Passes on the findings of each sensor's report, and notices when reports stop coming.

    ``baselines`` are those from which ``watch`` starts.
    """

    name = "perception"
    group = CheckGroup.PERCEPTION
    needs_valid_input = False  # A camera can be judged while a command topic is silent.
    state: PerceptionState

    def __init__(
        self,
        settings: PerceptionConfig,
        watch: SensorWatch | None,
        baselines: SensorBaselines,
        *,
        is_live: bool,
    ) -> None:
        self.topics = [sensor.topic for sensor in settings.sensors]
        self._range_topics = [sensor.topic for sensor in settings.range]
        self._has_scene = bool(settings.scene)
        self._watch = watch
        self.state = PerceptionState(is_live)
        #: The sensors' current baselines, to be saved or given to a new watch. Any change replaces
        #: the whole value.
        self.baselines = baselines
        #: Set it to False while the robot is down or its readings are dead.
        self.may_learn = True

    def receive(self, time: int, event: JobResult | Request) -> None:
        state = self.state
        match event:
            case SensorReport() if event.topic in self.topics:
                # A report from before a ``relearn`` may still be on its way.
                if event.generation is None or event.generation >= state.generation:
                    self._take_report(time, event)
            case RestoreAlerts(alerts):
                state.unresolved += tuple(
                    Finding(alert.rule, alert.where, alert.message, alert.estimate, alert.unit)
                    for alert in alerts
                    if alert.rule in RULES and alert.rule not in _ABSENCE_RULES
                )
            case Relearn():
                state.generation += 1
                # The operator has declared changes normal, but not dead readings.
                state.unresolved = tuple(
                    old for old in state.unresolved if RULES[old.rule].kind is Kind.DATA
                )
                state.reports = {
                    topic: replace(report, ready=False) for topic, report in state.reports.items()
                }
                self.baselines = SensorBaselines(generation=state.generation)

    def _take_report(self, time: int, report: SensorReport) -> None:
        state, topic = self.state, report.topic
        if report.baseline is not None:
            entries = {**self.baselines.entries, topic: report.baseline}
            self.baselines = replace(self.baselines, entries=entries)
        state.reports[topic] = replace(report, baseline=None)
        state.reported_at[topic] = time
        state.unresolved = (
            *(old for old in state.unresolved if old.where != topic or old.rule in report.untested),
            *(finding for finding in report.findings if finding.rule not in _ABSENCE_RULES),
        )

    def skip(self, frame: Frame) -> None:
        self._step_watch(frame, active=False)
        self.state.running_since = None

    def step(self, inputs: CheckInput) -> CheckResult:
        if not self.topics:
            return _NO_SENSORS
        state, time = self.state, inputs.frame.time
        self._step_watch(inputs.frame, active=True)
        if state.running_since is None:
            state.running_since = time
        findings: list[Finding] = []
        blind_spots: list[BlindSpot] = []
        untested: list[tuple[str, str]] = []
        for topic in self.topics:
            report, reported_at = state.reports.get(topic), state.reported_at.get(topic, 0)
            waited = time - max(reported_at, state.running_since)
            if state.is_live and waited > (REPORT_TIMEOUT if report else FIRST_REPORT_TIMEOUT):
                text = f"The worker has fallen behind on {topic}"
                findings.append(Finding("unjudged", topic, text))
            elif report:
                findings += report.findings
            if report and time - reported_at <= MAX_REPORT_AGE:
                blind_spots += report.blind_spots
                untested += [(rule, topic) for rule in report.untested]
            else:
                why = self._why_unreported(topic, inputs.frame)
                blind_spots.append(BlindSpot(topic, why, remedy="If this lasts, check its driver."))
                untested += [(rule, topic) for rule in RULES]
        coverage = Coverage.of(Scope.PERCEPTION, blind_spots=blind_spots, untested=untested)
        return CheckResult(findings, coverage)

    def _step_watch(self, frame: Frame, *, active: bool) -> None:
        if self._watch:
            state = self.state
            self._watch.instruct(WatchOrders(state.generation, self.may_learn, state.unresolved))
            self._watch.step(frame, active=active)

    def _why_unreported(self, topic: str, frame: Frame) -> str:
        if topic in self.state.reports:
            return "its last verdict is out of date"
        if self.state.is_live or topic in frame.sensor_topics:
            return "there is no verdict on it yet"
        return "the log lacks that topic"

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
