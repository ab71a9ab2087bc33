"""One pass over each of a fit's logs, for its segments and for what its sensors saw."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import closing
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from gap_monitor.config.schema import Config
from gap_monitor.io.logs.bag import BagLog
from gap_monitor.io.logs.base import Log
from gap_monitor.monitor.setup import Setup
from gap_monitor.recording.identity import distinct_logs
from gap_monitor.signals.frame import Frame
from gap_monitor.tools.fit.repeats import SeenRows, stretches
from gap_monitor.tools.fit.segments import (
    MIN_SEGMENT_HORIZONS,
    DecimatedSegments,
    LogSegment,
    count_ticks,
    cut_segments,
)
from gap_monitor.tools.fit.sensor_survey import SensorSurvey, SurveysByTopic
from gap_monitor.tools.parallel import Jobs, parallel_imap
from gap_monitor.tools.replay.run import FrameReader
from gap_monitor.utils.errors import InputError, MismatchError

if TYPE_CHECKING:  # Only a robot among other agents loads their kernels.
    from gap_monitor.tools.fit.agents.clips import Clip

#: A log, or frames that are already being read. Only a log can be sent to a cluster.
FrameSource = Log | Iterable[Frame]


class FitDataset(NamedTuple):
    """What a fit keeps of a group of logs, such as one unit's."""

    segments: list[LogSegment]
    surveys: list[SurveysByTopic]  # One for each log.
    repeated: float  # s of its logs that were left out, because they repeat earlier data.
    problems: list[str]  # Why other parts were left out, once for each kind of reason.
    clips: "list[Clip]"  # Of the people and vehicles around.


class FitLogs(NamedTuple):
    units: dict[str, list[FrameSource]]
    validation: list[FrameSource]
    notes: list[str]  # On the logs that were left out.


class _LogContent(NamedTuple):
    segments: DecimatedSegments
    surveys: SurveysByTopic
    notes: list[str]
    problems: dict[str, str]  # As ``cut_segments`` gives them.
    clips: "list[Clip]"


def without_repeated_logs(
    units: Mapping[str, Sequence[FrameSource]], validation: Sequence[FrameSource]
) -> FitLogs:
    """Keep each log where it is first given. Raises ``InputError`` if that leaves a unit none."""
    known: list[Log] = []
    notes: list[str] = []

    def new_among(sources: Sequence[FrameSource]) -> list[FrameSource]:
        distinct, repeats = distinct_logs([log for log in sources if isinstance(log, Log)], known)
        known.extend(distinct)
        notes.extend(f"{repeat.note()}." for repeat in repeats)
        return [*distinct, *(source for source in sources if not isinstance(source, Log))]

    by_unit = {}
    for name, sources in units.items():
        by_unit[name] = new_among(sources)
        if sources and not by_unit[name]:
            raise InputError(f"{name} has no log of its own: {notes[-1]}")
    return FitLogs(by_unit, new_among(validation), list(dict.fromkeys(notes)))


def read_datasets(
    setup: Setup, groups: Sequence[Sequence[FrameSource]], jobs: Jobs, read: FrameReader
) -> list[FitDataset]:
    """Read the logs in parallel, and return a dataset for each group of logs.

    The last group validates, and each of the others is a unit's. A unit's data counts once, and
    no unit's data validates. Each ``Log`` has its ``notes`` filled in, even if another process read
    it.
    """
    numbered = [pair for group in groups for pair in enumerate(group)]
    contents = parallel_imap(
        lambda pair: _read_source(setup, pair[0], pair[1], read), numbered, jobs
    )
    datasets: list[FitDataset] = []
    with closing(contents):
        for group in groups:
            decimated = DecimatedSegments()
            surveys, clips = [], []
            problems: dict[str, str] = {}
            for source in group:
                content = next(contents)
                decimated.extend(content.segments)
                surveys.append(content.surveys)
                problems |= content.problems
                clips += content.clips
                if isinstance(source, Log):
                    source.notes = content.notes
            seen = SeenRows()
            if len(datasets) == len(groups) - 1 and group:
                for segment in (fitted for unit in datasets for fitted in unit.segments):
                    seen.add(segment.state.rows)
            new = [part for whole in decimated.segments for part in _new_parts(whole, seen)]
            repeated = count_ticks(decimated.segments) - count_ticks(new)
            seconds = repeated * setup.config.horizon
            datasets.append(FitDataset(new, surveys, seconds, list(problems.values()), clips))
    return datasets


def _new_parts(segment: LogSegment, seen: SeenRows) -> Iterator[LogSegment]:
    is_repeat = seen.add(segment.state.rows)
    if not is_repeat.any():
        yield segment
        return
    newest_rows = segment.state.times.searchsorted(segment.ticks, "right") - 1
    for stretch in stretches(~is_repeat[newest_rows.clip(0)]):
        if len(segment.ticks[stretch]) > MIN_SEGMENT_HORIZONS:
            yield segment._replace(ticks=segment.ticks[stretch])


def _read_source(setup: Setup, number: int, source: FrameSource, read: FrameReader) -> _LogContent:
    if not isinstance(source, Log):
        return _read_frames(setup, number, source, [])
    try:
        return _read_frames(setup, number, read(source), source.notes)
    except MismatchError as error:
        if isinstance(source, BagLog) and (surveys := _survey_only(setup, source.path, read)):
            note = f"{error}. Only its sensors were used"
            return _LogContent(DecimatedSegments(), surveys, [note], {}, [])
        raise


def _read_frames(
    setup: Setup, number: int, frames: Iterable[Frame], notes: list[str]
) -> _LogContent:
    survey = SensorSurvey(setup)
    decimated = DecimatedSegments()
    problems: dict[str, str] = {}
    surveyed, cutter = map(survey.step, frames), None
    if setup.config.agents and setup.config.agents.topics:
        from gap_monitor.tools.fit.agents.clips import ClipCutter

        cutter = ClipCutter(setup.config, setup.robot)
        surveyed = map(cutter.step, surveyed)
    for segment in cut_segments(setup.config, setup.robot.layout, number, surveyed, problems):
        decimated.add(segment)
    clips = cutter.clips() if cutter else []
    return _LogContent(decimated, survey.results(), notes, problems, clips)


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
