"""The verdict on one step of the policy, and the row in which it is kept."""

from enum import IntEnum
from typing import NamedTuple

from gap_monitor.checks.policy.search import StepFit

# A *pair* is the row that is kept of a step: the actions that were sent, those that were expected,
# and then these two columns.
VERDICT_COLUMN = -2
PHASE_SLIP_COLUMN = -1  # rad by which the robot's gait was ahead of where it was expected.


class StepVerdict(IntEnum):
    """In the order of how sure it is that the command is wrong."""

    MATCH = 0  # Within ``policy.tolerance``.
    UNCLEAR = 1  # Beyond it, but by no more than a sample that was never published would explain.
    MISMATCH = 2  # Beyond that too.
    PINNED = 3  # Beyond the tolerance, on a step whose inputs were found all the same.


class JudgedStep(NamedTuple):
    fit: StepFit
    verdict: StepVerdict
    are_inputs_known: bool  # The fit is exact or pinned, or the robot published its inputs.
    is_sample_likely: bool  # Known or not, the fit's sample is probably the one that was seen.
