"""Episodes as arrays, in batches that wait in a temporary file. JSON is too slow to parse twice."""

import json
import math
import tempfile
import weakref
from array import array
from collections.abc import Iterator
from typing import IO, NamedTuple, TypeVar

import numpy as np

from gap_monitor.signals.time import SECOND
from gap_monitor.tools.report.records import ReportedEpisode, ReportedMetric
from gap_monitor.tools.report.trials import MAX_VALUE, UNNAMED_METRIC
from gap_monitor.utils.jit import Floats

#: Episodes in a batch. Only one batch is in memory at a time.
BATCH_SIZE = 65_536
#: The episodes whose metrics are converted together, which is faster than one by one.
_SCORED_AT_ONCE = 256
#: The columns of an episode: the numbers of its source and of its label, its start in s since 1970
#: or 0, its length in s, the alerts that it is the first to list, the number of its case's id
#: within the batch, and whether that id only numbers the episode.
SOURCE, LABEL, TIME, SECONDS, NEW_ALERTS, CASE_NUMBER, HAS_NUMBER = range(7)
#: The columns of a score: its episode's row, its metric's number, and its values or NaN.
ROW, METRIC, SIM, REAL = range(4)


_Name = TypeVar("_Name")


class Numbering(dict[_Name, int]):
    """Gives each new key the next number."""

    def __missing__(self, name: _Name) -> int:
        self[name] = len(self)
        return self[name]


class MetricKind(NamedTuple):
    name: str
    unit: str
    better: str


class EpisodeBatch(NamedTuple):
    first: int  # The number of episodes before it.
    episodes: Floats  # (episodes, 7)
    scores: Floats  # (scores, 4)
    case_ids: list[str]
    replay_uris: list[str]


class EpisodeBatches:
    """Add all episodes first, and then iterate as often as needed.

    Attributes:
        metrics: The number of each metric, by the fields of ``MetricKind``.
        labels: The number of each failure label.
    """

    def __init__(self) -> None:
        self.metrics, self.labels = Numbering[tuple[str, str, str]](), Numbering[str]()
        self._waiting: list[dict[str, ReportedMetric]] = []
        self._file: IO[bytes] | None = None
        self._stored = 0  # Batches in the file.
        self._start_batch()

    def _start_batch(self) -> None:
        self._episodes, self._scores = array("d"), array("d")
        self._case_ids: list[str] = []
        self._case_numbers = Numbering[str]()
        self._replay_uris: list[str] = []

    def add(self, episode: ReportedEpisode, source: int, new_alerts: int, has_number: bool) -> None:
        if len(self._case_ids) == BATCH_SIZE:
            self._store()
        label = self.labels[episode.failure_label]
        time, seconds = episode.stamp / SECOND, episode.end - episode.start
        case = self._case_numbers[episode.case_id]
        self._episodes.fromlist([source, label, time, seconds, new_alerts, case, has_number])
        self._case_ids.append(episode.case_id)
        self._replay_uris.append(episode.replay_uri)
        self._waiting.append(episode.metrics)
        if len(self._waiting) == _SCORED_AT_ONCE:
            self.flush()

    def flush(self) -> None:
        """Turn the waiting episodes' metrics into scores. Call it after the last ``add``."""
        waiting, self._waiting = self._waiting, []
        metrics = [metric for by_name in waiting for metric in by_name.values()]
        names = [name or UNNAMED_METRIC for by_name in waiting for name in by_name]
        kinds = zip(names, [m.unit for m in metrics], [m.better for m in metrics], strict=True)
        scores, end = np.empty((len(metrics), REAL + 1)), len(self._case_ids)
        scores[:, ROW] = np.repeat(np.arange(end - len(waiting), end), list(map(len, waiting)))
        scores[:, METRIC] = list(map(self.metrics.__getitem__, kinds))
        scores[:, SIM] = [math.nan if m.sim is None else m.sim for m in metrics]
        scores[:, REAL] = [math.nan if m.real is None else m.real for m in metrics]
        self._scores.frombytes(scores.tobytes())

    def __iter__(self) -> Iterator[EpisodeBatch]:
        position = 0
        for number in range(self._stored):
            assert self._file is not None
            self._file.seek(position)
            episodes, scores = np.load(self._file), np.load(self._file)
            case_ids, replay_uris = json.loads(self._file.readline())
            position = self._file.tell()
            yield EpisodeBatch(number * BATCH_SIZE, episodes, scores, case_ids, replay_uris)
        if self._case_ids:
            yield self._newest()

    def _newest(self) -> EpisodeBatch:
        scores = np.array(self._scores).reshape(-1, REAL + 1)
        values = scores[:, SIM:]
        values[np.abs(values) >= MAX_VALUE] = np.nan  # That spares the rest of its record.
        episodes = np.array(self._episodes).reshape(-1, HAS_NUMBER + 1)
        first = self._stored * BATCH_SIZE
        return EpisodeBatch(first, episodes, scores, self._case_ids, self._replay_uris)

    def _store(self) -> None:
        if self._file is None:
            self._file = tempfile.TemporaryFile()  # noqa: SIM115
            weakref.finalize(self, self._file.close)
        self.flush()
        batch = self._newest()
        np.save(self._file, batch.episodes)
        np.save(self._file, batch.scores)
        self._file.write(json.dumps([batch.case_ids, batch.replay_uris]).encode() + b"\n")
        self._stored += 1
        self._start_batch()
