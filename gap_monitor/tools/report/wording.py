"""A report as sentences and tables of text, for the terminal and the page alike."""

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from gap_monitor.tools.report.results import (
    CaseResult,
    GapDirection,
    MetricResult,
    PlannedTrials,
    Report,
    ReportWarning,
    UnitGap,
    WearingPart,
)

#: A table's cells. The first row is the header.
Rows = list[list[str]]
#: The most cases that one line names. The rest are only counted.
MAX_NAMED_CASES = 4
#: A drift over no more days than this is worded in minutes.
MAX_DAYS_IN_MINUTES = 2


class TitledTable(NamedTuple):
    title: str
    rows: Rows


def format_number(value: float | None, sign: str = "") -> str:
    """Format to three significant digits. With ``sign="+"``, positive numbers get a sign too."""
    return "-" if value is None else f"{value:{sign}.3g}"


def case_name(case: CaseResult | PlannedTrials, with_policy: bool) -> str:
    return f"{case.case_id} ({case.policy_id})" if with_policy else case.case_id


def leading_metric(report: Report) -> str:
    """The name of the metric to read first: the first that has any gap."""
    for name, metric in report.metrics.items():
        if metric.direction is not GapDirection.NONE:
            return name
    return next(iter(report.metrics))


def overview_rows(report: Report) -> Rows:
    rows = [
        ["metric", "unit", "cases", "mean gap", "95% interval", "sigma", "priority", "direction"]
    ]
    for name, metric in report.metrics.items():
        row = [
            f"{name} ({len(metric.policies)} policies pooled)" if metric.policies else name,
            metric.unit,
            str(metric.case_count),
            format_number(metric.mean_gap, "+"),
            _interval(metric),
            format_number(metric.std_gap),
            str(sum(case.priority for case in metric.cases)),
            _direction(metric),
        ]
        rows.append(row)
    return rows


def _direction(metric: MetricResult) -> str:
    if metric.direction is GapDirection.NONE:
        return "no gap"
    if metric.direction is GapDirection.MIXED:
        return "mixed"
    is_higher = metric.mean_gap > 0
    if not metric.better:
        return f"one-sided: real is {'higher' if is_higher else 'lower'}"
    is_better = is_higher == (metric.better == "more")
    return f"one-sided: real is {'better' if is_better else 'worse'}"


def case_rows(metric: MetricResult, max_rows: int) -> Rows:
    header = ["case", "sim", "real", "gap", "95% interval", "trials", "label", ""]
    rows = [header]
    with_policy = metric.has_several_policies
    for case in metric.cases[:max_rows]:
        row = [
            case_name(case, with_policy),
            format_number(case.sim),
            format_number(case.real),
            format_number(case.gap, "+"),
            _interval(case),
            str(case.trials),
            case.failure_label,
            "priority" if case.priority else "",
        ]
        rows.append(row)
    if unlisted := metric.case_count - len(rows[1:]):
        rows.append([f"and {unlisted} more"] + [""] * (len(header) - 1))
    return rows


def detail_tables(metric: MetricResult, max_rows: int) -> list[TitledTable]:
    """The tables that follow a metric's cases, without the empty ones."""
    tables = {
        "Next actions": _action_rows(metric),
        "By label": _label_rows(metric),
        "By policy": _policy_rows(metric),
        "Ranking of policies": _ranking_rows(metric),
        "Units": _unit_rows(metric),
        "Run next on hardware": _planned_rows(metric),
    }
    return [
        TitledTable(title, rows[: 1 + max_rows]) for title, rows in tables.items() if len(rows) > 1
    ]


def _action_rows(metric: MetricResult) -> Rows:
    with_policy = metric.has_several_policies
    names_by_action = defaultdict(list)
    for case in metric.cases:
        if case.priority:
            names_by_action[case.next_action].append(case_name(case, with_policy))
    rows = [[action, _short_list(names)] for action, names in names_by_action.items()]
    return [["action", "for"], *rows]


