"""Scoring the runs, as Markdown."""

from collections import Counter

import numpy as np
from baselines import NAMES

from gap_monitor.demo.forklift import MAX_LOAD

#: Causes that physics can hardly tell apart. Naming both counts as right for either.
ALIKE = [
    {"gains", "actuator_strength"},
    {"payload", "actuator_strength"},
    {"command_delay", "actuator_lag", "sensor_delay"},
    {"sensor_bias", "external_force"},
]
UNSIZED = ("sensor_frozen", "sensor_stale", "joint_order", "second_commander", "observation")


def after_onset(result):
    return [alert for alert in result.alerts if alert["start"] >= result.plan.faults[0].start]


def verdict(result):
    """One of missed, unknown, right, listed (among rivals that it could be told from) and wrong."""
    alerts, planted = after_onset(result), {fault.cause for fault in result.plan.faults}
    named = [{a["cause"], *a["rivals"]} for a in alerts if a["cause"] != "unknown"]
    if not named:
        return "unknown" if alerts else "missed"
    if any(not own & planted for own in named):
        return "wrong"
    firsts = {alert["cause"] for alert in alerts}
    right = all(
        c in firsts or any(c in own and any(own <= a for a in ALIKE) for own in named)
        for c in planted
    )
    return "right" if right else "listed"


def size_error(result):
    fault = result.plan.faults[0]
    alert = next((a for a in after_onset(result) if a["cause"] == fault.cause), None)
    if not alert or fault.cause in UNSIZED or alert["estimate"] is None:
        return np.nan
    size = fault.size - MAX_LOAD * (fault.where == "forks")
    return abs(abs(alert["estimate"]) / size - 1)


def delay(result):
    return (
        min((a["start"] for a in after_onset(result)), default=np.inf) - result.plan.faults[0].start
    )


def line(result):
    said = [
        f"{' or '.join([a['cause'], *a['rivals']])} {a['where']} {a['estimate'] or 0:.3g} "
        f"({a['kind']}, {a['start']:.1f} s, {a['explained'] or 0:.2f})"
        for a in result.alerts
    ]
    planted = (
        ", ".join(f"{f.cause} {f.where} {f.size:.3g}" for f in result.plan.faults) or "healthy"
    )
    outcome = (
        f"{verdict(result)} {delay(result):.2f}"
        if result.plan.faults
        else f"{result.plan.seconds:g} s"
    )
    return f"{result.plan.robot} {planted}: {outcome}; {'; '.join(said)}"


def _share(flags):
    return f"{np.mean(flags):.0%}" if len(flags) else "-"


def _table(header, rows):
    return "\n".join(
        "| " + " | ".join(map(str, row)) + " |" for row in [header, ["---"] * len(header), *rows]
    )


def _row(name, results):
    verdicts, delays = [verdict(own) for own in results], [delay(own) for own in results]
    sizes = [error for error in map(size_error, results) if not np.isnan(error)]
    shares = [
        _share([own == kind for own in verdicts])
        for kind in ("right", "listed", "unknown", "wrong")
    ]
    alerts = np.mean([len(after_onset(own)) for own in results if after_onset(own)] or [0])
    size = f"{np.median(sizes):.0%}" if sizes else "-"
    return [
        name,
        len(results),
        _share(np.isfinite(delays)),
        f"{np.median(delays):.2f} s",
        *shares,
        size,
        f"{alerts:.2f}",
    ]


def _baseline_rows(singles, healthy):
    """Each gets the lowest threshold that is as quiet as the monitor on the healthy runs."""
    for column, name in enumerate(NAMES, 1):
        delays = []
        for result in singles:
            own = [run for run in healthy if run.plan[:2] == result.plan[:2]]
            peaks = [
                block.max()
                for run in own
                for block in np.array_split(run.scores[:, column], len(run.scores) // 250 + 1)
            ]
            threshold = sorted(peaks)[::-1][
                min(len(peaks) - 1, sum(len(run.alerts) for run in own))
            ]
            times, start = (
                result.scores[result.scores[:, column] > threshold, 0],
                result.plan.faults[0].start,
            )
            delays.append(times[times >= start].min(initial=np.inf) - start)
        found = [own for own in delays if np.isfinite(own)]
        yield [
            name,
            len(delays),
            _share(np.isfinite(delays)),
            f"{np.median(found):.2f} s of those",
            *"------",
        ]


def tables(results):
    healthy = [own for own in results if not own.plan.faults]
    singles = [own for own in results if len(own.plan.faults) == 1]
    stated = [own for own in singles if own.plan.factor == 1]
    robots = list(dict.fromkeys(own.plan.robot for own in results))
    groups = {"All, at the stated size": stated}
    groups |= {robot: [own for own in stated if own.plan.robot == robot] for robot in robots}
    for factor in sorted({own.plan.factor for own in singles} - {1}):
        groups[f"At {factor:g} times the size"] = [
            own for own in singles if own.plan.factor == factor
        ]
    groups["Pairs"] = [own for own in results if len(own.plan.faults) == 2]
    rows = [_row(name, own) for name, own in groups.items() if own]
    rows += _baseline_rows(stated, healthy) if stated and healthy else []
    header = [
        "",
        "Runs",
        "Detected",
        "Median delay",
        "Right",
        "Listed",
        "Unknown",
        "Wrong",
        "Size off",
        "Alerts",
    ]

    quiet = []
    for robot in robots:
        own = [result for result in results if result.plan.robot == robot]
        hours = sum(r.plan.faults[0].start if r.plan.faults else r.plan.seconds for r in own) / 3600
        false = [a for r in own for a in r.alerts if not r.plan.faults or a not in after_onset(r)]
        quiet.append([robot, f"{hours:.2f} h", len(false)])

    confusion = {}
    for result in stated:
        said = [alert["cause"] for alert in after_onset(result)]
        first = next(
            (cause for cause in said if cause != "unknown"), "unknown" if said else "missed"
        )
        confusion.setdefault(result.plan.faults[0].cause, Counter())[first] += 1
    confused = [
        [cause, own.pop(cause, 0), ", ".join(f"{name} {n}" for name, n in own.most_common())]
        for cause, own in sorted(confusion.items())
    ]
    parts = (
        (header, rows),
        (["", "Healthy time", "False alerts"], quiet),
        (["Planted", "Named first", "Otherwise"], confused),
    )
    return "\n\n".join(_table(*part) for part in parts)
