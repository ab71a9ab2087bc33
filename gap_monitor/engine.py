"""The monitor for a Python loop of the user's own."""

import math
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from gap_monitor.controls import Controls
from gap_monitor.core.residuals import RESIDUAL
from gap_monitor.errors import InputError, unknown
from gap_monitor.recording import Recorder
from gap_monitor.setting_up import Setup, settings_of
from gap_monitor.streams.frame import GROUPS, Frame, Series, nanoseconds

Signals = Mapping[str, float]


class Engine:
    """Call ``step`` once for each control tick. Bad input raises ``InputError``.

    ``overrides`` maps dotted config keys to values. Records and replays go to ``out``, if given.
    """

    def __init__(
        self,
        config: str | Path,
        *,
        baseline: str | Path | None = None,
        out: str | Path | None = None,
        overrides: Mapping[str, object] | None = None,
        allow_code: bool = False,
    ) -> None:
        healthy = None if baseline is None else Path(baseline)
        setup = Setup.load(Path(config), settings_of(overrides), healthy, allow_code=allow_code)
        self._monitor, self._layout = setup.monitor(), setup.robot.layout
        self._runner = self._monitor if out is None else Recorder(self._monitor, Path(out))
        self._requests: list[str] = []
        self._controls = Controls(self._monitor, self._requests.append)
        self._held = {group: np.full(len(self._layout.signals(group)), np.nan) for group in GROUPS}
        self._held["command"][:] = [
            self._layout.defaults.get(n, np.nan) for n in self._layout.command
        ]
        self._first: int | None = None
        self._last = -1

    def step(
        self, time: float, state: Signals, command: Signals, goal: Signals | None = None
    ) -> dict[str, Any]:
        """``state`` was measured at ``time``, in s, and ``command`` was decided from it.

        Keys are signals, such as ``elbow/position``. A command or goal that is left out holds.
        Returns ``state``, ``score``, ``residuals``, and the new ``alerts`` and ``episodes``.
        """
        stamp = nanoseconds(time) if abs(time) < 4e9 else None
        first = stamp if self._first is None else self._first
        if stamp is None or first is None or stamp - first <= self._last:
            raise InputError(f"time is in s, and must grow with each step; {time} does not")
        given = {"state": state, "command": command, "goal": goal or {}}
        for group, signals in given.items():
            for name in (name for name in signals if name not in self._layout.index[group]):
                raise InputError(unknown(f"{group} signal", name, self._layout.signals(group)))
        self._first = first
        tick = self._runner.step(self._frame(stamp - first, stamp, given))
        if isinstance(self._runner, Recorder):
            self._runner.flush()
        errors = tick.prediction.comparison[RESIDUAL].tolist() if tick.prediction else []
        score = self._monitor.detector.score if tick.prediction else math.nan
        return {
            "state": self._monitor.state,
            "score": None if math.isnan(score) else score,
            "residuals": {
                n: e for n, e in zip(self._layout.state, errors, strict=False) if not math.isnan(e)
            },
            "alerts": tick.alerts,
            "episodes": tick.records,
        }

    def _frame(self, time: int, stamp: int, given: dict[str, Signals]) -> Frame:
        layout, sources = self._layout, self._monitor.config.sources
        self._held["state"][:], series, invalid = np.nan, [], []
        for group, held in self._held.items():
            signals = given.get(group, {})
            held[layout.columns(group, signals)] = list(signals.values())
            needed = {"state": layout.required, "command": layout.command}.get(group, ())
            bad = [n for n in (*needed, *signals) if not abs(held[layout.index[group][n]]) < 1e9]
            if bad:
                source = next(i for i, own in enumerate(sources) if group == own.GROUP)
                invalid.append((source, f"no number for {bad[0]}"))
            series.append(Series.of([(time, held)] * (bool(signals) and not bad), len(held)))
        gap, self._last = (time - self._last) / 1e9 * (self._last >= 0), time
        asked, self._requests[:] = tuple(self._requests), []
        # There are no topics here, so each counts as heard, and none is judged for its rate.
        ages, counts = np.zeros(len(sources)), np.zeros(len(sources), np.int64)
        return Frame(
            time,
            stamp,
            series[0],
            series[1],
            series[2],
            series[3],
            series[4],
            ages,
            counts,
            ages + gap,
            counts,
            tuple(invalid),
            gap > 0.5 + 5 / self._monitor.config.rate,
            requests=asked,
        )

    def start_episode(self, case_id: str = "") -> None:
        """End any open episode with the next step, and start this one with the step after."""
        self._controls.start_episode(case_id)

    def end_episode(self, outcome: str = "") -> None:
        """``outcome`` is ``success``, ``failure``, or empty to leave that to the rule."""
        self._controls.end_episode(outcome)

    def finish(self) -> list[dict[str, Any]]:
        """End the open episode, close the files, and return the last records."""
        return self._runner.finish()
