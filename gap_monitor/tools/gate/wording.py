"""A gate's result as tables of text, for the terminal and the page alike."""

from gap_monitor.tools.gate.results import GateResult, GroupResult
from gap_monitor.tools.report.wording import Rows, TitledTable, format_number


def gate_tables(result: GateResult) -> list[TitledTable]:
    """The first has the verdict for its title."""
    totals = [["policy", "episodes", result.metric, "units", "cases"]]
    for policy_id, each in result.policies.items():
        mean = format_number(each.mean)
        totals.append([policy_id, str(each.episodes), mean, str(each.units), str(each.cases)])
    figures = [format_number(result.difference, "+"), _interval(result.low, result.high, "+")]
    difference = [
        ["difference", "95% interval, at any look", "margin", "better", "pairs"],
        [*figures, format_number(result.margin), result.better, str(result.pairs)],
    ]
    limits = [["on", "limit", "value", "95% interval", ""]]
    for limit in result.limits:
        values = [format_number(limit.limit), format_number(limit.value)]
        limits.append([limit.name, *values, _interval(limit.low, limit.high), limit.verdict])
    planned = [["policy", "unit", "case", "trials"]]
    planned += [
        [plan.policy_id, plan.robot_id or "any", plan.case_id or "any", str(plan.trials)]
        for plan in result.next_trials
    ]
    tables = {
        f"{result.verdict}: {'. '.join(result.reasons)}.": totals,
        f"{result.candidate} minus {result.against}": difference,
        "By case, the worst first": _group_rows("case", result.by_case),
        "By unit": _group_rows("unit", result.by_unit),
        f"Limits of {result.candidate}": limits,
        "Run next": planned,
    }
    return [TitledTable(title, rows) for title, rows in tables.items() if rows[1:]]


def _group_rows(noun: str, groups: list[GroupResult]) -> Rows:
    rows = [[noun, "difference", "95% interval", "pairs"]]
    for group in groups:
        figures = format_number(group.difference, "+"), _interval(group.low, group.high, "+")
        rows.append([group.name or "any", *figures, str(group.pairs)])
    return rows


def _interval(low: float | None, high: float | None, sign: str = "") -> str:
    if low is None and high is None:
        return "-"
    return f"{format_number(low, sign)} to {format_number(high, sign)}"
