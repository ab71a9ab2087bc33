"""How the robot differs from the model as trained: a pure function of one window, no baseline."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from gap_monitor.checks.results import Diagnosis
from gap_monitor.config.schema import Config
from gap_monitor.diagnosis.candidates import as_assumed, delay_candidate
from gap_monitor.diagnosis.costs import TINY_COST, error_level, total_cost
from gap_monitor.diagnosis.fitting import HypothesisFit, WindowFitter
from gap_monitor.diagnosis.ordinary_errors import SetUpFitter, ordinary_wear
from gap_monitor.diagnosis.ranking import best_fits, describe
from gap_monitor.diagnosis.set_up_faults import find_set_up_fault
from gap_monitor.diagnosis.weighting import (
    GOOD_TWIN_LEVEL,
    GOOD_TWIN_SHARE,
    Weighting,
)
from gap_monitor.twin.parameters.adjusting import commanded_joints
from gap_monitor.twin.parameters.hypothesis import Variant
from gap_monitor.twin.parameters.scenario import Window
from gap_monitor.twin.robot import Robot
from gap_monitor.utils.jit import Floats

#: A gap must remove ``MIN_SHARE`` of the cost. A gap other than a delay must remove
#: ``MIN_OTHER_SHARE`` of the cost that the delay leaves, which is stricter because there are many
#: such gaps to choose from.
MIN_SHARE = 0.5
MIN_OTHER_SHARE = 0.7
#: Up to this ``error_level``, the twin is better than a good one, and no gap is looked for.
NEGLIGIBLE_LEVEL = 0.5
#: The ``error_level`` of the prediction that nothing changes. A fitted delay that does not bring
#: the twin's level below this only mimics another gap, and is not reported.
HOLDING_LEVEL = 1 / GOOD_TWIN_SHARE**2
#: ``REFITTED`` of the best fits are fitted again with the delay in the twin. ``CHALLENGERS`` fits
#: of other hypotheses may then refute the winner. Each fit costs reruns.
REFITTED = 3
CHALLENGERS = 4
#: Another cause refutes a gap if its cost is lower by this share of the cost that the gap removes.
REFUTING_MARGIN = 0.03
#: A motor with under this share of the model's strength counts as switched off.
DEAD_STRENGTH = 0.05
#: Fits of one gap whose sizes agree within ``MAX_AGREEING_RATIO`` are averaged, over at most
#: ``MAX_AVERAGED_WINDOWS`` windows. The estimate then steadies, but can still follow a change.
MAX_AGREEING_RATIO = 1.5
MAX_AVERAGED_WINDOWS = 4
#: A known gap is gone once assuming it makes the cost this many times worse. Between 1 and this,
#: the window may simply not show it.
REFUTING_COST_RATIO = 1.3


def find_standing_gaps(
    config: Config,
    robot: Robot,
    window: Window,
    long_window: Window,
    known_gaps: Sequence[Diagnosis],
) -> list[Diagnosis]:
    """Find the standing gaps in ``window``: at most a command delay and one other gap.

    A mistake in the set-up is looked for in ``long_window``, which has more of the robot's poses.
    Each of ``known_gaps`` is kept unless this window refutes or replaces it.
    """
    fitter = WindowFitter(config, robot, window)
    weighting = fitter.weighting
    errors = weighting(fitter.nominal)
    gaps = _search(fitter, long_window) if error_level(errors) > NEGLIGIBLE_LEVEL else []
    gaps = [
        _averaged(gap, known_gaps) for gap in gaps if not _is_left_to_streams(window, robot, gap)
    ]
    for hypothesis, parameters in as_assumed(fitter, known_gaps):
        cost = total_cost(fitter.errors(hypothesis, parameters, weighting))
        cost_ratio = cost / max(total_cost(errors), TINY_COST)
        is_delay = hypothesis.cause == "command_delay"
        successors = [gap for gap in gaps if (gap.cause == "command_delay") == is_delay]
        if successors:
            # One window does not swap a gap that still helps for one of another cause. Nor does it
            # narrow a gap of all servos to the one that it has moved most.
            is_narrowed = hypothesis.variant is Variant.ALL_SERVOS
            is_narrowed &= successors[0].key != hypothesis.key
            stays = cost_ratio < 1 and (is_narrowed or successors[0].cause != hypothesis.cause)
        else:
            stays = cost_ratio <= REFUTING_COST_RATIO
        if stays:
            gaps = [gap for gap in gaps if gap not in successors]
            gaps += [gap for gap in known_gaps if gap.key == hypothesis.key]
    return gaps


def usual_gaps(searches: Sequence[Sequence[Diagnosis]]) -> tuple[Diagnosis, ...]:
    """From the gaps of several runs: the delay, and the other gap that is found most often.

    Each has the median of its sizes.
    """
    found = [gap for gaps in searches for gap in gaps]
    delays = [gap for gap in found if gap.cause == "command_delay"]
    keys = Counter(gap.key for gap in found if gap not in delays)
    others = [gap for key, _ in keys.most_common(1) for gap in found if gap.key == key]
    return tuple(
        sorted(gaps, key=lambda gap: gap.estimate or 0.0)[len(gaps) // 2]
        for gaps in (delays, others)
        if gaps
    )


def _is_left_to_streams(window: Window, robot: Robot, gap: Diagnosis) -> bool:
    """A measured position shows a velocity's axes with no twin, and that check names them.

    The search still has to try them, or it would blame the motors.
    """
    column = robot.layout.index["state"].get("base/position_x")
    has_position = column is not None and window.has_readings(column)
    return has_position and gap.key == f"sensor_frame base {Variant.VELOCITY}"


def _averaged(new: Diagnosis, known_gaps: Sequence[Diagnosis]) -> Diagnosis:
    """Average ``new`` with the known estimate of the same gap, if the two roughly agree.

    A standing gap is constant, so each window is one more measurement of the same size.
    """
    old = next((gap for gap in known_gaps if gap.key == new.key and gap.estimate), None)
    if not old or new.low is None:
        return new
    largest = int(np.abs(old.sizes).argmax())
    if not 1 / MAX_AGREEING_RATIO < new.sizes[largest] / old.sizes[largest] < MAX_AGREEING_RATIO:
        return new
    windows = min(old.looks + 1, MAX_AVERAGED_WINDOWS)
    mean = np.array([old.estimate, old.low, old.high, *old.sizes])
    latest = np.array([new.estimate, new.low, new.high, *new.sizes])
    estimate, low, high, *parameters = (mean + (latest - mean) / windows).tolist()
    return replace(
        new, estimate=estimate, low=low, high=high, sizes=tuple(parameters), looks=windows
    )


def _search(fitter: WindowFitter, long_window: Window) -> list[Diagnosis]:
    weighting = fitter.weighting
    delay = _fit_delay(fitter, weighting)
    if gaps := _with_set_up_fault(fitter, long_window, delay):
        return gaps
    level = error_level(delay.errors)
    if level > GOOD_TWIN_LEVEL and (gaps := _with_another_gap(fitter, delay, weighting)):
        return gaps
    return _if_reportable([delay], weighting(fitter.nominal)) if level < HOLDING_LEVEL else []


def _fit_delay(fitter: WindowFitter, weighting: Weighting) -> HypothesisFit:
    return fitter.refine(fitter.guess(delay_candidate(fitter), weighting), weighting)


def _with_set_up_fault(
    fitter: WindowFitter, long_window: Window, delay: HypothesisFit
) -> list[Diagnosis]:
    """Look for a mistake in the set-up. Any delay that is left beside it comes first."""
    weighting, set_up = fitter.weighting, SetUpFitter(fitter.config, fitter.robot, long_window)
    is_real_delay = error_level(delay.errors) < HOLDING_LEVEL or fitter.robot.drive
    found = find_set_up_fault(set_up.assuming(delay) if is_real_delay else set_up)
    if not found:
        return []
    # The first delay has partly stood in for the mistake, and so has biased its size.
    mistake, diagnosis = found
    corrected = fitter.assuming(mistake)
    delay = _fit_delay(corrected, weighting)
    delayed = set_up.assuming(delay)
    mistake = delayed.refine(mistake, delayed.assuming(mistake).weighting)
    if not mistake.is_notable:
        return []
    sized = describe([mistake], delayed.nominal_errors)
    has_skill = error_level(delay.errors) < HOLDING_LEVEL
    delay_gap = _if_reportable([delay], weighting(corrected.nominal)) if has_skill else []
    return [*delay_gap, replace(sized, explained=diagnosis.explained, rivals=diagnosis.rivals)]


def _with_another_gap(
    fitter: WindowFitter, delay: HypothesisFit, weighting: Weighting
) -> list[Diagnosis]:
    """Look for a gap other than the delay, and return an empty list if none is convincing.

    The delay comes first in the result, if it is still worth reporting beside the other gap.
    """
    others = _other_fits(fitter.assuming(delay), standing_only=True)
    if delay.parameters[0] and (not others or _removed_share(delay.errors, others[0]) < MIN_SHARE):
        # The delay may have been standing in for something else.
        others = _other_fits(fitter, standing_only=True)
    if not others:
        return []

    # Refit the delay with the other gap in the twin, and then the reverse. Each must explain its
    # share of the cost that the other leaves.
    with_other = fitter.assuming(others[0])
    delay = _fit_delay(with_other, weighting)
    with_delay = fitter.assuming(delay)
    refitted = [with_delay.refine(fit, weighting) for fit in others[:REFITTED]]
    other = min(refitted, key=lambda fit: fit.cost)
    left_by_delay = weighting(with_delay.nominal)
    if not (_removed_share(left_by_delay, other) >= MIN_OTHER_SHARE and other.is_notable):
        return []
    if _switches_a_servo_off(fitter.robot, other):
        return []
    if _may_only_mimic(fitter.robot, other) and error_level(other.errors) > HOLDING_LEVEL / 2:
        return []

    # Friction and the like, which every robot has, raise no alert, but may be the better fit.
    challengers = [
        with_delay.refine(fit, weighting, iterations=0)
        for fit in _other_fits(with_delay, standing_only=False)[:CHALLENGERS]
    ]
    margin = REFUTING_MARGIN * (total_cost(left_by_delay) - other.cost)
    better = [challenger for challenger in challengers if challenger.cost < other.cost - margin]
    if any(not _is_same_fault(fitter.robot, challenger, other) for challenger in better):
        return []
    if commanded_joints(fitter.robot):  # Or all of them together, where none does alone.
        wear = with_delay.guess(ordinary_wear(with_delay, other.hypothesis.where), weighting)
        if with_delay.refine(wear, weighting).cost < other.cost + margin:
            return []
    delay_gap = _if_reportable([delay], weighting(with_other.nominal))
    return delay_gap + _if_reportable([other, *challengers], left_by_delay)


def _switches_a_servo_off(robot: Robot, fit: HypothesisFit) -> bool:
    """A twin with no motor coasts, which also fits a servo that is far better than the model's.

    A position servo that really is off does not follow its target, and the tracking check says so.
    """
    is_off = fit.cause == "actuator_strength" and fit.estimate < DEAD_STRENGTH
    return is_off and f"{fit.hypothesis.where}/position" in robot.layout.actions


def _may_only_mimic(robot: Robot, fit: HypothesisFit) -> bool:
    """Whether ``fit`` can lower the cost just by making the twin stand still.

    If it then leaves a poor twin, it mimics the prediction that nothing changes.
    """
    hypothesis = fit.hypothesis
    if robot.actuation.rotors or fit.cause == "payload" or fit.stiffens or not hypothesis.steps:
        return False
    # Nor can slower wheels, as a drive's twin leaves the measured speed for the commanded one.
    is_slower = fit.cause == "actuator_strength" or hypothesis.variant is Variant.SHORTFALL
    return not (robot.drive and is_slower and hypothesis.where == "base")


def _is_same_fault(robot: Robot, challenger: HypothesisFit, gap: HypothesisFit) -> bool:
    """In steady flight a weak rotor's thrust stays level as its throttle rises, as at a limit."""
    causes = (challenger.cause, gap.cause)
    return bool(robot.actuation.rotors) and causes == ("saturation", "actuator_strength")


def _other_fits(fitter: WindowFitter, *, standing_only: bool) -> list[HypothesisFit]:
    fits = best_fits(fitter, only=lambda hypothesis: hypothesis.min_notable or not standing_only)
    return [fit for fit in fits if fit.cause != "command_delay"]


def _removed_share(before: Floats, fit: HypothesisFit) -> float:
    """The share of the total cost of the errors ``before`` that ``fit`` removes.

    Unlike in ``explained_share``, no cost counts as healthy, because there is no baseline.
    """
    return 1 - fit.cost / max(total_cost(before), TINY_COST)


def _if_reportable(fits: Sequence[HypothesisFit], before: Floats) -> list[Diagnosis]:
    """The first fit with its rivals, if it is large enough and explains enough."""
    share = _removed_share(before, fits[0])
    if share >= MIN_SHARE and fits[0].is_notable:
        return [replace(describe(fits, before), explained=share)]
    return []
