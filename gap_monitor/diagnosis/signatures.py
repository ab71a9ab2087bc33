"""Faults that the residual shows by its form, with no rerun."""

import numpy as np

from gap_monitor.checks.dynamics.baseline import Baseline
from gap_monitor.checks.results import Diagnosis
from gap_monitor.diagnosis.fitting import Fitter, costs_of
from gap_monitor.diagnosis.measures import noise_ratios
from gap_monitor.twin.residuals import POSITION
from gap_monitor.utils.jit import Floats

#: A sensor that jitters this many times as much as when healthy is noisy.
NOISY = 1.7


def leap(fitter: Fitter, errors: Floats) -> Diagnosis | None:
    """The base's pose leapt, and its velocity did not."""
    robot, costs = fitter.robot, errors**2
    pose = np.array(
        [own.name.startswith("base/") and own.kind == POSITION for own in robot.signals]
    )
    at = int(costs[:, pose].sum(axis=1).argmax())
    if (
        costs[at, pose].sum() < 0.8 * costs.sum()
        or robot.layout.vector("state", "base/position")[0] < 0
    ):
        return None
    step = np.nan_to_num(fitter.plain.residual[at]) * pose
    unit = robot.layout.units[int((costs[at] * pose).argmax())]
    size = float(np.linalg.norm(step[np.array(robot.layout.units) == unit]))
    return _plain("localization", "base", size, unit, float(costs[at].sum() / costs.sum()))


def noise(fitter: Fitter, healthy: Baseline, errors: Floats) -> Diagnosis | None:
    """Only if one sensor stands out. A robot that shakes jitters everywhere."""
    robot, costs = fitter.robot, costs_of(errors).sum(axis=0)
    ratios = noise_ratios(healthy, fitter.plain.features)
    steps, sizes = ((own**2).sum(axis=0) for own in (np.diff(errors, axis=0), errors))
    ratios = np.where(steps > sizes, ratios, np.minimum(ratios, 1.0))  # Noise does not carry over.
    parts = np.array([signal.name.rpartition("/")[0] for signal in robot.signals])
    by_part = {
        str(part): float(np.sqrt(np.median(own) * own.max()))
        for part in dict.fromkeys(parts)
        if len(own := ratios[(parts == part) & ~np.isnan(ratios)])
    }
    where = max(by_part, key=by_part.__getitem__, default="")
    largest = float(np.nanmax(ratios[parts == where], initial=0.0))
    others = [own for part, own in by_part.items() if part != where]
    if not where or largest < NOISY or by_part[where] < 1.25 * max([1.0, *others]):
        return None
    if costs[parts == where].mean() < 0.5 * max(costs[parts == part].mean() for part in by_part):
        return None
    return _plain("sensor_noise", where, largest, "", None)


def _plain(cause: str, where: str, size: float, unit: str, share: float | None) -> Diagnosis:
    return Diagnosis(
        cause=cause,
        where=where,
        estimate=size,
        low=0.8 * size,
        high=1.25 * size,
        unit=unit,
        explained=share,
    )
