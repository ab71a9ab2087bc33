"""Logs in tables, read through the config's column map."""

import heapq
import math
from collections import defaultdict
from collections.abc import Iterator
from contextlib import ExitStack, closing
from itertools import chain, islice
from pathlib import Path

import numpy as np

from gap_monitor.config.logs import MAX_ROW_RATE
from gap_monitor.io.agents.table import sightings_in
from gap_monitor.io.logs.base import Log
from gap_monitor.io.logs.clock_steps import SteadyClock
from gap_monitor.io.logs.columns import PREVIEW_ROWS
from gap_monitor.io.logs.csv_columns import column_map, files_like
from gap_monitor.io.logs.csv_topic import CsvTopic
from gap_monitor.io.logs.gravity import GravityOrientation
from gap_monitor.io.logs.row_times import (
    TableRow,
    with_episodes_apart,
    with_repeats,
    with_smoothed_times,
)
from gap_monitor.io.logs.table_file import ReadingsBySource, TableFile
from gap_monitor.io.messages.codec import Codec
from gap_monitor.io.messages.readings import Reading
from gap_monitor.signals.frame import Sample
from gap_monitor.signals.time import SECOND, nanoseconds
from gap_monitor.utils.errors import InputError
from gap_monitor.utils.files import missing_path_error

#: The smallest plausible time between rows, in ns (50 kHz). A smaller spacing points to a wrong
#: ``csv.time_unit``.
MIN_ROW_SPACING = SECOND // MAX_ROW_RATE
#: Rows between two updates of the progress.
_PROGRESS_INTERVAL = 256


