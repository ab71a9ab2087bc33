"""Cutting a run into episodes, and making a record of each."""

import json
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from gap_monitor.core.history import History
from gap_monitor.core.jit import Floats
from gap_monitor.core.snapshot import Stateful
from gap_monitor.diagnosis.alerts import Alert
from gap_monitor.diagnosis.rules import LEVELS
from gap_monitor.episodes.evaluator import row_of
from gap_monitor.episodes.pairing import Pairing
from gap_monitor.episodes.task import Task
from gap_monitor.streams.frame import SECOND, Frame
from gap_monitor.streams.goals import Goals
from gap_monitor.streams.requests import END, START

Record = dict[str, Any]
RECORD_FORMAT = "gap_monitor.record"
RECORD_VERSION = 1
#: Ends after which a task that is not done has failed.
WHOLE = ("time", "rule", "request")
#: A case that was asked for and could not start within this time is dropped.
PATIENCE = 5 * SECOND


class EpisodeTracker(Stateful):
    """At most one episode is open. ``provenance`` is copied into every record."""

    MEMORY = ("pairing", "_open", "count", "_asked", "_held")

    def __init__(self, task: Task, pairing: Pairing, provenance: dict[str, Any]) -> None:
        self._task, self._provenance = task, provenance
        self.pairing = pairing
        self._open: dict[str, Any] | None = None
        self.count = 0
        self._asked: list[Any] = []  # The case that is to start, and when it was asked for.
        self._held = {"start": False, "end": True}  # Whether each rule held on the last tick.

    @property
    def is_open(self) -> bool:
        return self._open is not None

    @property
    def case(self) -> str:
        """Of the open episode, or of the one that is about to start."""
        return str(self._open["case_id"] if self._open else "".join(self._asked[:1]))

    def step(
        self, frame: Frame, readings: Floats, state: Floats, commands: History, goals: Goals
    ) -> None:
        """Add a tick on which the robot's readings, full state and command are all known."""
        real = row_of(readings, commands.rows[-1], goals.latest)
        starts, ends = (self._comes_true(key, real) for key in ("start", "end"))
        if self._open is not None:
            self.pairing.step(frame.time, real, state, commands, goals)
            self._open["ended_by"] = "rule" if ends else "time" if self.pairing.is_due else ""
        elif self._asked or starts or self._task.settings.is_continuous:
            case, self._asked = self.case or self._next_case(), []
            self.pairing.start(case, frame.time, state, commands, goals)
            pairs = zip(self._task.names, readings.tolist(), strict=False)
            self._open = {
                "case_id": case,
                "start": frame.time,
                "stamp": frame.stamp,
                "start_state": {name: value for name, value in pairs if not np.isnan(value)},
                "alerts": {},
                "ended_by": "",
            }

    def _comes_true(self, key: str, row: Floats) -> bool:
        rule = self._task.rules[key]
        if not rule or (holds := rule(row)) is None:
            return False
        held, self._held[key] = self._held[key], holds
        return holds and not held

    def _next_case(self) -> str:
        cases = list(self._task.cases)
        return cases[self.count % len(cases)] if cases else f"episode_{self.count + 1:04d}"

    def note(self, alerts: Iterable[Alert]) -> None:
        """Remember the alerts that are open during this episode, as each last stood."""
        if self._open is not None:
            for alert in alerts:
                if alert["level"] != "info" or alert["kind"] == "standing":
                    self._open["alerts"][str(alert["id"])] = alert

    def conclude(self, time: int, requests: Sequence[str]) -> list[Record]:
        """End the episode if its time, its rule or the operator says so."""
        records = []
        for action, value in map(json.loads, requests):
            if action in (START, END):
                records += self.close("request", verdict=value if action == END else "")
                self._asked = [value, time] if action == START else []
        if self._asked and time - self._asked[1] > PATIENCE:
            self._asked = []
        if self._open and self._open["ended_by"]:
            records += self.close(self._open["ended_by"])
        return records

    def close(self, ended_by: str, *, verdict: str = "", mode: str = "") -> list[Record]:
        """End the open episode. There is no record of one that never got past its first tick."""
        episode, self._open, pairing = self._open, None, self.pairing
        if episode is None or pairing.time == episode["start"]:
            return []
        self.count += 1
        metrics = pairing.metrics(whole=ended_by in WHOLE, verdict=verdict, mode=mode)
        alerts = [own for own in episode["alerts"].values() if own["level"] != "info"]
        in_panel = episode["case_id"] in self._task.cases
        return [
            {
                "format": RECORD_FORMAT,
                "version": RECORD_VERSION,
                "case_id": episode["case_id"],
                "start": episode["start"] / SECOND,
                "end": pairing.time / SECOND,
                "stamp": episode["stamp"],
                "ended_by": ended_by,
                "shadow": pairing.shadow.kind,
                "shadow_error": pairing.shadow_error,
                "metrics": metrics,
                "failure_label": _label(episode["alerts"].values(), metrics),
                "alerts": [own["id"] for own in alerts],
                "alert_starts": [own["start"] for own in alerts],
                "alert_causes": [own["cause"] for own in alerts],
                "notes": pairing.notes,
                "start_state": episode["start_state"],
                "replay_uri": "",
                "panel_hash": self._task.panel_hash if in_panel else "",
                **self._provenance,
            }
        ]


def _label(alerts: Iterable[Alert], metrics: dict[str, dict[str, Any]]) -> str:
    """That of the gravest alert. An accepted gap counts only where the outcomes differ."""
    differs = bool(metrics.get("success", {}).get("gap"))
    counted = [own for own in alerts if differs or own["level"] != "info"]
    if not counted:
        return "task_semantics" if differs else "none"
    return max(
        counted,
        key=lambda a: (a["kind"] != "data", a["cause"] != "unknown", LEVELS.index(a["level"])),
    )["label"]
