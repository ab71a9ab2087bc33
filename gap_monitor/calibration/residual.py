"""Learning what physics leaves over, for the channels where that helps on held-out data."""

from collections.abc import Sequence

import numpy as np

from gap_monitor.calibration.sampling import Mask
from gap_monitor.calibration.stretches import Track, rms
from gap_monitor.core.jit import Floats, Ints
from gap_monitor.core.residuals import HOLD_RESIDUAL, RESIDUAL
from gap_monitor.twin.learned import Learned, inputs_of

#: Ridge penalties to try, for each row of standardized inputs, and on how many folds.
PENALTIES, FOLDS = (1e-3, 1e-2, 1e-1, 1.0, 10.0), 4
#: A channel's error must fall to this share: across the folds, and on the held-out data.
HELPING = 0.9
LEAST_ROWS = 100
#: Errors beyond this many times the usual one are not learned from in full.
OUTLYING = 4.0


def examples(tracks: Sequence[Track], columns: Ints) -> tuple[Floats, Floats]:
    """Inputs and residuals, with a row for each tick of each track."""
    inputs = []
    for track in tracks:
        earlier = np.roll(track.comparisons[:, HOLD_RESIDUAL], 1, axis=0)
        earlier[0] = np.nan
        inputs.append(inputs_of(track.comparisons, earlier, columns))
    return np.concatenate(inputs), np.concatenate(
        [t.comparisons[:, RESIDUAL, columns] for t in tracks]
    )


def learn(
    tracks: Sequence[Track], held: Sequence[Mask], columns: Ints, places: Mask
) -> Learned | None:
    """``places`` marks the columns that say where the robot is, from which nothing is learned."""
    inputs, targets = examples(tracks, columns)
    kept, known = np.concatenate(held), ~np.isnan(targets).all(axis=1)
    train, wanted = np.nan_to_num(inputs[known & ~kept]), targets[known & ~kept]
    if len(train) < LEAST_ROWS:
        return None
    reach = np.percentile(train, [0.2, 99.8], axis=0)
    reach[:, len(columns) : 2 * len(columns)][:, places] = 0.0
    train = np.clip(train, *reach)
    centre, spread = train.mean(axis=0), train.std(axis=0)
    spread[spread < 1e-9] = np.inf
    weights = np.zeros((train.shape[1] + 1, len(columns)))
    for c, own in enumerate(wanted.T):
        if (seen := ~np.isnan(own)).sum() >= LEAST_ROWS:
            slopes = _ridge((train[seen] - centre) / spread, own[seen])
            weights[:, c] = *(slopes[:-1] / spread), slopes[-1] - slopes[:-1] @ (centre / spread)
    left = targets[kept] - Learned(columns, weights, reach).correction(inputs[kept])
    weights[:, ~(rms(left) < HELPING * rms(targets[kept]))] = 0.0
    return Learned(columns, weights, reach) if weights.any() else None


def _ridge(inputs: Floats, wanted: Floats) -> Floats:
    """Weights and a constant. All zero unless it helps on folds that it has not seen."""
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
        """Of the error, in the mean over the folds. It must fall in each."""
        shares = [
            rms(wanted[own] - terms[own] @ solve(penalty, used)) / (rms(wanted[own]) + 1e-12)
            for own, used in zip(folds, ~np.eye(FOLDS, dtype=bool), strict=True)
        ]
        return float(np.mean(shares)) if max(shares) < 1 else 1.0

    least, penalty = min((share_left(own), own) for own in PENALTIES)
    return solve(penalty, np.ones(FOLDS, bool)) * (least < HELPING)
