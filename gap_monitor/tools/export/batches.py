"""A log's transitions in labelled batches, so that memory does not grow with the log."""

import tempfile
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass

import numpy as np

from gap_monitor.monitor.setup import Setup
from gap_monitor.signals.frame import Frame
from gap_monitor.tools.export.labels import TransitionLabels, label_transitions
from gap_monitor.tools.export.transitions import TransitionReader, vector_sizes
from gap_monitor.tools.fit.repeats import SeenRows
from gap_monitor.tools.fit.rollouts import nan_rms
from gap_monitor.twin.robot import Robot
from gap_monitor.utils.jit import Floats

#: The most rows that are held in memory at once.
BATCH_ROWS = 20_000
#: Errors are clipped to this many times their rms before a channel's usual error is taken from
#: them. Otherwise a fault would inflate the very scale that it is measured by.
OUTLIER_RMS = 3


@dataclass(frozen=True)
class TransitionBatch:
    times: Floats  # (rows,), in s.
    vectors: dict[str, Floats]  # (rows, size), as ``vector_sizes`` names them.
    surprise: Floats  # (rows,): the twin's rms error, in units of each channel's usual one.
    labels: TransitionLabels


def labelled_batches(
    setup: Setup, frames: Iterable[Frame], seen: SeenRows
) -> Iterator[TransitionBatch]:
    """Run the monitor over ``frames``, and yield the transitions that are not among ``seen``.

    The rows wait in a temporary file until the log has ended, since only then are its diagnoses
    final.
    """
    reader = TransitionReader(setup)
    sizes = vector_sizes(setup)
    with tempfile.TemporaryFile() as spool:
        for row in reader.rows(frames):
            spool.write(row.tobytes())
        if not spool.tell():
            return
        spool.flush()
        width = 1 + sum(sizes.values())  # The time, then each vector.
        table = np.memmap(spool, float, "r").reshape(-1, width)

        whole = _split_vectors(table, sizes)
        is_new = ~seen.add(whole["state"], whole["command"], whole["next"])
        stride = 1 + len(table) // BATCH_ROWS
        sample = _split_vectors(table[::stride], sizes)
        magnitudes = np.abs(_twin_errors(setup.robot, sample))
        usual_errors = nan_rms(np.minimum(magnitudes, nan_rms(magnitudes) * OUTLIER_RMS)) + 1e-9
        for first in range(0, len(table), BATCH_ROWS):
            rows = table[first : first + BATCH_ROWS][is_new[first : first + BATCH_ROWS]]
            if not len(rows):
                continue
            times = np.array(rows[:, 0])
            vectors = _split_vectors(rows, sizes)
            relative_errors = _twin_errors(setup.robot, vectors) / usual_errors
            # Rounded as the file holds it, so that the labels agree with the stored value.
            surprise = nan_rms(relative_errors.T).astype(np.float32).astype(float)
            labels = label_transitions(times, surprise, reader.records, reader.alerts.values())
            yield TransitionBatch(times, vectors, surprise, labels)


def _split_vectors(rows: Floats, sizes: Mapping[str, int]) -> dict[str, Floats]:
    vectors = {}
    start = 1  # After the time.
    for name, size in sizes.items():
        vectors[name] = rows[:, start : start + size]
        start += size
    return vectors


def _twin_errors(robot: Robot, vectors: Mapping[str, Floats]) -> Floats:
    # The kernel needs writable arrays, which the spool's are not.
    return robot.differences(np.array(vectors["next"]), np.array(vectors["predicted"]))