def _label_rows(metric: MetricResult) -> Rows:
    rows = [["label", "cases", "mean gap", "worst gap", "worst case"]]
    if list(metric.labels) == ["none"]:
        return rows
    for label, group in metric.labels.items():
        gaps = [format_number(group.mean_gap, "+"), format_number(group.worst_gap, "+")]
        rows.append([label, str(group.cases), *gaps, group.worst_case])
    return rows


def _policy_rows(metric: MetricResult) -> Rows:
    rows = [
        [policy_id, str(policy.cases), format_number(policy.mean_gap, "+")]
        for policy_id, policy in metric.policies.items()
    ]
    return [["policy", "cases", "mean gap"], *rows]


def wear_sentence(part: WearingPart) -> str:
    value, limit = (f"{number:.3g} {part.unit}".rstrip() for number in (part.value, part.limit))
    state = f"{part.robot_id}: {part.name} has drifted to {value} by {part.last_seen}"
    when = f"its limit of {limit} around {part.crosses} ({part.earliest} to {part.latest})"
    if part.days_left > 0:
        return f"{state}. At this rate it will cross {when}."
    return f"{state}, and has crossed {when}."


def _ranking_rows(metric: MetricResult) -> Rows:
    rows = [["case", "policies", "MMRV", "Pearson"]]
    for case_id, ranking in metric.ranking.items():
        measures = [format_number(ranking.mmrv), format_number(ranking.pearson)]
        rows.append([case_id, str(ranking.policies), *measures])
    return rows


def _unit_rows(metric: MetricResult) -> Rows:
    rows = [["unit", "trials", "mean gap, policies pooled" if metric.policies else "mean gap", ""]]
    for robot_id, unit in metric.units.items():
        remarks = _unit_remarks(unit)
        if remarks or len(metric.units) > 1:
            rows.append([robot_id, str(unit.trials), format_number(unit.mean_gap, "+"), remarks])
    return rows


def _unit_remarks(unit: UnitGap) -> str:
    remarks = []
    if unit.differs:
        remarks.append("differs from its siblings")
    if unit.drift and unit.drift.drifts:
        days = unit.drift.days
        span = f"{days:.1f} days" if days > MAX_DAYS_IN_MINUTES else f"{24 * 60 * days:.3g} min"
        shared = ", as its siblings do" if unit.drift.is_shared else ""
        remarks.append(f"drifts by {unit.drift.per_day * days:+.2g} in {span}{shared}")
    if unit.drift and unit.drift.stray_stamps:
        remarks.append(f"the drift leaves out {unit.drift.stray_stamps} trials with stray stamps")
    return "; ".join(remarks)


def _planned_rows(metric: MetricResult) -> Rows:
    with_policy = metric.has_several_policies
    rows = [[case_name(plan, with_policy), str(plan.trials)] for plan in metric.next_trials]
    return [["case", "trials"], *rows]


def general_warnings(report: Report) -> list[str]:
    """The warnings about the whole report, and about metrics that have no results to show."""
    return [
        _warning_line(warning, with_metric=bool(warning.metric))
        for warning in report.warnings
        if warning.metric not in report.metrics
    ]


def metric_warnings(report: Report, name: str) -> list[str]:
    return [
        _warning_line(warning, with_metric=False)
        for warning in report.warnings
        if warning.metric == name
    ]


def _warning_line(warning: ReportWarning, with_metric: bool) -> str:
    subject = f"{warning.kind} ({warning.metric})" if with_metric else str(warning.kind)
    line = f"{subject}: {warning.message}"
    cases = _short_list(warning.cases)
    return f"{line}: {cases}" if cases else line


def _short_list(names: Sequence[str]) -> str:
    text = ", ".join(names[:MAX_NAMED_CASES])
    if len(names) > MAX_NAMED_CASES:
        text += f" and {len(names) - MAX_NAMED_CASES} more"
    return text


def _interval(result: CaseResult | MetricResult) -> str:
    return "-" if result.low is None else f"{result.low:+.3g} to {result.high:+.3g}"
