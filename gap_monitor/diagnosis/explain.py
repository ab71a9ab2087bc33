"""Why the residual has changed: a pure function of one window."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from gap_monitor.config.schema import Config
from gap_monitor.core.jit import Floats
from gap_monitor.core.residuals import POSITION
from gap_monitor.diagnosis import of_robot
from gap_monitor.diagnosis.fitting import Fit, Fitter, Measure, cost_of, costs_of
from gap_monitor.diagnosis.healthy import Healthy
from gap_monitor.diagnosis.hypothesis import Hypothesis
from gap_monitor.diagnosis.measures import against_healthy, against_holding, level, noise_ratios
from gap_monitor.diagnosis.window import Window
from gap_monitor.streams.frame import SECOND, nanoseconds
from gap_monitor.twin.robot import Robot

Cause = dict[str, Any]
#: Joints whose own faults are tried, and the horizons on which all hypotheses are first ranked.
SUSPECTS, RANKED_ON = 3, 40
#: A channel is off its healthy self by what its mean cost exceeds this.
HEALTHY_COST = 1.3
#: The share of the excess that must be explained: by one cause; by that of a brief change; by a
#: push, which is never as steady as its hypothesis; and by two causes.
EXPLAINING, BRIEFLY_EXPLAINING, KNOCK_EXPLAINS, TWO_EXPLAIN = 0.7, 0.9, 0.6, 0.85
#: And the cost must fall by this much.
SIGNIFICANT = 30.0
#: A twin whose errors against holding have a lower level than this is as good as twins get.
SMALL = 4.0
#: A rival comes within this share of what the best leaves, plus this share of what it explains.
OF_LEFT, OF_GAIN = 0.02, 0.07
#: The share of the gain that each further claim of a hypothesis must earn.
PER_SIZE = 0.02
#: s. A change that is over within this is a knock.
BRIEF = 0.6
#: A sensor that jitters this many times as much as when healthy is noisy.
NOISY = 1.7


def explain_change(
    config: Config,
    robot: Robot,
    window: Window,
    healthy: Healthy,
    known: Sequence[Cause],
    *,
    over: bool,
) -> list[Cause]:
    """One cause, two if one is not enough, or none.

    ``known`` are the unit's standing gaps, and ``over`` says that the change has already passed.
    """
    fitter = Fitter(config, robot, window)
    errors = against_healthy(healthy, fitter.plain, whitened=False)(fitter.plain)
    if jump := _jump(fitter, errors):
        return [jump]
    fitter = fitter.within(_under_the_fault(fitter, errors))
    brief = over or fitter.window.seconds < BRIEF
    ratios = noise_ratios(healthy, fitter.plain.features)
    steps, sizes = ((own**2).sum(axis=0) for own in (np.diff(errors, axis=0), errors))
    ratios = np.where(steps > sizes, ratios, np.minimum(ratios, 1.0))  # Noise does not carry over.
    given = granted(fitter, known)
    fitter = Fitter(config, robot, fitter.window, given) if given else fitter
    # With the standing gaps in the twin, the healthy residual, which is mostly theirs, is gone.
    usual = None if given else healthy

    before = _yardstick(fitter, usual)(fitter.plain)
    first = (
        best_fits(fitter, usual, knocks=brief or _has_passed(fitter, usual))
        if usual or level(before) > SMALL
        else []
    )
    if first and first[0].hypothesis.cause == "sensor_drift":
        # A step in mid-window looks like a drift too, but does not go on growing.
        ticks = fitter.window.ticks
        late = fitter.within(fitter.window.between(ticks[len(ticks) // 2], ticks[-1]))
        if _rate(late.confirm(first[0], _yardstick(late, usual))) < 0.5 * _rate(first[0]):
            fitter, first = late, best_fits(late, usual)
            before = _yardstick(fitter, usual)(fitter.plain)
    share = explained(before, first[0].errors) if first else 0.0
    if not brief:
        if share < EXPLAINING and (noise := _noise(robot, ratios, costs_of(errors).sum(axis=0))):
            return [noise]
        if 0.25 < share < TWO_EXPLAIN and (pair := _pair(fitter, usual, first, share)):
            return pair
    if not first or cost_of(before) - first[0].cost < SIGNIFICANT:
        return []
    # Almost anything can be fitted to a moment's knock.
    is_knock = first[0].hypothesis.cause == "external_force"
    if share < (KNOCK_EXPLAINS if is_knock else BRIEFLY_EXPLAINING if brief else EXPLAINING):
        return []
    if brief and (
        _is_slight(first[0]) or np.isin(first[0].sizes, first[0].hypothesis.bounds).any()
    ):
        return []
    cause = describe(first, before)
    if cause["cause"] == "command_delay" and usual:  # Its total includes the unit's own.
        total = fitter.confirm(first[0], against_holding(robot, fitter.plain))
        cause |= {key: describe([total], before)[key] for key in ("estimate", "low", "high")}
    return [cause]


def _has_passed(fitter: Fitter, healthy: Healthy | None) -> bool:
    """Whether the last quarter of the window is quiet."""
    costs = costs_of(_yardstick(fitter, healthy)(fitter.plain)).sum(axis=1)
    return bool(costs[-len(costs) // 4 :].mean() < 0.1 * costs.mean())


def _rate(drift: Fit) -> float:
    return abs(drift.hypothesis.estimated(drift.sizes))


def _is_slight(fit: Fit) -> bool:
    """Whether any unit might have that much."""
    return bool(abs(fit.sizes[0]) < (fit.hypothesis.least or 0))


def _yardstick(fitter: Fitter, healthy: Healthy | None) -> Measure:
    if healthy:
        return against_healthy(healthy, fitter.plain)
    return against_holding(fitter.robot, fitter.plain)


def _pair(fitter: Fitter, healthy: Healthy | None, first: list[Fit], share: float) -> list[Cause]:
    """The best cause of what ``first`` leaves, and the best of those again beside it."""
    measure = _yardstick(fitter, healthy)
    second = best_fits(fitter.granting(first[0]), healthy)
    second = [fit for fit in second if fit.hypothesis.cause != first[0].hypothesis.cause]
    both = explained(measure(fitter.plain), second[0].errors) if second else 0.0
    if both < max(TWO_EXPLAIN, share + 0.15):
        return []
    if explained(first[0].errors, second[0].errors) < EXPLAINING:
        return []
    if _is_slight(first[0]) or _is_slight(second[0]):
        return []
    alone = fitter.granting(second[0])
    again = sorted((alone.confirm(fit, measure) for fit in first[:3]), key=lambda fit: fit.cost)
    causes = describe(again, measure(alone.plain)), describe(second, first[0].errors)
    return [cause | {"explained": both} for cause in causes]


def granted(fitter: Fitter, known: Sequence[Cause]) -> list[tuple[Hypothesis, Floats]]:
    sizes = {gap["key"]: np.array(gap["sizes"]) for gap in known}
    joints = [
        joint for joint in fitter.robot.layout.joints if any(joint in key.split() for key in sizes)
    ]
    own = (
        of_robot.hypotheses(fitter.config, fitter.robot, fitter.window, fitter.plain, joints)
        if known
        else []
    )
    return [
        (h, sizes[h.key])
        for h in own
        if h.key in sizes and len(sizes[h.key]) == max(1, len(h.probe))
    ]


def best_fits(
    fitter: Fitter, healthy: Healthy | None, *, standing: bool = False, knocks: bool = False
) -> list[Fit]:
    """The confirmed hypotheses, best first.

    ``standing`` keeps to those that can be such a gap, and ``knocks`` adds passing pushes.
    """
    robot, measure = fitter.robot, _yardstick(fitter, healthy)
    local = against_healthy(healthy, fitter.plain, whitened=False) if healthy else measure
    costs = costs_of(local(fitter.plain))
    by_joint = costs.sum(axis=0)[: 3 * len(robot.layout.joints)].reshape(-1, 3).sum(axis=1)
    order = [j for j in by_joint.argsort()[::-1][:SUSPECTS] if by_joint[j] > 0.05 * by_joint.max()]
    joints = [robot.layout.joints[j] for j in order]
    hypotheses = of_robot.hypotheses(fitter.config, robot, fitter.window, fitter.plain, joints)
    hypotheses = [own for own in hypotheses if own.least or not standing]
    brief, times = fitter, fitter.plain.times
    if len(times) > 1.3 * RANKED_ON:  # Where there is the most to explain.
        first = int(np.convolve(costs.sum(axis=1), np.ones(RANKED_ON), "valid").argmax())
        brief = fitter.within(fitter.window.between(times[first], times[first + RANKED_ON - 1]))
    fits = [
        fitter.confirm(fit, measure) for fit in brief.rank(hypotheses, _yardstick(brief, healthy))
    ]
    if knocks:
        fits += [fitter.knock(own, measure) for own in hypotheses if own.cause == "external_force"]
    gain = cost_of(measure(fitter.plain)) - min((fit.cost for fit in fits), default=0.0)
    return sorted(fits, key=lambda fit: fit.cost + PER_SIZE * gain * fit.hypothesis.claims)


def explained(before: Floats, after: Floats) -> float:
    """The share by which the channels' costs beyond the healthy ones have fallen."""
    healthy = HEALTHY_COST * np.count_nonzero(before, axis=0)
    old, new = (np.maximum(costs_of(own).sum(axis=0) - healthy, 0).sum() for own in (before, after))
    return float(1 - new / old) if old > 0 else 0.0


