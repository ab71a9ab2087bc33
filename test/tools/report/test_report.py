import csv
import json

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import schedule
from gap_monitor.cli.main import main
from gap_monitor.tools.report.build import build
from gap_monitor.tools.report.csv_file import SIDES, read_trials
from gap_monitor.tools.report.schedule import allot
from gap_monitor.tools.report.trials import Evidence, Trial
from rigs.leg import ROOT
from rigs.records import HOSTILE, line

PAIRS = "case_id,sim_metric,real_metric\nnominal,0.92,0.86\nslippery,0.88,0.61\ndark,0.74,0.70\n"


@pytest.fixture
def report(tmp_path, capsys):
    def run(*contents, options=(), status=0):
        files = [tmp_path / f"input{i}" for i in range(len(contents))]
        for file, content in zip(files, contents, strict=True):
            file.write_bytes(content if isinstance(content, bytes) else content.encode())
        assert main(["report", *map(str, [*files, *options]), "--json"]) == status
        out, error = capsys.readouterr()
        return error if status else json.loads(out)

    return run


def of_trials(trials):
    return build(Evidence(list(trials)))


def kinds(result):
    return {warning["kind"]: warning["cases"] for warning in result["warnings"]}


def test_three_pairs(report):
    result = report(PAIRS)
    metric = result["metrics"]["metric"]
    assert (metric["mean_gap"], metric["std_gap"]) == pytest.approx((-0.123, 0.104), abs=5e-4)
    ranked = [
        (case["case_id"], case["priority"], bool(case["next_action"])) for case in metric["cases"]
    ]
    assert ranked == [("slippery", True, True), ("nominal", False, False), ("dark", False, False)]
    assert (metric["direction"], "ranking" in metric, result["warnings"]) == (
        "one_sided",
        False,
        [],
    )


def test_published_rankings_of_policies(data, report):
    folder = data / "simpler_env"
    ranking = report((folder / "google_robot.csv").read_bytes())["metrics"]["metric"]["ranking"]
    rows = [row.split("|")[1:-1] for row in (folder / "SOURCE.md").read_text().splitlines()]
    published = {
        row[0].strip(): [*map(float, row[1:])] for row in rows if row[1:] and "_" in row[0]
    }
    assert len(published) == 5
    for case, values in published.items():
        assert [ranking[case]["mmrv"], ranking[case]["pearson"]] == pytest.approx(values, abs=1e-6)


@pytest.mark.parametrize(
    "saved",
    [
        PAIRS.replace(",", ";").replace(".", ","),
        PAIRS.replace(",", "\t").encode("utf-16"),
        "\ufeffTrials, March\r\n\r\n"
        + PAIRS.replace("sim_metric", "Sim Metric")
        + ",,\n# by hand\n",
        PAIRS.replace(",0.", ",")
        .replace("2,86", "2%,86%")
        .replace("8,61", "8 %,61 %")
        .replace("4,70", "4%,70%"),
    ],
)
def test_a_csv_as_people_save_it(report, saved):
    assert report(saved)["metrics"] == report(PAIRS)["metrics"]


@pytest.mark.parametrize(
    ("content", "answer"),
    [
        ("case_id,sim,real\na,1,2\n", "unknown column 'sim_metric'"),
        (PAIRS.replace("0.61", "low"), "line 3: 'low' is not a number"),
        (PAIRS.replace("0.61", "inf"), "too large"),
        (PAIRS.replace(".", ","), "more cells than the header"),
        (line("a", None, 1), "no case has both"),
        (line("a", 1, 1, version=99), "newer gap_monitor"),
        ('{"case_id": 3}', "no episode record"),
    ],
)
def test_bad_input_names_its_cause(report, content, answer):
    assert answer in report(content, status=2)


def test_a_cut_line_and_a_copy_spoil_nothing(report):
    records = line("a", 1, 0) + '{"case_\n' + line("b", 1, 1)
    result = report(records, records)
    assert [case["trials"] for case in result["metrics"]["success"]["cases"]] == [1, 1]
    assert "damaged lines: 2" in result["notes"][0]


def test_stored_records_open(report):
    for file in ROOT.glob("test/fixtures/v*/records.jsonl"):
        assert len(report(file.read_bytes())["metrics"]["energy"]["cases"]) == 2


def test_what_small_figures_could_hide(report):
    result = report("case_id,sim_metric,real_metric\na,0.05,0\nb,0.5,0.9\nc,0.9,0.52\n")
    assert kinds(result) == {"both_fail": ["a"], "mean_hides_case": ["b"]}
    assert result["metrics"]["metric"]["direction"] == "mixed"


@pytest.mark.parametrize("key", ["metric_hash", "panel_hash"])
def test_other_definitions_are_not_pooled(report, key):
    result = report(
        line("a", 1, 1, **{key: "x"}) + line("b", 1, 1, **{key: "x"}), line("a", 1, 0, **{key: "y"})
    )
    assert [own["mean_gap"] for own in result["metrics"].values()] == [0, -1]
    assert "metric_mismatch" in kinds(result)


