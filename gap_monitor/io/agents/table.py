"""Agents in a table with a row for each id and time. It may be sorted by id, so is read whole."""

from array import array
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path

import numpy as np

from gap_monitor.config.agents import KINDS
from gap_monitor.config.schema import Config
from gap_monitor.io.agents.decoder import MAX_VALUE, id_hash
from gap_monitor.io.logs.csv_rows import read_unordered_rows
from gap_monitor.io.logs.table_file import unit_in
from gap_monitor.io.logs.table_formats import open_table
from gap_monitor.signals.sightings import Sighting
from gap_monitor.utils.errors import InputError, MismatchError

#: The limits on a table of agents. A row takes 40 bytes of memory.
MAX_BYTES = 256 << 20
MAX_ROWS = 4_000_000
#: The most classes that a note lists.
_MAX_LISTED = 10


def sightings_in(path: Path, config: Config, notes: list[str]) -> Iterator[Sighting]:
    """One for each time in the table, oldest first, with that time as its stamp."""
    times, ids, kinds, positions = _columns(path, config, notes)
    order = np.argsort(times, kind="stable")
    for rows in np.split(order, np.flatnonzero(np.diff(times[order])) + 1) if len(order) else ():
        # A row that is there twice would be two agents in one place.
        rows = rows[np.sort(np.unique(positions[rows], axis=0, return_index=True)[1])]
        places = np.column_stack([positions[rows], np.zeros(len(rows))])
        yield Sighting(0, int(times[rows[0]]), 0, places, ids[rows], kinds[rows])


def _columns(path: Path, config: Config, notes: list[str]) -> tuple[np.ndarray, ...]:
    assert config.agents is not None
    agents, settings = config.agents, config.agents.table
    assert settings is not None
    assert config.csv is not None
    if path.stat().st_size > MAX_BYTES:
        raise InputError(f"{path} is over the limit of {MAX_BYTES >> 20} MB for a table of agents")
    # The parser's labels for a joint and a mode serve for the id and the class.
    csv = config.csv.model_copy(update={"joint": settings.id, "mode": settings.kind})
    kind_of_all = KINDS.index(agents.topics[0].kind) if agents.topics[0].kind else None
    whole, positions, unknown = array("q"), array("d"), dict[str, None]()
    with closing(open_table(path, [*csv.time, *settings.position], has_header=csv.header)) as table:
        for header in (table.header[table.require(name)] for name in settings.position):
            if (unit := unit_in(header)) and settings.scale == 1:
                raise MismatchError(f"{path}: {header!r} is in {unit}, so give agents.table.scale")
        if settings.kind:
            table.require(settings.kind)
        for row in read_unordered_rows(table, csv, [(name,) for name in settings.position], notes):
            kind = agents.kind_of_class.get(row.mode.casefold())
            kind = kind if kind_of_all is None else kind_of_all
            x, y = row.values
            if kind is None:
                unknown[row.mode] = None
            elif x is not None and y is not None and max(abs(x), abs(y)) < MAX_VALUE:
                whole.extend((row.time, id_hash(row.joint), kind))
                positions.extend((settings.scale * x, settings.scale * y))
            if len(positions) > 2 * MAX_ROWS:
                raise InputError(f"{path} is over the limit of {MAX_ROWS} rows of agents")
    if unknown:
        listed = ", ".join(map(repr, list(unknown)[:_MAX_LISTED]))
        notes.append(f"{path}: left out the rows of {listed}; name them in agents.classes")
    return *np.array(whole).reshape(-1, 3).T, np.array(positions).reshape(-1, 2)
