"""One pass over each of a fit's logs, for its segments and for what its sensors saw."""

from collections.abc import Iterable, Sequence
from contextlib import closing
from pathlib import Path
from typing import NamedTuple

from gap_monitor.config.schema import Config
from gap_monitor.io.logs.bag import BagLog
from gap_monitor.io.logs.base import Log
from gap_monitor.monitor.setup import Setup
from gap_monitor.signals.frame import Frame
from gap_monitor.tools.fit.segments import DecimatedSegments, LogSegment, cut_segments
from gap_monitor.tools.fit.sensor_survey import SensorSurvey, SurveysByTopic
from gap_monitor.tools.parallel import Jobs, parallel_imap
from gap_monitor.tools.replay.run import FrameReader
from gap_monitor.utils.errors import MismatchError

#: A log, or frames that are already being read. Only a log can be sent to a cluster.
FrameSource = Log | Iterable[Frame]


class FitDataset(NamedTuple):
    """What a fit keeps of a group of logs, such as one unit's."""

    segments: list[LogSegment]
    surveys: list[SurveysByTopic]  # One for each log.


class _LogContent(NamedTuple):
    segments: DecimatedSegments
    surveys: SurveysByTopic
    notes: list[str]


def read_datasets(
    setup: Setup, groups: Sequence[Sequence[FrameSource]], jobs: Jobs, read: FrameReader
) -> list[FitDataset]:
    """Read the logs in parallel, and return a dataset for each group of logs.

    Each ``Log`` has its ``notes`` filled in, even if another process read it.
    """
    numbered = [pair for group in groups for pair in enumerate(group)]
    contents = parallel_imap(
        lambda pair: _read_source(setup, pair[0], pair[1], read), numbered, jobs
    )
    datasets = []
    with closing(contents):
        for group in groups:
            decimated = DecimatedSegments()
            surveys = []
            for source in group:
                content = next(contents)
                decimated.extend(content.segments)
                surveys.append(content.surveys)
                if isinstance(source, Log):
                    source.notes = content.notes
            datasets.append(FitDataset(decimated.segments, surveys))
    return datasets


def _read_source(setup: Setup, number: int, source: FrameSource, read: FrameReader) -> _LogContent:
    if not isinstance(source, Log):
        return _read_frames(setup, number, source, [])
    try:
        return _read_frames(setup, number, read(source), source.notes)
    except MismatchError as error:
        if isinstance(source, BagLog) and (surveys := _survey_only(setup, source.path, read)):
            note = f"{error}. Only its sensors were used"
            return _LogContent(DecimatedSegments(), surveys, [note])
        raise


def _read_frames(
    setup: Setup, number: int, frames: Iterable[Frame], notes: list[str]
) -> _LogContent:
    survey = SensorSurvey(setup)
    decimated = DecimatedSegments()
    for segment in cut_segments(setup.config, setup.robot.layout, number, map(survey.step, frames)):
        decimated.add(segment)
    return _LogContent(decimated, survey.results(), notes)


def _survey_only(setup: Setup, path: Path, read: FrameReader) -> SurveysByTopic:
    """Survey the sensors in a bag that has no commands, as when the robot was pushed or parked.

    The result is empty if the bag has no usable sensor data either.
    """
    if not setup.config.perception.sensors:
        return {}
    # ``model_copy`` would keep the list of topics that the config has cached.
    entries = {name: getattr(setup.config, name) for name in Config.model_fields}
    entries["command"] = ()
    log = BagLog(path, Config.model_construct(**entries), setup.robot.layout)
    survey = SensorSurvey(setup)
    try:
        for frame in read(log):
            survey.step(frame)
    except MismatchError:
        return {}
    results = survey.results()
    return results if any(result.looks for result in results.values()) else {}
