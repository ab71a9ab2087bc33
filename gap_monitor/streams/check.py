"""The stream check: what ages, rates and the signals' own consistency reveal, with no model."""

import numpy as np

from gap_monitor.config.schema import Config
from gap_monitor.core.history import History
from gap_monitor.core.jit import Floats
from gap_monitor.core.snapshot import Stateful
from gap_monitor.core.travel import INTEGRAL, MOVED, TRAVEL_ROWS, VARIED, travel
from gap_monitor.streams.base_check import SCALE_TOLERANCE, BaseCheck
from gap_monitor.streams.frame import SECOND, Finding, Frame, Layout

#: A rate this far from the declared one, as a ratio either way, is wrong.
RATE_TOLERANCE = 1.3
#: s over which rates are measured at most. A topic with few messages in that is not judged.
LONGEST_WINDOW = 2.0
#: DDS lists a killed publisher for 20 s. Until then, only extra messages prove a second one.
DDS_LEASE = 25 * SECOND
#: Over this long, position is compared with the integral of velocity.
TRAVEL_WINDOW = SECOND // 4
#: rad or m. Less travel in a window is within what encoder steps and velocity bias explain.
LEAST_TRAVEL = 0.03


class StreamCheck(Stateful):
    """Judges each frame's topics."""

    MEMORY = (
        *("rates", "jitter", "_since", "_counts", "_gaps", "_uncrowded"),
        *("_travel", "_travel_since", "_last", "_fit", "_frozen", "_base"),
    )

    def __init__(self, config: Config, layout: Layout) -> None:
        self._sources = config.sources
        self._patience = [(own.topic, own.stale_after) for own in config.sources]
        self._expected = [
            (own, getattr(own, "most_publishers", None), getattr(own, "expires", None))
            for own in config.sources
        ]
        self._joints = layout.joints
        self._positions = layout.of_joints("position")
        self._velocities = layout.of_joints("velocity")
        self._wraps = np.array([f"{j}/position" in layout.continuous for j in layout.joints], bool)
        self._base = BaseCheck(config, layout)
        slowest = min((s.rate for s in config.sources if s.rate), default=config.rate)
        self._window = round(min(max(0.5, 10 / slowest), LONGEST_WINDOW) * SECOND)
        self.rates = np.full(len(config.sources), np.nan)  # Hz, over the last window.
        self.jitter = self.rates.copy()  # s by which the longest gap there exceeded the mean.
        self._gaps = np.zeros(len(config.sources))
        self._since: int | None = None
        self._counts = np.zeros(len(config.sources), np.int64)
        self._uncrowded = np.zeros(len(config.sources), np.int64)
        self._travel = np.zeros((TRAVEL_ROWS, len(layout.joints)))
        self._travel_since = 0
        self._last = np.full((3, len(layout.joints)), np.nan)
        self._fit = np.zeros((4, len(layout.joints)))
        self._frozen = np.zeros(len(layout.joints), np.int64)
        self._of_sensors: list[Finding] | None = None  # Until the next window closes.

    @property
    def has_turned(self) -> bool:
        return self._base.has_turned

    def blinding(self, frame: Frame, watched: float) -> list[Finding]:
        """Silence and invalid values: with any of these, the frame cannot be judged.

        Only silence within the last ``watched`` seconds counts.
        """
        findings, silent = [], []
        for source, text in frame.invalid:
            topic = self._sources[source].topic
            findings.append(Finding("invalid", topic, f"{topic} sent {text}"))
        for (topic, limit), age in zip(self._patience, frame.ages.tolist(), strict=True):
            if limit is not None and limit < age and limit < watched:
                silent.append(topic)
        if silent:
            findings.append(Finding("stale", silent[0], f"Nothing arrives on {', '.join(silent)}"))
        return findings

    def interrupt(self) -> None:
        """Start the windows afresh after a stretch that could not be judged."""
        self._since = None
        self.rates[:] = self.jitter[:] = np.nan
        self._last[:] = np.nan
        self._travel[:] = 0.0
        self._base.interrupt()

    def step(self, frame: Frame, commands: History) -> list[Finding]:
        self._measure_rates(frame)
        travel(
            *frame.state, self._positions, self._velocities, self._wraps, self._last, self._travel
        )
        if frame.time - self._travel_since >= TRAVEL_WINDOW:
            self._close_travel_window()
            self._travel_since, self._of_sensors = frame.time, None
        if self._of_sensors is None:
            self._of_sensors = self._sensor_findings()
        return self._topic_findings(frame) + self._of_sensors + self._base.step(frame, commands)

    def _measure_rates(self, frame: Frame) -> None:
        self._counts += frame.counts
        np.maximum(self._gaps, frame.gaps, out=self._gaps)
        if self._since is None or frame.time - self._since >= self._window:
            if self._since is not None:
                self.rates[:] = self._counts * SECOND / (frame.time - self._since)
                self.jitter[:] = np.maximum(
                    0, self._gaps - 1 / np.where(self.rates, self.rates, np.nan)
                )
            self._since = frame.time
            self._counts[:] = self._gaps[:] = 0

    def _topic_findings(self, frame: Frame) -> list[Finding]:
        findings = []
        rates, counts = self.rates.tolist(), frame.publishers.tolist()
        for i, (source, most, expires) in enumerate(self._expected):
            rate, publishers = rates[i], counts[i]
            judged = source.rate and rate > 0 and source.rate * LONGEST_WINDOW >= 8
            ratio = rate / source.rate if source.rate and judged else 1.0
            if expires:  # Its pauses are normal.
                ratio = max(ratio, 1.0)
            if publishers <= (most or publishers):
                self._uncrowded[i] = frame.time
            elif ratio > RATE_TOLERANCE or frame.time - self._uncrowded[i] > DDS_LEASE:
                text = f"{source.topic} has {publishers} publishers"
                findings.append(Finding("second_commander", source.topic, text, publishers))
                continue
            commands = source.GROUP == "command"
            if ratio < 1 / RATE_TOLERANCE or (commands and ratio > RATE_TOLERANCE):
                text = f"{source.topic} runs at {rate:.3g} Hz, not {source.rate:g}"
                rule = "control_rate" if commands else "state_rate"
                findings.append(Finding(rule, source.topic, text, rate, "Hz"))
        return findings

    def _close_travel_window(self) -> None:
        moved, integral = self._travel[MOVED], self._travel[INTEGRAL]
        stuck = self._travel[VARIED] == 0
        far = np.abs(integral) > LEAST_TRAVEL
        self._frozen[:] = np.where(stuck, self._frozen + far, 0)
        usable = ~stuck & (integral != 0) & (far | (np.abs(moved) > LEAST_TRAVEL))
        terms = np.array([moved * integral, moved**2, integral**2, np.ones_like(moved)])
        self._fit[:, usable] = 0.9 * self._fit[:, usable] + terms[:, usable]
        self._travel[:] = 0.0

    def _sensor_findings(self) -> list[Finding]:
        findings = []
        for j in np.flatnonzero(self._frozen >= 2):
            text = f"{self._joints[j]} reports motion, but its position does not change"
            findings.append(Finding("frozen", self._joints[j], text))
        fit: Floats = self._fit
        for joint, (both, moved, integral, windows) in zip(
            self._joints, fit.T.tolist(), strict=True
        ):
            if windows > 3 and both * both > 0.9 * moved * integral:
                ratio = both / moved
                if not 1 / SCALE_TOLERANCE < ratio < SCALE_TOLERANCE:
                    text = f"{joint} velocity is {ratio:.3g} times what its position shows"
                    findings.append(Finding("sensor_scale", joint, text, ratio))
        return findings
