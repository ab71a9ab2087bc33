"""What Rerun shows first: the robot, the first alert, and the channels that it is about."""

import re

import numpy as np
import rerun as rr
import rerun.blueprint as rrb

from gap_monitor.alerts.alert import Level
from gap_monitor.signals.time import nanoseconds
from gap_monitor.tools.view.signals import OBSERVED, PREDICTED, LoggedAlert, RunSignals
from gap_monitor.utils.jit import Floats

TIMELINE = "time"
#: s before and after the first alert that are plotted, and played in a loop.
BEFORE, AFTER = 3.0, 5.0
#: The channels that are plotted at first. The others are a click away.
PLOTTED = 3
#: The most parts that get a tab with their channels.
MAX_PARTS = 64


def first_alert(signals: RunSignals) -> LoggedAlert | None:
    """The first that needs attention, or else the first of all, with the cause that it got last."""
    raised = [alert for alert in signals.alerts if not alert.is_cleared]
    if not (first := min(raised, key=lambda alert: alert.level is Level.INFO, default=None)):
        return None
    last = [alert for alert in signals.alerts if alert.id == first.id][-1]
    return last._replace(time=first.time, level=first.level)


def parts_of(alert: LoggedAlert) -> list[str]:
    return re.split(", | and ", alert.where)


def channel_path(channel: str, root: str = "signals") -> str:
    """A user's name stays one part of the path, whatever characters it has."""
    part, _, quantity = channel.rpartition("/")
    return str(rr.new_entity_path([root, part, quantity]))


def blueprint(signals: RunSignals, units: dict[str, str], *, has_figure: bool) -> rrb.Blueprint:
    alert = first_alert(signals)
    span = None
    if alert:
        span = nanoseconds(max(alert.time - BEFORE, 0.0)), nanoseconds(alert.time + AFTER)
    ranked = _ranked_channels(signals, alert)
    worst = [_plot(name, units, span) for name in ranked[:PLOTTED]]
    differences = [_plot(name, units, span, "differences") for name in ranked[:1]]
    parts = list(dict.fromkeys(name.rpartition("/")[0] for name in signals.channels[OBSERVED]))
    tabs = [rrb.Vertical(*differences, *worst, name="In question")] if ranked else []
    for part in parts[:MAX_PARTS]:
        of_part = [name for name in signals.channels[OBSERVED] if name.rpartition("/")[0] == part]
        tabs.append(rrb.Grid(*(_plot(name, units, None) for name in of_part), name=part))
    scene = [rrb.Spatial3DView(origin="scene", name="Robot (grey) and twin (blue)")] * has_figure
    left = rrb.Vertical(
        rrb.TextDocumentView(origin="summary", name="First alert"),
        *scene,
        rrb.TextLogView(origin="alerts", name="Alerts"),
        row_shares=[1, *[4] * has_figure, 1.6],
    )
    time_panel = rrb.TimePanel(state="collapsed", timeline=TIMELINE)
    if span:
        time_panel = rrb.TimePanel(
            state="collapsed",
            timeline=TIMELINE,
            loop_mode=rrb.components.LoopMode.Selection,
            time_selection=rr.encodings.AbsoluteTimeRange(*span),
        )
    return rrb.Blueprint(
        rrb.Horizontal(left, *([rrb.Tabs(*tabs, active_tab=0)] if tabs else [])),
        time_panel,
        rrb.BlueprintPanel(state="collapsed"),
        rrb.SelectionPanel(state="collapsed"),
    )


def _plot(
    channel: str, units: dict[str, str], span: tuple[int, int] | None, root: str = "signals"
) -> rrb.TimeSeriesView:
    name = f"{channel} in {units[channel]}" if channel in units else channel
    axis = None
    if span:
        ends = (rr.TimeRangeBoundary.absolute(nanos=end) for end in span)
        axis = rrb.TimeAxis(view_range=rr.TimeRange(*ends))
    if root != "signals":
        name += ": real minus twin"
    return rrb.TimeSeriesView(origin=channel_path(channel, root), name=name, axis_x=axis)


def _ranked_channels(signals: RunSignals, alert: LoggedAlert | None) -> list[str]:
    """Those of the alert's part first, and among them those whose error has grown most."""
    is_after = signals.times >= (alert.time if alert else 0.0)
    is_near = is_after & (signals.times < (alert.time + AFTER if alert else np.inf))

    def rank(name: str) -> tuple[bool, float]:
        observed = signals.channels[OBSERVED][name]
        errors = np.nan_to_num(observed - signals.channels[PREDICTED][name])
        usual = _rms(errors[~is_after]) or float(np.nanstd(observed))
        is_of_part = bool(alert and name.rpartition("/")[0] in parts_of(alert))
        return is_of_part, _rms(errors[is_near]) / (usual or 1.0)

    return sorted(signals.channels[OBSERVED], key=rank, reverse=True)


def _rms(values: Floats) -> float:
    return float(np.sqrt(np.square(values).mean())) if len(values) else 0.0
