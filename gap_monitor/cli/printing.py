"""Results and progress for people. Only results go to standard output."""

from __future__ import annotations

import json
import sys
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING

from tqdm import tqdm

from gap_monitor.utils.errors import printable
from gap_monitor.utils.json_types import JsonObject

if TYPE_CHECKING:
    from gap_monitor.alerts.alert import Alert
    from gap_monitor.checks.base import Untestable
    from gap_monitor.episodes.record import PairedMetric, Record
    from gap_monitor.monitor.channels import ChannelErrors
    from gap_monitor.monitor.summary import LogDetails, RunSummary
    from gap_monitor.monitor.timeline import Timeline

#: Metrics that the table of episodes shows, so that it fits a terminal.
MAX_METRICS = 4


def say(text: str) -> None:
    """Write a line to standard error, above any progress bar."""
    tqdm.write(printable(text), file=sys.stderr)


def print_json(result: JsonObject) -> None:
    print(json.dumps(result, indent=1, allow_nan=False))


def alert_line(alert: Alert) -> str:
    span = f"{alert.start:.2f} s" + ("" if alert.end is None else f" to {alert.end:.2f} s")
    cause = " or ".join([alert.cause, *alert.rivals])
    about = f"{alert.kind}, {cause}{', acknowledged' if alert.acknowledged else ''}"
    return f"alert {alert.id} at {span} ({about}): {alert.message}"


def episode_line(record: Record) -> str:
    span = f"{record.start:.1f} to {record.end:.1f} s"
    return f"{record.case_id}, {span}, label {record.failure_label}"


def channel_table(channels: dict[str, ChannelErrors]) -> list[str]:
    rows = [["channel", "unit", "rms", "bias", "hold_rms", ""]]
    for name, channel in channels.items():
        figures = map(_figure, (channel.rms, channel.bias, channel.hold_rms))
        rows.append([name, channel.unit, *figures, channel.remark])
    return table(rows)


def episode_table(records: Sequence[Record]) -> list[str]:
    """A table of episodes, with the first ``MAX_METRICS`` metrics that are not always zero.

    ``success`` is not left out for being zero.
    """
    metrics = (pair for record in records for pair in record.metrics.items())
    names = [name for name, metric in metrics if metric.real or metric.sim or name == "success"]
    names = list(dict.fromkeys(names))[:MAX_METRICS]
    rows = [["case", "time", "label", *names]]
    for record in records:
        cells = [_paired(record.metrics.get(name)) for name in names]
        span = f"{record.start:.0f}-{record.end:.0f} s"
        rows.append([record.case_id, span, record.failure_label, *cells])
    return table(rows)


def print_summary(summary: RunSummary) -> None:
    horizon = f"{1e3 * summary.horizon:.0f} ms"
    title = f"Gap per channel: observed minus predicted {horizon} ahead, over {summary.ticks} ticks"
    lines = (
        [title, *channel_table(summary.channels)]
        if summary.channels
        else [f"{summary.ticks} ticks"]
    )
    if summary.log:
        lines += _detail_lines(summary.log)
    lines += ["", "Alerts" if summary.alerts else "No alerts"]
    lines += [f"  {alert_line(alert)}" for alert in summary.alerts]
    lines += _untested_lines(summary.not_testable)
    lines += _state_lines(summary.timeline)
    if summary.episodes:
        title = "Episodes: the robot's value, and its gap (real minus sim)"
        lines += ["", title, *episode_table(summary.episodes)]
    print(printable("\n".join(lines)))


def _detail_lines(log: LogDetails) -> list[str]:
    from gap_monitor.tools.report.sensors import sensor_figures

    lines = []
    if (policy := log.policy) and policy.rms is not None and policy.max is not None:
        sizes = f"{_figure(policy.rms)} rms, {_figure(policy.max)} at most"
        lines += ["", f"Sent minus the policy's command, over {policy.steps} steps: {sizes}"]
    if (agents := log.agents) and agents.count:
        errors = (
            f"{agents.error:.2f} m, and by constant velocity {agents.constant_velocity_error:.2f} m"
        )
        lines += ["", f"Mean error of the agents' positions after {agents.horizon:g} s: {errors}"]
    for topic, sensor_summary in log.perception.items():
        title, rows = sensor_figures(topic, sensor_summary)
        lines += ["", title, *table(rows)]
    return lines


def _state_lines(timeline: Timeline) -> list[str]:
    if not (shares := timeline.shares()):
        return []
    states = ", ".join(f"{state} {share:.0%}" for state, share in shares.items())
    blind = [f"  for {seconds:.1f} s, {spot}" for spot, seconds in timeline.blind_spots()]
    return ["", f"Share of the time: {states}", *blind]


def _untested_lines(untested: Iterable[Untestable]) -> list[str]:
    by_need: dict[str, list[str]] = {}
    for entry in untested:
        cause = "changes" if entry.cause == "unknown" else entry.cause
        by_need.setdefault(entry.needs, []).append(cause)
    return [f"  not tested: {', '.join(causes)} (needs {need})" for need, causes in by_need.items()]


def _figure(value: float) -> str:
    return f"{value:.3g}"


def _paired(metric: PairedMetric | None) -> str:
    if metric is None:
        return "-"
    gap = "no sim" if metric.gap is None else f"{metric.gap:+.2g}"
    return f"{metric.real:.3g} ({gap})"


def table(rows: Sequence[Sequence[str]]) -> list[str]:
    """Indented lines with aligned columns. A line break in a cell becomes a space."""
    rows = [[" ".join(cell.splitlines()) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return ["  " + "  ".join(map(str.ljust, row, widths)).rstrip() for row in rows]
