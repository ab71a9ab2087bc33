"""Cutting a run into episodes, and making a record of each."""

import math
from collections.abc import Collection, Iterable
from dataclasses import dataclass, field

import numpy as np

from gap_monitor.alerts.alert import Alert, Kind
from gap_monitor.checks.base import CheckInput
from gap_monitor.episodes.evaluator import signal_row
from gap_monitor.episodes.pairing import EpisodePairing, PairingState, RobotTick
from gap_monitor.episodes.record import EndedBy, PairedMetric, Provenance, Record
from gap_monitor.episodes.task import Task
from gap_monitor.signals.frame import Frame
from gap_monitor.signals.requests import EndEpisode, StartEpisode
from gap_monitor.signals.time import SECOND
from gap_monitor.utils.history import History
from gap_monitor.utils.jit import Floats
from gap_monitor.utils.state import ComponentState

#: Timeout in ns for a requested case to start. After that the request is dropped.
START_TIMEOUT = 5 * SECOND


@dataclass
class OpenEpisode:
    case_id: str
    start: int  # ns from the first state sample.
    stamp: int  # The start in ns on the robot's clock.
    start_state: dict[str, float]
    #: The latest version of each alert, by id.
    alerts: dict[int, Alert] = field(default_factory=dict)
    ended_by: EndedBy | None = None  # Set on the episode's last tick.


@dataclass
class TrackerState(ComponentState):
    pairing: PairingState
    episode: OpenEpisode | None = None
    count: int = 0  # The number of records made so far.
    #: The id of the case that was requested to start, and the time of the request in ns.
    requested: tuple[str, int] | None = None
    #: Whether the config's ``start`` and ``end`` rules held on the last tick. Each rule triggers
    #: only when it goes from false to true.
    rule_held: dict[str, bool] = field(default_factory=lambda: {"start": False, "end": True})


class EpisodeTracker:
    """Starts and ends episodes, of which at most one is open, and makes a record of each.

    A method that may end an episode returns a list of the records made, which may be empty.
    """

    def __init__(self, task: Task, pairing: EpisodePairing, provenance: Provenance) -> None:
        self.task, self.pairing, self.provenance = task, pairing, provenance
        self.state = TrackerState(pairing.state)
        self._no_commands = History(1, len(pairing.shadow.command))
        self._no_commands.append(0, np.full(len(pairing.shadow.command), np.nan))

    @property
    def is_open(self) -> bool:
        return self.state.episode is not None

    @property
    def count(self) -> int:
        return self.state.count

    @property
    def case(self) -> str:
        """The case id of the open episode, or of the requested one; empty if there is neither."""
        if self.state.episode:
            return self.state.episode.case_id
        return self.state.requested[0] if self.state.requested else ""

    def step(self, inputs: CheckInput) -> None:
        """Add a tick to the open episode, or start an episode if one is due."""
        state, frame, readings, goals = self.state, inputs.frame, inputs.readings, inputs.goals
        commands = inputs.commands if len(inputs.commands) else self._no_commands
        real = signal_row(readings, commands.rows[-1], goals.latest)
        starts, ends = self._becomes_true("start", real), self._becomes_true("end", real)
        tick = RobotTick(
            time=frame.time,
            readings=readings,
            is_new=np.logical_or.reduce(np.isfinite(frame.state.rows)),
            estimate=inputs.twin.estimate,
            commands=commands,
            goals=goals,
            scene=inputs.agents.scene,
            sightings=frame.agents,
        )
        if state.episode:
            self.pairing.step(tick)
            if ends or self.pairing.is_out_of_time:
                state.episode.ended_by = EndedBy.RULE if ends else EndedBy.TIME
        elif state.requested or starts or self.task.settings.is_continuous:
            case, state.requested = self.case or self._next_case(), None
            self.pairing.start(case, tick)
            named = zip(self.task.names, readings.tolist(), strict=False)
            start_state = {name: value for name, value in named if not math.isnan(value)}
            state.episode = OpenEpisode(case, frame.time, frame.stamp, start_state)
        else:
            self.pairing.retest(tick)

    def _becomes_true(self, rule_name: str, row: Floats) -> bool:
        rule = self.task.rules[rule_name]
        if not rule or (holds := rule(row)) is None:
            return False
        held, self.state.rule_held[rule_name] = self.state.rule_held[rule_name], holds
        return holds and not held

    def _next_case(self) -> str:
        cases = list(self.task.cases)
        return cases[self.count % len(cases)] if cases else f"episode_{self.count + 1:04d}"

    def end_tick(
        self, frame: Frame, open_alerts: Iterable[Alert], *, is_interrupted: bool
    ) -> list[Record]:
        """Note the open alerts, and end the episode if the data, the operator or a rule says so."""
        state = self.state
        if state.episode:
            for alert in open_alerts:
                if alert.needs_attention or alert.kind is Kind.STANDING:
                    state.episode.alerts[alert.id] = alert
        records = self._close(EndedBy.INTERRUPTION) if is_interrupted else []
        for request in frame.requests:
            if isinstance(request, StartEpisode):
                records += self._close(EndedBy.REQUEST)
                state.requested = request.case, frame.time
            elif isinstance(request, EndEpisode):
                records += self._close(EndedBy.REQUEST, outcome=request.outcome)
                state.requested = None
        if state.requested and frame.time - state.requested[1] > START_TIMEOUT:
            state.requested = None
        if state.episode and state.episode.ended_by:
            records += self._close(state.episode.ended_by)
        return records

    def end_by_mode(self, new_mode: str) -> list[Record]:
        return self._close(EndedBy.MODE, mode=new_mode)

    def stop(self) -> list[Record]:
        return self._close(EndedBy.STOP)

    def _close(self, ended_by: EndedBy, *, outcome: str = "", mode: str = "") -> list[Record]:
        """End the open episode and return its record, or no record if it lasted only one tick."""
        episode, self.state.episode, pairing = self.state.episode, None, self.pairing
        if episode is None or pairing.time == episode.start:
            return []
        self.state.count += 1
        metrics = pairing.metrics(ended_by, verdict=outcome, mode=mode)
        alerts = [alert for alert in episode.alerts.values() if alert.needs_attention]
        record = Record(
            case_id=episode.case_id,
            start=episode.start / SECOND,
            end=pairing.time / SECOND,
            stamp=episode.stamp,
            ended_by=ended_by,
            shadow=pairing.kind,
            shadow_error=pairing.shadow_error if pairing.kind is pairing.shadow.kind else "",
            metrics=metrics,
            failure_label=_failure_label(episode.alerts.values(), metrics),
            alerts=[alert.id for alert in alerts],
            alert_starts=[alert.start for alert in alerts],
            alert_causes=[alert.cause for alert in alerts],
            notes=pairing.notes,
            start_state=episode.start_state,
            panel_hash=self.task.panel_hash if episode.case_id in self.task.cases else "",
            provenance=self.provenance,
        )
        return [record]


def _failure_label(alerts: Collection[Alert], metrics: dict[str, PairedMetric]) -> str:
    """The label of the episode's most informative alert.

    An accepted gap counts only if the robot and the twin differ in ``success``.
    """
    outcomes_differ = "success" in metrics and bool(metrics["success"].gap)
    counted = [alert for alert in alerts if outcomes_differ or alert.needs_attention]
    if not counted:
        return "task_semantics" if outcomes_differ else "none"

    def rank(alert: Alert) -> tuple[bool, bool, int]:
        return alert.kind is not Kind.DATA, alert.cause != "unknown", alert.level.severity

    return max(counted, key=rank).label.value
