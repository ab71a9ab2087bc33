"""``marks.jsonl``, the ``journal`` of what was done to the robots. Trends split at each mark."""

from collections.abc import Iterator
from pathlib import Path
from typing import Annotated

from pydantic import AwareDatetime, BaseModel, Field, ValidationError
from pydantic_core import from_json

from gap_monitor.config.values import choice
from gap_monitor.recording import journal
from gap_monitor.recording.locks import locked
from gap_monitor.utils.errors import InputError
from gap_monitor.utils.files import check_version

MARKS_NAME = "marks.jsonl"
MARK_FORMAT = "gap_monitor.mark"
MARK_VERSION = 1
MARK_KINDS = ("repair", "part_swap", "recalibration")
MAX_TEXT = 1000  # Characters.


class Mark(BaseModel, frozen=True):
    time: AwareDatetime  # On the robot's clock, as the records' stamps are.
    robot_id: str
    kind: Annotated[str, choice("kind", MARK_KINDS)]
    note: str = Field(default="", max_length=MAX_TEXT)


def new_mark(**fields: object) -> Mark:
    """Raises ``InputError``."""
    try:
        return Mark.model_validate(fields)
    except ValidationError as error:
        first = error.errors()[0]
        problem = first["msg"].removeprefix("Value error, ")
        raise InputError(f"{first['loc'][0]}: {problem}") from None


def append_mark(folder: Path, mark: Mark) -> None:
    """Returns once it is on the disk. Raises ``InputError`` or ``OSError``."""
    path = folder / MARKS_NAME
    line = {"format": MARK_FORMAT, "version": MARK_VERSION, **mark.model_dump(mode="json")}
    with locked(folder):
        if path.exists() and not journal.is_journal(path, MARK_FORMAT, MARK_FORMAT):
            raise InputError(f"{path} holds something else than marks; move it away")
        journal.append_lines(path, MARK_FORMAT, [line])


def read_marks(folder: Path, notes: list[str]) -> Iterator[Mark]:
    """``notes`` gets one if any line is damaged."""
    path, damaged = folder / MARKS_NAME, 0
    for _, text in journal.numbered_lines(path) if path.is_file() else ():
        try:
            line = from_json(text)
            check_version(path, line["version"], MARK_VERSION)
            yield Mark.model_validate(line)
        except (ValueError, TypeError, KeyError):
            damaged += 1
    if damaged:
        notes.append(f"{path}: passed over {damaged} damaged lines")
