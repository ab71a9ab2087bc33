"""Results and progress for people. Only results go to standard output."""

from __future__ import annotations

import json
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any, TypeVar

from tqdm import tqdm

from gap_monitor.utils.errors import printable

if TYPE_CHECKING:
    from gap_monitor.alerts.alert import Alert
    from gap_monitor.episodes.record import PairedMetric, Record
    from gap_monitor.io.logs.base import Log
    from gap_monitor.monitor.channels import ChannelErrors
    from gap_monitor.monitor.summary import RunSummary

_Item = TypeVar("_Item")
MOST_METRICS = 4


def say(text: str) -> None:
    tqdm.write(printable(text), file=sys.stderr)


def print_json(result: dict[str, Any]) -> None:
    print(json.dumps(result, indent=1, allow_nan=False))


def with_progress(log: Log, items: Iterable[_Item]) -> Iterator[_Item]:
    """Show how much of a log has been read, once that has taken more than a moment."""
    with _bar(printable(log.path.name), 1000) as bar:
        for item in items:
            if (done := int(1000 * log.progress)) > bar.n:
                bar.update(done - bar.n)
            yield item


@contextmanager
def counting(logs: int) -> Iterator[Callable[[], object]]:
    """Likewise for several logs. Gives what to call after each."""
    if logs < 2:
        yield lambda: None
        return
    with _bar(f"{logs} logs", logs) as bar:
        yield bar.update


def _bar(title: str, total: int) -> Any:
    terminal = sys.stderr.isatty()
    return tqdm(
        total=total,
        desc=title,
        bar_format="{desc} {percentage:3.0f}%|{bar}| {remaining} left",
        delay=1 if terminal else 3,
        mininterval=0.2 if terminal else 3,
        leave=False,
    )


def alert_line(alert: Alert) -> str:
    span = f"{alert.start:.2f} s" + ("" if alert.end is None else f" to {alert.end:.2f} s")
    cause = " or ".join([alert.cause, *alert.rivals])
    about = f"{alert.kind}, {cause}{', acknowledged' * alert.acknowledged}"
    return f"alert {alert.id} at {span} ({about}): {alert.message}"


def episode_line(record: Record) -> str:
    span = f"{record.start:.1f} to {record.end:.1f} s"
    return f"{record.case_id}, {span}, label {record.failure_label}"


def channel_table(channels: dict[str, ChannelErrors]) -> list[str]:
    rows = [["channel", "unit", "rms", "bias", "hold_rms", ""]]
    for name, channel in channels.items():
        remark = "" if channel.has_skill else 'no better than "nothing changes"'
        figures = map(_figure, (channel.rms, channel.bias, channel.hold_rms))
        rows.append([name, channel.unit, *figures, remark])
    return table(rows)


def episode_table(records: Sequence[Record]) -> list[str]:
    """With the first few metrics that are not zero throughout."""
    metrics = (pair for record in records for pair in record.metrics.items())
    names = [n for n, own in metrics if own.real or own.sim or n == "success"]
    names = list(dict.fromkeys(names))[:MOST_METRICS]
    rows = [["case", "time", "label", *names]]
    for record in records:
        cells = [_paired(record.metrics.get(name)) for name in names]
        span = f"{record.start:.0f}-{record.end:.0f} s"
        rows.append([record.case_id, span, record.failure_label, *cells])
    return table(rows)


def print_summary(result: RunSummary) -> None:
    from gap_monitor.tools.report.sensors import sensor_figures

    horizon = f"{1e3 * result.horizon:.0f} ms"
    lines = [
        f"Gap per channel: observed minus predicted {horizon} ahead, over {result.ticks} ticks"
    ]
    lines += channel_table(result.channels)
    if result.log and (policy := result.log.policy) and policy["steps"]:
        sizes = f"{_figure(policy['rms'])} rms, {_figure(policy['max'])} at most"
        lines += ["", f"Sent minus the policy's command, over {policy['steps']} steps: {sizes}"]
    for topic, own in result.log.perception.items() if result.log else ():
        title, rows = sensor_figures(topic, own)
        lines += ["", title, *table(rows)]
    lines += ["", "Alerts" if result.alerts else "No alerts"]
    lines += [f"  {alert_line(alert)}" for alert in result.alerts]
    needs: dict[str, list[str]] = {}
    for item in result.not_testable:
        cause = "changes" if item.cause == "unknown" else item.cause
        needs.setdefault(item.needs, []).append(cause)
    lines += [f"  not tested: {', '.join(causes)} (needs {need})" for need, causes in needs.items()]
    if result.episodes:
        title = "Episodes: the robot's value, and its gap (real minus sim)"
        lines += ["", title, *episode_table(result.episodes)]
    print(printable("\n".join(lines)))


def _figure(value: float) -> str:
    return f"{value:.3g}"


def _paired(metric: PairedMetric | None) -> str:
    if metric is None:
        return "-"
    gap = "no sim" if metric.gap is None else f"{metric.gap:+.2g}"
    return f"{metric.real:.3g} ({gap})"


def table(rows: Sequence[Sequence[str]]) -> list[str]:
    rows = [[" ".join(cell.splitlines()) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return ["  " + "  ".join(map(str.ljust, row, widths)).rstrip() for row in rows]
