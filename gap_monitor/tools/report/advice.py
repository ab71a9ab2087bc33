"""What to do about a priority case, and warnings of what a report's figures could hide."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from statistics import fmean

from gap_monitor.tools.report.cases import CaseKey
from gap_monitor.tools.report.pools import CasePool
from gap_monitor.tools.report.results import MetricResult, Omission, ReportWarning, WarningKind
from gap_monitor.tools.report.trial_batch import Source
from gap_monitor.tools.report.trials import ROUNDING_ERROR, UNNAMED_METRIC

#: The advice for a priority case, by its failure label.
NEXT_ACTIONS = {
    "dynamics": "Correct the model's masses, friction and strength, then widen their ranges",
    "actuation_delay": "Measure the delay and the lag, and train with them",
    "controller_limits": "Give the simulator the robot's limits and control rate",
    "contact": "Compare friction and contact with the real surface, and randomize them",
    "sensing": "Calibrate the sensor, and train with its noise, bias and delay",
    "contract": "Make the deployed scales, order and gains those of training",
    "perception": "Compare what the sensor saw with what the simulator renders",
    "task_semantics": "Compare the start, the objects and the success rule of both sides",
    "metric_mismatch": "Score both sides by one definition, then compare again",
    "monitor": "Clear the monitor's own alert, then run the case again",
}
UNLABELLED_ACTION = "Run it again, and compare both sides in its replay to find the cause"

#: The robot or the simulator counts as failing a case at a success rate up to this. If both fail,
#: their rates are close however poor the simulator is.
MAX_FAILING_RATE = 0.2
#: A mean gap hides a case whose gap is this many times as large.
HIDDEN_CASE_RATIO = 4.0
#: A hidden gap is too small to warn of below this share of the metric's mean absolute sim value.
MIN_HIDDEN_SHARE = 0.1
#: The metrics that are taken for a rate of success, if their values allow it.
_RATE_METRICS = ("success", UNNAMED_METRIC)
_OMISSIONS = {
    Omission.OTHER_DEFINITION: (
        WarningKind.METRIC_MISMATCH,
        "the joined results have another metric definition or panel",
    ),
    Omission.OTHER_SETUP: (
        WarningKind.SETUP_MISMATCH,
        "the joined results are of another policy or config, or of several",
    ),
    Omission.NO_SIM_VALUE: (WarningKind.NO_SIM_VALUE, "there is no sim value"),
}


def next_action(failure_label: str) -> str:
    return NEXT_ACTIONS.get(failure_label, UNLABELLED_ACTION)


def cases_failing_on_both_sides(pools: Iterable[CasePool]) -> set[CaseKey]:
    return {
        case.key
        for pool in pools
        if _is_success_rate(pool)
        for case in pool.cases
        if max(case.real, case.sim) <= MAX_FAILING_RATE
    }


def _is_success_rate(pool: CasePool) -> bool:
    return (
        pool.first_trial.metric in _RATE_METRICS
        and pool.first_trial.better != "less"
        and pool.is_rate
    )


def source_warnings(
    pools: Sequence[CasePool], sources: Collection[Source]
) -> Iterator[ReportWarning]:
    """Warnings that the results come from different metric definitions, panels or twins."""
    if len(pools) > len({pool.first_trial.metric for pool in pools}):
        message = (
            "Metric definitions or panels differ, so these results are not pooled. "
            "Each smaller group has its hashes after the metric's name"
        )
        yield ReportWarning(WarningKind.METRIC_MISMATCH, "", [], message)
    robots = {source.robot_id for source in sources}
    twins = {(source.robot_id, source.model_hash, source.calibration_hash) for source in sources}
    if len(twins) > len(robots):
        message = "A unit's records come from more than one model or calibration"
        yield ReportWarning(WarningKind.SEVERAL_TWINS, "", [], message)


def result_warnings(
    name: str, pool: CasePool, result: MetricResult, failing: set[CaseKey]
) -> Iterator[ReportWarning]:
    """Warnings of figures that look better than they are.

    ``failing`` holds the cases that both the robot and the simulator fail.
    """
    if names := _misleadingly_close_cases(pool, result, failing):
        message = "Both sides fail, so a small gap says nothing for the simulator"
        yield ReportWarning(WarningKind.BOTH_FAIL, name, names, message)

    worst = pool.cases[0]
    metric_size = fmean(abs(case.sim) for case in result.cases)
    threshold = max(
        HIDDEN_CASE_RATIO * abs(result.mean_gap), MIN_HIDDEN_SHARE * metric_size, ROUNDING_ERROR
    )
    if abs(worst.gap) > threshold:
        message = f"The mean of {result.mean_gap:+.2g} hides a gap of {worst.gap:+.2g}"
        yield ReportWarning(WarningKind.MEAN_HIDES_CASE, name, [worst.key.case_id], message)


def _misleadingly_close_cases(
    pool: CasePool, result: MetricResult, failing: set[CaseKey]
) -> list[str]:
    """The names of the failing cases, except where another metric shows a large gap after all."""
    keys = [case.key for case in pool.cases if case.key in failing]
    if pool.first_trial.metric not in _RATE_METRICS:
        priority = {(case.case_id, case.policy_id) for case in result.cases if case.priority}
        keys = [key for key in keys if key not in priority]
    if result.has_several_policies:
        return [f"{key.case_id} ({key.policy_id})" for key in keys]
    return [key.case_id for key in keys]


def omission_warnings(name: str, pool: CasePool) -> Iterator[ReportWarning]:
    """Warnings of trials that were run on the robot but are left out of the results."""
    for omission, (kind, reason) in _OMISSIONS.items():
        cases, trials = pool.omitted_cases.get(omission, []), pool.omitted_trials[omission]
        # A case that only lacks some of its twin's values has a note instead.
        if cases or (trials and omission is not Omission.NO_SIM_VALUE):
            yield ReportWarning(kind, name, cases, f"{trials} trials are left out, as {reason}")
