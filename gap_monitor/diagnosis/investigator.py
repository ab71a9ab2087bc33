"""Deciding when slow work is due, by log time alone, and gathering what it needs."""

from gap_monitor.config.schema import Config
from gap_monitor.core.jit import Floats
from gap_monitor.diagnosis import baseline
from gap_monitor.diagnosis.alerts import Alert
from gap_monitor.diagnosis.change import ChangeDetector
from gap_monitor.diagnosis.jobs import AUDIT, EXPLAIN, LEARN, Job
from gap_monitor.diagnosis.lessons import Lessons, is_moving
from gap_monitor.diagnosis.verdicts import Verdicts
from gap_monitor.diagnosis.window import Recent
from gap_monitor.streams.frame import SECOND, Frame, nanoseconds
from gap_monitor.twin.robot import Robot

#: Without a baseline, the model is refitted as healthy motion doubles, up to this many s.
LEARNING_LIMIT = 160.0
MOST_ROWS = 20_000
#: s, each with a least count of horizons: from an alert to its first diagnosis; before the alert
#: in its window; and of the longest window.
FIRST_LOOK, LEAD, LONGEST = (1.0, 8), (0.5, 4), (4.0, 50)
#: s of motion and horizons before the first audit, and in the window of each.
FIRST_AUDIT, AUDITED = (2.0, 25), (2.5, 50)
#: Each wait is this many times the last, up to this many s.
BACKING_OFF, LONGEST_WAIT = 2.5, 120.0


class Investigator:
    """Its memory is not in snapshots: a saved replay has the verdicts themselves."""

    def __init__(
        self, config: Config, robot: Robot, detector: ChangeDetector, verdicts: Verdicts
    ) -> None:
        self._detector, self._verdicts = detector, verdicts
        self._first_look, self._lead, self._longest, self._audit_due, self._audited = (
            max(seconds, horizons * config.horizon)
            for seconds, horizons in (FIRST_LOOK, LEAD, LONGEST, FIRST_AUDIT, AUDITED)
        )
        self.recent = Recent(self._longest + self._lead, robot.command_delay)
        self.lessons = None if detector.healthy else Lessons(detector.pace.seconds, MOST_ROWS)
        self.next_fit = config.detector.learning_time
        self._moving = 0.0  # s of motion that an audit may judge.
        self._alert: Alert | None = None
        self._looks, self._look_due, self._quiet_since = 0, 0.0, 0.0

    def learn_beyond(self, seconds: float) -> None:
        """Replace a model of so many s once there is more motion than that to learn from."""
        while self.next_fit < 1.2 * seconds:
            self.next_fit *= 2
        if self.next_fit <= LEARNING_LIMIT:
            self.lessons = Lessons(self._detector.pace.seconds, MOST_ROWS)

    def interrupt(self) -> None:
        self.recent.interrupt()
        if self.lessons:
            self.lessons.interrupt()

    def step(self, frame: Frame, state: Floats, change: Alert | None, *, sound: bool) -> list[Job]:
        """``change`` is the open change alert. Only ``sound`` data is learned from or audited."""
        self.recent.note(frame, state)
        row, now = self._detector.row, frame.time / SECOND
        jobs = self._explain(now, change)
        if row is None or not sound:
            return jobs
        if change is None:
            jobs += self._learn(row)
        # A change that is there from the start may be a standing gap that the baseline lacks.
        if is_moving(row) and (change is None or not self._quiet_since):
            self._moving += self._detector.pace.seconds
            jobs += self._audit(now)
        return jobs

    def _learn(self, row: Floats) -> list[Job]:
        if not self.lessons:
            return []
        self.lessons.add(row)
        if self.lessons.moving < self.next_fit:
            return []
        job, self.next_fit = Job({"kind": LEARN}, self.lessons.rows()), 2 * self.next_fit
        self.lessons = self.lessons if self.next_fit <= LEARNING_LIMIT else None
        return [job]

    def _audit(self, now: float) -> list[Job]:
        if self._moving < self._audit_due:
            return []
        window = self.recent.window(nanoseconds(max(now - self._audited, self._quiet_since)))
        if not window or window.seconds < 0.4 * self._audited:
            return []
        self._audit_due = min(BACKING_OFF * self._moving, self._moving + LONGEST_WAIT)
        self._quiet_since = self._quiet_since or 1e-9
        return [Job({"kind": AUDIT, "known": self._verdicts.known}, list(window))]

    def _explain(self, now: float, change: Alert | None) -> list[Job]:
        alert = self._alert
        if alert and (change is None or change["id"] != alert["id"]):
            self._alert, self._quiet_since = None, now
            return [] if self._looks else self._look(now, alert, over=True)
        if change and not alert:
            self._alert, self._looks, self._look_due = change, 0, now + self._first_look
        if not change or now < self._look_due:
            return []
        self._looks += 1
        age = now - change["start"]
        self._look_due = now + min((BACKING_OFF - 1) * age + self._first_look / 2, LONGEST_WAIT)
        # A clear answer is checked again only once the fault has lasted, in case it has grown.
        clear = (
            change["cause"] != "unknown"
            and not change["rivals"]
            and (change["explained"] or 1) > 0.9
        )
        return [] if clear and age < 2 * self._longest else self._look(now, change, over=False)

    def _look(self, now: float, alert: Alert, *, over: bool) -> list[Job]:
        window = self.recent.window(
            nanoseconds(max(alert["start"] - self._lead, now - self._longest))
        )
        healthy = self._detector.healthy
        if not window or not healthy or window.seconds < self._lead:
            return []
        known = healthy.standing or self._verdicts.known_when_healthy
        about = {"kind": EXPLAIN, "alert": alert["id"], "healthy": baseline.to_json(healthy)}
        return [Job(about | {"known": known, "over": over}, list(window))]
