"""Naming the term in which the robot's own observation differs from the contract's."""

from collections.abc import Sequence

import numpy as np

from gap_monitor.alerts.finding import Finding
from gap_monitor.checks.policy.distortions import fit_offsets, fit_order, fit_scales, squared_error
from gap_monitor.checks.policy.published import TOLERANCE, InputPart
from gap_monitor.policy.observation import TermBlock
from gap_monitor.utils.jit import Floats

#: The largest share of the squared difference that a cause may leave unexplained. If every cause
#: leaves more, the difference is reported by its size alone.
MAX_UNEXPLAINED = 0.05


def observation_finding(recent: Floats, parts: Sequence[InputPart]) -> Finding | None:
    """A finding that names the observation term that differs, and how; None if no term differs.

    ``recent`` holds the last window's rows of ``PublishedObservationState.pairs``.
    """
    part = _likeliest_wrong_part(recent, parts)
    if part is None:
        return None
    name = part.block.name
    if not part.is_newest:
        text = f"The robot's history of {name} is in another order or layout"
        return Finding("observation", name, text)

    all_actual, all_expected = np.split(recent[:, : -len(parts)], 2, axis=1)
    is_known = ~np.isnan(all_expected[:, part.indices]).any(axis=1)
    actual, all_expected = all_actual[is_known][:, part.indices], all_expected[is_known]
    expected = all_expected[:, part.indices]
    entry_squares = ((actual - expected) ** 2).sum(axis=0)
    max_error = MAX_UNEXPLAINED * entry_squares.sum()

    for other in parts:
        could_swap = other.is_newest and len(other.indices) == len(part.indices)
        if could_swap and squared_error(actual, all_expected[:, other.indices]) < max_error:
            text = f"The robot has {other.block.name} in place of {name}"
            return Finding("observation", name, text)

    worst = int(entry_squares.argmax())
    error, finding = _best_distortion(actual, expected, part.block, worst)
    if error < max_error:
        return finding
    rms = float(np.sqrt(entry_squares[worst] / len(actual)))
    text = f"{_subject(part.block, worst)} is {rms:.3g} rms off the contract's"
    return Finding("observation", name, text, rms)


def _likeliest_wrong_part(recent: Floats, parts: Sequence[InputPart]) -> InputPart | None:
    """Of the parts that differ on most steps, the one that is least likely a mere consequence."""
    if not parts:
        return None
    differing = np.flatnonzero(recent[:, -len(parts) :].sum(axis=0) > len(recent) / 2)

    def rank(part: InputPart) -> tuple[bool, bool]:
        # A garbled command spoils the last action too, so any other term is the better lead.
        return not part.is_newest, part.block.term.term == "last_action"

    return min((parts[i] for i in differing.tolist()), key=rank, default=None)


def _best_distortion(
    actual: Floats, expected: Floats, block: TermBlock, worst: int
) -> tuple[float, Finding]:
    """Fit a scale, an offset and an order, and return the least squared error with its finding."""
    subject = _subject(block, worst)

    scales = fit_scales(actual, expected, min_squares=TOLERANCE**2)
    text = f"{subject} is {scales[worst] + 0.0:.3g} times the contract's"  # Adding 0 turns -0 to 0.
    finding = Finding("observation", block.name, text, float(scales[worst]))
    fits = [(squared_error(actual, expected * scales), finding)]

    offsets = fit_offsets(actual, expected)
    text = f"{subject} is {offsets[worst]:+.3g} off the contract's"
    finding = Finding("observation", block.name, text, float(offsets[worst]))
    fits.append((squared_error(actual, expected + offsets), finding))

    order = fit_order(actual, expected)
    if order is not None:
        text = f"{subject} holds that of {block.entries[order[worst]].name}"
        finding = Finding("joint_order", block.name, text)
        fits.append((squared_error(actual, expected[:, order]), finding))
    return min(fits, key=lambda fit: fit[0])


def _subject(block: TermBlock, entry: int) -> str:
    return f"The robot's {block.name}[{block.entries[entry].name}]"
