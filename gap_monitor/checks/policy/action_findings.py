"""Naming what separates the commands sent from the policy's."""

import numpy as np

from gap_monitor.alerts.finding import Finding
from gap_monitor.checks.policy.comparison import PHASE_SLIP, VERDICT, PolicyComparison
from gap_monitor.checks.policy.follower import MATCH, MISMATCH, PINNED, UNCLEAR
from gap_monitor.checks.policy.observation_findings import observation_finding
from gap_monitor.policy.contract import Policy
from gap_monitor.signals.time import SECOND
from gap_monitor.utils.history import History
from gap_monitor.utils.jit import Floats

#: Most commands of this last stretch must mismatch. A lost message spoils only one or two.
RECENT = SECOND // 2
LEAST_COMMANDS = 5
#: A cause must explain this share of the squared mismatch.
CONVINCING = 0.95
#: Through noise, it takes this many steps, and may leave this share on its own joint.
ROUGH_STEPS, ROUGH_LEFT = 25, 0.15
#: Shares by which a gain, and the pace of the gait, may differ from the contract's.
GAIN_TOLERANCE, PACE_TOLERANCE = 0.1, 0.03


def contract_findings(time: int, check: PolicyComparison) -> list[Finding]:
    """The likeliest cause comes first."""
    policy, recent, found = check.policy, _recent(time, check.pairs), []
    if check.published:
        found.append(observation_finding(_recent(time, check.published.pairs), check.published))
    # A mismatch on a step whose inputs were found is no accident, so fewer of those will do.
    verdicts = recent[:, VERDICT].tolist()
    if len(verdicts) - verdicts.count(MATCH) + verdicts.count(PINNED) > len(verdicts) / 2:
        found.append(_action_finding(recent, check.pairs.rows, policy))
    if policy.pace and len(recent) > 0.7 * RECENT / check.period:
        found.append(_pace_finding(recent, policy))
    if check.trained_gains:
        found.append(_gain_finding(check.last_command[check.gain_columns], check.trained_gains))
    return [finding for finding in found if finding]


def _recent(time: int, pairs: History) -> Floats:
    """No rows unless there have been pairs for all of that time, and still are."""
    first = min(pairs.index_at(time - RECENT) + 1, len(pairs) - LEAST_COMMANDS)
    if first < 0 or (first == 0 and pairs.times[0] > time - RECENT):
        return pairs.rows[:0]
    lapsed = time - pairs.times[-1] > max(RECENT, pairs.times[-1] - pairs.times[first])
    return pairs.rows[:0] if lapsed else pairs.rows[first:]


def _gain_finding(sent: Floats, trained: dict[str, float]) -> Finding | None:
    ratios = sent / list(trained.values())
    if not (np.abs(ratios - 1) > GAIN_TOLERANCE).any():
        return None
    worst = int(np.abs(ratios - 1).argmax())
    (name, value), ratio = list(trained.items())[worst], float(ratios[worst])
    joint, _, gain = name.rpartition("/")
    text = f"{joint} is sent {gain} {ratio * value:.3g}; training had {value:.3g}"
    return Finding("gains", joint, text, ratio)


