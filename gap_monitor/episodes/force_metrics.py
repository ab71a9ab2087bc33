"""An episode's metrics of force and touch."""

from dataclasses import dataclass

import numpy as np

from gap_monitor.signals.layout import Layout
from gap_monitor.utils.jit import Floats, Ints
from gap_monitor.utils.state import ComponentState


def force_columns(layout: Layout) -> tuple[Ints, Ints]:
    """The state columns of the wrenches' forces (sensors, 3), and of the normal forces."""
    wrenches = [name[:-2] for name in layout.state if name.endswith("/force_x")]
    vectors = np.array([layout.vector("state", name) for name in wrenches], np.int64)
    normal_forces = [name for name in layout.state if name.endswith("/normal_force")]
    return vectors.reshape(-1, 3), layout.columns("state", normal_forces)


@dataclass
class ForceMetricsState(ComponentState):
    """All is in N, and NaN until it has been measured."""

    first_forces: Floats  # (sensors, 3). A real sensor's zero is arbitrary.
    peak_wrist_force: float = np.nan
    peak_contact_force: float = np.nan
    contact_impulse: float = 0.0  # N s
    contact_seconds: float = 0.0


class ForceMetrics:
    """Accumulates them for one side of an episode."""

    def __init__(self, layout: Layout) -> None:
        self._wrenches, self._contacts = force_columns(layout)
        self.state = ForceMetricsState(np.full(self._wrenches.shape, np.nan))

    def start(self) -> None:
        state = self.state
        state.first_forces[:] = state.peak_wrist_force = state.peak_contact_force = np.nan
        state.contact_impulse = state.contact_seconds = 0.0

    def step(self, seconds: float, row: Floats) -> None:
        state, forces, contacts = self.state, row[self._wrenches], row[self._contacts]
        np.copyto(state.first_forces, forces, where=np.isnan(state.first_forces))
        changes = np.linalg.norm(forces - state.first_forces, axis=1)
        state.peak_wrist_force = float(np.fmax.reduce(changes, initial=state.peak_wrist_force))
        state.peak_contact_force = float(np.fmax.reduce(contacts, initial=state.peak_contact_force))
        if len(contacts) and np.isfinite(contacts).all():
            state.contact_impulse += seconds * float(contacts.sum())
            state.contact_seconds += seconds

    def results(self) -> dict[str, float]:
        """NaN for what was not measured."""
        state = self.state
        return {
            "peak_wrist_force": state.peak_wrist_force,
            "peak_contact_force": state.peak_contact_force,
            "mean_contact_force": state.contact_impulse / (state.contact_seconds or np.nan),
        }
