"""One line of the preflight."""

from typing import NamedTuple

OK, WARNING, PROBLEM = "ok", "warning", "problem"


class Item(NamedTuple):
    check: str  # Such as topics, units or contract.
    level: str
    message: str
    remedy: str = ""
