"""The public Python interface: ``replay`` for a log, and ``Engine`` for your own control loop."""

import math
from collections.abc import Mapping
from functools import partial
from pathlib import Path

import numpy as np

from gap_monitor.checks.dynamics.check import DynamicsCheck
from gap_monitor.config.schema import Config
from gap_monitor.io.logs.clock_steps import SteadyClock
from gap_monitor.io.sync.clock import BACKWARD_JUMP
from gap_monitor.io.sync.limits import MAX_READING
from gap_monitor.io.sync.stamp_watch import StampWatch
from gap_monitor.monitor.builder import offline_monitor
from gap_monitor.monitor.controls import Controls
from gap_monitor.monitor.health import health_of
from gap_monitor.monitor.setup import Setup
from gap_monitor.recording.opening import open_log, recorded_description
from gap_monitor.recording.recorder import Recorder
from gap_monitor.signals.frame import Frame, Sample, Series, StampFault, StampProblem, TopicActivity
from gap_monitor.signals.layout import GROUPS, Layout
from gap_monitor.signals.requests import Request
from gap_monitor.signals.time import SECOND, nanoseconds
from gap_monitor.tools.replay.batch import replay_logs
from gap_monitor.twin.residuals import RESIDUAL
from gap_monitor.utils.errors import InputError, unknown
from gap_monitor.utils.json_types import JsonObject

Signals = Mapping[str, float]

#: The largest magnitude of a step's time, in s, so that any difference of times in ns fits 64 bits.
MAX_TIME = 4e9
#: The twin restarts if the time between two steps exceeds ``MAX_PAUSE`` seconds plus
#: ``MAX_PAUSE_TICKS`` control periods.
MAX_PAUSE = 0.5
MAX_PAUSE_TICKS = 5
#: The source that the caller's time is reported under: the first state topic.
_STATE_SOURCE = 0


def replay(
    config: str | Path,
    log: str | Path,
    *,
    baseline: str | Path | None = None,
    out: str | Path | None = None,
    overrides: Mapping[str, object] | None = None,
    allow_code: bool = False,
) -> JsonObject:
    """Run the monitor over one log, and return what ``gap-monitor replay --json`` prints.

    ``overrides`` maps dotted config keys to values. Raises ``InputError`` on unusable input.
    """
    setup = Setup.load(
        Path(config),
        _as_settings(overrides),
        _optional_path(baseline),
        allow_code=allow_code,
        describe=partial(recorded_description, [log]),
    )
    opened = open_log(log, setup.config, setup.robot.layout)
    (summary,) = replay_logs(setup, [opened], _optional_path(out))
    return summary.to_json()


