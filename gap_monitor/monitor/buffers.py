"""The recent signals that every check may look at."""

from dataclasses import dataclass

import numpy as np

from gap_monitor.config.schema import Config
from gap_monitor.signals.frame import Frame, Series
from gap_monitor.signals.goals import Goals
from gap_monitor.signals.kernels import hold_latest
from gap_monitor.signals.layout import Layout
from gap_monitor.signals.rates import RateMeter, RateMeterState
from gap_monitor.signals.time import SECOND
from gap_monitor.utils import rotations
from gap_monitor.utils.history import History
from gap_monitor.utils.jit import Floats
from gap_monitor.utils.state import ComponentState

#: The rate, in Hz, that sizes the command buffer for a topic with no declared rate.
ASSUMED_COMMAND_RATE = 2000
#: Extra rows in the command buffer, for bursts, on top of twice what a prediction needs.
SPARE_COMMANDS = 64


@dataclass
class BuffersState(ComponentState):
    readings: Floats  # (channels,): the newest value of each state signal.
    commands: History
    goals: History
    rates: RateMeterState


class SignalBuffers:
    """Holds the newest readings, the recent commands and goals, and the measured topic rates.

    Commands are kept for at least one horizon plus ``command_delay``, the twin's delay in ns.
    """

    def __init__(self, config: Config, layout: Layout, command_delay: int) -> None:
        command_rate = sum(source.rate or ASSUMED_COMMAND_RATE for source in config.command)
        span = config.horizon + command_delay / SECOND + 2 / config.rate
        self.commands = History(
            round(2 * span * command_rate) + SPARE_COMMANDS, len(layout.command)
        )
        self.goals = Goals(config.goal, len(layout.goal))
        self.readings = np.full(len(layout.state), np.nan)
        self.rate_meter = RateMeter(config.sources, config.rate)
        self.state = BuffersState(
            self.readings, self.commands, self.goals.state, self.rate_meter.state
        )
        self._wrapping_commands = layout.columns("command", layout.continuous)

    def reset(self, frame: Frame) -> None:
        self.rate_meter.reset()
        if not frame.has_state:
            self.commands.clear()  # A robot that reconnects may have lost its last commands too.

    def extend(self, frame: Frame) -> Series:
        """Add a frame to the buffers. Returns its commands, with continuous angles unwrapped."""
        commands = frame.command
        if len(self._wrapping_commands) and len(commands.times):
            rows = commands.rows.copy()
            previous = self.commands.rows[-1] if len(self.commands) else rows[0]
            rotations.unwrap(rows, previous, self._wrapping_commands)
            commands = Series(commands.times, rows)
        self.commands.extend(*commands)
        self.goals.extend(frame.goal)
        hold_latest(frame.state.rows, self.readings)
        return commands
