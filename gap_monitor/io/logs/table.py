"""A CSV file as people save it: any common encoding and separator, with titles and blank rows.

The ``csv`` module splits the lines. The separator is the one under which a line has the wanted
columns, so it is verified and never guessed. Sniffers guess, and both ``csv.Sniffer`` and CleverCSV
misjudge files with title rows, decimal commas or lists in their cells.
"""

import csv
import io
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import chain, islice
from operator import eq
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple, TypeVar

from gap_monitor.utils.errors import InputError, MismatchError, unknown
from gap_monitor.utils.files import encoding_of

if TYPE_CHECKING:
    from _csv import Reader

SEPARATORS = ",;\t| "
#: The limit on the characters in a line.
MAX_LINE = 1 << 20
#: The most cells in a row.
MAX_COLUMNS = 20_000
#: The header is searched for in this many lines at the start of the file.
MAX_TITLE_LINES = 200
#: The search for the header also stops after this many characters, but covers at least one line.
MAX_TITLE_CHARACTERS = 1 << 18
#: Bytes at the start of the file that settle its encoding.
_ENCODING_SAMPLE = 1 << 16
#: A zero byte within this many lines marks a binary file.
_BINARY_CHECK_LINES = 5
#: What a crash, a DOS end-of-file mark or the joining of two files leaves at the ends of a line.
_LINE_DEBRIS = "\x00\x1a\ufeff"
#: A spreadsheet's ``#N/A`` or ``#DIV/0!``, which must not pass for a comment.
_ERROR_CELL = re.compile(r"#(N/A|[A-Z/0]+[!?])", re.IGNORECASE)
_Item = TypeVar("_Item")


def normalize_name(name: str) -> str:
    """A name without the differences that people do not mean: ``# Q hip`` gives ``q_hip``."""
    return re.sub(r"[\s_\-]+", "_", name.strip("\ufeff#% \t\xa0\"'").casefold())


def take_up_to(
    items: Iterator[_Item], max_count: int, max_size: int, size_of: Callable[[_Item], int]
) -> list[_Item]:
    """The first ``max_count`` items, or fewer if their sizes already add up to ``max_size``."""
    taken = []
    total_size = 0
    for item in islice(items, max_count):
        taken.append(item)
        total_size += size_of(item)
        if total_size >= max_size:
            break
    return taken


class _Header(NamedTuple):
    line_number: int  # From 1.
    separator: str
    names: list[str]


class CsvTable:
    """Finds the header row by the ``wanted`` columns, then yields the rows below it."""

    def __init__(self, path: Path, wanted: Sequence[str]) -> None:
        self.path = path
        self._size = max(1, path.stat().st_size)
        self._file = path.open("rb")
        try:
            encoding = encoding_of(self._file.read(_ENCODING_SAMPLE))
            self._file.seek(0)
            self._text = io.TextIOWrapper(self._file, encoding, errors="replace")
            lines = self._lines()
            first_lines = take_up_to(lines, MAX_TITLE_LINES, MAX_TITLE_CHARACTERS, len)
            self._header_line, self._separator, self.header = self._find_header(first_lines, wanted)
        except BaseException:
            self._file.close()
            raise
        self._body = chain(first_lines[self._header_line :], lines)
        self._normalized = [normalize_name(name) for name in self.header]

    def close(self) -> None:
        self._text.close()

    @property
    def progress(self) -> float:
        """The share of the file that has been read."""
        return self._file.tell() / self._size

    def has(self, name: str) -> bool:
        return normalize_name(name) in self._normalized

    def column(self, name: str) -> int:
        """The index of the one column of this name. An exact spelling beats a similar one."""
        normalized = normalize_name(name)
        exact = [i for i, header in enumerate(self.header) if header.strip() == name]
        matches = exact or [i for i, header in enumerate(self._normalized) if header == normalized]
        if not matches:
            problem = unknown("column", name, filter(None, self.header))
            raise MismatchError(f"{self.path}: {problem}")
        if len(matches) > 1:
            raise InputError(f"{self.path} has {len(matches)} columns named {name!r}")
        return matches[0]

    def rows(self, *, named: bool = False) -> Iterator[tuple[int, list[str]]]:
        """Line number and cells of each row that is not blank, a comment or the header again.

        With ``named``, a leading # may belong to a row's name, so such a row is yielded too, for
        the caller to judge.
        """
        reader = _split(self._body, self._separator)
        try:
            for cells in reader:
                if len(cells) > MAX_COLUMNS:
                    raise csv.Error(f"over the limit of {MAX_COLUMNS} columns")
                first = next(filter(None, map(str.strip, cells)), None)
                if first is None:
                    continue
                if first[0] == "#" and not named and not _ERROR_CELL.fullmatch(first):
                    continue
                if first[0].isdigit() or not self._is_header(cells):
                    yield self._header_line + reader.line_num, cells
        except csv.Error as error:
            line_number = self._header_line + reader.line_num
            raise InputError(f"{self.path}, line {line_number}: {error}") from None

    def _is_header(self, cells: list[str]) -> bool:
        names = self._normalized
        return len(cells) == len(names) and all(map(eq, map(normalize_name, cells), names))

    def _lines(self) -> Iterator[str]:
        while line := self._text.readline(MAX_LINE):
            if len(line) == MAX_LINE:
                raise InputError(f"{self.path} has a line over the limit of {MAX_LINE} characters")
            yield line.strip(_LINE_DEBRIS)

    def _find_header(self, lines: list[str], wanted: Sequence[str]) -> _Header:
        if not any(line.strip() for line in lines):
            raise InputError(f"{self.path} is empty")
        if any("\x00" in line for line in lines[:_BINARY_CHECK_LINES]):
            raise InputError(f"{self.path} is not a text file. Save a spreadsheet as CSV first")
        header = _best_header(lines, {normalize_name(name) for name in wanted})
        if len(header.names) > MAX_COLUMNS:
            raise InputError(f"{self.path} is over the limit of {MAX_COLUMNS} columns")
        return header


def _best_header(lines: list[str], wanted: set[str]) -> _Header:
    """The first line and separator that give the most ``wanted`` names.

    A tie goes to the split with the most cells that start with a letter, so that an error can list
    the columns that the file has.
    """
    best = _Header(0, ",", [])
    best_matches, best_words = -1, 0
    for line_number, line in enumerate(lines, 1):
        for separator, cells in _ways_to_split(line):
            names = [normalize_name(cell) for cell in cells[:MAX_COLUMNS]]
            matches = len(wanted.intersection(names))
            # Splitting at spaces earns no tie-break, or any title sentence would win it.
            words = 0 if separator == " " else sum(name[:1].isalpha() for name in names)
            if (matches, words) > (best_matches, best_words):
                best = _Header(line_number, separator, cells)
                best_matches, best_words = matches, words
        if best_matches == len(wanted):
            break
    return best


def _ways_to_split(line: str) -> Iterator[tuple[str, list[str]]]:
    for separator in SEPARATORS:
        # With spaces as separators, the comment mark in front of NumPy's header would be a cell.
        text = line.lstrip("#% ") if separator == " " else line
        try:
            cells: list[str] = next(_split([text], separator), [])
        except csv.Error:
            continue
        yield separator, cells


def _split(lines: Iterable[str], separator: str) -> "Reader":
    if separator == " ":
        lines = map(str.strip, lines)
    return csv.reader(lines, delimiter=separator, skipinitialspace=True)
