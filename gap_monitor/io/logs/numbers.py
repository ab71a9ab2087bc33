"""Numbers as spreadsheets and locales write them."""

import math
import re
from collections.abc import Iterable
from datetime import datetime
from decimal import Decimal

_NOT_A_NUMBER = {"na", "n/a", "#n/a", "null", "none", "-nan(ind)"}
_GROUPS = r"[-+]?[1-9]\d{0,2}(%s\d{3})+"
_EITHER = re.compile(r"[-+]?[1-9]\d{0,2}[.,]\d{3}")
_DATE = re.compile(r"(\d{4}-\d\d-\d\d)[T ](\d\d:\d\d:\d\d)(?:[.,](\d+))? ?(Z|[-+]\d\d:\d\d)?")


def _tidy(cell: str) -> str:
    cell = re.sub(r"^(=\"|')|\"$", "", cell.strip()).replace("\u2212", "-")
    return re.sub(r"(?<=\d)[ '\u2019\xa0\u202f](?=\d{3}(\D|$))", "", cell)


def decimal_mark(cells: Iterable[str]) -> str | None:
    """The decimal mark of the first cell that can be read only one way; None if there is none."""
    for cell in map(_tidy, cells):
        marks = re.findall(r"[.,]", cell)
        if marks and re.fullmatch(r"[-+\d.,eE]+", cell) and not _EITHER.fullmatch(cell):
            grouped = len(marks) > 1 and marks[0] == marks[-1]
            return ".,".replace(marks[0], "") if grouped else marks[-1]
    return None


class NumberReader:
    """Reads cells of one file. Raises ValueError, whose text says what is wrong."""

    def __init__(self, mark: str | None) -> None:
        self._mark = mark
        self._other = "." if mark == "," else ","
        self._grouped = re.compile(
            _GROUPS % re.escape(self._other) + rf"({re.escape(mark or '.')}\d*)?"
        )

    def number(self, cell: str) -> float:
        if self._mark != ",":
            try:
                return float(cell)
            except ValueError:
                pass
        if cell.strip().lower() in _NOT_A_NUMBER:
            return math.nan
        return float(self._plain(cell))

    def nanoseconds(self, cell: str, unit: int) -> int:
        """A time, exact even when it counts from 1970."""
        if date := _DATE.fullmatch(cell.strip()):
            zone = (date[4] or "Z").replace("Z", "+00:00")
            moment = datetime.fromisoformat(f"{date[1]}T{date[2]}{zone}")
            if not abs(moment.timestamp()) * 10**9 < 2**62:
                raise ValueError(f"{cell.strip()[:40]!r} is not from the years 1824 to 2115")
            return int(moment.timestamp()) * 10**9 + int((date[3] or "").ljust(9, "0")[:9])
        if not abs(self.number(cell) * unit) < 2**62:
            raise ValueError(f"{cell.strip()[:40]!r} is no time in csv.time_unit")
        plain = cell if self._mark == "." and cell.replace(".", "").isdigit() else self._plain(cell)
        try:
            return round(Decimal(plain) * unit)
        except ArithmeticError:
            raise ValueError(f"{cell.strip()[:40]!r} is no time") from None

    def _plain(self, cell: str) -> str:
        text = _tidy(cell)
        if self._other in text:
            if self._mark is None:
                raise ValueError(
                    f"the comma in {text[:40]!r} could mark decimals or thousands; "
                    "save the file with decimal points"
                )
            if not self._grouped.fullmatch(text):
                raise ValueError(f"{text[:40]!r} is no number with {self._mark!r} as decimal mark")
            text = text.replace(self._other, "")
        text = text.replace(",", ".")
        try:
            float(text)
        except ValueError:
            raise ValueError(f"{cell.strip()[:40]!r} is not a number") from None
        return text


def listed_numbers(cell: str) -> list[float]:
    """The numbers of a list in one cell, as JSON, Python or NumPy print it."""
    found = re.fullmatch(
        r"(?:array\((?:'\w', )?)?[\[(](.*?)[\])](?:, dtype=\w+)?\)?", cell, re.DOTALL
    )
    text = (found[1] if found else cell).replace("\u2212", "-").strip().rstrip(",")
    if ";" in text or ("." not in text and re.search(r"\d,\d", text) and re.search(r"\s", text)):
        text = re.sub(r"(?<=\d),(?=\d)", ".", text)
    try:
        words = re.split(r"\s*[,;]\s*|\s+", text) if text else []
        return [math.nan if word.lower() in _NOT_A_NUMBER else float(word) for word in words]
    except ValueError:
        raise ValueError(f"{cell[:40]!r} is no list of numbers") from None