def test_numbered_episodes_of_two_runs_are_two_cases(report):
    result = report(*(line("episode_0001", 1, 0, run_id=run) for run in "xy"))
    assert len(result["metrics"]["success"]["cases"]) == 2


def test_another_simulator_is_joined_by_case(report, tmp_path):
    sim = tmp_path / "sim.csv"
    sim.write_text("case_id,sim_metric,metric_hash\na,1,\na,0,\nb,1,other\nnew,1,\n")
    records = "".join(line(case, None, 1, metric_hash="own") for case in "abc")
    result = report(records, options=["--sim", sim, "--budget=4"])
    metric = result["metrics"]["success"]
    assert [(case["case_id"], case["gap"]) for case in metric["cases"]] == [("a", 0.5)]
    assert kinds(result) == {"metric_mismatch": ["b"], "no_sim_value": ["c"]}
    assert {own["case_id"]: own["trials"] for own in metric["next_trials"]}["new"] >= 2


def test_case_ids_stay_text_in_the_csv_and_come_back(report, tmp_path):
    records = "".join(line(case, 1, i / 10) for i, case in enumerate(HOSTILE))
    first = report(records, options=["--csv", tmp_path / "out.csv"])["metrics"]["success"]
    with (tmp_path / "out.csv").open(newline="") as file:
        assert [row["case_id"] for row in csv.DictReader(file)][1] == "'=1+1"
    again = report((tmp_path / "out.csv").read_bytes())["metrics"]["success"]
    assert [case["case_id"] for case in again["cases"]] == HOSTILE
    assert again["mean_gap"] == first["mean_gap"]


def test_the_report_never_replaces_its_input(report, tmp_path):
    assert "holds results" in report(PAIRS, options=["--csv", tmp_path / "input0"], status=2)
    assert (tmp_path / "input0").read_text() == PAIRS


@given(st.lists(st.tuples(st.floats(-100, 100), st.floats(-100, 100)), min_size=1, max_size=12))
def test_statistics_match_numpy(pairs):
    result = of_trials(Trial(str(i), "m", *pair) for i, pair in enumerate(pairs))
    metric, gaps = json.loads(json.dumps(result, allow_nan=False))["metrics"]["m"], np.diff(pairs)
    assert (metric["mean_gap"], metric["std_gap"]) == pytest.approx(
        (gaps.mean(), gaps.std()), abs=1e-9
    )
    assert [abs(c["gap"]) for c in metric["cases"]] == pytest.approx(
        sorted(abs(gaps.ravel()))[::-1], abs=1e-9
    )


@pytest.mark.parametrize("binary", [False, True])
def test_intervals_hold_the_true_gap(binary):
    rng = np.random.default_rng(0)
    values = (
        rng.random((300, 8, 2)) < [0.9, 0.6] if binary else rng.normal([0.9, 0.6], 1, (300, 8, 2))
    )
    trials = (
        Trial(str(i), "m", *pair) for i, own in enumerate(1.0 * values) for pair in own.tolist()
    )
    held = [c["low"] <= -0.3 <= c["high"] for c in of_trials(trials)["metrics"]["m"]["cases"]]
    assert 0.92 < np.mean(held) < 0.99


def test_the_odd_unit_and_the_drifting_one_are_found():
    rng, trials = np.random.default_rng(0), []
    for unit in range(6):
        for day in range(30):
            gap = day % 3 + (unit == 2) * 0.6 + (unit == 4) * 0.02 * (day - 15) + rng.normal(0, 0.1)
            trials.append(
                Trial(f"case{day % 3}", "m", 0.0, gap, robot_id=f"r{unit}", time=1e9 + day * 86400)
            )
    units = of_trials(trials)["metrics"]["m"]["units"]
    assert [name for name, own in units.items() if own["differs"]] == ["r2"]
    assert [name for name, own in units.items() if own["drift"]["drifts"]] == ["r4"]
    assert units["r4"]["drift"]["low"] < 0.02 < units["r4"]["drift"]["high"]


def test_cases_in_order_of_difficulty_are_no_drift():
    trials = (Trial(f"c{i}", "m", 0.0, i, robot_id="r", time=1e9 + i) for i in range(20))
    assert of_trials(trials)["metrics"]["m"]["units"]["r"]["drift"] is None


@given(st.lists(st.lists(st.floats(-1, 1), max_size=4), min_size=1, max_size=6), st.integers(0, 30))
def test_the_whole_budget_is_spent(gaps, budget):
    counts = allot(gaps, budget)
    assert (counts.sum(), counts.min() >= 0) == (budget, True)


def test_the_scheduler_needs_fewer_trials_than_an_even_split():
    planned, even = schedule.compare("continuous", panels=100, seed=0)
    assert planned <= 0.7 * even


def test_a_spreadsheets_total_is_no_case(tmp_path):
    path = tmp_path / "pairs.csv"
    path.write_text("case_id,sim_metric,real_metric\na,1,2\nb,3,5\nTotal,4,7\nAverage:,2,3.5\n")
    trials = read_trials(path, SIDES, notes := [])
    assert [trial.case_id for trial in trials] == ["a", "b"]
    assert "'Total'" in notes[1]
