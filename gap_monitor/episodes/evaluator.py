"""One evaluator for both sides of an episode."""

import hashlib
import math

import numpy as np

from gap_monitor.core import metrics
from gap_monitor.core.jit import Floats
from gap_monitor.core.snapshot import Stateful
from gap_monitor.streams.frame import Layout

#: Name: unit and definition. Editing a definition changes the hash that records carry.
METRICS = {
    "tracking_error": ("rad or m", "Rms over joints and time of position minus its reference"),
    "final_error": ("rad or m", "Rms over joints of position minus its reference, at the end"),
    "energy": ("J", "Integral of the sum over joints of abs(effort * velocity)"),
    "peak_effort": ("N m or N", "Largest abs(effort) of any joint"),
    "peak_speed": ("rad/s or m/s", "Largest abs(velocity) of any joint"),
    "position_error": ("m", "Rms over time of the base's distance from its goal"),
    "velocity_error": ("m/s", "Rms over time of the base's linear velocity minus its reference"),
    "turn_error": ("rad/s", "Rms over time of the base's angular velocity minus its reference"),
}
_OF_BASE = {
    "position_error": "base/position",
    "velocity_error": "base/linear_velocity",
    "turn_error": "base/angular_velocity",
}
METRIC_HASH = hashlib.sha256(repr(METRICS).encode()).hexdigest()


class Evaluator(Stateful):
    """The reference of a position or a velocity is its goal, or else its command.

    A joint's effort is the measured one, or else its torque command. Both sides use only the
    signals that the robot reports, so that the twin's perfect knowledge does not show up as a gap.
    """

    MEMORY = ("_totals", "_base_totals")
    REAL, SIM = 0, 1

    def __init__(self, layout: Layout) -> None:
        # Columns in state, command and goal, end to end, followed by one NaN.
        def column(group: str, signal: str) -> int:
            start = {"state": 0, "command": len(layout.state)}.get(
                group, len(layout.state) + len(layout.command)
            )
            return start + layout.index[group][signal] if signal in layout.index[group] else -1

        def of_joints(group: str, quantity: str) -> list[int]:
            return [column(group, f"{joint}/{quantity}") for joint in layout.joints]

        measured = [of_joints("state", q) for q in ("position", "velocity", "effort")]
        self._first = np.array([*measured, of_joints("goal", "position")], np.int64)
        commanded = [of_joints("command", q) for q in ("effort", "position")]
        self._second = np.array([*measured[:2], *commanded], np.int64)
        self._totals = np.zeros((2, metrics.TOTALS))
        self._wraps = [f"{joint}/position" in layout.continuous for joint in layout.joints]

        def of_base(group: str) -> list[list[int]]:
            # A reference is along the body, so a velocity along the world has none.
            names = ["" if name in layout.world else name for name in _OF_BASE.values()]
            return [[column(group, f"{name}_{axis}") for axis in "xyz"] for name in names]

        goal, command = np.array(of_base("goal")), np.array(of_base("command"))
        reference = np.where((goal >= 0).any(axis=1, keepdims=True), goal, command)
        self._base = np.array([of_base("state"), reference])
        self._base_totals = np.zeros((2, 2, len(_OF_BASE)))

    def start(self) -> None:
        self._totals[:] = self._base_totals[:] = 0.0

    def step(self, seconds: float, real: Floats, sim: Floats | None) -> None:
        """Add one tick. Each side is its state, command and goal, then NaN, end to end."""
        columns = np.where(np.isnan(real[self._first]), self._second, self._first)
        for side, row in enumerate([real] if sim is None else [real, sim + 0 * real]):
            values = row[columns]
            if any(self._wraps):
                turns = np.round((values[0] - values[3]) / math.tau) * self._wraps
                values[3] += math.tau * np.nan_to_num(turns)
            metrics.evaluate(seconds, values, self._totals[side])
            metrics.track(seconds, row[self._base], self._base_totals[side])

    def results(self, side: int) -> dict[str, float]:
        """The metrics that the sensors could give. The others are absent, never zero."""
        totals = self._totals[side].tolist()
        found = {}
        if totals[metrics.ERROR_SECONDS]:
            mean_square = totals[metrics.ERROR_SQUARES] / totals[metrics.ERROR_SECONDS]
            found["tracking_error"] = math.sqrt(mean_square)
            found["final_error"] = totals[metrics.LAST_ERROR]
        if totals[metrics.ENERGY_SECONDS]:
            found["energy"] = totals[metrics.ENERGY]
        if totals[metrics.EFFORT_SECONDS]:
            found["peak_effort"] = totals[metrics.PEAK_EFFORT]
        if totals[metrics.SPEED_SECONDS]:
            found["peak_speed"] = totals[metrics.PEAK_SPEED]
        for name, (squares, seconds) in zip(_OF_BASE, self._base_totals[side].T, strict=True):
            if seconds:
                found[name] = math.sqrt(squares / seconds)
        return found