class TableLog(Log):
    """A log in one CSV, Parquet, NumPy or HDF5 file, or in a folder of them.

    One row is one *moment*: the state as read at that time, and the command sent from then on.
    """

    def samples(self) -> Iterator[Sample]:
        settings = self._config.csv
        if settings is None:
            raise InputError(f"to read {self.path}, the config needs a csv section: the column map")
        by_file: dict[str | None, ReadingsBySource] = defaultdict(lambda: defaultdict(list))
        gravity = None
        for group, pattern, reading in column_map(settings, self._layout):
            if reading.is_gravity:
                gravity = GravityOrientation(reading.columns, self._layout)
            by_file[pattern][self._source_of(group, reading)].append(reading)
        self._intake.aligner.expect_only(set(chain.from_iterable(by_file.values())))
        self._intake.aligner.stamps.has_send_times = False
        with ExitStack() as resources:
            streams = []
            for pattern, readings in by_file.items():
                path = self._find_file(pattern)
                file = TableFile(path, self._config, readings, self._layout, self.notes)
                streams.append(self._samples_of(resources.enter_context(closing(file))))
            samples = heapq.merge(*streams, key=lambda sample: (sample.arrived, sample.source))
            for sample in self._with_agents(samples):
                is_state = sample.source < len(self._config.state)
                yield gravity.convert(sample) if gravity and is_state else sample

    def _with_agents(self, samples: Iterator[Sample]) -> Iterator[Sample]:
        """The same samples. Before each, the rows of agents up to its time go to the aligner."""
        agents = self._config.agents
        if not (agents and agents.table):
            yield from samples
            return
        sightings = sightings_in(self._find_file(agents.table.file), self._config, self.notes)
        upcoming = next(sightings, None)
        for sample in samples:
            while upcoming and upcoming.time <= sample.stamp:
                self._intake.aligner.sightings.push(upcoming, upcoming.time)
                upcoming = next(sightings, None)
            yield sample

    def _source_of(self, group: str, reading: Reading) -> int:
        """The index of the source that would carry a reading, or else of its group's first source.

        For a joint's reading, a source that lists its joints is preferred to one that does not.
        """
        columns = set(reading.columns) - {-1}

        def preference(codec: Codec) -> tuple[bool, bool]:
            carries_it = any(columns.intersection(other.columns) for other in codec.readings)
            return carries_it, reading.joint is None or bool(codec.source.joints)

        codecs = [codec for codec in self._intake.codecs if group == codec.source.GROUP]
        return max(codecs, key=preference).index

    def _find_file(self, pattern: str | None) -> Path:
        if pattern is None:
            return self.path
        files = files_like(pattern, self.path)
        if not files:
            raise missing_path_error("file", self.path / pattern)
        if len(files) > 1:
            names = " or ".join(file.name for file in files)
            raise InputError(f"{self.path}: {pattern} could be {names}")
        return files[0]

    def _samples_of(self, file: TableFile) -> Iterator[Sample]:
        topics = [
            CsvTopic(index, self._config.sources[index], readings, file.value_index, self._layout)
            for index, readings in sorted(file.readings.items())
        ]
        mode = episode = ""
        for count, (row, sent, arrived, spacing) in enumerate(self._timed_moments(file)):
            if count % _PROGRESS_INTERVAL == 0:
                self.progress = file.progress
            if row.episode != episode and file.is_main:
                episode = row.episode
                self._intake.aligner.stamps.expect_jump()
            for topic in topics:
                if sample := topic.sample(row, sent, arrived, spacing):
                    yield sample
            if row.mode and row.mode != mode:
                mode = row.mode
                yield from self._mode_samples(row, arrived)

    def _timed_moments(self, file: TableFile) -> Iterator[tuple[TableRow, int, int, int]]:
        """Each moment's row, its times of sending and of arrival, and the median step of time.

        Times are in ns, and the arrival time never runs backwards. A row that repeats the time and
        the signals of an earlier one is taken as sent later, so that time passes while it is stuck.
        """
        moments = with_episodes_apart(file.moments())
        preview = list(islice(moments, PREVIEW_ROWS))
        spacing, row_spacing = self._spacings(file, file.leading_times(preview))
        file.check_columns()
        moments = chain(preview, moments)
        if file.settings.even_rows:
            moments = with_smoothed_times(moments, spacing)
        clock, arrived, repeated = SteadyClock(preview[0].time, spacing), preview[0].time, 0
        for row, repeats in with_repeats(moments):
            late = repeats * row_spacing
            arrived = max(arrived, clock.advance(row.time) + (late if file.is_main else 0))
            repeated += repeats > 0
            yield row, row.time + late, arrived, spacing
        if repeated:
            self.notes.append(f"{file.path}: {repeated} rows repeat the time of an earlier row")

    def _spacings(self, file: TableFile, times: list[int]) -> tuple[int, int]:
        """The median step of time, and that divided among the rows which share a time, in ns.

        Raises ``InputError`` if they are implausible. In the main file, which holds the first state
        topic, rows must not be further apart than that topic's timeout.
        """
        steps = np.diff(times)
        if not steps.any():
            if times and not file.is_main:
                period = nanoseconds(1 / self._config.rate)
                return period, period
            raise InputError(f"{file.path} needs at least two rows of numbers, at different times")
        changes = np.flatnonzero(steps)
        spacing = int(np.median(steps[changes]))
        row_spacing = abs(int(np.median(steps[changes] / np.diff(changes, prepend=-1))))
        if spacing < 0:
            raise InputError(f"{file.path} runs backwards in time; sort it oldest first")
        timeout = self._config.state[0].stale_after if file.is_main else None
        if spacing < MIN_ROW_SPACING or row_spacing > (timeout or math.inf) * SECOND:
            raise InputError(
                f"rows of {file.path} are {spacing / SECOND:.3g} s apart. "
                "Check csv.time_unit, or give state.rate for a slow log"
            )
        return spacing, row_spacing

    def _mode_samples(self, row: TableRow, arrived: int) -> Iterator[Sample]:
        """The samples that the mode topics would send for a row.

        The row's mode cell may hold a mode's value or its name.
        """
        for index, source in enumerate(self._config.sources):
            if source.GROUP != "mode":
                continue
            modes = {
                n: mode for n, mode in self._config.modes.items() if mode.topic == source.topic
            }
            is_active = [
                mode.is_meant_by(name, row.mode) or name.lower() == row.mode.lower()
                for name, mode in modes.items()
            ]
            columns = tuple(self._layout.columns("mode", modes).tolist())
            yield Sample(index, columns, np.array(is_active, float), row.time, row.time, arrived)
