"""Verdicts on trials with a known truth. ``benchmarks.gate`` has more runs and layouts."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from gap_monitor.tools.report.trials import Trial
from gap_monitor.utils.errors import InputError
from rigs import releases


def verdicts(runs, *scenario, **options):
    rng = np.random.default_rng(0)
    return [
        releases.first_decision(releases.trials(rng, *scenario, **options))[0] for _ in range(runs)
    ]


@pytest.mark.slow
@pytest.mark.parametrize("layout", ["in turn", "apart"])
def test_a_candidate_that_is_worse_by_the_margin_rarely_passes_at_any_look(layout):
    assert verdicts(100, 0.7, 0.65, 150, 6, layout=layout).count("pass") <= 5


def test_a_far_worse_candidate_fails_within_forty_episodes_and_a_far_better_one_passes():
    assert verdicts(40, 0.94, 0.47, 40).count("fail") >= 38
    assert verdicts(20, 0.47, 0.94, 100) == ["pass"] * 20


def outcomes(policy, values, unit="a", case="x", metric="success", **more):
    return [Trial(case, metric, 1.0, float(value), policy, unit, **more) for value in values]


@given(st.lists(st.floats(0, 1) | st.sampled_from([0, 1]), min_size=6, max_size=6))
def test_three_episodes_each_never_decide(values):
    result = releases.gate(outcomes("old", values[:3]) + outcomes("new", values[3:]))
    assert result.verdict == "insufficient"
    assert sum(plan.trials for plan in result.next_trials) == 20


def test_a_candidate_is_not_flattered_by_running_more_of_the_easy_case():
    easy, hard = [1] * 9 + [0], [1] * 4 + [0] * 6
    old = outcomes("old", 10 * easy, case="easy") + outcomes("old", 100 * hard, case="hard")
    new = outcomes("new", 100 * [1, 1, 1, 1, 1, 1, 1, 0, 0, 0], case="easy")
    result = releases.gate(old + new + outcomes("new", 10 * ([1] * 2 + [0] * 8), case="hard"))
    assert result.policies["new"].mean > result.policies["old"].mean
    assert (result.verdict, result.difference) == ("fail", pytest.approx(-0.2))


def test_many_episodes_do_not_outweigh_units_that_disagree():
    trials = []
    for unit, successes in zip("abc", (9, 9, 3), strict=True):
        trials += outcomes("old", [1, 0] * 500, unit)
        trials += outcomes("new", ([1] * successes + [0] * (10 - successes)) * 100, unit)
    result = releases.gate(trials)
    assert (result.verdict, result.difference) == ("insufficient", pytest.approx(0.2))
    assert "more units" in result.reasons[0]
    assert (result.by_unit[0].name, result.next_trials[0].robot_id) == ("c", "a further unit")
    assert releases.gate(trial._replace(robot_id="a") for trial in trials).verdict == "pass"


@pytest.mark.parametrize(
    ("where", "reason"), [({"unit": "b"}, "different units"), ({"case": "y"}, "no case in common")]
)
def test_policies_that_never_met_the_same_conditions_are_not_compared(where, reason):
    result = releases.gate(outcomes("old", [0] * 99) + outcomes("new", [1] * 99, **where))
    assert result.verdict == "insufficient"
    assert reason in result.reasons[0]
    assert {plan.policy_id for plan in result.next_trials} == {"old", "new"}


@pytest.mark.parametrize(("factor", "verdict"), [(0.8, "pass"), (1.3, "fail")])
def test_less_is_better_for_an_error(factor, verdict):
    old, new = np.random.default_rng(0).normal(0.02, 0.002, (2, 40))
    about = {"metric": "error", "better": "less"}
    result = releases.gate(outcomes("old", old, **about) + outcomes("new", factor * new, **about))
    assert (result.verdict, result.margin) == (verdict, pytest.approx(0.001, rel=0.05))
    assert result.low < 0.02 * (factor - 1) < result.high


GOOD = outcomes("old", [1] * 150) + outcomes("new", [1] * 150)


@pytest.mark.parametrize(
    ("more", "reason"),
    [
        (outcomes("new", [0] * 50, unit="b"), "no like one"),
        (outcomes("new", [0] * 50, panel_hash="other"), "no like one"),
        (outcomes("old", [1] * 50, case="hard"), "not run all"),
        ([Trial("x", "success", 1.0, None, "new", "a")] * 50, "no value"),
    ],
)
def test_what_the_pairs_leave_out_withholds_a_pass(more, reason):
    assert releases.gate(GOOD).verdict == "pass"
    result = releases.gate(GOOD + more)
    assert (result.verdict, reason in result.reasons[0]) == ("insufficient", True)


@pytest.mark.parametrize("value", [0.8, 1, 2, 100])
def test_a_few_ties_prove_nothing(value):
    trials = outcomes("old", [value] * 6) + outcomes("new", [value] * 6) + outcomes("third", [0.5])
    assert releases.gate(trials).verdict == "insufficient"


@pytest.mark.parametrize(("stem", "verdict"), [("run", "pass"), ("easy", "insufficient")])
def test_only_serial_numbers_are_taken_for_episodes_of_one_case(stem, verdict):
    old = [Trial(f"run{n}", "success", 1.0, float(n % 2), "old") for n in range(60)]
    new = [Trial(f"{stem}{n}", "success", 1.0, 1.0, "new") for n in range(60, 120)]
    assert releases.gate(old + new).verdict == verdict


def test_a_limit_in_a_table_never_points_the_wrong_way():
    falls, slips = (outcomes("new", [0, 1] * 75, metric=name) for name in ("falls", "slips"))
    assert releases.gate(GOOD + falls, limits={"falls": 0.05}).verdict == "fail"
    with pytest.raises(InputError, match="more or less slips"):
        releases.gate(GOOD + slips, limits={"slips": 0.05})


def test_two_policies_of_one_name_are_not_pooled():
    with pytest.raises(InputError, match="new@bbbb"):
        releases.gate(GOOD + outcomes("new", [0] * 9, policy_hash="bbbb"))
