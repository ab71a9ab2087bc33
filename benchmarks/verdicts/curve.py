"""Detection against false alerts, as the change detector's thresholds are scaled.

The curve comes from the detector's recorded scores, so it leaves out the other checks.
"""

from typing import NamedTuple

import numpy as np

from benchmarks.verdicts.scoring import healthy_seconds, truth_at

FACTORS = (0.5, 0.7, 1.0, 1.4, 2.0, 3.0, 5.0)
#: s for which the score must have been under the threshold before a crossing is a new alarm.
QUIET_TIME = 0.3
#: s within which false alarms count as one.
SAME_ALERT_TIME = 2.0


def alarm_starts(outcome, factor, quiet_time):
    above = outcome.times[outcome.scores > factor]
    return above[np.diff(above, prepend=-np.inf) > quiet_time].tolist()


class Counts(NamedTuple):
    faults: int
    detected: int
    false: int

    @property
    def mistakes(self):
        return self.faults - self.detected + self.false


def counts(outcomes, factor):
    detected = faults = false = 0
    for outcome in outcomes:
        truths = outcome.run.truths
        found = {truth_at(time, truths) for time in alarm_starts(outcome, factor, QUIET_TIME)}
        detected += len(found - {None})
        faults += len(truths)
        starts = alarm_starts(outcome, factor, SAME_ALERT_TIME)
        false += sum(not truth_at(time, truths) for time in starts)
    return Counts(faults, detected, false)


def point(outcomes, factor):
    """The share of the faults that is detected, and the false alerts an hour."""
    faults, detected, false = counts(outcomes, factor)
    return detected / max(faults, 1), 3600 * false / sum(map(healthy_seconds, outcomes))


def factors_leaving_one_out(outcomes):
    """By robot, the factor with the fewest missed faults and false alarms on all other robots."""
    return {
        robot: min(
            FACTORS,
            key=lambda f: counts([o for o in outcomes if o.trial.robot != robot], f).mistakes,
        )
        for robot in dict.fromkeys(outcome.trial.robot for outcome in outcomes)
    }
