"""The opening of a report: what changed, when, and whether it is getting worse."""

import math

import pytest

from gap_monitor.alerts.alert import Kind, Level
from gap_monitor.recording.store import Store
from gap_monitor.tools.report.changes import Trend, changes_of_alerts
from gap_monitor.tools.report.links import replay_link
from rigs.alerts import RUN_START, event_at, weak_motor
from rigs.records import line

UNKNOWN = weak_motor(cause="unknown", estimate=3.0, low=None, high=None, unit="N m")


@pytest.mark.parametrize(
    ("later", "seconds", "trend"),
    [
        (weak_motor(0.4), 60, Trend.WORSE),
        (weak_motor(0.4), 7, Trend.LASTING),  # Only a better estimate.
        (weak_motor(0.68), 60, Trend.LASTING),
        (weak_motor(0.9), 60, Trend.BETTER),
        (weak_motor(0.7, end=60.0), 60, Trend.ENDED),
    ],
)
def test_the_trend_of_one_alert(later, seconds, trend):
    events = [event_at(4, UNKNOWN), event_at(5, weak_motor(0.7)), event_at(seconds, later)]
    (change,) = changes_of_alerts(events)
    assert (change.title, change.where, change.trend) == ("Weak motor", "knee", trend)
    assert change.since == "2024-03-01 12:00:04 UTC, 4.0 s into the run"
    assert ("from 70%" in change.size) == (trend in (Trend.WORSE, Trend.BETTER))


def test_less_grip_is_worse():
    events = [
        event_at(t, weak_motor(mu, cause="surface_friction")) for t, mu in ((4, 0.5), (60, 0.2))
    ]
    assert changes_of_alerts(events)[0].trend is Trend.WORSE


def test_one_fault_is_followed_over_runs_and_a_restart_does_not_count():
    restarted = [event_at(100 * run, weak_motor(), f"run {run}") for run in range(3)]
    (change,) = changes_of_alerts(restarted)
    assert "times" not in change.since
    recurring = [event_at(100 * i, weak_motor(id=i, end=9.0)) for i in range(3)]
    (change,) = changes_of_alerts(recurring)
    assert change.trend is Trend.RECURRING
    assert change.since.endswith("3 times in all")


def test_what_is_open_on_the_robot_comes_first_and_notes_are_left_out():
    alerts = [
        weak_motor(id=1, cause="disk", kind=Kind.DATA, level=Level.ERROR),
        weak_motor(id=2, cause="payload", end=9.0),
        weak_motor(id=3, cause="terrain", level=Level.INFO),
        weak_motor(id=4),
        weak_motor(id=5, cause="fall", level=Level.ERROR),
    ]
    titles = [change.title for change in changes_of_alerts(event_at(4, a) for a in alerts)]
    assert titles == ["The robot has fallen", "Weak motor", "Unexpected load", "Cannot record"]


def test_the_report_opens_with_the_folders_alerts_or_else_its_records(rig, tool):
    fields = {"alert_starts": [0.5], "alert_causes": ["payload"], "stamp": RUN_START, "end": 1}
    (rig.folder / "records.jsonl").write_text(line("a", 1, 0, **fields))
    first_row = tool("report", rig.folder)[1].splitlines()[1]
    assert "Unexpected load" in first_row
    assert "2024-03-01 12:00:00" in first_row
    Store(rig.folder, math.inf).append_alerts([event_at(4, weak_motor())])
    assert "Weak motor" in tool("report", rig.folder)[1].splitlines()[1]


def test_a_replay_beside_the_page_has_a_relative_link_and_a_command(tmp_path):
    replay = tmp_path / "replays/it's #1.mcap"
    link = replay_link(replay.as_uri(), tmp_path / "page.html")
    assert link.href == "./replays/it%27s%20%231.mcap"
    assert link.command.endswith("""it'"'"'s #1.mcap'""")
    assert replay_link(replay.as_uri(), tmp_path / "other/page.html").href == replay.as_uri()
    assert replay_link("javascript:x", tmp_path / "page.html").href == ""
