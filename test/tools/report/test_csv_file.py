import csv

import pytest

from gap_monitor.tools.report.csv_file import REAL_COLUMN, SIM_COLUMN, read_trials
from rigs.records import HOSTILE, line

PAIRS = "case_id,sim_metric,real_metric\nnominal,0.92,0.86\nslippery,0.88,0.61\ndark,0.74,0.70\n"
WITH_TITLE = "\ufeffTrials, March\r\n\r\n" + PAIRS.replace("sim_metric", "Sim Metric")
IN_PERCENT = "case_id,sim_metric,real_metric\nnominal,92%,86%\nslippery,88 %,61 %\ndark,74%,70%\n"


@pytest.mark.parametrize(
    "saved",
    [
        PAIRS.replace(",", ";").replace(".", ","),
        PAIRS.replace(",", "\t").encode("utf-16"),
        WITH_TITLE + ",,\n# by hand\n",
        IN_PERCENT,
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
    ],
)
def test_a_bad_csv_names_its_cause(report, content, answer):
    assert answer in report(content, status=2)


def test_a_spreadsheets_total_is_no_case(tmp_path):
    path = tmp_path / "pairs.csv"
    path.write_text("case_id,sim_metric,real_metric\na,1,2\nb,3,5\nTotal,4,7\nAverage:,2,3.5\n")
    notes = []
    trials = read_trials(path, (SIM_COLUMN, REAL_COLUMN), notes)
    assert [trial.case_id for trial in trials] == ["a", "b"]
    assert "'Total'" in notes[1]


def test_case_ids_stay_text_in_the_csv_and_come_back(report, tmp_path):
    records = "".join(line(case, 1, i / 10) for i, case in enumerate(HOSTILE))
    first = report(records, options=["--csv", tmp_path / "out.csv"])["metrics"]["success"]
    with (tmp_path / "out.csv").open(newline="") as file:
        assert [row["case_id"] for row in csv.DictReader(file)][1] == "'=1+1"
    again = report((tmp_path / "out.csv").read_bytes())["metrics"]["success"]
    assert [case["case_id"] for case in again["cases"]] == HOSTILE
    assert again["mean_gap"] == first["mean_gap"]


def test_the_report_never_replaces_its_input(report, tmp_path):
    assert "is an input" in report(PAIRS, options=["--csv", tmp_path / "input0"], status=2)
    assert (tmp_path / "input0").read_text() == PAIRS


@pytest.mark.parametrize("option", ["--csv", "--html"])
@pytest.mark.parametrize(
    "content", [PAIRS, "time,q\n0,1\n", "rate: 50\n", "<!DOCTYPE html>\n<title>Mine</title>"]
)
def test_no_other_file_is_replaced_and_that_is_said_before_the_work(
    report, tmp_path, option, content
):
    mine = tmp_path / f"mine.{option[2:]}"
    mine.write_text(content)
    assert "choose another name" in report("unreadable", options=[option, mine], status=2)
    assert mine.read_text() == content


def test_a_report_replaces_its_own_earlier_files(report, tmp_path):
    options = ["--csv", tmp_path / "out.csv", "--html", tmp_path / "out.html"]
    report(PAIRS, options=options)
    report(PAIRS.replace("dark", "foggy"), options=options)
    assert all("foggy" in path.read_text() for path in options[1::2])
    both = ["--csv", tmp_path / "new", "--html", tmp_path / "new"]
    assert "its own file" in report(PAIRS, options=both, status=2)


def test_an_accent_is_the_same_however_it_is_encoded(report):
    result = report("case_id,sim_metric,real_metric\nd\u00e9part,1,2\nde\u0301part,1,3\n")
    assert [case["trials"] for case in result["metrics"]["metric"]["cases"]] == [2]
