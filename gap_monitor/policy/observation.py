"""The policy's inputs: each step's row of terms, and how recent rows are laid out for it."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from gap_monitor.config import policy as schema
from gap_monitor.config.values import per_joint
from gap_monitor.policy import kernels as observing
from gap_monitor.policy.network import Network
from gap_monitor.policy.terms import Entry, Sources
from gap_monitor.signals.layout import Layout
from gap_monitor.utils.errors import InputError, unknown
from gap_monitor.utils.jit import Flags, Floats, Ints

MAX_INPUTS = 1_000_000
_BASE = ("orientation", "linear_velocity", "angular_velocity", "position")


class Block(NamedTuple):
    """A term, and where it lies in a row."""

    term: schema.Term
    name: str
    entries: list[Entry]
    columns: slice
    history: int


def limits(key: str, given: schema.Limits | None, names: Sequence[str]) -> Floats:
    """The lowest and the highest value for each name."""
    given = given or schema.Limits()
    low = per_joint(f"{key}.low", given.low, names, [-math.inf] * len(names))
    high = per_joint(f"{key}.high", given.high, names, [math.inf] * len(names))
    if any(map(float.__gt__, low, high)):
        raise InputError(f"{key}: low is above high")
    return np.array([low, high])


class Observer:
    """A history is ``depth`` rows of ``width`` terms, oldest first, before any scale or clip."""

    def __init__(
        self,
        settings: schema.Policy,
        layout: Layout,
        sources: Sources,
        actor: Network,
        encoder: Network | None,
    ) -> None:
        self._settings, self._sources = settings, sources
        self.blocks: list[Block] = []
        self.width = 0
        self._latent = encoder and encoder.outputs
        by_input = [self._add("policy.observation", settings.observation, actor)]
        if encoder and settings.encoder:
            key = "policy.encoder.observation"
            by_input.append(self._add(key, settings.encoder.observation, encoder))
        self.depth = max(block.history for block in self.blocks)
        #: For each input of the actor, and of the encoder: its places in a flattened history.
        self.inputs, self.encoder_inputs = (
            [self._order(blocks) for blocks in own] for own in (*by_input, [])[:2]
        )
        entries = [entry for block in self.blocks for entry in block.entries]
        self._needs = [entry.needs for entry in entries]
        picks = np.array([(entry.plus, entry.minus) for entry in entries], np.int64).T
        numbers = np.array([[entry.shift for entry in entries], [0.0] * len(entries)])
        self._shaping = np.concatenate([self._shape(block) for block in self.blocks], axis=1)
        self.angles = self.of_kind("gait_phase")
        for block in self.blocks:
            numbers[1, block.columns] = block.term.still_below
        in_world = [1, *(f"base/{name}" in layout.world for name in _BASE[1:3])]
        columns = [layout.vector("state", f"base/{name}") for name in _BASE]
        base = np.array([*columns, layout.vector("goal", "base/position"), in_world])
        #: As ``observing.sense`` takes them.
        self.terms = base, picks, numbers

    def of_kind(self, *kinds: str) -> Flags:
        """Which entries of a row belong to such terms."""
        return np.array([b.term.term in kinds for b in self.blocks for _ in b.entries], bool)

    def names(self) -> tuple[str, ...]:
        """Of the actor's inputs, end to end."""
        own = [f"{block.name}[{entry.name}]" for block in self.blocks for entry in block.entries]
        ages = [divmod(at, self.width) for at in np.concatenate(self.inputs).tolist()]
        return tuple(f"{own[entry]} {self.depth - 1 - row} steps ago" for row, entry in ages)

    def assembled(self, history: Floats, order: Ints) -> Floats:
        return observing.assemble(history, order, self.angles, self._shaping)

    def lacks(self, row: Floats) -> str | None:
        absent = np.isnan(row)
        return self._needs[absent.argmax()] if absent.any() else None

    def _add(self, key: str, terms: Sequence[schema.Term], network: Network) -> list[list[Block]]:
        """Append a network's blocks, and return those of each of its inputs."""
        if not terms:
            raise InputError(
                f"{network.name or 'the policy'} has no contract in it. Write {key}, "
                "or name the file that was exported with it in policy.contract"
            )
        first = next(iter(network.inputs))
        for term in terms:
            if (term.input or first) not in network.inputs:
                raise InputError(f"{key}: {unknown('input', term.input, network.inputs)}")
        found = []
        for name, wanted in network.inputs.items():
            own = [term for term in terms if (term.input or first) == name]
            what = f"policy {network.name}" + (f", as {name}," if len(network.inputs) > 1 else "")
            try:
                found.append(self._add_input(own, wanted))
            except InputError as error:
                raise InputError(f"{key}: {error}") from None
            sizes = [(block, len(block.entries)) for block in found[-1]]
            total = sum(block.history * size for block, size in sizes)
            if total > MAX_INPUTS:
                raise InputError(f"{key} is over the limit of {MAX_INPUTS} inputs")
            if wanted not in (None, total) or not total:
                listed = [f"{b.name} {n}" + f" x {b.history}" * (b.history > 1) for b, n in sizes]
                raise InputError(
                    f"{what} takes {wanted or 'some'} inputs, but {key} gives {total}: "
                    f"{', '.join(listed) or f'no term has input: {name}'}"
                )
        return found

    def _add_input(self, terms: Sequence[schema.Term], wanted: int | None) -> list[Block]:
        steps = [1 if t.term == "encoder" else t.history or self._settings.history for t in terms]
        widths = [self._stated_width(term) for term in terms]
        entries = [
            self._sources.entries(t, w or 0) if w != 0 else []
            for t, w in zip(terms, widths, strict=True)
        ]
        if (open_ended := widths.count(0)) > (wanted is not None):
            names = [t.name or t.term for t, w in zip(terms, widths, strict=True) if w == 0]
            raise InputError(f"give the width of {' and '.join(names)}")
        if open_ended and wanted:
            i = widths.index(0)
            room = wanted - sum(n * len(own) for n, own in zip(steps, entries, strict=True))
            entries[i] = self._sources.entries(terms[i], max(1, room // steps[i]))
        start = len(self.blocks)
        for term, own, history in zip(terms, entries, steps, strict=True):
            name = term.name or term.term
            twins = sum(block.name.split(" #")[0] == name for block in self.blocks)
            columns = slice(self.width, self.width + len(own))
            self.blocks.append(
                Block(term, name + f" #{twins + 1}" * bool(twins), own, columns, history)
            )
            self.width += len(own)
        return self.blocks[start:]

    def _stated_width(self, term: schema.Term) -> int | None:
        """None if the term's kind settles it, and 0 if only the network can."""
        if term.term == "encoder":
            return self._latent or 0
        if term.term not in ("constant", "unmeasured"):
            return None
        given = len(term.value or ())
        return term.width or (given if given > 1 or term.term == "constant" else 0)

    def _order(self, blocks: Sequence[Block]) -> Ints:
        ages = list(range(self.depth))[
            :: -1 if self._settings.history_order == "oldest_first" else 1
        ]
        pairs = [(block, age) for block in blocks for age in ages if age < block.history]
        if self._settings.history_layout == "by_time":
            # Terms with no history of their own keep their place, before or after the stack.
            stacked = [i for i, (block, _) in enumerate(pairs) if block.history > 1]
            in_time = sorted((pairs[i] for i in stacked), key=lambda pair: ages.index(pair[1]))
            for i, pair in zip(stacked, in_time, strict=True):
                pairs[i] = pair
        rows = np.arange(self.depth * self.width).reshape(self.depth, -1)
        return np.concatenate([rows[-1 - age, block.columns] for block, age in pairs])

    def _shape(self, block: Block) -> Floats:
        names, key = [entry.name for entry in block.entries], f"policy.observation: {block.name}"
        scale = np.array(per_joint(f"{key}.scale", block.term.scale, names, [1.0] * len(names)))
        bounds = limits(f"{key}.clip", block.term.clip, names)
        if not self._settings.scale_first:
            bounds = np.sort(bounds * np.where(scale, scale, 1.0), axis=0)
        return np.array([scale, *bounds])
