"""Naming what separates the actions that were sent from the policy's.

A scale, an offset and a joint order are each fitted to the steps that mismatch. One that explains
nearly all of the error is the cause. If none does, the actions are no simple function of the
policy's, so the policy was probably fed something else: the cause is then ``observation``.
"""

import math
from operator import itemgetter
from typing import NamedTuple

import numpy as np

from gap_monitor.alerts.finding import Finding
from gap_monitor.checks.policy.distortions import fit_offsets, fit_order, fit_scales, squared_error
from gap_monitor.checks.policy.verdicts import VERDICT_COLUMN, StepVerdict
from gap_monitor.policy.contract import Policy
from gap_monitor.utils.jit import Floats, Ints

#: If more than this share of the recent mismatches are pinned, only pinned steps are fitted. Their
#: expected actions come from the right sample.
MIN_PINNED_SHARE = 1 / 3
#: The worst-fitting steps, one in this many, are left out of the fit. The search can pick a wrong
#: sample by chance, which spoils that step's expected actions.
TRIMMED_ONE_IN = 5
#: Share of the squared error that a cause must explain. Less would name a scale or an offset for a
#: wrong observation that only resembles one.
MIN_EXPLAINED = 0.95
#: The largest residual that a cause may leave, as a multiple of ``policy.tolerance``. The residual
#: is the norm over all actions, as an rms over the steps.
MAX_RESIDUAL = 2
#: Another cause is a rival if its unexplained share of the squared error is less than this many
#: times the best cause's, plus ``RIVAL_MARGIN``.
RIVAL_RATIO = 3
#: This margin, a share of the squared error, matters when both causes leave next to nothing.
RIVAL_MARGIN = 1e-3

# If the samples that the policy reads are not published, every expected action is noisy, and no
# cause fits exactly. A scale or an offset is then fitted to the worst joint alone, and is named if
# it passes the thresholds below.
#: Steps that it takes to average the noise out.
MIN_NOISY_STEPS = 25
#: Share of that joint's squared error which the cause may leave.
MAX_NOISY_UNEXPLAINED = 0.15
#: That joint's squared error must be this many times any other's, since noise spreads over all.
MIN_JOINT_DOMINANCE = 2
#: The worse of the scale and the offset must leave at least this many times the better one's error.
MIN_NOISY_CONTRAST = 2


class _Distortion(NamedTuple):
    """One way of garbling the actions, fitted to some steps."""

    predicted: Floats  # (steps, actions): what a robot with this distortion would have sent.
    finding: Finding  # For the worst joint.


def action_finding(recent: Floats, pairs: Floats, policy: Policy) -> Finding | None:
    """A finding that names how the sent actions differ from the policy's; None if that is unclear.

    ``recent`` holds the pairs (see ``verdicts``) of the last window, and ``pairs`` all that are
    kept.
    """
    sent, expected = _mismatched_actions(recent, pairs, len(policy.joints))
    joint_squares = ((sent - expected) ** 2).sum(axis=0)
    worst = int(joint_squares.argmax())

    inliers = _inliers(sent, _fit_distortions(sent, expected, worst, policy))
    distortions = _fit_distortions(sent[inliers], expected[inliers], worst, policy)
    if finding := _exact_cause(sent[inliers], expected[inliers], distortions, policy.tolerance):
        return finding

    is_noisy = (pairs[:, VERDICT_COLUMN] == StepVerdict.UNCLEAR).any()
    runner_up = np.sort(joint_squares)[:-1].max(initial=0)
    if is_noisy and joint_squares[worst] > MIN_JOINT_DOMINANCE * runner_up:
        scale, offset = distortions[0].finding, distortions[1].finding
        if finding := _noisy_cause(sent[:, worst], expected[:, worst], scale, offset):
            return finding

    if (recent[:, VERDICT_COLUMN] >= StepVerdict.MISMATCH).sum() <= len(recent) / 2:
        return None
    joint = policy.joints[worst]
    rms = np.sqrt(joint_squares[worst] / len(sent)) * abs(policy.scale[worst])
    text = f"{joint} is commanded {rms:.3f} rms off the policy's target"
    return Finding("observation", joint, text, float(rms), policy.units[worst])