class Engine:
    """A monitor that you feed from your own Python loop, by calling ``step`` on each tick.

    ``overrides`` maps dotted config keys to values. Episode records and replay files are written to
    the folder ``out``, if given. Bad input raises ``InputError``.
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
        setup = Setup.load(
            Path(config), _as_settings(overrides), _optional_path(baseline), allow_code=allow_code
        )
        self._monitor = offline_monitor(setup)
        self._recorder = None if out is None else Recorder(self._monitor, Path(out))
        self._frames = _FrameBuilder(setup.config, setup.robot.layout)
        self._controls = Controls(self._monitor, self._frames.requests.append)

    def step(
        self, time: float, state: Signals, command: Signals, goal: Signals | None = None
    ) -> JsonObject:
        """Judge one control tick.

        ``state`` was measured at ``time``, in s, and ``command`` was decided from that state. Keys
        are signal names, such as ``elbow/position``. A command or goal that is left out keeps its
        last value. If ``time`` jumps, as when the clock is set, the twin starts afresh.

        Returns a dict of ``state`` (the monitor's health), ``score`` (the change detector's, where
        1 is its threshold), ``residuals``, and the new ``alerts`` and ``episodes``.
        """
        frame = self._frames.build(time, {"state": state, "command": command, "goal": goal or {}})
        tick = (self._recorder or self._monitor).step(frame)
        if self._recorder:
            self._recorder.flush()
        score, residuals = math.nan, {}
        if tick.prediction:
            score = self._monitor.check(DynamicsCheck).score
            values = tick.prediction.comparison[RESIDUAL].tolist()
            named = zip(self._monitor.layout.state, values, strict=True)
            residuals = {name: value for name, value in named if not math.isnan(value)}
        return {
            "state": health_of(self._monitor).value,
            "score": None if math.isnan(score) else score,
            "residuals": residuals,
            "alerts": [alert.to_json() for alert in tick.alerts],
            "episodes": [record.to_json() for record in tick.records],
        }

    def start_episode(self, case_id: str = "") -> None:
        """Start an episode of the case ``case_id``, or of the next case if that is empty.

        The next ``step`` ends any open episode, and the ``step`` after it starts the new one.
        """
        self._controls.start_episode(case_id)

    def end_episode(self, outcome: str = "") -> None:
        """End the open episode.

        ``outcome`` is ``success``, ``failure``, or empty to let the config's rule decide.
        """
        self._controls.end_episode(outcome)

    def finish(self) -> list[JsonObject]:
        """End the open episode, close the files, and return the last records."""
        return [record.to_json() for record in (self._recorder or self._monitor).finish()]


class _FrameBuilder:
    """Builds frames from dicts of named values, as ``FrameAligner`` does from messages."""

    def __init__(self, config: Config, layout: Layout) -> None:
        self.requests: list[Request] = []  # For the next frame.
        self._layout = layout
        self._source_groups = [source.GROUP for source in config.sources]
        self._max_pause = MAX_PAUSE + MAX_PAUSE_TICKS / config.rate
        self._required = {"state": layout.required, "command": layout.command}
        self._rows = {group: np.full(len(layout.signals(group)), np.nan) for group in GROUPS}
        self._rows["command"][:] = [layout.defaults.get(name, np.nan) for name in layout.command]
        self._clock = SteadyClock(start=0, spacing=nanoseconds(1 / config.rate))
        self._stamps = StampWatch(config)
        self._stamps.has_send_times = False
        self._last_time = 0
        self._last_stamp: int | None = None

    def build(self, seconds: float, values: Mapping[str, Signals]) -> Frame:
        """Build the frame at time ``seconds`` from ``values``, which are by group and signal.

        Raises ``InputError`` on a bad time or an unknown signal, before changing any state.
        """
        last = self._last_stamp
        if not abs(seconds) < MAX_TIME or (
            last is not None and 0 <= last - nanoseconds(seconds) < BACKWARD_JUMP
        ):
            raise InputError(f"time is in s, and must grow with each step; {seconds} does not")
        for group, signals in values.items():
            for name in signals:
                if name not in self._layout.index[group]:
                    raise InputError(unknown(f"{group} signal", name, self._layout.signals(group)))
        stamp = self._last_stamp = nanoseconds(seconds)
        time = self._clock.advance(stamp)
        pause, self._last_time = (time - self._last_time) / SECOND, time
        stamp_faults, has_jumped = self._stamp_faults(stamp, time)

        self._rows["state"][:] = np.nan
        series, invalid = {}, []
        for group, row in self._rows.items():
            signals = values.get(group, {})
            if missing := self._update_row(group, signals):
                invalid.append((self._source_groups.index(group), f"no number for {missing[0]}"))
            # A command that is left out is sent again, or the twin would take the next for lost.
            is_sent = (signals or group == "command") and not missing
            series[group] = Series.of([(time, row)] if is_sent else [], len(row))

        requests, self.requests[:] = tuple(self.requests), []
        # There are no topics here, so every source gets an age of zero and no rate is judged.
        sources = len(self._source_groups)
        no_counts = np.zeros(sources, np.int64)
        topics = TopicActivity(
            ages=np.zeros(sources),
            counts=no_counts,
            longest_gaps=np.full(sources, pause),
            publishers=no_counts,
            invalid=tuple(invalid),
            stamp_faults=stamp_faults,
        )
        return Frame(
            time=time,
            stamp=stamp,
            state=series["state"],
            command=series["command"],
            goal=series["goal"],
            mode=series["mode"],
            observation=series["observation"],
            topics=topics,
            jumped=has_jumped or pause > self._max_pause,
            requests=requests,
        )

    def _stamp_faults(self, stamp: int, time: int) -> tuple[tuple[StampFault, ...], bool]:
        """What is wrong with the caller's clock, and whether the twin must start afresh."""
        sample = Sample(_STATE_SOURCE, (), np.zeros(0), stamp, sent=time, arrived=time)
        news = self._stamps.observe(sample, is_simulated=False)
        if self._stamps.stalled:
            return (StampFault(_STATE_SOURCE, StampProblem.UNTIMED),), True
        jump = StampFault(_STATE_SOURCE, StampProblem.JUMPED, news.jump / SECOND)
        return (jump,) if news.jump else (), news.is_new

    def _update_row(self, group: str, signals: Signals) -> list[str]:
        """Write ``signals`` to the group's row, and return the names that lack a usable number.

        Only signals that are required, or given in ``signals``, are tested.
        """
        row, index = self._rows[group], self._layout.index[group]
        row[self._layout.columns(group, signals)] = list(signals.values())
        needed = (*self._required.get(group, ()), *signals)
        return [name for name in needed if not abs(row[index[name]]) < MAX_READING]


def _as_settings(overrides: Mapping[str, object] | None) -> list[str]:
    """The overrides as ``KEY=VALUE`` strings, the form that ``--set`` takes."""
    return [f"{key}={value}" for key, value in (overrides or {}).items()]


def _optional_path(path: str | Path | None) -> Path | None:
    return None if path is None else Path(path)
