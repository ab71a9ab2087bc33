"""Numbers, times and lists as spreadsheets, locales and ``print`` write them into a cell."""

import calendar
import math
import re
from collections.abc import Iterable
from decimal import Decimal
from functools import lru_cache

from gap_monitor.io.logs.base import MAX_TIME
from gap_monitor.signals.time import SECOND

UNICODE_MINUS = "\u2212"
_NAN_WORDS = {"na", "n/a", "#n/a", "null", "none", "-nan(ind)"}
_OTHER_MARK = {".": ",", ",": "."}
#: The most characters of a cell that an error quotes.
_MAX_QUOTED = 40
#: How a spreadsheet keeps a number as text: ``="1.5"`` or ``'1.5``.
_TEXT_MARKS = re.compile(r"^(=\"|')|\"$")
#: A space or an apostrophe between groups of three digits.
_DIGIT_SPACER = re.compile(r"(?<=\d)[ '\u2019\xa0\u202f](?=\d{3}(\D|$))")
#: Matches a number such as ``1,234``, whose mark could stand for decimals or for thousands.
_AMBIGUOUS = re.compile(r"[-+]?[1-9]\d{0,2}[.,]\d{3}")
#: Only ISO 8601 is taken, since 01/02/2024 is ambiguous. The fraction of a second is split off,
#: because a ``datetime`` would cut it to microseconds.
_DATE = re.compile(
    r"(?P<whole>\d{4}-\d\d-\d\d[T ]\d\d:\d\d:\d\d)(?:[.,](?P<fraction>\d+))?"
    r" ?(?P<zone>Z|[-+]\d\d:\d\d|)"
)
#: Matches a list such as ``[1, 2]``, ``(1, 2)``, ``array([1, 2], dtype=float32)`` or ``array('d',
#: [1, 2])``.
_LIST = re.compile(r"(?:array\((?:'\w', )?)?[\[(](?P<items>.*?)[\])](?:, dtype=\w+)?\)?", re.DOTALL)


def decimal_mark(cells: Iterable[str]) -> str | None:
    """The decimal mark of the first cell that can be read only one way; None if there is none."""
    for text in map(_undecorated, cells):
        marks: list[str] = re.findall(r"[.,]", text)
        if marks and re.fullmatch(r"[-+\d.,eE]+", text) and not _AMBIGUOUS.fullmatch(text):
            only_groups_thousands = len(marks) > 1 and marks[0] == marks[-1]
            return _OTHER_MARK[marks[0]] if only_groups_thousands else marks[-1]
    return None


class NumberReader:
    """Reads the cells of a file with this decimal ``mark``. A ValueError says what is wrong.

    If ``mark`` is None, the decimal mark is taken to be a point, and a comma is refused.
    """

    def __init__(self, mark: str | None) -> None:
        self._mark = mark
        self._thousands_mark = _OTHER_MARK[mark or "."]
        self._with_thousands = re.compile(
            rf"[-+]?[1-9]\d{{0,2}}([{self._thousands_mark}]\d{{3}})+([{mark or '.'}]\d*)?"
        )

    def number(self, cell: str) -> float:
        if self._mark != ",":
            try:
                return float(cell)
            except ValueError:
                pass
        if cell.strip().lower() in _NAN_WORDS:
            return math.nan
        return float(self._python_literal(cell))

    def nanoseconds(self, cell: str, unit: int) -> int:
        """Parse a date, or a number in units of ``unit`` ns, as a time in ns.

        The result is exact even for a time that counts from 1970.
        """
        if date := _DATE.fullmatch(cell.strip()):
            return _date_as_nanoseconds(date)
        if not abs(self.number(cell) * unit) < MAX_TIME:
            raise ValueError(f"{_quoted(cell)} is no time in csv.time_unit")
        is_literal = self._mark == "." and cell.replace(".", "").isdigit()
        literal = cell if is_literal else self._python_literal(cell)
        try:
            return round(Decimal(literal) * unit)
        except ArithmeticError:
            raise ValueError(f"{_quoted(cell)} is no time") from None

    def _python_literal(self, cell: str) -> str:
        text = _undecorated(cell)
        if self._thousands_mark in text:
            if self._mark is None:
                raise ValueError(
                    f"the comma in {_quoted(text)} could mark decimals or thousands; "
                    "save the file with decimal points"
                )
            if not self._with_thousands.fullmatch(text):
                raise ValueError(
                    f"{_quoted(text)} is no number with {self._mark!r} as decimal mark"
                )
            text = text.replace(self._thousands_mark, "")
        text = text.replace(",", ".")
        try:
            float(text)
        except ValueError:
            raise ValueError(f"{_quoted(cell)} is not a number") from None
        return text


def listed_numbers(cell: str) -> list[float]:
    """The numbers of a list in one cell, as JSON, Python or NumPy print it."""
    bracketed = _LIST.fullmatch(cell)
    text = bracketed["items"] if bracketed else cell
    text = text.replace(UNICODE_MINUS, "-").strip().rstrip(",")
    if not text:
        return []
    if _list_has_decimal_commas(text):
        text = re.sub(r"(?<=\d),(?=\d)", ".", text)
    items = re.split(r"\s*[,;]\s*|\s+", text)
    try:
        return [math.nan if item.lower() in _NAN_WORDS else float(item) for item in items]
    except ValueError:
        raise ValueError(f"{_quoted(cell)} is no list of numbers") from None


def _list_has_decimal_commas(text: str) -> bool:
    """Whether something other than a bare comma separates the items: ``1,5; 2`` or ``1,5 2``."""
    return ";" in text or ("." not in text and re.search(r"\s", text) is not None)


def _date_as_nanoseconds(date: re.Match[str]) -> int:
    try:
        whole = _seconds_since_1970(date["whole"] + date["zone"]) * SECOND
    except (ValueError, OverflowError) as error:
        raise ValueError(f"{_quoted(date.string)} is no date: {error}") from None
    if not abs(whole) < MAX_TIME:
        raise ValueError(f"{_quoted(date.string)} is not from the years 1824 to 2115")
    return whole + int((date["fraction"] or "").ljust(9, "0")[:9])


@lru_cache(maxsize=16)  # Many rows share a second.
def _seconds_since_1970(date: str) -> int:
    """Convert an ISO 8601 date to Unix time in seconds. A date without a zone is in UTC."""
    from dateutil.parser import isoparse  # Imported late, so that the node does not load it.

    return calendar.timegm(isoparse(date).utctimetuple())


def _undecorated(cell: str) -> str:
    text = _TEXT_MARKS.sub("", cell.strip()).replace(UNICODE_MINUS, "-")
    return _DIGIT_SPACER.sub("", text)


def _quoted(cell: str) -> str:
    return repr(cell.strip()[:_MAX_QUOTED])
