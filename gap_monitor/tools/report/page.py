"""The page of ``report --html`` and ``replay --out``: what ``templates/report.html`` shows.

Importing this loads matplotlib, so do it only to write a page.
"""

import math
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
from markupsafe import Markup

from gap_monitor.recording.records_file import current_uri
from gap_monitor.tools.report import wording
from gap_monitor.tools.report.build import build_report
from gap_monitor.tools.report.changes import Change, changes_of_alerts, drift_sentences
from gap_monitor.tools.report.evidence import Evidence
from gap_monitor.tools.report.history import History
from gap_monitor.tools.report.links import replay_link
from gap_monitor.tools.report.parameter_plots import parameter_plots
from gap_monitor.tools.report.plots import AlertSpan, Plotter, TimeLine, open_plotter
from gap_monitor.tools.report.records import ReportedEpisode
from gap_monitor.tools.report.results import CaseResult, GapDirection, Report
from gap_monitor.tools.report.sensors import sensor_figures
from gap_monitor.tools.report.templating import write_html
from gap_monitor.tools.report.traces import ChannelTrace, TracedRun
from gap_monitor.tools.report.trial_batch import Source
from gap_monitor.tools.report.trials import SHORT_HASH
from gap_monitor.tools.report.wording import Rows, TitledTable

#: The most rows in one table. This limit and the next two bound the size of a page.
MAX_ROWS = 200
#: The most changes that the page opens with.
MAX_CHANGES = 20
#: The most logs whose alerts and channels are shown.
MAX_RUNS = 12
#: For each metric, the episodes of only the last this many runs are plotted.
MAX_EPISODE_PLOTS = 4
#: A log's channels that are shown before the rest are folded away.
UNFOLDED_CHANNELS = 4
#: The window, in points, of the moving average that tells a channel's lasting errors from noise.
SMOOTHING_POINTS = 25


@dataclass(frozen=True, kw_only=True)
class _RunSection:
    name: str
    alert_rows: Rows
    sensors: list[TitledTable]
    channels: list[TimeLine]
    folded_channels: list[TimeLine]


@dataclass(frozen=True, kw_only=True)
class _MetricSection:
    name: str
    warnings: list[str]
    real_against_sim: Markup
    largest_gaps: Markup
    episodes: list[TimeLine]
    case_rows: Rows
    cases: list[CaseResult]  # The cases that ``case_rows`` shows.
    details: list[TitledTable]


def write_replay_page(path: Path, runs: Sequence[TracedRun]) -> None:
    """Write a page with what changed, each log's alerts and channels, and the episodes' report."""
    evidence = Evidence.from_records(record for run in runs for record in run.summary.episodes)
    changes = changes_of_alerts(event for run in runs for event in run.events)
    changes = [each._replace(replay_uri=current_uri(each.replay_uri)) for each in changes]
    write_report_page(path, build_report(evidence), evidence.history, changes, runs)


def write_report_page(
    path: Path,
    report: Report,
    history: History,
    changes: Sequence[Change],
    runs: Sequence[TracedRun] = (),
    comparison: Sequence[TitledTable] = (),
) -> None:
    metric_names = list(report.metrics)
    if metric_names:
        metric_names = list(dict.fromkeys([wording.leading_metric(report), *metric_names]))
    with open_plotter() as plotter:
        run_sections = [_run_section(plotter, run) for run in runs[:MAX_RUNS]]
        metric_sections = [_metric_section(plotter, report, name, history) for name in metric_names]
        parameters = list(parameter_plots(plotter, history, report.wear))
    write_html(
        path,
        "report.html",
        alpha=report.alpha,
        changes=changes[:MAX_CHANGES],
        omitted_changes=len(changes[MAX_CHANGES:]),
        drifts=[*map(wording.wear_sentence, report.wear), *drift_sentences(report)][:MAX_CHANGES],
        comparison=comparison,
        parameters=parameters,
        unfolded_parameters=len({part.name for part in report.wear}),
        mark_rows=_mark_rows(history),
        largest_gap=_largest_gap(report),
        knows_alerts=bool(runs or history.sources),
        replay_link=partial(replay_link, page=path),
        runs=run_sections,
        omitted_runs=len(runs) - len(run_sections),
        warnings=wording.general_warnings(report) + report.notes,
        overview_rows=wording.overview_rows(report),
        metrics=metric_sections,
        source_rows=_source_rows(history),
    )


def _largest_gap(report: Report) -> str:
    """A sentence on the worst case of the leading metric. Empty if there is no gap."""
    if not report.metrics:
        return ""
    name = wording.leading_metric(report)
    metric = report.metrics[name]
    case = metric.cases[0]
    if metric.direction is GapDirection.NONE:
        return ""
    case_name = wording.case_name(case, metric.has_several_policies)
    values = f"{case.real:.3g} on the robot, against {case.sim:.3g} in simulation"
    return f"The largest gap in {name} is in {case_name}: {values}."