def describe(fits: Sequence[Fit], before: Floats) -> Cause:
    """The first, with the other causes that fit as well."""
    best, hypothesis = fits[0], fits[0].hypothesis
    near = best.cost * (1 + OF_LEFT) + OF_GAIN * (cost_of(before) - best.cost)
    # A drift contains a bias, so always fits as well; it has had its chance to fit better.
    excluded = (hypothesis.cause, "sensor_drift")
    rivals = [
        fit.hypothesis.cause
        for fit in fits
        if fit.cost < near and fit.hypothesis.cause not in excluded
    ]
    numbers = hypothesis.estimated(best.sizes), *best.interval()
    return {
        "cause": hypothesis.cause,
        "where": hypothesis.where,
        **{
            k: None if np.isnan(v) else v
            for k, v in zip(("estimate", "low", "high"), numbers, strict=True)
        },
        "unit": hypothesis.unit,
        "explained": max(0.0, explained(before, best.errors)),
        "rivals": list(dict.fromkeys(rivals)),
        "key": hypothesis.key,
        "sizes": best.sizes.tolist(),
    }


def _under_the_fault(fitter: Fitter, errors: Floats) -> Window:
    """Without the healthy time before it and after it, and without its first jolt."""
    times, costs = fitter.plain.times, costs_of(errors)
    usual = np.count_nonzero(errors, axis=0) * HEALTHY_COST
    energy = costs[
        :, costs.sum(axis=0) >= min(1.0, (costs.sum(axis=0) / (usual + 1e-9)).max()) * usual
    ].sum(axis=1)
    level = np.concatenate(
        [[0.0], np.cumsum(np.minimum(energy, 3 * energy.mean()) - 0.25 * energy.mean())]
    )
    first = int(level[: len(level) // 2].argmin())
    last = first + int(level[first:].argmax()) - 1
    if last - first < 5:
        first, last = max(0, first - 1), min(len(times) - 1, max(last, first + 4))
    # What follows the last large error belongs to the fault too, unless that was only brief.
    brief = times[last] - times[first] < min(nanoseconds(BRIEF), (times[-1] - times[first]) // 2)
    return fitter.window.between(times[first], times[last] if brief else times[-1] + SECOND)


def _jump(fitter: Fitter, errors: Floats) -> Cause | None:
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
    leap = np.nan_to_num(fitter.plain.residual[at]) * pose
    unit = robot.layout.units[int((costs[at] * pose).argmax())]
    size = float(np.linalg.norm(leap[np.array(robot.layout.units) == unit]))
    return _plain("localization", "base", size, unit, float(costs[at].sum() / costs.sum()))


def _noise(robot: Robot, ratios: Floats, costs: Floats) -> Cause | None:
    """Only if one sensor stands out. A robot that shakes jitters everywhere."""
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


def _plain(cause: str, where: str, size: float, unit: str, share: float | None) -> Cause:
    numbers = {"estimate": size, "low": 0.8 * size, "high": 1.25 * size, "explained": share}
    return {"cause": cause, "where": where, "unit": unit, "rivals": [], **numbers}
