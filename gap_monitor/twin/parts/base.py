"""What the pieces of a robot have in common: joints, free bodies and a drive."""

from abc import ABC, abstractmethod
from typing import NamedTuple

from gap_monitor.utils.jit import Floats


class Signal(NamedTuple):
    """One column of the state."""

    name: str
    unit: str
    kind: int  # As in ``core.residuals``.
    dof: int = 0
    force_unit: str = ""  # Of its residual as a force; empty if changes in it are not judged.
    continuous: bool = False


class Part(ABC):
    """Rows and errors that its methods get hold only its own signals; states are whole."""

    signals: list[Signal]

    @abstractmethod
    def observe(self, states: Floats, effort: Floats, out: Floats) -> None:
        """What perfect sensors would read in each state, given the effort on each dof."""

    @abstractmethod
    def correct(self, state: Floats, error: Floats, span: float) -> None:
        """Move a state by each signal's error. What was not measured stays the twin's own.

        Unless ``span``, the time that the error built up over, is NaN, a position also corrects a
        velocity that has no sensor.
        """

    def align(self, error: Floats, readings: Floats) -> None:  # noqa: B027
        """Turn errors, in place, to lie along the degrees of freedom."""
