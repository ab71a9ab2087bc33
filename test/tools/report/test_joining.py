"""``report --sim`` compares a real trial only with results of the same policy, config and unit."""

import pytest

from rigs.records import line

RAN = {"policy_id": "walk.onnx", "policy_hash": "p1", "config_hash": "c1"}


@pytest.fixture
def join(report, tmp_path):
    def run(records, sim, status=0):
        (tmp_path / "sim.csv").write_text(sim)
        return report(records, options=["--sim", tmp_path / "sim.csv"], status=status)

    return run


@pytest.mark.parametrize("key", RAN)
def test_only_results_of_the_robots_setup_are_joined(join, key):
    header, ours, others = f"case_id,sim_metric,{key}\n", f"a,0.75,{RAN[key]}\n", "a,0.1,other\n"
    records = line("a", None, 1, **RAN)
    assert join(records, header + ours + others)["metrics"]["success"]["mean_gap"] == 0.25
    assert "another policy or config" in join(records, header + others, status=2)


def test_trials_from_before_a_change_of_config_are_left_out_with_a_warning(join):
    records = line("a", None, 0, **RAN | {"config_hash": "c0"}) + line("a", None, 1, **RAN)
    result = join(records, "case_id,sim_metric,config_hash\na,1,c1\n")
    assert result["metrics"]["success"]["mean_gap"] == 0
    assert [warning["kind"] for warning in result["warnings"]] == ["setup_mismatch"]


def test_several_policies_are_not_averaged_for_a_trial_that_names_none(join):
    sim = "case_id,sim_metric,policy_id\na,1,walk\na,0,trot\n"
    assert "or of several" in join(line("a", None, 1), sim, status=2)


def test_results_that_name_no_setup_are_joined_with_a_note(join):
    result = join(line("a", None, 1, **RAN), "case_id,sim_metric\na,1\n")
    assert "names no policy and no config" in result["notes"][0]


def test_results_in_another_unit_are_refused(join):
    pairs = "case_id,sim_metric,real_metric,unit\na,,0.5,m\n"
    assert "in 'm' and in 'mm'" in join(pairs, "case_id,sim_metric,unit\na,400,mm\n", status=2)
