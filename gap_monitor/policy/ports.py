"""The inputs and outputs of an ONNX network: their sizes, and which carry recurrent state."""

import math
import re
from collections.abc import Callable, Sequence
from typing import NamedTuple

#: Names that exporters give to recurrent state, such as ``h_in``, ``cx0`` or ``lstm_state``.
_RECURRENT_NAME = re.compile(r"(^|[_.])([hc]x?\d*|hidden|state|cell|memory|rnn|lstm|gru)", re.I)
#: The parts of a name that tell an input from the output that feeds it.
_DIRECTION_WORDS = re.compile(r"in(put)?|out(put)?|next|new|prev|[_.]", re.I)


class Port(NamedTuple):
    """An input or an output, as onnxruntime describes it."""

    name: str
    type: str  # Such as ``tensor(float)``.
    shape: list[int | str | None]  # An axis of no stated size has a name, or None.

    @property
    def width(self) -> int | None:
        """The number of values in a batch of one; None if the last axis has no stated size."""
        if self.shape and not isinstance(self.shape[-1], int):
            return None
        return math.prod(size for size in self.shape if isinstance(size, int))

    @property
    def feed_shape(self) -> list[int]:
        """The shape to which a flat array is reshaped before it is fed to this port.

        An axis of no stated size gets size 1, unless it is the last axis, which gets -1.
        """
        shape = [size if isinstance(size, int) else 1 for size in self.shape]
        return shape if self.width else [*shape[:-1], -1]


def recurrent_pairs(inputs: Sequence[Port], outputs: Sequence[Port]) -> dict[str, str]:
    """For each input that carries state from step to step, the output that it comes from.

    ONNX does not mark these, so they are paired by name: first those such as ``h_in`` and
    ``h_out``, and then any input with a recurrent name and the first free output of its width.
    """
    pairs: dict[str, str] = {}

    def pair_where(belong_together: Callable[[Port, Port], bool]) -> None:
        for port in inputs[1:]:  # The first input is always the observation.
            for output in outputs:
                is_free = port.name not in pairs and output.name not in pairs.values()
                fits = port.width and output.width in (None, port.width)
                if is_free and fits and belong_together(port, output):
                    pairs[port.name] = output.name

    pair_where(_differ_only_in_direction)
    pair_where(_may_be_recurrent)
    return pairs


def _differ_only_in_direction(port: Port, output: Port) -> bool:
    return _DIRECTION_WORDS.sub("", port.name) == _DIRECTION_WORDS.sub("", output.name)


def _may_be_recurrent(port: Port, output: Port) -> bool:
    return bool(_RECURRENT_NAME.search(port.name) and output.width)
