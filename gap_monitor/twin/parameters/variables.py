"""How one number of a twin is read and changed."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from operator import attrgetter

import numpy as np

from gap_monitor.twin.parameters.places import Place
from gap_monitor.twin.robot import Robot

#: Changes a robot in place, by a value, an amount or a factor.
RobotChange = Callable[[Robot, float], None]
_Index = int | slice | tuple[int | list[int], int]


class Variable(ABC):
    """A number of the twin. ``nominal`` is its value, in ``unit``, before any change."""

    def __init__(self, nominal: float, unit: str) -> None:
        self.nominal = float(nominal)
        self.unit = unit

    @abstractmethod
    def set(self, robot: Robot, value: float) -> None:
        """Set the variable in ``robot``, a copy of the robot that ``nominal`` was read from."""


class CustomVariable(Variable):
    """A variable that is set by calling ``setter``, because one assignment is not enough."""

    def __init__(self, nominal: float, unit: str, setter: RobotChange) -> None:
        super().__init__(nominal, unit)
        self._setter = setter

    def set(self, robot: Robot, value: float) -> None:
        self._setter(robot, value)


class ArrayEntry(Variable):
    """An entry of the array at a dotted ``path`` from the robot, such as ``drive.parameters``.

    If ``index`` selects several entries, they change together, and the first gives ``nominal``.
    """

    def __init__(self, place: Place, path: str, index: _Index, unit: str) -> None:
        self._array_of = attrgetter(path)
        self._index = index
        super().__init__(np.ravel(self._array_of(place.robot)[index])[0], unit)

    def set(self, robot: Robot, value: float) -> None:
        self._array_of(robot)[self._index] = value

    def add(self, robot: Robot, amount: float) -> None:
        self._array_of(robot)[self._index] += amount

    def scale(self, robot: Robot, factor: float) -> None:
        self._array_of(robot)[self._index] *= factor


def model_entry(place: Place, array: str, index: _Index, unit: str) -> ArrayEntry:
    """An entry of one of ``mujoco.MjModel``'s arrays, such as ``dof_damping``."""
    return ArrayEntry(place, f"model.{array}", index, unit)
