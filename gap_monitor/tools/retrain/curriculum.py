"""Reading a fit's ``ranges.yaml``, which the user may have edited, as a curriculum."""

from pathlib import Path
from typing import Annotated, NamedTuple

import numpy as np
from pydantic import BaseModel, Field, TypeAdapter, ValidationError

from gap_monitor.config import document
from gap_monitor.config.load import MAX_BYTES
from gap_monitor.tools.fit.ranges import FORMAT, VERSION
from gap_monitor.twin.calibration import FiniteNumber
from gap_monitor.utils.errors import InputError
from gap_monitor.utils.files import check_version, read_text
from gap_monitor.utils.jit import Floats


class Curriculum(NamedTuple):
    """The range of each randomized parameter, at each stage of training.

    Parameters are drawn independently, so these are the file's ranges cut to their ``share_alone``.
    """

    parameters: list[str]
    starts: Floats  # (stages,): the share of training that is done when each begins, ascending.
    ranges: Floats  # (stages, parameters, 2): the low and the high end.

    def at(self, progress: float) -> tuple[Floats, Floats]:
        """The low and the high ends, each (parameters,), once this share of training is done."""
        stage = max(int(self.starts.searchsorted(progress, "right")) - 1, 0)
        return self.ranges[stage, :, 0], self.ranges[stage, :, 1]


class _StoredStage(BaseModel):
    stage: str
    start: Annotated[float, Field(ge=0, le=1, alias="from")]


class _StoredRange(BaseModel, extra="allow"):  # Each stage is a further key.
    centre: FiniteNumber
    share_alone: Annotated[float, Field(ge=0, le=1)] = 1.0


class _StoredRanges(BaseModel):
    format: str
    version: int
    curriculum: list[_StoredStage] = Field(min_length=1, fail_fast=True)
    parameters: dict[str, _StoredRange]


_ENDS = TypeAdapter(tuple[FiniteNumber, FiniteNumber])


def load_curriculum(path: Path) -> Curriculum:
    """Raises ``InputError`` if the file is missing or damaged, or a range is no range."""
    content = document.parse(read_text("ranges", path, MAX_BYTES), str(path))
    try:
        stored = _StoredRanges.model_validate(content)
        if stored.format != FORMAT:
            raise ValueError(stored.format)
        check_version(path, stored.version, VERSION)
    except ValueError:
        raise InputError(f"{path} is not a file of ranges that gap-monitor fit wrote") from None
    stages = sorted(stored.curriculum, key=lambda stage: stage.start)

    def ends(name: str, stage: str) -> tuple[float, float]:
        entry = stored.parameters[name]
        problem = InputError(f"{path}: {name} needs two numbers under {stage}, the lower first")
        try:
            low, high = _ENDS.validate_python((entry.model_extra or {}).get(stage))
        except ValidationError:
            raise problem from None
        if low > high:
            raise problem
        centre, share = min(max(entry.centre, low), high), entry.share_alone
        return centre + share * (low - centre), centre + share * (high - centre)

    ranges = [[ends(name, stage.stage) for name in stored.parameters] for stage in stages]
    return Curriculum(
        parameters=list(stored.parameters),
        starts=np.array([stage.start for stage in stages]),
        ranges=np.array(ranges).reshape(len(stages), len(stored.parameters), 2),
    )
