"""One self-contained HTML page. It has no script, and loads nothing."""

import math
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple
from xml.etree.ElementTree import Element, tostring

import numpy as np

from gap_monitor.monitor.summary import RunSummary
from gap_monitor.tools.report import plots, wording
from gap_monitor.tools.report.build import Report
from gap_monitor.tools.report.cases import grouped
from gap_monitor.tools.report.markup import Child, tag
from gap_monitor.tools.report.sensors import sensor_figures
from gap_monitor.utils.files import write_whole
from gap_monitor.utils.jit import Floats
from gap_monitor.utils.json_types import JsonObject
from gap_monitor.version import __version__

MOST_ROWS, MOST_RUNS, MOST_SHOWN, SMOOTHED = 200, 12, 4, 25
_POLICY = "default-src 'none'; style-src 'unsafe-inline'"
_STYLE = """
:root { color-scheme: light dark; --ink: #1d2430; --faint: #667085; --line: #e3e6ec;
  --paper: #fff; --blue: #2f6fd0; --red: #cf3b25 }
@media (prefers-color-scheme: dark) { :root { --ink: #e6e9ef; --faint: #98a2b3; --line: #303744;
  --paper: #161a21; --blue: #6ea8fe; --red: #ff7b63 } }
body { font: 14px/1.45 system-ui, sans-serif; color: var(--ink); background: var(--paper);
  max-width: 1040px; margin: 24px auto; padding: 0 16px; overflow-wrap: anywhere }
h1 { font-size: 24px; margin: 0 } h2 { font-size: 18px; margin: 24px 0 6px }
h3 { font-size: 14px; margin: 16px 0 4px } a { color: var(--blue) }
summary { font-size: 18px; font-weight: bold; cursor: pointer; margin: 14px 0 6px }
table { border-collapse: collapse; font-variant-numeric: tabular-nums; display: block;
  overflow-x: auto; overflow-wrap: break-word }
th, td { text-align: left; padding: 3px 18px 3px 0; border-bottom: 1px solid var(--line) }
th, .faint { color: var(--faint); font-weight: normal } tr.priority { color: var(--red) }
.warning { border-left: 3px solid #e0a100; padding: 2px 10px; margin: 8px 0 }
svg { max-width: 100%; margin-top: 8px; font-size: 11px } text { fill: var(--faint) }
.grid { stroke: var(--line) } .zero { stroke: var(--faint); stroke-dasharray: 4 3 }
.reach { stroke: var(--ink) } .alert { fill: var(--red); opacity: .14 }
.plain, .key-sim { fill: var(--blue) } svg .priority, .cause { fill: var(--red) }
circle { opacity: .8 } .key-real { fill: var(--ink) } path { fill: none; stroke-width: 1.4 }
.real { stroke: var(--ink) } .sim { stroke: var(--blue); stroke-dasharray: 5 2 }
"""


class Run(NamedTuple):
    """A replayed log: its JSON, and time, observed and predicted by channel."""

    summary: RunSummary
    traces: dict[str, Floats]


def write_page(
    path: Path, report: Report, records: Sequence[JsonObject], runs: Sequence[Run] = ()
) -> None:
    rule = f"A gap is real minus sim. A case has priority beyond {report['alpha']:g} sigma."
    write_document(
        path,
        "Sim-to-real gap",
        tag("p", rule, class_="faint"),
        (part for run in runs[:MOST_RUNS] for part in _run(run)),
        tag("p", f"And {len(runs) - MOST_RUNS} more logs.") if runs[MOST_RUNS:] else None,
        tag("h2", "Episodes") if runs else None,
        warning_lines(wording.warnings(report, "") + report["notes"]),
        _metrics(report, records) if report["metrics"] else tag("p", "No episode has both sides."),
        _sources(records),
    )


def write_document(path: Path, title: str, *parts: Child | Iterable[Child]) -> None:
    head = tag(
        "head",
        tag("meta", charset="utf-8"),
        tag("meta", http_equiv="Content-Security-Policy", content=_POLICY),
        tag("meta", name="viewport", content="width=device-width"),
        tag("title", title),
        tag("style", _STYLE),
    )
    body = tag("body", tag("h1", title), *parts)
    text = tostring(tag("html", head, body, lang="en"), encoding="unicode", method="html")
    write_whole(path, f"<!DOCTYPE html>\n{text}\n")


def html_table(rows: wording.Rows, links: Sequence[str] = ()) -> Element:
    table = tag("table", tag("tr", (tag("th", cell) for cell in [*rows[0], *[""] * bool(links)])))
    for i, row in enumerate(rows[1:]):
        cells = [tag("td", cell) for cell in row] + [
            tag("td", _link(uri)) for uri in links[i : i + 1]
        ]
        table.append(tag("tr", cells, class_="priority" * (row[-1] == "priority")))
    return table


