"""What a sensor's measures are while it is healthy, and so how high each may go.

A measure is one number taken from a look, such as the share of rays that drop out. Each is defined
so that a fault raises it. Its name is a key in baseline files.
"""

import math
from collections import deque
from typing import Annotated, NamedTuple

from pydantic import BaseModel, Field

from gap_monitor.utils.json_types import JsonObject

#: How long a look waits before the baseline learns from it, in s. A fault found in that time
#: discards the look, so that the onset of a fault is never learned as healthy.
PROBATION = 3.0
#: Unless the user gave the baseline, learning goes on until it has this many s of healthy looks.
MAX_LEARNING_TIME = 120.0
#: The fewest values of a measure that say how it is when healthy.
MIN_SAMPLES = 20
#: A limit clears the largest healthy value by at least this share of ``Threshold.min_excess``.
PEAK_CLEARANCE = 0.25
#: A number this large in a baseline file means that the file is damaged: no measure sums to it.
MAX_STORED_VALUE = 1e30

_StoredCount = Annotated[float, Field(ge=1, lt=MAX_STORED_VALUE)]
_StoredValue = Annotated[float, Field(gt=-MAX_STORED_VALUE, lt=MAX_STORED_VALUE)]


class LearningSettings(NamedTuple):
    duration: float  # s to learn from before anything is judged.
    false_alerts_per_hour: float


class Threshold(NamedTuple):
    """Sets a measure's limit from its healthy values. Both fields are in the measure's unit."""

    min_excess: float  # The smallest rise above the healthy mean that is a fault.
    #: A noisy measure gets a higher limit, but its noise lifts the limit no further than this above
    #: the healthy peak.
    max_margin: float


class MeasureSums(NamedTuple):
    """Running sums of one measure's healthy values. A baseline file lists them in this order."""

    samples: _StoredCount
    total: _StoredValue
    total_of_squares: _StoredValue
    peak: _StoredValue

    @property
    def mean(self) -> float:
        return self.total / self.samples

    @property
    def sigma(self) -> float:
        return math.sqrt(max(0.0, self.total_of_squares / self.samples - self.mean**2))

    def including(self, value: float) -> "MeasureSums":
        return MeasureSums(
            samples=self.samples + 1,
            total=self.total + value,
            total_of_squares=self.total_of_squares + value**2,
            peak=max(self.peak, value),
        )


#: A measure that was never taken counts as having been zero.
_NEVER_MEASURED = MeasureSums(1, 0.0, 0.0, 0.0)


class StoredSensorBaseline(BaseModel):
    """What every sensor has in its entry of a baseline file."""

    seconds: float
    measures: dict[str, MeasureSums]
    #: The sums as they were when first complete, if the baseline went on learning after that.
    first: dict[str, MeasureSums] = {}


class _LookOnProbation(NamedTuple):
    time: float
    duration: float
    measures: dict[str, float]


class _Checkpoint(NamedTuple):
    seconds: float
    sums: dict[str, MeasureSums]


class SensorBaseline:
    """The healthy statistics of all measures of one sensor. Times are in s.

    It also keeps each measure's *first* statistics, which later learning never changes. A change
    that comes slowly enough to be learned still shows against those.
    """

    def __init__(self, settings: LearningSettings) -> None:
        self.seconds = 0.0  # s of healthy looks learned so far.
        self._learning_time = settings.duration
        self.is_final = False  # Whether the user gave it, so that nothing is added.
        self._is_stored = False
        # If a measure exceeds k sigmas with a chance of exp(-2 k) in each second, this k keeps to
        # the false-alert budget.
        self._tail_sigmas = math.log(3600 / settings.false_alerts_per_hour) / 2
        self._sums: dict[str, MeasureSums] = {}
        self._first: dict[str, MeasureSums] = {}
        self._on_probation: deque[_LookOnProbation] = deque()
        self._checkpoints: deque[_Checkpoint] = deque()  # Of the first learning time.

    @property
    def is_learning(self) -> bool:
        """Whether the baseline still has too little data for anything to be judged."""
        return self.seconds < self._learning_time and not self._is_stored

    def learn(self, time: float, duration: float, measures: dict[str, float]) -> None:
        """Learn from one look's measures, which represent ``duration`` s of observation.

        After the first learning time, a look must first pass ``PROBATION``. A final baseline learns
        nothing, nor does one that has reached ``MAX_LEARNING_TIME``.
        """
        if self.is_learning:
            self._set_checkpoint()
            self._add(duration, measures)
        elif not self.is_final and self.seconds <= MAX_LEARNING_TIME:
            self._on_probation.append(_LookOnProbation(time, duration, measures))
            while time - self._on_probation[0].time > PROBATION:
                passed = self._on_probation.popleft()
                self._add(passed.duration, passed.measures)

    def discard_recent(self) -> None:
        """Drop the looks of the last ``PROBATION``, as they may hold the onset of a fault."""
        self._on_probation.clear()
        if self.is_learning and self._checkpoints:
            self.seconds, self._sums = self._checkpoints[0]
            self._checkpoints.clear()

    def _set_checkpoint(self) -> None:
        checkpoints = self._checkpoints
        if not checkpoints or self.seconds > checkpoints[-1].seconds:
            checkpoints.append(_Checkpoint(self.seconds, dict(self._sums)))
        while self.seconds - checkpoints[0].seconds > PROBATION:
            checkpoints.popleft()

    def _add(self, duration: float, measures: dict[str, float]) -> None:
        self.seconds += duration
        for name, value in measures.items():
            if math.isfinite(value):
                sums = self._sums.get(name, MeasureSums(0, 0.0, 0.0, peak=value)).including(value)
                self._sums[name] = sums
                if sums.samples >= MIN_SAMPLES and not self.is_learning:
                    self._first.setdefault(name, sums)

    def has(self, name: str) -> bool:
        """Whether a measure has had a healthy value."""
        return name in self._sums

    def sums(self, name: str) -> MeasureSums:
        """The sums of all of a measure's healthy values."""
        return self._sums.get(name, _NEVER_MEASURED)

    def mean(self, name: str) -> float:
        """The mean of a measure's first healthy values; 0 if there are none."""
        return self._first.get(name, self.sums(name)).mean

    def limit(self, name: str, threshold: Threshold) -> float:
        """The value above which a measure is a fault; infinite while learning."""
        return math.inf if self.is_learning else self._limit_of(self.sums(name), threshold)

    def first_limit(self, name: str, threshold: Threshold) -> float:
        """The limit by the measure's first statistics; infinite if it has none."""
        return self._limit_of(self._first[name], threshold) if name in self._first else math.inf

    def _limit_of(self, sums: MeasureSums, threshold: Threshold) -> float:
        tail = min(sums.mean + self._tail_sigmas * sums.sigma, sums.peak + threshold.max_margin)
        above_peak = sums.peak + PEAK_CLEARANCE * threshold.min_excess
        return max(sums.mean + threshold.min_excess, tail, above_peak)

    def to_json(self) -> JsonObject:
        """The baseline as JSON, in the form of ``StoredSensorBaseline``."""
        measures = {name: list(sums) for name, sums in self._sums.items()}
        first = {name: list(sums) for name, sums in self._first.items()}
        return {"seconds": self.seconds, "measures": measures} | ({"first": first} if first else {})

    def restore(self, stored: StoredSensorBaseline, *, is_final: bool) -> None:
        """Take a stored baseline. Unless it ``is_final``, learning goes on from there."""
        self.seconds = stored.seconds
        self._sums, self._first = dict(stored.measures), dict(stored.first)
        self._is_stored, self.is_final = True, is_final
