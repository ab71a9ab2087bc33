"""The layout of a controller's *memory*: all that it carries from one step to the next.

A memory is one flat array, because the policy check copies it for every input that it tries. It
starts with the gait's phase and a count of steps (``kernels.GAIT_PHASE`` and ``STEP_COUNT``).
"""

from dataclasses import dataclass
from itertools import accumulate, pairwise

from gap_monitor.policy.kernels import FIRST_ACTION


@dataclass(frozen=True, kw_only=True, slots=True)
class MemorySlots:
    """Where each part lies in a memory. The kernels rely on this order."""

    action: slice  # The last action, after its clip.
    command: slice  # The last command; NaN if there has been none.
    unlimited: slice  # 1 for each command that no clip or rate limit bound, else 0.
    actor_hidden: slice  # The recurrent state of the policy's network.
    encoder_hidden: slice
    history: slice  # Rows of observation entries, oldest first, before any scale or clip.

    hidden: slice  # Both recurrent states together.
    newest: slice  # The last row of the history.

    @classmethod
    def of(
        cls, *, actions: int, actor_hidden: int, encoder_hidden: int, depth: int, width: int
    ) -> "MemorySlots":
        """Lay out parts of these lengths, and a history of ``depth`` rows of ``width`` entries."""
        lengths = [actions, actions, actions, actor_hidden, encoder_hidden, depth * width]
        bounds = pairwise(accumulate(lengths, initial=FIRST_ACTION))
        action, command, unlimited, actor, encoder, history = (slice(*ends) for ends in bounds)
        return cls(
            action=action,
            command=command,
            unlimited=unlimited,
            actor_hidden=actor,
            encoder_hidden=encoder,
            history=history,
            hidden=slice(actor.start, encoder.stop),
            newest=slice(history.stop - width, history.stop),
        )

    @property
    def size(self) -> int:
        return int(self.history.stop)
