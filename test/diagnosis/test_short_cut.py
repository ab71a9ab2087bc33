"""What a diagnosis costs, in samples that the twin reruns, and that saving them changes no name."""

import pytest

from gap_monitor.diagnosis import explain, fitting, jobs
from gap_monitor.monitor.setup import Setup
from gap_monitor.tools.replay.baseline import learn_baseline
from gap_monitor.tools.replay.run import replay_log
from rigs import go1
from rigs.leg import Rig, record, with_knee_strength
from rigs.stand_ins import simulated_log

ONSET = 1.5


@pytest.fixture(scope="module")
def leg(tmp_path_factory):
    rig = Rig(tmp_path_factory.mktemp("rig"))
    return rig, rig.baseline()


@pytest.fixture
def diagnoses(monkeypatch):
    """Gets each job that explains a change, its result, and the samples that it has rerun."""
    done, samples = [], []
    run_job, rerun = jobs.ExplainChangeJob.run, fitting.rerun

    def counted_rerun(*arguments):
        run = rerun(*arguments)
        samples.append(len(run.times))
        return run

    def counted_job(job, config, robot):
        samples.clear()
        result = run_job(job, config, robot)
        done.append((job, result, sum(samples)))
        return result

    monkeypatch.setattr(fitting, "rerun", counted_rerun)
    monkeypatch.setattr(jobs.ExplainChangeJob, "run", counted_job)
    return done


def assert_cheaper_than_the_full_search(diagnoses, setup, monkeypatch, *, factor):
    job, quick, quick_samples = diagnoses[0]
    monkeypatch.setattr(explain, "sure_fits", lambda *_, **__: [])
    job.run(setup.config, setup.robot)
    _, full, full_samples = diagnoses[-1]
    (named,), (expected,) = quick.diagnoses, full.diagnoses
    assert (named.key, named.rivals) == (expected.key, expected.rivals)
    assert named.estimate == pytest.approx(expected.estimate, rel=0.1)
    assert quick_samples < full_samples / factor


def weak_knee(model, data, time):
    with_knee_strength(model, 0.7 if time >= ONSET else 1.0)


def weak_knee_then_stiff_hip(model, data, time):
    weak_knee(model, data, time)
    model.dof_frictionloss[0] = 1.5 * (time > 6)


def test_a_plain_fault_gets_the_full_searchs_name_for_less(leg, diagnoses, monkeypatch):
    rig, baseline = leg
    rig.replay(record(4, alter=weak_knee), baseline=baseline)
    assert diagnoses[0][1].diagnoses[0].key == "actuator_strength knee"
    assert_cheaper_than_the_full_search(diagnoses, rig.setup(), monkeypatch, factor=1.3)


def test_a_constant_torque_is_left_to_the_full_search(leg, monkeypatch):
    """While a joint moves one way, friction looks the same, and the short cut may overlook it."""
    rig, baseline = leg
    sure, sure_fits = [], explain.sure_fits

    def noted(*arguments, **options):
        fits = sure_fits(*arguments, **options)
        sure.extend(fits[:1])
        return fits

    monkeypatch.setattr(explain, "sure_fits", noted)
    (alert,) = rig.replay(record(5, push=(ONSET, 9, 1.0)), baseline=baseline)["alerts"]
    assert (alert["cause"], alert["where"]) == ("external_force", "knee")
    assert not any(fit.hypothesis.is_rare for fit in sure)


def test_a_sure_cause_is_the_incumbent_of_its_recheck(leg, diagnoses):
    rig, baseline = leg
    rig.replay(record(18, alter=weak_knee), baseline=baseline)
    (first, _, _), (recheck, result, _) = diagnoses
    assert first.incumbent is None
    assert recheck.incumbent.key == result.diagnoses[0].key == "actuator_strength knee"


@pytest.mark.slow
def test_an_incumbent_does_not_hide_a_later_fault(leg):
    rig, baseline = leg
    alerts = rig.replay(record(12, alter=weak_knee_then_stiff_hip), baseline=baseline)["alerts"]
    named = {(alert["cause"], alert["where"]) for alert in alerts}
    assert named >= {("actuator_strength", "knee"), ("joint_friction", "hip")}


def test_a_go1s_weak_knee_is_named_from_a_third_of_the_samples(data, diagnoses, monkeypatch):
    setup = Setup.load(go1.CONFIG, go1.OVERRIDES)
    monkeypatch.setattr(jobs, "find_standing_gaps", lambda *_, **__: [])
    setup = learn_baseline(setup, [simulated_log(setup, go1.Go1(run=1), 30).frames()])[0]
    (fault,) = go1.Go1.plan("actuator_strength", 5)
    replay_log(setup, simulated_log(setup, go1.Go1([fault]), 13))
    assert diagnoses[0][1].diagnoses[0].key == f"actuator_strength {fault.where}"
    # Wrong gains stay a rival, but two windows that agree settle it until the recheck.
    assert (len(diagnoses), diagnoses[0][1].diagnoses[0].rivals) == (2, ("gains",))
    assert_cheaper_than_the_full_search(diagnoses, setup, monkeypatch, factor=3)
