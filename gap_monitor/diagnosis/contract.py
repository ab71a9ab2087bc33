"""Naming what separates the commands sent from the policy's."""

import numpy as np

from gap_monitor.core.history import History
from gap_monitor.core.jit import Floats
from gap_monitor.policy.contract import Policy
from gap_monitor.streams.frame import SECOND, Finding

#: Most commands of this last stretch must mismatch. A lost message spoils only one or two.
RECENT = SECOND // 2
LEAST_COMMANDS = 5
#: A cause must explain this share of the squared mismatch.
CONVINCING = 0.95


def contract_finding(time: int, pairs: History, policy: Policy) -> Finding | None:
    """Judge recent pairs of sent and expected action."""
    width = len(policy.joints)
    first = min(pairs.index_at(time - RECENT) + 1, len(pairs) - LEAST_COMMANDS)
    if first < 0 or (first == 0 and pairs.times[0] > time - RECENT):
        return None
    recent = pairs.rows[first:]
    if 2 * _mismatched(recent, policy).any(axis=1).sum() <= len(recent):
        return None
    wrong = _mismatched(pairs.rows, policy)
    rows = pairs.rows[wrong.any(axis=1)]
    sent, expected = rows[:, :width], rows[:, width:]
    squares = ((sent - expected) ** 2).sum(axis=0)
    j = int(squares.argmax())
    joint = policy.joints[j]

    slope = (sent * expected).sum(axis=0) / np.maximum((expected**2).sum(axis=0), 1e-12)
    shift = (sent - expected).mean(axis=0)
    order = np.abs(sent[:, :, None] - expected[:, None, :]).sum(axis=0).argmin(axis=1)
    offset = float(shift[j] * policy.scale[j])
    ratio = f"{joint} gets {slope[j]:.2f} times the policy's action"
    moved = f"{joint} is commanded {offset:+.3f} off the policy's target"
    swapped = f"{joint} gets the action meant for {policy.joints[order[j]]}"
    fits = [
        (slope * expected, Finding("action_scale", joint, ratio, float(slope[j]))),
        (expected + shift, Finding("action_offset", joint, moved, offset, policy.units[j])),
    ]
    if len(set(order.tolist())) == width:
        fits.append((expected[:, order], Finding("joint_order", joint, swapped)))
    left = sorted(
        (float(((sent - fit) ** 2).sum() / squares.sum()), i) for i, (fit, _) in enumerate(fits)
    )
    misfit = np.sqrt(left[0][0] * squares.sum() / len(rows))
    # Swapped joints hide which sample the policy saw, so that fit is never exact.
    exact = misfit <= 2 * policy.tolerance or fits[left[0][1]][1].rule == "joint_order"
    if left[0][0] > 1 - CONVINCING or not exact:
        size = np.sqrt(squares[j] / len(rows)) * abs(policy.scale[j])
        text = f"{joint} is commanded {size:.3f} rms off the policy's target"
        return Finding("observation", joint, text, float(size), policy.units[j])
    near = 3 * left[0][0] + 1e-3
    rivals = tuple(fits[i][1].rule for share, i in left[1:] if share < near)
    if rivals:  # The action hardly varied, so any function of it would have fitted.
        rivals += ("observation",)
    return fits[left[0][1]][1]._replace(explained=1 - left[0][0], rivals=rivals)


def _mismatched(rows: Floats, policy: Policy) -> np.ndarray:
    width = len(policy.joints)
    return np.abs(rows[:, :width] - rows[:, width:]) > policy.tolerance
