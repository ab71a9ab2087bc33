"""The benchmark's tables, in Markdown."""

from collections import Counter

import numpy as np

from benchmarks.common import markdown_table
from benchmarks.verdicts import curve
from benchmarks.verdicts.scoring import (
    Verdict,
    alerts_on_robot,
    false_alerts,
    healthy_seconds,
    judge,
)

HEADER = (
    *("Robot", "Faults", "Detected", "Median delay", "Named", "Place or size off", "`unknown`"),
    *("Wrong", "Healthy minutes", "False alerts", "`limited`"),
)


def fault_cells(outcomes):
    judged = [judge(outcome, truth) for outcome in outcomes for truth in outcome.run.truths]
    verdicts = Counter(result.verdict for result in judged)
    delays = [result.delay for result in judged if result.verdict is not Verdict.MISSED]
    return [
        len(judged),
        len(delays),
        f"{np.median(delays):.2f} s" if delays else "",
        *(verdicts[v] for v in (Verdict.NAMED, Verdict.INEXACT, Verdict.UNKNOWN, Verdict.WRONG)),
    ]


def healthy_cells(outcomes):
    """A log with a planted fault repeats a healthy one until then, so it is left out."""
    originals = [outcome for outcome in outcomes if not getattr(outcome.run.source, "edit", None)]
    healthy = [outcome for outcome in originals if not outcome.run.truths]
    watched = sum(outcome.is_watched.sum() for outcome in healthy)
    limited = sum(outcome.is_limited.sum() for outcome in healthy)
    return [
        f"{sum(map(healthy_seconds, originals)) / 60:.1f}",
        sum(len(false_alerts(outcome)) for outcome in originals),
        f"{limited / watched:.0%}" if watched else "",
    ]


def verdict_table(groups):
    """``groups`` has the outcomes by title. Each gets a row, and so does each of its robots."""
    rows = []
    for title, outcomes in groups.items():
        rows.append([f"**{title}**", *fault_cells(outcomes), *healthy_cells(outcomes)])
        for robot in dict.fromkeys(outcome.trial.robot for outcome in outcomes):
            of_robot = [outcome for outcome in outcomes if outcome.trial.robot == robot]
            rows.append([f"`{robot}`", *fault_cells(of_robot), *healthy_cells(of_robot)])
    return markdown_table(HEADER, rows)


def curve_table(groups):
    rows = []
    for title, outcomes in groups.items():
        shares, rates = zip(*(curve.point(outcomes, f) for f in curve.FACTORS), strict=True)
        rows.append([f"{title}: detected", *(f"{share:.0%}" for share in shares)])
        rows.append([f"{title}: false alerts an hour", *(f"{rate:.3g}" for rate in rates)])
    return markdown_table(["Factor on the thresholds", *curve.FACTORS], rows)


def left_out_table(groups):
    """Whether the thresholds hang on any one robot."""
    factors = curve.factors_leaving_one_out([o for outcomes in groups.values() for o in outcomes])
    return markdown_table(["Robot left out", *factors], [["Best factor", *factors.values()]])


def describe(outcome):
    """A line for one run: its verdicts, and the last version of each alert."""
    verdicts = Counter(f"{t.cause} {judge(outcome, t).verdict}" for t in outcome.run.truths)
    alerts = {alert.id: alert for alert in alerts_on_robot(outcome)}.values()
    said = ", ".join(f"{a.cause} {a.where} {a.estimate or 0:.3g} at {a.start:.1f}" for a in alerts)
    judged = ", ".join(f"{count} {verdict}" for verdict, count in verdicts.items()) or "healthy"
    return f"{outcome.trial.robot}, {outcome.run.source.name}: {judged} [{said}]"
