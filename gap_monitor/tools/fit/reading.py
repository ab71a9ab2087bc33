"""One pass over each of a fit's logs, for its stretches and for what its sensors saw."""

from collections import deque
from collections.abc import Iterable, Sequence
from contextlib import closing
from pathlib import Path
from typing import Any, NamedTuple

from gap_monitor.config.schema import Config
from gap_monitor.io.logs.bag import BagLog
from gap_monitor.io.logs.base import Log
from gap_monitor.monitor.setup import Setup
from gap_monitor.signals.frame import Frame
from gap_monitor.tools.fit.sensors import Survey
from gap_monitor.tools.fit.stretches import Stretch, Thinned, cut
from gap_monitor.tools.parallel import Jobs, stream
from gap_monitor.tools.replay.run import FrameReader
from gap_monitor.utils.errors import MismatchError

#: Only a log can go to a cluster.
Run = Log | Iterable[Frame]
#: A log's stretches, its sensors' summaries and its notes.
_Read = tuple[Thinned, dict[str, Any], list[str]]


class Reading(NamedTuple):
    stretches: list[Stretch]
    sensors: list[dict[str, Any]]  # For each log, their summaries by topic.


def read_all(
    setup: Setup,
    groups: Sequence[Sequence[Run]],
    jobs: Jobs,
    read: FrameReader,
) -> list[Reading]:
    """For each group of logs. Their notes are filled in, wherever they were read."""

    def one(numbered: tuple[int, Run]) -> _Read:
        number, run = numbered
        if not isinstance(run, Log):
            return _read(setup, number, run, [])
        try:
            return _read(setup, number, read(run), run.notes)
        except MismatchError as error:
            if isinstance(run, BagLog) and (seen := _sensors_only(setup, run.path, read)):
                return Thinned(), seen, [f"{error}. Only its sensors were used"]
            raise

    found = []
    with closing(stream(one, [own for runs in groups for own in enumerate(runs)], jobs)) as results:
        for runs in groups:
            whole, sensors = Thinned(), []
            for run, (kept, seen, notes) in zip(runs, results, strict=False):
                whole.extend(kept)
                sensors.append(seen)
                if isinstance(run, Log):
                    run.notes = notes
            found.append(Reading(whole.stretches, sensors))
    return found


def _read(setup: Setup, number: int, frames: Iterable[Frame], notes: list[str]) -> _Read:
    survey, kept = Survey(setup), Thinned()
    for stretch in cut(setup.config, setup.robot.layout, number, survey.through(frames)):
        kept.add(stretch)
    return kept, survey.summaries(), notes


def _sensors_only(setup: Setup, path: Path, read: FrameReader) -> dict[str, Any]:
    """A bag with no commands, as of a robot that was pushed or parked, still shows its sensors."""
    if not setup.config.perception.sensors:
        return {}
    # A copy would keep the topics that the config has cached.
    entries = {name: getattr(setup.config, name) for name in Config.model_fields}
    entries["command"] = ()
    log, survey = BagLog(path, Config.model_construct(**entries), setup.robot.layout), Survey(setup)
    try:
        deque(survey.through(read(log)), maxlen=0)
    except MismatchError:
        return {}
    seen = survey.summaries()
    return seen if any(own["looks"] for own in seen.values()) else {}
