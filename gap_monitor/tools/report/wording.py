"""A report as sentences and tables of text, for the terminal and the page alike."""

from typing import Any, NamedTuple

from gap_monitor.tools.report.build import Report
from gap_monitor.tools.report.cases import grouped

Rows = list[list[str]]
MOST_NAMED = 4


class Section(NamedTuple):
    title: str
    rows: Rows  # The first is the header.


def figure(value: float | None, sign: str = "") -> str:
    return "-" if value is None else f"{value:{sign}.3g}"


def _listed(names: list[str]) -> str:
    more = f" and {len(names) - MOST_NAMED} more" * (len(names) > MOST_NAMED)
    return ", ".join(names[:MOST_NAMED]) + more


def _span(own: dict[str, Any]) -> str:
    return "-" if own["low"] is None else f"{own['low']:+.3g} to {own['high']:+.3g}"


def case_name(case: dict[str, Any], several: bool) -> str:
    return f"{case['case_id']} ({case['policy_id']})" if several else str(case["case_id"])


def has_policies(metric: dict[str, Any]) -> bool:
    return len({case["policy_id"] for case in metric["cases"]}) > 1


def direction(metric: dict[str, Any]) -> str:
    if metric["direction"] != "one_sided":
        return {"mixed": "mixed", "none": "no gap"}[metric["direction"]]
    higher = metric["mean_gap"] > 0
    if not metric["better"]:
        return f"one-sided: real is {'higher' if higher else 'lower'}"
    return f"one-sided: real is {'better' if higher == (metric['better'] == 'more') else 'worse'}"


def lead(report: Report) -> str:
    """The metric to read first: the first that has any gap."""
    metrics = report["metrics"]
    return str(next((n for n in metrics if metrics[n]["direction"] != "none"), next(iter(metrics))))


def overview(report: Report) -> Rows:
    rows = [
        ["metric", "unit", "cases", "mean gap", "95% interval", "sigma", "priority", "direction"]
    ]
    for name, own in report["metrics"].items():
        counts = len(own["cases"]), sum(case["priority"] for case in own["cases"])
        figures = figure(own["mean_gap"], "+"), _span(own), figure(own["std_gap"])
        rows.append([name, own["unit"], str(counts[0]), *figures, str(counts[1]), direction(own)])
    return rows


def case_rows(metric: dict[str, Any], most: int) -> Rows:
    rows = [["case", "sim", "real", "gap", "95% interval", "trials", "label", ""]]
    several = has_policies(metric)
    for case in metric["cases"][:most]:
        figures = figure(case["sim"]), figure(case["real"]), figure(case["gap"], "+"), _span(case)
        rest = str(case["trials"]), case["failure_label"], "priority" * case["priority"]
        rows.append([case_name(case, several), *figures, *rest])
    if (more := len(metric["cases"]) - most) > 0:
        rows.append([f"and {more} more", *[""] * 7])
    return rows


def sections(metric: dict[str, Any], most: int) -> list[Section]:
    """All that follows the cases, where there is something to say."""
    several, units = has_policies(metric), metric.get("units", {})
    urgent = grouped((c for c in metric["cases"] if c["priority"]), lambda c: c["next_action"])
    actions = [
        [action, _listed([case_name(c, several) for c in own])] for action, own in urgent.items()
    ]
    labels = [
        [
            label,
            str(own["cases"]),
            figure(own["mean_gap"], "+"),
            figure(own["worst_gap"], "+"),
            own["worst_case"],
        ]
        for label, own in metric["labels"].items()
        if list(metric["labels"]) != ["none"]
    ]
    ranks = [
        [name, str(own["policies"]), figure(own["mmrv"]), figure(own["pearson"])]
        for name, own in metric.get("ranking", {}).items()
    ]
    fleet = [
        [name, str(own["trials"]), figure(own["mean_gap"], "+"), _of_unit(own)]
        for name, own in units.items()
        if len(units) > 1 or _of_unit(own)
    ]
    trials = [[case_name(own, several), str(own["trials"])] for own in metric["next_trials"]]
    found = [
        Section("Next actions", [["action", "for"], *actions]),
        Section("By label", [["label", "cases", "mean gap", "worst gap", "worst case"], *labels]),
        Section("Ranking of policies", [["case", "policies", "MMRV", "Pearson"], *ranks]),
        Section("Units", [["unit", "trials", "mean gap", ""], *fleet]),
        Section("Run next on hardware", [["case", "trials"], *trials]),
    ]
    return [Section(title, rows[: most + 1]) for title, rows in found if rows[1:]]


def _of_unit(unit: dict[str, Any]) -> str:
    remarks = ["differs from its siblings"] * bool(unit["differs"])
    if (drift := unit["drift"]) and drift["drifts"]:
        days = drift["days"]
        span = f"{days:.1f} days" if days > 2 else f"{24 * 60 * days:.3g} min"
        remarks.append(f"drifts by {drift['per_day'] * days:+.2g} in {span}")
    return "; ".join(remarks)


def warnings(report: Report, metric: str) -> list[str]:
    """Those of one metric, or with no name, those of the whole report."""
    lines = []
    for own in report["warnings"]:
        orphaned = own["metric"] not in report["metrics"]
        if metric == ("" if orphaned else own["metric"]):
            named = _listed(own["cases"])
            about = f" ({own['metric']})" if orphaned and own["metric"] else ""
            lines.append(f"{own['kind']}{about}: {own['message']}{': ' * bool(named)}{named}")
    return lines
