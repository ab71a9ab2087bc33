"""How quantities are declared."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Generic, TypeVar

from gap_monitor.twin.parameters.hypothesis import Hypothesis
from gap_monitor.twin.parameters.parameter import Parameter
from gap_monitor.twin.parameters.places import Place
from gap_monitor.twin.parameters.stress_axis import StressAxis

#: What a declaration yields: for the diagnosis, for ``fit`` and for ``stress``.
Uses = Iterator[Hypothesis | Parameter | StressAxis]
_Place = TypeVar("_Place", bound=Place)


@dataclass(frozen=True)
class Declaration(Generic[_Place]):
    cause: str  # As alerts name it. Empty for a quantity that only ``fit`` uses.
    uses_at: Callable[[_Place], Uses]


class QuantityGroup(Generic[_Place]):
    """Related quantities that exist at the same kind of place, in the order of declaration."""

    def __init__(self) -> None:
        self.declarations: list[Declaration[_Place]] = []

    def declare(
        self, cause: str = ""
    ) -> Callable[[Callable[[_Place], Uses]], Callable[[_Place], Uses]]:
        """A decorator that adds a quantity. ``cause`` is what alerts call a gap in it."""

        def add(uses_at: Callable[[_Place], Uses]) -> Callable[[_Place], Uses]:
            self.declarations.append(Declaration(cause, uses_at))
            return uses_at

        return add

    def at(self, place: _Place) -> Uses:
        """Yield what each declaration yields at ``place``, with ``cause`` and ``where`` set."""
        for declaration in self.declarations:
            for use in declaration.uses_at(place):
                if isinstance(use, Parameter):
                    yield use
                else:
                    yield replace(use, cause=declaration.cause, where=use.where or place.name)
