"""The runs' scores, as Markdown."""

from collections import Counter, defaultdict

import numpy as np

from benchmarks.common import markdown_table
from benchmarks.faults import scoring
from benchmarks.faults.detectors import DETECTOR_NAMES
from benchmarks.faults.scoring import Verdict

#: Those that get a column. The share that was missed follows from "Detected".
TABULATED_VERDICTS = (Verdict.RIGHT, Verdict.LISTED, Verdict.UNKNOWN, Verdict.WRONG)
DETECTION_HEADER = (
    "",
    "Runs",
    "Detected",
    "Median delay",
    *(verdict.value.title() for verdict in TABULATED_VERDICTS),
    "Size off",
    "Alerts",
)


def describe_alert(alert):
    causes = " or ".join([alert.cause, *alert.rivals])
    return (
        f"{causes} {alert.where} {alert.estimate or 0:.3g} "
        f"({alert.kind.value}, {alert.start:.1f} s, {alert.explained or 0:.2f})"
    )


def describe_run(result):
    plan = result.plan
    if plan.faults:
        planted = ", ".join(
            f"{fault.cause} {fault.where} {fault.size:.3g}" for fault in plan.faults
        )
        outcome = f"{scoring.verdict(result).value} {scoring.monitor_delay(result):.2f}"
    else:
        planted = "healthy"
        outcome = f"{plan.seconds:g} s"
    alerts = "; ".join(map(describe_alert, result.alerts))
    return f"{plan.unit.robot} {planted}: {outcome}; {alerts}"


def tables(results):
    return "\n\n".join(
        [detection_table(results), false_alert_table(results), confusion_table(results)]
    )


def with_fault_count(results, count):
    return [result for result in results if len(result.plan.faults) == count]


def single_faults(results, size_factor=1):
    singles = with_fault_count(results, 1)
    return [result for result in singles if result.plan.size_factor == size_factor]


def by_robot(results):
    groups = defaultdict(list)
    for result in results:
        groups[result.plan.unit.robot].append(result)
    return groups


def detection_table(results):
    at_stated_size = single_faults(results)
    groups = {"All, at the stated size": at_stated_size, **by_robot(at_stated_size)}
    for factor in sorted({result.plan.size_factor for result in results} - {1}):
        groups[f"At {factor:g} times the size"] = single_faults(results, factor)
    groups["Pairs"] = with_fault_count(results, 2)
    rows = [monitor_row(title, group) for title, group in groups.items() if group]

    healthy = with_fault_count(results, 0)
    if at_stated_size and healthy:
        rows += [detector_row(detector, at_stated_size, healthy) for detector in DETECTOR_NAMES]
    return markdown_table(DETECTION_HEADER, rows)


def monitor_row(title, results):
    delays = [scoring.monitor_delay(result) for result in results]
    verdicts = [scoring.verdict(result) for result in results]
    size_errors = [error for error in map(scoring.size_error, results) if error is not None]
    alert_counts = [len(alerts) for alerts in map(scoring.true_alerts, results) if alerts]
    return [
        title,
        len(results),
        f"{np.isfinite(delays).mean():.0%}",
        f"{np.median(delays):.2f} s",
        *(f"{verdicts.count(verdict) / len(results):.0%}" for verdict in TABULATED_VERDICTS),
        f"{np.median(size_errors):.0%}" if size_errors else "-",
        f"{np.mean(alert_counts) if alert_counts else 0:.2f}",
    ]


def detector_row(detector, faulty, healthy):
    """A twinless detector, with a threshold from each unit's healthy runs. It names no causes."""
    delays = []
    for result in faulty:
        same_unit = [run for run in healthy if run.plan.unit == result.plan.unit]
        threshold = scoring.detector_threshold(detector, same_unit)
        delays.append(scoring.detector_delay(detector, threshold, result))
    detected = [delay for delay in delays if np.isfinite(delay)]
    cells = [
        detector,
        len(delays),
        f"{len(detected) / len(delays):.0%}",
        f"{np.median(detected) if detected else np.nan:.2f} s of those",
    ]
    return cells + ["-"] * (len(DETECTION_HEADER) - len(cells))


def false_alert_table(results):
    rows = []
    for robot, runs in by_robot(results).items():
        hours = sum(run.plan.onset for run in runs) / 3600
        rows.append([robot, f"{hours:.2f} h", sum(map(scoring.false_alert_count, runs))])
    return markdown_table(["", "Healthy time", "False alerts"], rows)


def confusion_table(results):
    diagnoses_by_cause = defaultdict(Counter)
    for result in single_faults(results):
        diagnoses_by_cause[result.plan.faults[0].cause][scoring.first_diagnosis(result)] += 1
    rows = []
    for cause, diagnoses in sorted(diagnoses_by_cause.items()):
        others = [f"{name} {count}" for name, count in diagnoses.most_common() if name != cause]
        rows.append([cause, diagnoses[cause], ", ".join(others)])
    return markdown_table(["Planted", "Named first", "Otherwise"], rows)
