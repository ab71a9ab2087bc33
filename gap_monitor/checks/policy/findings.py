"""Deciding from the recent steps whether the robot breaks the policy's contract."""

import numpy as np

from gap_monitor.alerts.finding import Finding
from gap_monitor.checks.policy.action_findings import action_finding
from gap_monitor.checks.policy.comparison import PolicyComparison
from gap_monitor.checks.policy.observation_findings import observation_finding
from gap_monitor.checks.policy.verdicts import PHASE_SLIP_COLUMN, VERDICT_COLUMN, StepVerdict
from gap_monitor.signals.time import SECOND
from gap_monitor.utils.history import History
from gap_monitor.utils.jit import Floats

#: The window, in ns, in which most steps must mismatch for a finding. A lost message spoils only
#: one or two steps.
WINDOW = SECOND // 2
#: The window reaches back over at least this many steps, for a slow policy.
MIN_STEPS = 5
#: Share of a window's steps that must be there to judge the gait's pace. Across lost steps the
#: phase slips for no fault of the robot's.
MIN_PACE_COVERAGE = 0.7
#: Share by which the gait's pace may differ from the contract's. Less would leave the fitted phase
#: too little room for noise.
PACE_TOLERANCE = 0.03
#: Share by which a gain that is sent may differ from training's, as when it was rounded.
GAIN_TOLERANCE = 0.1


def contract_findings(
    time: int, comparison: PolicyComparison, explanation: Finding | None
) -> list[Finding]:
    """The findings about the observation, actions, gait pace and gains, likeliest cause first.

    ``explanation`` is what a job has found to reproduce the mismatching commands.
    """
    policy, state, published = comparison.policy, comparison.state, comparison.published
    recent = _recent_pairs(time, state.pairs)
    findings = []
    if published:
        recent_inputs = _recent_pairs(time, published.state.pairs)
        findings.append(observation_finding(recent_inputs, published.parts))
    if explanation or _mostly_mismatch(recent):
        findings.append(explanation or action_finding(recent, state.pairs.rows, policy))
    if policy.phase_step and len(recent) > MIN_PACE_COVERAGE * WINDOW / comparison.period:
        findings.append(_pace_finding(recent, policy.phase_step))
    if comparison.trained_gains:
        sent_gains = state.last_command[comparison.gain_columns]
        findings.append(_gain_finding(sent_gains, comparison.trained_gains))
    return [finding for finding in findings if finding]


def mostly_mismatch(time: int, comparison: PolicyComparison) -> bool:
    return _mostly_mismatch(_recent_pairs(time, comparison.state.pairs))


def mostly_pinned(time: int, comparison: PolicyComparison) -> bool:
    """Whether the inputs of most recent steps are known, so that only their actions are wrong."""
    verdicts: list[float] = _recent_pairs(time, comparison.state.pairs)[:, VERDICT_COLUMN].tolist()
    return verdicts.count(StepVerdict.PINNED) > len(verdicts) / 2


def matched_pairs(time: int, comparison: PolicyComparison) -> Floats:
    """The pairs of the last window if most of them match, and otherwise none."""
    recent = _recent_pairs(time, comparison.state.pairs)
    return recent[:0] if _mostly_mismatch(recent) else recent


def _recent_pairs(time: int, pairs: History) -> Floats:
    """The pairs of the last ``WINDOW``; empty if pairs began within it, or have stopped coming."""
    first = min(pairs.index_at(time - WINDOW) + 1, len(pairs) - MIN_STEPS)
    times = pairs.times.data  # A memoryview is faster to index than an array.
    if first < 0 or (first == 0 and times[0] > time - WINDOW):
        return pairs.rows[:0]
    has_lapsed = time - times[-1] > max(WINDOW, times[-1] - times[first])
    return pairs.rows[:0] if has_lapsed else pairs.rows[first:]


def _mostly_mismatch(recent: Floats) -> bool:
    """Whether more than half of the recent steps mismatch.

    A ``PINNED`` step counts twice: its inputs are known, so its mismatch is no accident.
    """
    verdicts: list[float] = recent[:, VERDICT_COLUMN].tolist()
    mismatches = len(verdicts) - verdicts.count(StepVerdict.MATCH)
    return mismatches > 0 and mismatches + verdicts.count(StepVerdict.PINNED) > len(verdicts) / 2


def _pace_finding(recent: Floats, phase_step: float) -> Finding | None:
    """A finding if the robot's gait phase advances faster or slower than the contract says.

    The search tracks the robot's phase, so a wrong gait period shows only in the phase correction
    (slip) of each step. The pace is wrong if its interquartile range lies wholly outside
    ``PACE_TOLERANCE``.
    """
    slips = recent[recent[:, VERDICT_COLUMN] == StepVerdict.MATCH.value, PHASE_SLIP_COLUMN]
    if len(slips) <= len(recent) / 2:
        return None
    slips.sort()
    low, median, high = (
        1 + slips[len(slips) * quartile // 4] / phase_step for quartile in (1, 2, 3)
    )
    if low < 1 + PACE_TOLERANCE and high > 1 - PACE_TOLERANCE:
        return None
    text = f"The gait's phase advances at {median:.2f} times the contract's pace"
    return Finding("observation", "gait_phase", text, float(median))


def _gain_finding(sent: Floats, trained: dict[str, float]) -> Finding | None:
    """Names the gain that is furthest off. ``sent`` is in the order of ``trained``, or NaN."""
    ratios = sent / list(trained.values())
    deviations = np.nan_to_num(np.abs(ratios - 1))
    if not (deviations > GAIN_TOLERANCE).any():
        return None
    worst = int(deviations.argmax())
    signal, trained_value = list(trained.items())[worst]
    ratio = float(ratios[worst])
    joint, _, gain = signal.rpartition("/")
    text = f"{joint} is sent {gain} {ratio * trained_value:.3g}; training had {trained_value:.3g}"
    return Finding("gains", joint, text, ratio)
