"""Saving and restoring what the engine remembers, so that a replay can start mid-run."""

import base64
from typing import Any, ClassVar

import numpy as np


class Stateful:
    """An object whose memory is the attributes named in ``MEMORY``.

    Each is a JSON value, an array of fixed shape, or another ``Stateful`` (or None in place
    of one).
    """

    MEMORY: ClassVar[tuple[str, ...]] = ()

    def snapshot(self) -> dict[str, Any]:
        """The memory as JSON values, exact to the bit. Serialize it before the next tick."""
        saved = {}
        for name in self.MEMORY:
            value = getattr(self, name)
            if isinstance(value, Stateful):
                value = value.snapshot()
            elif isinstance(value, np.ndarray):
                value = base64.b64encode(value.tobytes()).decode()
            saved[name] = value
        return saved

    def restore(self, saved: dict[str, Any]) -> None:
        """Take over a snapshot of an object built from the same config."""
        for name in self.MEMORY:
            own = getattr(self, name)
            if isinstance(own, Stateful):
                own.restore(saved[name])
            elif isinstance(own, np.ndarray):
                own[...] = np.frombuffer(base64.b64decode(saved[name]), own.dtype).reshape(
                    own.shape
                )
            else:
                setattr(self, name, saved[name])
