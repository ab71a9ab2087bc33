"""The verdict on one step of the policy, and the row in which it is kept."""

from enum import IntEnum
from typing import NamedTuple

from gap_monitor.checks.policy.search import StepFit

# A *pair* is the row that is kept of a step: the actions that were sent, those that were expected,
# and then these two columns.
VERDICT_COLUMN = -2
PHASE_SLIP_COLUMN = -1  # rad by which the robot's gait was ahead of where it was expected.


class StepVerdict(IntEnum):
    """How a sent command compares with the policy's, in rising certainty that it is wrong."""

    MATCH = 0  # Within ``policy.tolerance``.
    UNCLEAR = 1  # Beyond the tolerance, but an unpublished sample could explain the error.
    MISMATCH = 2  # Beyond the tolerance, and an unpublished sample cannot explain the error.
    PINNED = 3  # Beyond the tolerance, although the step's inputs are known.


class JudgedStep(NamedTuple):
    """One step of the policy, with the fit that was chosen for it and its verdict."""

    fit: StepFit
    verdict: StepVerdict
    are_inputs_known: bool  # The fit is exact or pinned, or the robot published its inputs.
    #: The fit's sample is probably the one that the policy saw, even if the inputs are not known.
    is_sample_likely: bool