def _pace_finding(recent: Floats, policy: Policy) -> Finding | None:
    """The search follows the robot's phase, so a wrong period shows only in how far it has to."""
    slips = recent[recent[:, VERDICT] == MATCH, PHASE_SLIP]
    if 2 * len(slips) <= len(recent):
        return None
    slips.sort()
    low, middle, high = (
        1 + slips[len(slips) * quarter // 4] / policy.pace for quarter in (1, 2, 3)
    )
    if low < 1 + PACE_TOLERANCE and high > 1 - PACE_TOLERANCE:
        return None
    text = f"The gait's phase advances at {middle:.2f} times the contract's pace"
    return Finding("observation", "gait_phase", text, float(middle))


def _action_finding(recent: Floats, pairs: Floats, policy: Policy) -> Finding | None:
    width = len(policy.joints)
    pinned = 3 * (recent[:, VERDICT] == PINNED).sum() > np.count_nonzero(recent[:, VERDICT])
    rows = pairs[pairs[:, VERDICT] == PINNED if pinned else pairs[:, VERDICT] != MATCH]
    sent, expected = rows[:, :width], rows[:, width : 2 * width]
    squares = ((sent - expected) ** 2).sum(axis=0)
    j = int(squares.argmax())
    joint = policy.joints[j]
    fits = _garblings(sent, expected, j, policy)
    # A wrong sample can fit by chance, and then spoils its row.
    spoiled = min((((sent - fit) ** 2).sum(axis=1) for fit, _ in fits), key=np.sum)
    kept = spoiled.argsort()[: len(rows) - len(rows) // 5]
    fits, total = (
        _garblings(sent[kept], expected[kept], j, policy),
        ((sent - expected)[kept] ** 2).sum(),
    )
    left = sorted(
        (float(((sent[kept] - fit) ** 2).sum() / (total + 1e-12)), i)
        for i, (fit, _) in enumerate(fits)
    )
    misfit = np.sqrt(left[0][0] * total / len(kept))
    # Swapped joints hide which sample the policy saw, so that fit is never exact.
    exact = misfit <= 2 * policy.tolerance or fits[left[0][1]][1].rule == "joint_order"
    if left[0][0] > 1 - CONVINCING or not exact:
        rough = _through_noise(sent[:, j], expected[:, j], [fit for _, fit in fits[:2]])
        if (
            rough
            and (pairs[:, VERDICT] == UNCLEAR).any()
            and squares[j] > 2 * np.sort(squares)[:-1].max(initial=0)
        ):
            return rough
        if 2 * (recent[:, VERDICT] >= MISMATCH).sum() <= len(recent):
            return None
        size = np.sqrt(squares[j] / len(rows)) * abs(policy.scale[j])
        text = f"{joint} is commanded {size:.3f} rms off the policy's target"
        return Finding("observation", joint, text, float(size), policy.units[j])
    near = 3 * left[0][0] + 1e-3
    rivals = tuple(fits[i][1].rule for share, i in left[1:] if share < near)
    if rivals:  # The action hardly varied, so any function of it would have fitted.
        rivals += ("observation",)
    return fits[left[0][1]][1]._replace(explained=1 - left[0][0], rivals=rivals)


def _garblings(
    sent: Floats, expected: Floats, j: int, policy: Policy
) -> list[tuple[Floats, Finding]]:
    """The best scales, offsets and order: what each would send, and its finding for joint ``j``."""
    slope = (sent * expected).sum(axis=0) / np.maximum((expected**2).sum(axis=0), 1e-12)
    shift = (sent - expected).mean(axis=0)
    order = np.abs(sent[:, :, None] - expected[:, None, :]).sum(axis=0).argmin(axis=1)
    joint, offset = policy.joints[j], float(shift[j] * policy.scale[j])
    ratio = f"{joint} gets {slope[j]:.2f} times the policy's action"
    moved = f"{joint} is commanded {offset:+.3f} off the policy's target"
    swapped = f"{joint} gets the action meant for {policy.joints[order[j]]}"
    fits = [
        (slope * expected, Finding("action_scale", joint, ratio, float(slope[j]))),
        (expected + shift, Finding("action_offset", joint, moved, offset, policy.units[j])),
    ]
    if len(set(order.tolist())) == len(order):
        fits.append((expected[:, order], Finding("joint_order", joint, swapped)))
    return fits


def _through_noise(sent: Floats, expected: Floats, findings: list[Finding]) -> Finding | None:
    """One action's scale or offset, where not knowing the policy's samples blurs every step."""
    if len(sent) < ROUGH_STEPS:
        return None
    squares = float(((sent - expected) ** 2).sum())
    # Noise in the expected action would shrink a least-squares slope, but not this ratio.
    ratio = float(np.linalg.norm(sent) / (np.linalg.norm(expected) + 1e-9))
    guesses = np.copysign(ratio, sent @ expected) * expected, expected + (sent - expected).mean()
    scaled, moved = (float(((sent - guess) ** 2).sum()) / squares for guess in guesses)
    if min(scaled, moved) > ROUGH_LEFT or 0.5 < scaled / max(moved, 1e-12) < 2:
        return None
    return findings[moved < scaled]._replace(explained=1 - min(scaled, moved))
