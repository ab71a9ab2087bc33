"""A CSV file as people save it: any common encoding and separator, with titles and blank rows."""

import csv
import io
import re
from collections.abc import Callable, Iterator, Sequence
from itertools import chain, islice
from operator import eq
from pathlib import Path
from typing import Any, TypeVar

from gap_monitor.utils.errors import InputError, MismatchError, unknown
from gap_monitor.utils.files import encoding_of

SEPARATORS = ",;\t| "
MAX_TITLE_LINES = 200
MAX_LINE, MAX_COLUMNS = 1 << 20, 20_000
#: Characters in which the header is sought. One line is always looked at.
MAX_TITLES = 1 << 18
_ERROR_CELL = re.compile(r"#(N/A|[A-Z/0]+[!?])", re.IGNORECASE)
_Item = TypeVar("_Item")


def fold(name: str) -> str:
    """A header without the differences that people do not mean."""
    return re.sub(r"[\s_\-]+", "_", name.strip("\ufeff#% \t\xa0\"'").casefold())


def first_few(
    items: Iterator[_Item], count: int, most: int, size: Callable[[_Item], int]
) -> list[_Item]:
    """``count`` items, or fewer if their sizes already add up to ``most``."""
    found = []
    for item in islice(items, count):
        found.append(item)
        if (most := most - size(item)) <= 0:
            break
    return found


class Table:
    """Finds the header row by the columns that are wanted, then yields the rows below it."""

    def __init__(self, path: Path, wanted: Sequence[str]) -> None:
        self.path = path
        self._size = max(1, path.stat().st_size)
        self._file = path.open("rb")
        try:
            encoding = encoding_of(self._file.read(1 << 16))
            self._file.seek(0)
            self._text = io.TextIOWrapper(self._file, encoding, errors="replace", newline=None)
            lines = self._lines()
            top = first_few(lines, MAX_TITLE_LINES, MAX_TITLES, len)
            self._header_line, separator, self.header = self._find_header(top, wanted)
        except BaseException:
            self._file.close()
            raise
        self._rest = chain(top[self._header_line :], lines)
        self._separator = separator
        self._folded = [fold(name) for name in self.header]

    def close(self) -> None:
        self._text.close()

    @property
    def progress(self) -> float:
        return self._file.tell() / self._size

    def has(self, name: str) -> bool:
        return fold(name) in self._folded

    def column(self, name: str) -> int:
        exact = [i for i, own in enumerate(self.header) if own.strip() == name]
        found = exact or [i for i, own in enumerate(self._folded) if own == fold(name)]
        if not found:
            problem = unknown("column", name, filter(None, self.header))
            raise MismatchError(f"{self.path}: {problem}")
        if len(found) > 1:
            raise InputError(f"{self.path} has {len(found)} columns named {name!r}")
        return found[0]

    def rows(self, *, named: bool = False) -> Iterator[tuple[int, list[str]]]:
        """Line number and cells of each row that is not blank, a comment or the header again.

        Where rows are ``named``, one that starts with # is left for the caller to judge.
        """
        reader = _reader(self._rest, self._separator)
        try:
            for cells in reader:
                if len(cells) > MAX_COLUMNS:
                    raise csv.Error(f"over the limit of {MAX_COLUMNS} columns")
                first = next((cell for cell in cells if cell.strip()), "").strip()
                if not first or (first[0] == "#" and not (named or _ERROR_CELL.fullmatch(first))):
                    continue
                if first[0].isdigit() or not self._is_header(cells):
                    yield self._header_line + reader.line_num, cells
        except csv.Error as error:
            line = self._header_line + reader.line_num
            raise InputError(f"{self.path}, line {line}: {error}") from None

    def _is_header(self, cells: list[str]) -> bool:
        return len(cells) == len(self._folded) and all(map(eq, map(fold, cells), self._folded))

    def _lines(self) -> Iterator[str]:
        while line := self._text.readline(MAX_LINE):
            if len(line) == MAX_LINE:
                raise InputError(f"{self.path} has a line over the limit of {MAX_LINE} characters")
            yield line.strip("\x00\x1a\ufeff")

    def _find_header(self, lines: list[str], wanted: Sequence[str]) -> tuple[int, str, list[str]]:
        if not any(line.strip() for line in lines):
            raise InputError(f"{self.path} is empty")
        if any("\x00" in line for line in lines[:5]):
            raise InputError(f"{self.path} is not a text file. Save a spreadsheet as CSV first")
        names = {fold(name) for name in wanted}
        best: tuple[tuple[int, int], int, str, list[str]] = ((-1, 0), 0, ",", [])
        for number, line in enumerate(lines, 1):
            for separator in SEPARATORS:
                try:
                    bare = line.lstrip("#% ") if separator == " " else line
                    cells: list[str] = next(_reader(iter([bare]), separator), [])
                except csv.Error:
                    continue
                folded = [fold(cell) for cell in cells[:MAX_COLUMNS]]
                # With no name found, the wordiest row is the one to list in the error.
                words = sum(cell[:1].isalpha() for cell in folded) * (separator != " ")
                rank = (len(names.intersection(folded)), words)
                if rank > best[0]:
                    best = (rank, number, separator, cells)
            if best[0][0] == len(names):
                break
        if len(best[3]) > MAX_COLUMNS:
            raise InputError(f"{self.path} is over the limit of {MAX_COLUMNS} columns")
        return best[1:]


def _reader(lines: Iterator[str], separator: str) -> Any:
    if separator == " ":
        lines = (line.strip() for line in lines)
    return csv.reader(lines, delimiter=separator, skipinitialspace=True)
