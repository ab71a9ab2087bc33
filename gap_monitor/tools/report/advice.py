"""What to do about a priority case, and warnings of what a report's figures could hide."""

from collections.abc import Iterable, Iterator, Sequence
from statistics import fmean

from gap_monitor.tools.report.cases import CaseKey, CasePool
from gap_monitor.tools.report.records import ReportedEpisode
from gap_monitor.tools.report.results import MetricResult, ReportWarning, WarningKind
from gap_monitor.tools.report.trials import NEGLIGIBLE_GAP, UNNAMED_METRIC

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


def next_action(failure_label: str) -> str:
    return NEXT_ACTIONS.get(failure_label, UNLABELLED_ACTION)


def cases_failing_on_both_sides(pools: Iterable[CasePool]) -> set[CaseKey]:
    return {
        case.key
        for pool in pools
        if _is_success_rate(pool)
        for case in pool.cases
        if max(fmean(case.reals), fmean(case.sims)) <= MAX_FAILING_RATE
    }


def _is_success_rate(pool: CasePool) -> bool:
    return (
        pool.first_trial.metric in _RATE_METRICS
        and pool.first_trial.better != "less"
        and all(0 <= value <= 1 for case in pool.cases for value in case.reals + case.sims)
    )


def source_warnings(
    pools: Sequence[CasePool], episodes: Sequence[ReportedEpisode]
) -> Iterator[ReportWarning]:
    """Warnings that the results come from different metric definitions, panels or twins."""
    if len(pools) > len({pool.first_trial.metric for pool in pools}):
        message = (
            "Metric definitions or panels differ, so these results are not pooled. "
            "Each smaller group has its hashes after the metric's name"
        )
        yield ReportWarning(WarningKind.METRIC_MISMATCH, "", [], message)
    robots = {episode.robot_id for episode in episodes}
    twins = {
        (episode.robot_id, episode.model_hash, episode.calibration_hash) for episode in episodes
    }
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

    worst = max(pool.cases, key=lambda case: abs(case.gap))
    metric_size = fmean(abs(case.sim) for case in result.cases)
    threshold = max(
        HIDDEN_CASE_RATIO * abs(result.mean_gap), MIN_HIDDEN_SHARE * metric_size, NEGLIGIBLE_GAP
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
    """Warnings of cases that were run on the robot but are left out of the results."""
    if pool.mismatched:
        message = "Left out, as the joined results have another metric definition or panel"
        yield ReportWarning(WarningKind.METRIC_MISMATCH, name, pool.mismatched, message)
    if pool.unpaired:
        message = "Left out, as there is no sim value"
        yield ReportWarning(WarningKind.NO_SIM_VALUE, name, pool.unpaired, message)
