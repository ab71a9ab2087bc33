"""The output side of a contract: which commands a policy drives, and how actions become them."""

import math
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from gap_monitor.config.policy import PolicyConfig
from gap_monitor.config.values import per_joint
from gap_monitor.policy.limits import limit_rows
from gap_monitor.signals.layout import Layout
from gap_monitor.utils.errors import InputError, unknown
from gap_monitor.utils.jit import Floats, Ints


class DrivenCommands(NamedTuple):
    """The commands that a policy decides, in the order of its actions."""

    #: The name of each joint or rotor, or of the signal where one part has several commands.
    names: tuple[str, ...]
    signals: tuple[str, ...]
    columns: Ints  # The column of each in a row of commands.
    units: list[str]  # Empty for a command that has no counterpart in the state.


def driven_commands(settings: PolicyConfig, layout: Layout) -> DrivenCommands:
    parts = [signal.rpartition("/")[0] for signal in layout.actions]
    signal_by_name = {
        part if parts.count(part) == 1 else signal: signal
        for part, signal in zip(parts, layout.actions, strict=True)
    }
    names = tuple(dict.fromkeys(settings.joints or signal_by_name))
    for name in names:
        if name not in signal_by_name:
            raise InputError(f"policy.joints: {unknown('commanded joint', name, signal_by_name)}")
    signals = tuple(signal_by_name[name] for name in names)
    unit_by_signal = dict(zip(layout.state, layout.units, strict=True))
    units = [unit_by_signal.get(signal, "") for signal in signals]
    return DrivenCommands(names, signals, layout.columns("command", signals), units)


def rate_limits(settings: PolicyConfig, names: Sequence[str]) -> list[float]:
    """The most that each command may change in a second; infinite where there is no limit."""
    return per_joint("policy.rate_limit", settings.rate_limit, names, [math.inf] * len(names))


def action_table(
    settings: PolicyConfig, driven: DrivenCommands, pose: Mapping[str, float], period: float
) -> Floats:
    """The (7, actions) table that ``kernels.actuate`` takes.

    ``pose`` is the default pose by signal, and ``period`` is the time between two steps, in s.
    """
    names = driven.names
    scales = per_joint("policy.action_scale", settings.action_scale, names, [1.0] * len(names))
    if not all(scales):
        raise InputError("policy.action_scale cannot be zero")
    max_rates = rate_limits(settings, names)
    if min(max_rates) <= 0:
        raise InputError("policy.rate_limit must be above zero")
    default_offsets = [
        0.0 if settings.relative_to else pose.get(signal, 0.0) for signal in driven.signals
    ]
    return np.array(
        [
            scales,
            per_joint("policy.action_offset", settings.action_offset, names, default_offsets),
            *limit_rows("policy.action_clip", settings.action_clip, names),
            *limit_rows("policy.command_clip", settings.command_clip, names),
            np.multiply(max_rates, period),
        ]
    )