def _mismatched_actions(recent: Floats, pairs: Floats, width: int) -> tuple[Floats, Floats]:
    """The actions sent and those expected, each (steps, width), on the steps to be fitted."""
    verdicts = recent[:, VERDICT_COLUMN].tolist()
    mismatches = len(verdicts) - verdicts.count(StepVerdict.MATCH)
    if verdicts.count(StepVerdict.PINNED) > MIN_PINNED_SHARE * mismatches:
        rows = pairs[pairs[:, VERDICT_COLUMN] == StepVerdict.PINNED]
    else:
        rows = pairs[pairs[:, VERDICT_COLUMN] != StepVerdict.MATCH]
    return rows[:, :width], rows[:, width : 2 * width]


def _fit_distortions(
    sent: Floats, expected: Floats, worst: int, policy: Policy
) -> list[_Distortion]:
    """The best scales, the best offsets, and the best order if there is one, in that order."""
    joint, unit = policy.joints[worst], policy.units[worst]

    scales = fit_scales(sent, expected, min_squares=1e-12)
    text = f"{joint} gets {scales[worst]:.2f} times the policy's action"
    finding = Finding("action_scale", joint, text, float(scales[worst]))
    distortions = [_Distortion(scales * expected, finding)]

    offsets = fit_offsets(sent, expected)
    command_offset = float(offsets[worst] * policy.scale[worst])
    text = f"{joint} is commanded {command_offset:+.3f} off the policy's target"
    finding = Finding("action_offset", joint, text, command_offset, unit)
    distortions.append(_Distortion(expected + offsets, finding))

    order = fit_order(sent, expected)
    if order is not None:
        text = f"{joint} gets the action meant for {policy.joints[order[worst]]}"
        distortions.append(_Distortion(expected[:, order], Finding("joint_order", joint, text)))
    return distortions


def _inliers(sent: Floats, distortions: list[_Distortion]) -> Ints:
    """The indices of the steps to keep, leaving out those that the best distortion fits worst."""
    step_errors = [((sent - distortion.predicted) ** 2).sum(axis=1) for distortion in distortions]
    best: Floats = min(step_errors, key=np.sum)
    return best.argsort()[: len(sent) - len(sent) // TRIMMED_ONE_IN]


def _exact_cause(
    sent: Floats, expected: Floats, distortions: list[_Distortion], tolerance: float
) -> Finding | None:
    """The distortion that explains the steps to within the tolerance, with its rivals."""
    total = squared_error(sent, expected)
    unexplained = [
        (squared_error(sent, distortion.predicted) / (total + 1e-12), distortion.finding)
        for distortion in distortions
    ]
    (best_share, best), *others = sorted(unexplained, key=itemgetter(0))
    residual = math.sqrt(best_share * total / len(sent))
    # Swapped joints hide which sample the policy saw, so that fit is never exact.
    is_exact = residual <= MAX_RESIDUAL * tolerance or best.rule == "joint_order"
    if best_share > 1 - MIN_EXPLAINED or not is_exact:
        return None
    max_rival_share = RIVAL_RATIO * best_share + RIVAL_MARGIN
    rivals = tuple(finding.rule for share, finding in others if share < max_rival_share)
    if rivals:  # The action hardly varied, so any function of it would have fitted.
        rivals += ("observation",)
    return best._replace(explained=1 - best_share, rivals=rivals)


def _noisy_cause(sent: Floats, expected: Floats, scale: Finding, offset: Finding) -> Finding | None:
    """``scale`` or ``offset``, if one clearly explains a single joint's actions (steps,)."""
    if len(sent) < MIN_NOISY_STEPS:
        return None
    total = squared_error(sent, expected)
    # Noise in the expected action would shrink a least-squares slope, but not this ratio.
    ratio = float(np.linalg.norm(sent) / (np.linalg.norm(expected) + 1e-9))
    after_scale = squared_error(sent, np.copysign(ratio, sent @ expected) * expected) / total
    after_offset = squared_error(sent, expected + (sent - expected).mean()) / total
    unexplained = min(after_scale, after_offset)
    contrast = after_scale / max(after_offset, 1e-12)
    is_ambiguous = 1 / MIN_NOISY_CONTRAST < contrast < MIN_NOISY_CONTRAST
    if unexplained > MAX_NOISY_UNEXPLAINED or is_ambiguous:
        return None
    finding = offset if after_offset < after_scale else scale
    return finding._replace(explained=1 - unexplained)
