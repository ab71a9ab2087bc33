"""``enum.StrEnum``, which Python 3.10 lacks."""

from enum import Enum


class StrEnum(str, Enum):
    """Members are strings: they print, format and serialize as their values."""

    def __str__(self) -> str:
        return str(self.value)
