"""Telling from the gyro that a quaternion's numbers come in another order than the config says."""

from dataclasses import dataclass

import numpy as np

from gap_monitor.utils.jit import Floats, kernel
from gap_monitor.utils.rotations import from_angles, rotation_between
from gap_monitor.utils.state import ComponentState

#: The orders that are tried, as shifts of ``w, x, y, z``: none, and the two that mix up ``xyzw``
#: and ``wxyz``.
SHIFTS = (0, 1, -1)
#: A window in which the gyro turns by less than this, in rad, is ignored as noise. Over a larger
#: turn than the second, the gyro's integral is no longer the rotation between the window's ends.
MIN_TURN = 0.02
MAX_TURN = 1.0
#: The errors follow about this many windows, and are judged from ``MIN_WINDOWS`` on.
WINDOWS = 20
MIN_WINDOWS = 6
#: The order is wrong if its mean relative squared error is over ``WRONG_ERROR``, and is
#: ``ADVANTAGE`` times that of another order. Unrelated rotations give an error of 1.
WRONG_ERROR = 0.3
ADVANTAGE = 2.5


@kernel("f8[:](f8[:], f8[:], f8[:])")
def order_errors(start_angles: Floats, end_angles: Floats, gyro_integral: Floats) -> Floats:
    """For each of SHIFTS, the relative squared difference of the rotation from the gyro's turn."""
    start = np.array(from_angles(start_angles[0], start_angles[1], start_angles[2]))
    end = np.array(from_angles(end_angles[0], end_angles[1], end_angles[2]))
    errors = np.empty(len(SHIFTS))
    for i, shift in enumerate(SHIFTS):
        w, x, y, z = -shift, 1 - shift, 2 - shift, (3 - shift) % 4
        rotation = rotation_between(
            (start[w], start[x], start[y], start[z]), (end[w], end[x], end[y], end[z])
        )
        difference = size = 0.0
        for axis in range(3):
            difference += (rotation[axis] - gyro_integral[axis]) ** 2
            size += rotation[axis] ** 2 + gyro_integral[axis] ** 2
        errors[i] = difference / size
    return errors


@dataclass
class QuaternionOrderState(ComponentState):
    start_angles: Floats  # (3,): roll, pitch and yaw at the window's start; NaN if unknown.
    errors: Floats  # (3,): the mean relative squared error of each of SHIFTS.
    windows: int = 0
    is_wrong: bool = False


class QuaternionOrder:
    """Compares the gyro with the rotation that the orientation shows, under each order."""

    def __init__(self) -> None:
        self.state = QuaternionOrderState(np.full(3, np.nan), np.zeros(len(SHIFTS)))

    @property
    def is_tested(self) -> bool:
        return self.state.windows >= MIN_WINDOWS

    @property
    def is_in_doubt(self) -> bool:
        """Whether another order has fitted far better, even if on too few windows to be sure."""
        declared, *others = self.state.errors.tolist()
        return bool(declared > max(WRONG_ERROR, ADVANTAGE * min(others)))

    def reset(self) -> None:
        self.state.start_angles[:] = np.nan

    def add_window(self, angles: Floats, gyro_integral: Floats) -> None:
        """Take the orientation at a window's end, and the gyro's turn over it. Both are in rad."""
        state, turn = self.state, float(np.linalg.norm(gyro_integral))
        if MIN_TURN < turn < MAX_TURN and np.isfinite([state.start_angles, angles]).all():
            errors = order_errors(state.start_angles, angles, gyro_integral)
            state.windows += 1
            state.errors += (errors - state.errors) / min(state.windows, WINDOWS)
            declared, *others = state.errors.tolist()
            if self.is_tested and self.is_in_doubt:
                state.is_wrong = True
            elif declared < min(others):
                state.is_wrong = False
        state.start_angles[:] = angles
