"""One pass over each of a fit's logs, for its stretches and for what its sensors saw."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import closing
from typing import Any, NamedTuple

from gap_monitor.calibration.sensors import Survey
from gap_monitor.calibration.stretches import Stretch, Thinned, cut
from gap_monitor.logs.base import Log
from gap_monitor.parallel import Jobs, stream
from gap_monitor.setting_up import Setup
from gap_monitor.streams.frame import Frame

#: Only a log can go to a cluster.
Run = Log | Iterable[Frame]


class Reading(NamedTuple):
    stretches: list[Stretch]
    sensors: list[dict[str, Any]]  # For each log, their summaries by topic.


def read_all(
    setup: Setup,
    groups: Sequence[Sequence[Run]],
    jobs: Jobs,
    read: Callable[[Log], Iterator[Frame]],
) -> list[Reading]:
    """For each group of logs. Their notes are filled in, wherever they were read."""

    def one(numbered: tuple[int, Run]) -> tuple[Thinned, dict[str, Any], list[str]]:
        number, run = numbered
        survey, kept = Survey(setup), Thinned()
        frames = survey.through(read(run) if isinstance(run, Log) else run)
        for stretch in cut(setup.config, setup.robot.layout, number, frames):
            kept.add(stretch)
        return kept, survey.summaries(), run.notes if isinstance(run, Log) else []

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
