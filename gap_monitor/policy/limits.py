"""The clips of a contract, as arrays."""

import math
from collections.abc import Sequence

import numpy as np

from gap_monitor.config.policy import ClipConfig
from gap_monitor.config.values import per_joint
from gap_monitor.utils.errors import InputError
from gap_monitor.utils.jit import Floats


def limit_rows(key: str, limits: ClipConfig | None, names: Sequence[str]) -> Floats:
    """The clip limits of ``names``, shaped (2, names): the lower limits, then the upper.

    ``key`` is the config key that error messages name.
    """
    limits = limits or ClipConfig()
    lows = per_joint(f"{key}.low", limits.low, names, [-math.inf] * len(names))
    highs = per_joint(f"{key}.high", limits.high, names, [math.inf] * len(names))
    if any(low > high for low, high in zip(lows, highs, strict=True)):
        raise InputError(f"{key}: low is above high")
    return np.array([lows, highs])
