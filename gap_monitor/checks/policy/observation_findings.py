"""Naming the term in which the robot's own observation differs from the contract's."""

import numpy as np

from gap_monitor.alerts.finding import Finding
from gap_monitor.checks.policy.published import TOLERANCE, PublishedObservation
from gap_monitor.utils.jit import Floats

#: A cause must leave no more than this share of the squared difference.
LEFT_OVER = 0.05


def observation_finding(recent: Floats, published: PublishedObservation) -> Finding | None:
    count = len(published.parts)
    differing = np.flatnonzero(2 * recent[:, -count:].sum(axis=0) > len(recent))
    if not count or not len(differing):
        return None
    theirs, ours = np.split(recent[:, :-count], 2, axis=1)
    # A garbled command spoils the last action too, so any other term is the better lead.
    parts = [published.parts[i] for i in differing]
    block, is_new, places = min(parts, key=lambda p: (not p[1], p[0].term.term == "last_action"))
    name = block.name
    if not is_new:
        text = f"The robot's history of {name} is in another order or layout"
        return Finding("observation", name, text)
    known = ~np.isnan(ours[:, places]).any(axis=1)
    theirs, ours = theirs[known][:, places], ours[known]
    squares = ((theirs - ours[:, places]) ** 2).sum(axis=0)

    def explains(guess: Floats) -> bool:
        return bool(((theirs - guess) ** 2).sum() < LEFT_OVER * squares.sum())

    for other, other_is_new, there in published.parts:
        if other_is_new and len(there) == len(places) and explains(ours[:, there]):
            return Finding("observation", name, f"The robot has {other.name} in place of {name}")
    ours, worst = ours[:, places], int(squares.argmax())
    entry = f"{name}[{block.entries[worst].name}]"
    slope = (theirs * ours).sum(axis=0) / np.maximum((ours**2).sum(axis=0), TOLERANCE**2)
    shift = (theirs - ours).mean(axis=0)
    order = np.abs(theirs[:, :, None] - ours[:, None, :]).sum(axis=0).argmin(axis=1)
    swapped = f"The robot's {entry} holds that of {block.entries[order[worst]].name}"
    scaled = f"The robot's {entry} is {slope[worst] + 0.0:.3g} times the contract's"
    moved = f"The robot's {entry} is {shift[worst]:+.3g} off the contract's"
    guesses = [
        (ours * slope, Finding("observation", name, scaled, float(slope[worst]))),
        (ours + shift, Finding("observation", name, moved, float(shift[worst]))),
    ]
    if len(set(order.tolist())) == len(order):
        guesses.append((ours[:, order], Finding("joint_order", name, swapped)))
    guess, finding = min(guesses, key=lambda own: float(((theirs - own[0]) ** 2).sum()))
    size = float(np.sqrt(squares[worst] / len(theirs)))
    text = f"The robot's {entry} is {size:.3g} rms off the contract's"
    return finding if explains(guess) else Finding("observation", name, text, size)
