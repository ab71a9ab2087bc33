"""What the measured parts of a robot have in common: its joints, free bodies and drive."""

from abc import ABC, abstractmethod
from typing import NamedTuple

import mujoco

from gap_monitor.config.schema import Config
from gap_monitor.utils.jit import Floats

#: MuJoCo's part of the twin's state. It starts with the time, qpos, qvel and act, in that order.
FULL_STATE = mujoco.mjtState.mjSTATE_FULLPHYSICS


class Signal(NamedTuple):
    """One channel: a column of the readings."""

    name: str
    unit: str
    kind: int  # Such as POSITION, from ``twin.residuals``.
    dof: int = 0  # The degree of freedom that it measures.
    force_unit: str = ""  # The unit of its residual as a force; empty if the channel is not judged.
    continuous: bool = False  # Whether it is an angle that wraps.


class Part(ABC):
    """Maps between the twin's state and some of the channels.

    Its methods get whole states, but readings and errors of its own ``signals`` only.
    """

    signals: list[Signal]

    @abstractmethod
    def observe(self, states: Floats, effort: Floats, out: Floats) -> None:
        """Fill ``out`` (rows, signals) with what perfect sensors read in each of ``states``.

        ``effort`` (nv,) is the effort of the actuators, in N m or N.
        """

    @abstractmethod
    def correct(self, state: Floats, error: Floats, span: float) -> None:
        """Move a state in place, so that each reading changes by its ``error`` (signals,).

        An error of NaN means "not measured", and changes nothing. ``span`` is the time in s over
        which the error built up. Unless it is NaN, a velocity that has no sensor is corrected by
        its position's error over that time.
        """

    def rotate_to_dofs(self, error: Floats, readings: Floats) -> None:  # noqa: B027
        """Rotate errors in place, from the sensors' axes to the dofs'. Joints need no rotation."""


def qpos_slot(model: mujoco.MjModel, joint: int) -> int:
    """Where a joint's position starts in the state."""
    return 1 + int(model.jnt_qposadr[joint])


def qvel_slot(model: mujoco.MjModel, joint: int) -> int:
    """Where a joint's velocity starts in the state."""
    return 1 + int(model.nq + model.jnt_dofadr[joint])


def act_slot(model: mujoco.MjModel, actuator: int) -> int:
    """Where the activation of an actuator that lags is in the state."""
    return 1 + int(model.nq + model.nv + model.actuator_actadr[actuator])


def declared_names(config: Config, group: str) -> list[str]:
    """The signals of a group, such as "command", that the config's topics provide."""
    return [name for name, _ in config.declared_signals(group)]
