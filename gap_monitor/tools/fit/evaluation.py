"""Judging a fitted simulator on data that was not fitted, and warning of what looks wrong."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from gap_monitor.config.schema import Config
from gap_monitor.monitor.setup import Setup
from gap_monitor.tools.fit.estimation import FitData
from gap_monitor.tools.fit.limits import can_be_left_out
from gap_monitor.tools.fit.pooling import FittedParameter
from gap_monitor.tools.fit.residual_learning import learn_residual, residual_examples
from gap_monitor.tools.fit.result import FitResult, HeldOutErrors
from gap_monitor.tools.fit.rollouts import all_comparisons, rms_errors, roll_out_all
from gap_monitor.tools.fit.segments import LogSegment, count_ticks
from gap_monitor.tools.fit.tables import short_list
from gap_monitor.tools.parallel import Jobs
from gap_monitor.twin.learned import LearnedResidual
from gap_monitor.twin.residuals import RESIDUAL
from gap_monitor.twin.robot import Robot
from gap_monitor.twin.training import as_alert_estimate
from gap_monitor.utils.jit import Floats

#: The fit did harm if the geometric mean of the errors grew by more than this factor. Less growth
#: counts as no change.
MAX_MEAN_ERROR_RATIO = 1.01
#: A warning names each channel whose error grew by more than this factor. A little growth is often
#: the price of gains on other channels.
MAX_CHANNEL_ERROR_RATIO = 1.1
#: A warning names each channel on which the learned residual leaves less than this share of the
#: physics' error.
MIN_UNCOVERED_SHARE = 0.5
#: A parameter that ends more than this many steps (prior standard deviations) from the model's
#: value gets a warning, since it may stand in for something unmodelled.
MAX_PLAUSIBLE_STEPS = 5.0


@dataclass(frozen=True, kw_only=True)
class FitEvaluation:
    """Comparisons on the ticks that were not fitted, each (ticks, 5, channels)."""

    before: Floats  # By the model as it was.
    physics: Floats  # By the fitted model.
    after: Floats  # By the fitted model with ``learned``.
    learned: LearnedResidual | None

    def errors_by_channel(self, robot: Robot) -> dict[str, HeldOutErrors]:
        """The rms errors of each channel that both the original and the fitted model predicted."""
        before = rms_errors(self.before).twin
        physics, hold = rms_errors(self.physics)
        after = rms_errors(self.after).twin
        return {
            signal.name: HeldOutErrors(
                unit=signal.unit,
                before=float(before[i]),
                physics=float(physics[i]),
                after=float(after[i]),
                hold_rms=float(hold[i]),
            )
            for i, signal in enumerate(robot.signals)
            if before[i] > 0 and physics[i] > 0
        }


def evaluate(
    original: Setup,
    fitted: Config,
    data: FitData,
    validation: Sequence[LogSegment],
    *,
    jobs: Jobs,
    with_residual: bool,
) -> FitEvaluation:
    """Compare the original and the fitted model on data that was not fitted.

    That data is ``validation`` if there is any, and otherwise the held-out ticks of ``data``. If
    ``with_residual`` is set, the fitted model's residual is first learned from ``data``.
    """
    robot = Robot(fitted)
    held_out = np.concatenate(data.held_out)
    before = data.nominal
    learned = None
    if with_residual or not validation:
        after = roll_out_all(fitted, robot, data.segments, jobs)
    if with_residual:
        predicted = np.flatnonzero(~np.isnan(rms_errors(all_comparisons(after)).twin))
        learned = learn_residual(robot, after, held_out, predicted)
    if validation:
        before = roll_out_all(original.config, original.robot, validation, jobs)
        after = roll_out_all(fitted, robot, validation, jobs)
        held_out = np.ones(count_ticks(validation), bool)

    physics = all_comparisons(after)[held_out]
    corrected = physics.copy()
    if learned:
        inputs = residual_examples(after, learned.columns).inputs
        corrected[:, RESIDUAL, learned.columns] -= learned.correction(inputs)[held_out]
    return FitEvaluation(
        before=all_comparisons(before)[held_out], physics=physics, after=corrected, learned=learned
    )


def error_warnings(result: FitResult) -> list[str]:
    warnings = []
    ratio = result.error_ratio
    if ratio is None:
        warnings.append("Nothing could be compared on the held-out data, so the fit is unchecked.")
    elif ratio > MAX_MEAN_ERROR_RATIO:
        warnings.append(
            f"The fit made things worse: errors on held-out data are {ratio:.2f} times those "
            "before. Keep the old model."
        )
    channels = result.channels.items()
    if worse := [name for name, errors in channels if errors.ratio > MAX_CHANNEL_ERROR_RATIO]:
        warnings.append(f"Worse than before on {short_list(worse)}.")
    if harmed := [name for name, errors in channels if errors.after > errors.physics]:
        warnings.append(
            f"The learned residual does harm on {short_list(harmed)}. Try --no-residual."
        )
    if unskilled := [name for name, errors in channels if errors.physics >= errors.hold_rms]:
        warnings.append(f'Still no better than "nothing changes" on {short_list(unskilled)}.')
    if covered := [
        name for name, errors in channels if errors.after < MIN_UNCOVERED_SHARE * errors.physics
    ]:
        warnings.append(
            f"The learned residual covers most of the gap on {short_list(covered)}. "
            "The model, and training on it, still have that gap."
        )
    return warnings


def training_warnings(config: Config, fitted: Sequence[FittedParameter]) -> list[str]:
    """Name the values that the policy was not trained on, as no alert on the fitted twin will."""
    outside = []
    for item in fitted:
        name, estimate = item.parameter.name, item.estimate
        low, high = (
            as_alert_estimate(name, end, estimate.before) for end in (estimate.low, estimate.high)
        )
        if not (estimate.identifiable and low and high):
            continue
        trained = config.trained_range(low.cause, low.where)
        if trained and (high.size < trained[0] or low.size > trained[1]):
            outside.append(name)
    if not outside:
        return []
    return [f"Outside the ranges that the policy was trained on: {short_list(outside)}."]


def limit_warnings(config: Config, fitted: Sequence[FittedParameter]) -> list[str]:
    return [
        f"The robot exceeds {item.parameter.name} of {item.estimate.before:.3g} "
        f"{item.parameter.unit}. The logs show {shown:.3g} and never reach its limit, so "
        + (
            "the new config has none."
            if can_be_left_out(config, item.parameter)
            else "the new value is only a lower bound."
        )
        for item in fitted
        if (shown := item.estimate.exceeded_by_logs) is not None
    ]


def parameter_warnings(fitted: Sequence[FittedParameter]) -> list[str]:
    implausible = [
        item.parameter.name
        for item in fitted
        if abs(item.parameter.steps(item.estimate.value)) > MAX_PLAUSIBLE_STEPS
    ]
    if not implausible:
        return []
    return [
        f"Far from the model: {short_list(implausible)}. "
        "Check that none stands in for something that the model lacks."
    ]
