"""Learning what physics leaves over, for the channels where that helps on held-out data."""

from collections.abc import Sequence

import numpy as np

from gap_monitor.config.entries import stem
from gap_monitor.tools.fit.sampling import Mask
from gap_monitor.tools.fit.stretches import Track, errors_of, rms
from gap_monitor.twin.learned import Learned, inputs_of, past_of
from gap_monitor.twin.residuals import POSITION, RESIDUAL
from gap_monitor.twin.robot import Robot
from gap_monitor.utils.jit import Floats, Ints

#: Ridge penalties to try, for each row of standardized inputs, and on how many folds.
PENALTIES, FOLDS = (1e-3, 1e-2, 1e-1, 1.0, 10.0), 4
#: A channel's error must fall to this share: across the folds, and on the held-out data.
#: Where physics has little skill, any fall is enough.
HELPING = 0.95
#: Physics has little skill on a signal, or a vector, where it leaves this share of the change.
WEAK = 0.5
UNLIMITED = 1e9
LEAST_ROWS = 100
#: Errors beyond this many times the usual one are not learned from in full.
OUTLYING = 4.0


def examples(tracks: Sequence[Track], columns: Ints) -> tuple[Floats, Floats]:
    """Inputs and residuals, with a row for each tick of each track."""
    inputs = []
    for track in tracks:
        past = np.zeros((2, track.comparisons.shape[2]))
        for comparison in track.comparisons:
            inputs.append(inputs_of(comparison, past, columns))
            past = past_of(comparison, past, 1.0)
    return np.array(inputs), np.concatenate([t.comparisons[:, RESIDUAL, columns] for t in tracks])


def learn(
    robot: Robot, tracks: Sequence[Track], held: Sequence[Mask], columns: Ints
) -> Learned | None:
    inputs, targets = examples(tracks, columns)
    kept, known, size = np.concatenate(held), ~np.isnan(targets).all(axis=1), len(columns)
    train, wanted = np.nan_to_num(inputs[known & ~kept]), targets[known & ~kept]
    if len(train) < LEAST_ROWS:
        return None
    signals = [robot.signals[column] for column in columns]
    trailing, reach = train[:, -size:], np.percentile(train, [0.2, 99.8], axis=0)
    # Where a base or an object is says nothing of how it will move.
    places = [
        own.kind == POSITION and own.name.rpartition("/")[0] not in robot.layout.joints
        for own in signals
    ]
    reach[:, size : 2 * size][:, places] = 0.0
    reach[:, -size:] = [[-UNLIMITED], [UNLIMITED]]
    train = np.clip(train, *reach)[:, :-size]
    centre, spread = train.mean(axis=0), train.std(axis=0)
    spread[spread < 1e-9] = np.inf
    error, hold = errors_of(np.concatenate([t.comparisons for t in tracks])[~kept])[:, columns]
    weak = {stem(own.name) for own, poor in zip(signals, error > WEAK * hold, strict=True) if poor}
    weights = np.zeros((inputs.shape[1] + 1, size))
    for c, own in enumerate(wanted.T):
        if (seen := ~np.isnan(own)).sum() >= LEAST_ROWS:
            follows = float(stem(signals[c].name) in weak)
            slopes = _ridge((train[seen] - centre) / spread, own[seen], follows * trailing[seen, c])
            if slopes is not None:
                weights[: -size - 1, c], weights[c - size - 1, c] = slopes[:-1] / spread, follows
                weights[-1, c] = slopes[-1] - slopes[:-1] @ (centre / spread)
    left = targets[kept] - Learned(columns, weights, reach).correction(inputs[kept])
    enough = np.where(weights[-size - 1 : -1].any(axis=0), 1.0, HELPING)
    weights[:, ~(rms(left) < enough * rms(targets[kept]))] = 0.0
    return Learned(columns, weights, reach) if weights.any() else None


def _ridge(inputs: Floats, errors: Floats, known: Floats) -> Floats | None:
    """Weights and a constant for ``errors - known``, if that helps on folds not learned from."""
    wanted = errors - known
    terms, usual = np.column_stack([inputs, np.ones(len(inputs))]), rms(wanted)
    tamed = np.clip(wanted, -OUTLYING * usual, OUTLYING * usual)
    folds = np.array_split(np.arange(len(wanted)), FOLDS)
    normals = np.array([terms[own].T @ terms[own] for own in folds])
    moments = np.array([tamed[own] @ terms[own] for own in folds])

    def solve(penalty: float, used: Mask) -> Floats:
        ridge = penalty * len(wanted) * np.eye(terms.shape[1])
        return np.asarray(
            np.linalg.solve(normals[used].sum(axis=0) + ridge, moments[used].sum(axis=0)), float
        )

    def share_left(penalty: float) -> float:
        """Of the error, in the mean over the folds. 1 if it grows in any."""
        shares = [
            rms(wanted[own] - terms[own] @ solve(penalty, used)) / (rms(errors[own]) + 1e-12)
            for own, used in zip(folds, ~np.eye(FOLDS, dtype=bool), strict=True)
        ]
        return float(np.mean(shares)) if max(shares) < 1 + (1 - HELPING) * known.any() else 1.0

    least, penalty = min((share_left(own), own) for own in PENALTIES)
    return (
        solve(penalty, np.ones(FOLDS, bool)) if least < (1.0 if known.any() else HELPING) else None
    )
