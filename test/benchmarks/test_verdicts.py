"""The benchmark must score right, and plant what it says, or its figures mean nothing."""

from dataclasses import replace

import numpy as np
import pytest

from benchmarks.verdicts import curve
from benchmarks.verdicts.hardware import HARDWARE
from benchmarks.verdicts.planting import delay_commands, scale_encoder
from benchmarks.verdicts.running import Outcome, learn, watch
from benchmarks.verdicts.scoring import Verdict, false_alerts, healthy_seconds, judge
from benchmarks.verdicts.simulated import second_engine
from benchmarks.verdicts.trials import Recorded, Run, Trial, Truth
from gap_monitor.alerts.alert import Alert, Kind, Level
from gap_monitor.alerts.causes import Label
from rigs.leg import record
from rigs.verdicts import frames_of

PAYLOAD = Truth("payload", 4.0, 6.0, where="hand", size=2.0)
NAMED = Alert(
    **dict.fromkeys(("end", "low", "high", "explained")),
    id=1,
    start=4.5,
    kind=Kind.CHANGE,
    level=Level.WARN,
    label=Label.DYNAMICS,
    cause="payload",
    rivals=(),
    where="hand",
    estimate=2.2,
    unit="kg",
    message="",
    acknowledged=False,
)


def outcome_of(versions, truths=(PAYLOAD,), scores=0.0):
    """Ten seconds at 100 Hz. Each version of an alert is given by how it differs from ``NAMED``."""
    return Outcome(
        trial=Trial("arm", None, ("a baseline",), (), standing=("command_delay",)),
        run=Run(None, truths),
        alerts=[replace(NAMED, **changes) for changes in versions],
        times=np.arange(1000) / 100,
        scores=np.broadcast_to(scores, 1000),
        is_limited=np.zeros(1000, bool),
        is_watched=np.ones(1000, bool),
    )


@pytest.mark.parametrize(
    ("versions", "verdict"),
    [
        ([{"cause": "unknown"}, {}], Verdict.NAMED),
        ([{}, {"cause": "unknown"}], Verdict.UNKNOWN),
        ([{"estimate": 3.0}], Verdict.INEXACT),
        ([{"where": "forearm"}], Verdict.INEXACT),
        ([{"cause": "gains"}, {}], Verdict.WRONG),
        ([{}, {"id": 2, "cause": "gains"}], Verdict.WRONG),
        ([{"start": 2.0}], Verdict.MISSED),
        ([{"level": Level.INFO}], Verdict.MISSED),
        ([{"kind": Kind.DATA}], Verdict.MISSED),
    ],
)
def test_a_fault_is_judged_by_every_version_of_every_alert(versions, verdict):
    judged = judge(outcome_of(versions), PAYLOAD)
    assert judged == (verdict, np.inf if verdict is Verdict.MISSED else 0.5)


def test_an_alert_that_stays_open_covers_a_fault_that_returns_and_no_other():
    again, other = PAYLOAD._replace(start=7.0, end=8.0), Truth("gains", 9.0)
    truths = PAYLOAD, again, other
    assert [judge(outcome_of([{}], truths), truth).verdict for truth in (again, other)] == [
        Verdict.NAMED,
        Verdict.MISSED,
    ]
    assert judge(outcome_of([{}, {"end": 6.5}], truths), again).verdict is Verdict.MISSED


def test_false_alerts_are_counted_once_and_known_standing_gaps_not_at_all():
    early = {"start": 1.0}
    standing = early | {"kind": Kind.STANDING}
    versions = [early, early, standing | {"id": 2, "cause": "command_delay"}]
    outcome = outcome_of([*versions, standing | {"id": 3, "cause": "gains"}, {"id": 4}])
    assert [alert.id for alert in false_alerts(outcome)] == [1, 3]
    assert healthy_seconds(outcome) == pytest.approx(7.6, abs=0.02)


def test_a_higher_threshold_trades_detection_for_false_alerts():
    scores = np.zeros(1000)
    scores[100:110], scores[120:130], scores[450:500] = 1.5, 1.5, 2.5
    outcomes = [outcome_of([], scores=scores)]
    assert curve.point(outcomes, 1) == (1, pytest.approx(3600 / 7.6, rel=0.01))
    assert [curve.point(outcomes, factor) for factor in (2, 3)] == [(1, 0), (0, 0)]


def test_a_planted_delay_moves_each_later_command_into_an_earlier_frame(rig):
    setup = rig.setup()
    frames = frames_of(setup, rig.log(record(2)))
    planted = delay_commands(0.02, 1.0, setup, frames)

    def commands(some_frames):
        return {
            int(time): tuple(row)
            for frame in some_frames
            for time, row in zip(*frame.command, strict=True)
        }

    before, after = commands(frames), commands(planted)
    assert all(row == before[time + 20_000_000 * (time >= 1e9)] for time, row in after.items())
    assert all(frame.command.times.max(initial=0) <= frame.time for frame in planted)


def test_a_planted_scale_leaves_no_jump_and_keeps_position_and_velocity_in_step(rig):
    setup = rig.setup()
    frames = frames_of(setup, rig.log(record(2)))
    before, after = (
        np.concatenate([frame.state.rows[:, 3:5] for frame in some_frames])
        for some_frames in (frames, scale_encoder("knee", 1.5, 1.0, setup, frames))
    )
    assert after[:100] == pytest.approx(before[:100])
    assert after[100:, 0] == pytest.approx(
        before[100, 0] + 1.5 * (before[100:, 0] - before[100, 0])
    )
    assert after[100:, 1] == pytest.approx(1.5 * before[100:, 1])


@pytest.mark.slow
def test_a_trial_runs_from_logs_to_a_verdict(rig):
    healthy = Recorded(rig.log(record(12, seed=9), "healthy.csv"))
    push = Truth("external_force", 1.5, where="knee")
    run = Run(Recorded(rig.log(record(4, push=(1.5, 4.0, 0.5)))), (push,))
    trial = Trial("leg", rig.config, (healthy,), (run,))
    outcome = watch(trial, run, learn(trial))
    assert judge(outcome, push).verdict is Verdict.NAMED
    assert false_alerts(outcome) == []


@pytest.mark.parametrize("trials", [*HARDWARE.values(), second_engine])
def test_no_run_is_judged_against_a_baseline_that_has_seen_it(data, trials):
    for trial in trials():
        learned = {source.path for source in trial.baseline}
        judged = {run.source.path for run in trial.runs}
        assert judged
        assert learned.isdisjoint(judged)
        assert all(path.exists() for path in learned | judged)
