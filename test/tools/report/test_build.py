import json

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from gap_monitor.tools.report.build import build_report
from gap_monitor.tools.report.evidence import Evidence
from gap_monitor.tools.report.trials import Trial
from rigs.records import line


def warned_cases(result):
    return {warning["kind"]: warning["cases"] for warning in result["warnings"]}


def test_three_pairs(report):
    result = report(
        "case_id,sim_metric,real_metric\nnominal,0.92,0.86\nslippery,0.88,0.61\ndark,0.74,0.70\n"
    )
    metric = result["metrics"]["metric"]
    assert (metric["mean_gap"], metric["std_gap"]) == pytest.approx((-0.123, 0.104), abs=5e-4)
    ranked = [
        (case["case_id"], case["priority"], bool(case["next_action"])) for case in metric["cases"]
    ]
    assert ranked == [("slippery", True, True), ("nominal", False, False), ("dark", False, False)]
    assert metric["direction"] == "one_sided"
    assert "ranking" not in metric
    assert result["warnings"] == []


def test_what_small_figures_could_hide(report):
    result = report("case_id,sim_metric,real_metric\na,0.05,0\nb,0.5,0.9\nc,0.9,0.52\n")
    assert warned_cases(result) == {"both_fail": ["a"], "mean_hides_case": ["b"]}
    assert result["metrics"]["metric"]["direction"] == "mixed"


@pytest.mark.parametrize("key", ["metric_hash", "panel_hash"])
def test_other_definitions_are_not_pooled(report, key):
    result = report(
        line("a", 1, 1, **{key: "x"}) + line("b", 1, 1, **{key: "x"}), line("a", 1, 0, **{key: "y"})
    )
    assert [metric["mean_gap"] for metric in result["metrics"].values()] == [0, -1]
    assert "metric_mismatch" in warned_cases(result)


def test_another_simulator_is_joined_by_case(report, tmp_path):
    sim = tmp_path / "sim.csv"
    sim.write_text("case_id,sim_metric,metric_hash\na,1,\na,0,\nb,1,other\nnew,1,\n")
    records = "".join(line(case, None, 1, metric_hash="recorded") for case in "abc")
    result = report(records, options=["--sim", sim, "--budget=4"])
    metric = result["metrics"]["success"]
    assert [(case["case_id"], case["gap"]) for case in metric["cases"]] == [("a", 0.5)]
    assert warned_cases(result) == {"metric_mismatch": ["b"], "no_sim_value": ["c"]}
    assert {plan["case_id"]: plan["trials"] for plan in metric["next_trials"]}["new"] >= 2


@given(st.lists(st.tuples(st.floats(-100, 100), st.floats(-100, 100)), min_size=1, max_size=12))
def test_statistics_match_numpy(pairs):
    result = build_report(Evidence([Trial(str(i), "m", *pair) for i, pair in enumerate(pairs)]))
    metric = json.loads(json.dumps(result.to_json(), allow_nan=False))["metrics"]["m"]
    gaps = np.diff(pairs).ravel()
    assert metric["mean_gap"] == pytest.approx(gaps.mean(), abs=1e-9)
    assert metric["std_gap"] == pytest.approx(gaps.std(), abs=1e-9)
    magnitudes = [abs(case["gap"]) for case in metric["cases"]]
    assert magnitudes == pytest.approx(sorted(abs(gaps), reverse=True), abs=1e-9)


@pytest.mark.parametrize("is_binary", [False, True])
def test_intervals_hold_the_true_gap(is_binary):
    rng = np.random.default_rng(0)
    shape = (300, 8, 2)  # Cases, trials, and sim and real.
    if is_binary:
        values = (rng.random(shape) < [0.9, 0.6]).astype(float)
    else:
        values = rng.normal([0.9, 0.6], 1, shape)
    trials = [Trial(str(i), "m", *pair) for i, case in enumerate(values.tolist()) for pair in case]
    cases = build_report(Evidence(trials)).metrics["m"].cases
    assert 0.92 < np.mean([case.low <= -0.3 <= case.high for case in cases]) < 0.99


@pytest.mark.parametrize(
    "rows", ["a,0.5,0.500001\n", "a,0,0.000001\n", "a,900,900.01\n" + "b,9,9\nc,9,9\nd,9,9\n"]
)
def test_a_negligible_gap_has_no_priority(report, rows):
    cases = report("case_id,sim_metric,real_metric\n" + rows)["metrics"]["metric"]["cases"]
    assert not any(case["priority"] for case in cases)


def test_a_lone_gap_that_matters_has_priority(report):
    result = report("case_id,sim_metric,real_metric\na,0.002,0.003\n")
    assert result["metrics"]["metric"]["cases"][0]["priority"]


def test_one_metric_in_two_units_is_refused(report):
    pairs = "case_id,sim_metric,real_metric,unit\na,0.1,0.2,m\nb,100,200,mm\n"
    assert "in 'm' and in 'mm'" in report(pairs, status=2)


@pytest.mark.parametrize(
    "content",
    [
        "case_id,sim_metric,real_metric\na,1,0.5\na,1,NaN\na,nan,0.7\n",
        line("a", 1, 0.5) + line("a", 1, np.nan) + line("a", np.nan, 0.7),
    ],
)
def test_nan_is_counted(report, content):
    result = report(content)
    assert [metric["mean_gap"] for metric in result["metrics"].values()] == [-0.5]
    assert "2 of 3 trials are left out" in result["notes"][0]
