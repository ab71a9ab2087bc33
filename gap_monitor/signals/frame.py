"""The monitor's input: samples, and the frames that they are joined into. Times are in ns."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from gap_monitor.signals.requests import Request
from gap_monitor.signals.sightings import Sighting
from gap_monitor.utils.enums import StrEnum
from gap_monitor.utils.jit import Floats, Ints

_NO_TIMES = np.zeros(0, np.int64)


class Sample(NamedTuple):
    """Some columns of one group of signals, from one message or CSV row."""

    source: int  # The topic's position in ``Config.sources``.
    columns: tuple[int, ...]  # Ascending.
    values: Floats  # (columns,)
    stamp: int  # From the header; 0 if there is none.
    sent: int  # When the message was published, on this computer's wall clock.
    arrived: int  # When the message was received, on a steady clock.
    lapses: bool = False  # Whether NaN from this source means "no value now", and is no fault.
    text: str | None = None  # In place of values, from the topic that starts and ends episodes.


class Series(NamedTuple):
    """Rows of one group of signals, oldest first. NaN is a signal that a row does not have."""

    times: Ints  # (rows,)
    rows: Floats  # (rows, signals)

    @classmethod
    def of(cls, timed_rows: list[tuple[int, Floats]], width: int) -> "Series":
        if not timed_rows:
            return cls(_NO_TIMES, np.empty((0, width)))
        times, rows = zip(*timed_rows, strict=True)
        return cls(np.array(times, np.int64), np.array(rows, float))


class StampProblem(StrEnum):
    """What is wrong with a topic's stamps. Replay files store the values."""

    JUMPED = "jumped"  # A clock was set. One frame reports that.
    STALLED = "stalled"  # They do not advance, so the times of sending stand in for them.
    UNTIMED = "untimed"  # They do not advance, and nothing else tells the time, as in a CSV file.


class StampFault(NamedTuple):
    source: int  # The topic's position in ``Config.sources``.
    problem: StampProblem
    seconds: float = 0.0  # How far a clock has jumped.


class TopicActivity(NamedTuple):
    """How messages arrived since the frame before. Arrays have an entry per ``Config.sources``."""

    ages: Floats  # s since the last message; NaN if there has been none.
    counts: Ints  # Messages.
    longest_gaps: Floats  # The longest time between two of those messages, in s.
    publishers: Ints  # 0 where unknown.
    invalid: tuple[tuple[int, str], ...] = ()  # The source of each bad message, and its problem.
    stamp_faults: tuple[StampFault, ...] = ()
    #: By how many s a command's delay is longer by the stamps than by the times of sending. That is
    #: either latency or a difference between two clocks, and nothing tells which.
    clock_skew: float = 0.0


class SensorMessage(NamedTuple):
    """A serialized message for the perception check: a scan, an image, a transform."""

    topic: str  # As in the config.
    arrived: int  # On the robot's clock.
    raw: bytes


class JobResult:
    """Base class of background results: a fitted baseline, a diagnosis, a sensor's report.

    Results enter the monitor in a frame, as all input does, so a replay has them on the same tick.
    """

    __slots__ = ()


_NO_ROWS = Series.of([], 0)
_NO_TOPICS = TopicActivity(np.zeros(0), _NO_TIMES, np.zeros(0), _NO_TIMES)


@dataclass(frozen=True, kw_only=True, slots=True, eq=False)
class Frame:
    """All the monitor's input for one tick. A frame with no state rows only advances time."""

    time: int  # Since the first state sample; never decreases.
    stamp: int  # The same moment on the robot's clock.

    # From the robot.
    state: Series
    command: Series = _NO_ROWS
    goal: Series = _NO_ROWS
    mode: Series = _NO_ROWS
    observation: Series = _NO_ROWS
    agents: tuple[Sighting, ...] = ()  # In order of arrival.
    topics: TopicActivity = _NO_TOPICS
    jumped: bool = False  # The robot's clock or state estimate jumped just before this frame.

    # From a log only. Live, the worker subscribes to range sensors and cameras itself.
    sensor_topics: tuple[str, ...] = ()  # The range sensor and camera topics in the log.
    sensor_messages: tuple[SensorMessage, ...] = ()

    # From the operator and the node.
    requests: tuple[Request, ...] = ()
    results: tuple[JobResult, ...] = ()
    shed: bool = False  # The node is too far behind to have this frame judged.
    disk_error: str = ""  # Why recording is failing.

    @property
    def has_state(self) -> bool:
        return len(self.state.times) > 0
