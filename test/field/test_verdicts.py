"""Causes on real robots and in a second engine, with the models and configs as published.

The trials are those of ``benchmarks.verdicts``. No run is judged by a baseline that holds it.
"""

from functools import cache

import pytest

from benchmarks.verdicts.hardware import HARDWARE
from benchmarks.verdicts.running import learn, watch
from benchmarks.verdicts.scoring import Verdict, false_alerts, judge
from benchmarks.verdicts.simulated import second_engine
from gap_monitor.diagnosis import jobs

TRIALS = HARDWARE | {"second_engine": second_engine}


@pytest.fixture(autouse=True)
def _changes_only(data, monkeypatch):
    monkeypatch.setattr(jobs, "find_standing_gaps", lambda *_: [])


@cache
def learned_trial(robot, index):
    trial = list(TRIALS[robot]())[index]
    return trial, learn(trial)


def outcome_of(robot, name, index=0):
    """Of the first run whose name has ``name`` in it."""
    trial, learned = learned_trial(robot, index)
    return watch(trial, next(run for run in trial.runs if name in run.source.name), learned)


def assert_named(outcome):
    verdicts = [judge(outcome, truth).verdict for truth in outcome.run.truths]
    assert set(verdicts) == {Verdict.NAMED}
    assert false_alerts(outcome) == []


def assert_quiet(outcome):
    assert not outcome.run.truths
    assert false_alerts(outcome) == []
    assert outcome.is_limited.sum() < 0.1 * outcome.is_watched.sum()


@pytest.mark.xdist_group("ur10e")
class TestUr10e:
    def test_the_wrist_gets_the_rotor_inertia_that_its_model_lacks(self):
        _, learned = learned_trial("ur10e", 0)
        found = learned.fields["baseline"].calibration.values
        assert found["wrist_3_joint/armature"] == pytest.approx(
            found["wrist_2_joint/armature"], 0.5
        )
        # The recording's authors identified these.
        assert found["shoulder_pan_joint/friction"] == pytest.approx(12.5, rel=0.2)
        assert found["shoulder_pan_joint/damping"] == pytest.approx(21.3, rel=0.2)

    @pytest.mark.parametrize("name", ["14harm50secLoad", "push_pose"])
    def test_a_load_and_a_push_are_named(self, name):
        assert_named(outcome_of("ur10e", name))

    def test_a_free_run_is_quiet(self):
        assert_quiet(outcome_of("ur10e", "14harm50sec"))


@pytest.mark.xdist_group("crazyflie")
class TestCrazyflie:
    @pytest.mark.parametrize("name", ["2mm", "3mm", "4mm"])
    def test_a_cut_propeller_is_named(self, name):
        assert_named(outcome_of("crazyflie", name))

    def test_the_next_healthy_flight_is_quiet(self):
        assert_quiet(outcome_of("crazyflie", "flight"))


@pytest.mark.parametrize("name", ["d3", "f3"])
def test_each_touch_of_a_panda_at_rest_is_named_in_time(name):
    outcome = outcome_of("panda", name)
    assert_named(outcome)
    assert len({alert.id for alert in outcome.alerts}) >= len(outcome.run.truths)
    assert max(judge(outcome, truth).delay for truth in outcome.run.truths) < 0.4


def test_the_piper_is_quiet_on_episodes_outside_its_baseline():
    assert_quiet(outcome_of("piper", "episodes"))


def test_a_neato_that_first_drives_curves_after_its_baseline_is_quiet():
    assert false_alerts(outcome_of("neato", "obstacle-avoider", index=1)) == []


def test_an_encoder_offset_on_a_walking_go1_is_named_with_no_baseline():
    assert_named(outcome_of("go1", "RR_calf_joint"))


def test_ice_is_named_before_the_fall_in_a_second_engine():
    outcome = outcome_of("second_engine", "ice")
    assert_named(outcome)
    assert "fall" in {alert.cause for alert in outcome.alerts}