def _run_section(plotter: Plotter, run: TracedRun) -> _RunSection:
    log = run.summary.log
    alert_rows = [["alert", "kind", "cause", ""]]
    for alert in run.summary.alerts[:MAX_ROWS]:
        causes = " or ".join([alert.cause, *alert.rivals])
        alert_rows.append([f"{alert.start:.2f}\xa0s", alert.kind.value, causes, alert.message])
    sensors = log.perception if log else {}
    channels = list(_channel_plots(plotter, run))
    return _RunSection(
        name=Path(log.path).name if log else "",
        alert_rows=alert_rows,
        sensors=[sensor_figures(topic, summary) for topic, summary in sensors.items()],
        channels=channels[:UNFOLDED_CHANNELS],
        folded_channels=channels[UNFOLDED_CHANNELS:],
    )


def _channel_plots(plotter: Plotter, run: TracedRun) -> Iterator[TimeLine]:
    """A plot for each channel. Parts with an alert come first, then the most lasting errors."""
    summary = run.summary
    alerted_parts = {alert.where for alert in summary.alerts}
    spans = [
        AlertSpan(alert.start, math.inf if alert.end is None else alert.end, alert.cause)
        for alert in summary.alerts
    ]

    def rank(name: str) -> tuple[bool, float]:
        part = name.rpartition("/")[0]
        return part not in alerted_parts, -_lasting_share(run.traces[name])

    for name in sorted(run.traces, key=rank):
        errors = summary.channels[name]
        title = (
            f"{name} in {errors.unit}, predicted {1e3 * summary.horizon:.0f} ms ahead: error "
            f'{errors.rms:.2g} rms, against {errors.hold_rms:.2g} for "nothing changes"'
        )
        yield plotter.time_line(title, *run.traces[name], alerts=spans)


def _lasting_share(trace: ChannelTrace) -> float:
    """The share of the error, 0 to 1, that is left after a moving average."""
    errors = np.nan_to_num(trace.observed - trace.predicted)
    smoothed = np.convolve(errors, np.ones(SMOOTHING_POINTS) / SMOOTHING_POINTS)
    return float(np.linalg.norm(smoothed) / (np.linalg.norm(errors) or 1))


def _metric_section(
    plotter: Plotter, report: Report, name: str, history: History
) -> _MetricSection:
    metric = report.metrics[name]
    measured = (
        [one for one in run if name in one.metrics and one.metrics[name].real is not None]
        for run in history.latest_runs
    )
    runs = [run for run in measured if len(run) > 1]
    return _MetricSection(
        name=name,
        warnings=wording.metric_warnings(report, name),
        real_against_sim=plotter.real_against_sim(metric),
        largest_gaps=plotter.largest_gaps(metric, metric.priority_gap),
        episodes=[_episode_plot(plotter, name, run) for run in runs[-MAX_EPISODE_PLOTS:]],
        case_rows=wording.case_rows(metric, MAX_ROWS),
        cases=metric.cases[:MAX_ROWS],
        details=wording.detail_tables(metric, MAX_ROWS),
    )


def _episode_plot(plotter: Plotter, metric_name: str, run: Sequence[ReportedEpisode]) -> TimeLine:
    """Plot each episode's real and sim values as horizontal lines from its start to its end."""
    points = []
    spans = {}  # By the alert's start. A span ends with the last episode that lists its alert.
    for episode in run:
        metric = episode.metrics[metric_name]
        points.append((episode.start, metric.real, metric.sim))
        points.append((episode.end, metric.real, metric.sim))
        points.append((episode.end, None, None))
        for start, cause in zip(episode.alert_starts, episode.alert_causes, strict=False):
            spans[start] = AlertSpan(start, episode.end, cause)
    times, reals, sims = np.array(points, float).T  # None becomes NaN, which breaks a line.
    title = f"{metric_name} of each episode: {run[0].robot_id}"
    return plotter.time_line(title, times, reals, sims, alerts=sorted(spans.values()))


def _mark_rows(history: History) -> Rows:
    marks = sorted(history.marks, key=lambda mark: mark.time, reverse=True)[:MAX_ROWS]
    rows = [[f"{m.time:%Y-%m-%d %H:%M %Z}", m.robot_id, m.kind, m.note] for m in marks]
    return [["when", "unit", "what", "note"], *rows]


def _source_rows(history: History) -> Rows:
    """A table of the unit, policy, simulator and hashes behind the episodes, with counts."""
    hashed = ("model", "calibration", "policy", "metric", "panel")
    rows = [["unit", "policy", "simulator", *(f"{name} hash" for name in hashed), "episodes"]]
    counts = Counter[tuple[str, ...]]()
    for source, count in history.sources.items():
        counts[_source_cells(source)] += count
    rows += [[*cells, str(count)] for cells, count in counts.items()]
    return rows[:MAX_ROWS]


def _source_cells(source: Source) -> tuple[str, ...]:
    hashes = (
        source.model_hash,
        source.calibration_hash,
        source.policy_hash,
        source.metric_hash,
        source.panel_hash,
    )
    short_hashes = (full_hash[:SHORT_HASH] for full_hash in hashes)
    return source.robot_id, source.policy_id, source.simulator, *short_hashes