def _link(uri: str) -> Element | str:
    followable = uri.startswith(("file:///", "https://", "http://"))
    return tag("a", "replay", href=uri) if followable else uri


def warning_lines(lines: Sequence[str]) -> Iterator[Element]:
    return (tag("p", line, class_="warning") for line in lines)


def _metrics(report: Report, records: Sequence[JsonObject]) -> Iterator[Element]:
    yield html_table(wording.overview(report))
    first = wording.lead(report)
    for name in dict.fromkeys([first, *report["metrics"]]):
        own = report["metrics"][name]
        links = [case["replay_uri"] for case in own["cases"][:MOST_ROWS]]
        yield tag(
            "details",
            tag("summary", name),
            warning_lines(wording.warnings(report, name)),
            plots.real_against_sim(own),
            plots.gap_bars(own, report["alpha"] * own["std_gap"]),
            _episodes(name, records),
            html_table(wording.case_rows(own, MOST_ROWS), links),
            (
                part
                for title, rows in wording.sections(own, MOST_ROWS)
                for part in (tag("h3", title), html_table(rows))
            ),
            **({"open": ""} if name == first else {}),
        )


def _episodes(metric: str, records: Sequence[JsonObject]) -> Iterator[Element]:
    """The last runs, with each episode's values as steps."""
    having = (own for own in records if own["metrics"].get(metric, {}).get("real") is not None)
    runs = [own for own in grouped(having, lambda own: own.get("run_id")).values() if own[1:]]
    for run in runs[-MOST_SHOWN:]:
        times, sides, alerts = [], {"real": list[float](), "sim": list[float]()}, {}
        for record in run[-plots.MOST_POINTS :]:
            times += [record["start"], record["end"], record["end"]]
            for side, values in sides.items():
                value = record["metrics"][metric][side]
                values += [math.nan if value is None else value] * 2 + [math.nan]
            for start, cause in zip(record["alert_starts"], record["alert_causes"], strict=False):
                alerts[start] = plots.Mark(start, record["end"], cause)
        title = f"{metric} of each episode: {run[0]['robot_id']}"
        yield plots.time_line(title, times, sides["real"], sides["sim"], sorted(alerts.values()))


def _run(run: Run) -> Iterator[Element]:
    result = run.summary.to_json()
    alerts = result["alerts"]
    yield tag("h2", Path(result.get("log", "")).name or "The run")
    rows = [
        [f"{a['start']:.2f}\xa0s", a["kind"], " or ".join([a["cause"], *a["rivals"]]), a["message"]]
        for a in alerts[:MOST_ROWS]
    ]
    yield html_table([["alert", "kind", "cause", ""], *rows]) if rows else tag("p", "No alerts.")
    for topic, own in result.get("perception", {}).items():
        title, rows = sensor_figures(topic, own)
        yield tag("details", tag("summary", title), html_table(rows))
    marks = [
        plots.Mark(a["start"], math.inf if a["end"] is None else a["end"], a["cause"])
        for a in alerts
    ]
    places, channels = {alert["where"] for alert in alerts}, result["channels"]

    def interest(name: str) -> tuple[bool, float]:
        """Parts with an alert come first, and then errors that are more than noise."""
        errors = np.nan_to_num(run.traces[name][1] - run.traces[name][2])
        lasting = np.linalg.norm(np.convolve(errors, np.ones(SMOOTHED) / SMOOTHED))
        return name.rpartition("/")[0] not in places, -float(
            lasting / (np.linalg.norm(errors) or 1)
        )

    drawn = []
    for name in sorted(run.traces, key=interest):
        own, (times, real, sim) = channels[name], run.traces[name]
        title = (
            f"{name} in {own['unit']}, predicted {1e3 * result['horizon']:.0f} ms ahead: error "
            f'{own["rms"]:.2g} rms, against {own["hold_rms"]:.2g} for "nothing changes"'
        )
        drawn.append(plots.time_line(title, times, real, sim, marks))
    yield from drawn[:MOST_SHOWN]
    if rest := drawn[MOST_SHOWN:]:
        yield tag("details", tag("summary", f"{len(rest)} more channels"), rest)


def _sources(records: Sequence[JsonObject]) -> Iterator[Element]:
    """What the records were computed from."""
    names, hashes = (
        ("robot_id", "policy_id", "simulator"),
        ("model", "calibration", "policy", "metric", "panel"),
    )
    rows = grouped(
        records, lambda own: (*(own[n] for n in names), *(own[f"{h}_hash"][:8] for h in hashes))
    )
    if rows:
        header = ["unit", "policy", "simulator", *(f"{name} hash" for name in hashes), "episodes"]
        yield tag("h2", "Sources")
        yield html_table(
            [header, *([*key, str(len(own))] for key, own in rows.items())][:MOST_ROWS]
        )
    yield tag("p", f"gap_monitor {__version__}", class_="faint")
