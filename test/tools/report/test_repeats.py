"""Rows of a CSV file that repeat a trial count once, and equal outcomes of two trials twice."""

import pytest

HEADER = "case_id,sim_metric,real_metric\n"
ROWS = "a,0.9,0.5\na,0.8,0.6\nb,0.7,0.7\n"
OUTCOMES = "a,1,1\n" * 8 + "a,1,0\n" * 2


def only_case(result):
    (case,) = result["metrics"]["metric"]["cases"]
    return case["trials"], pytest.approx(case["gap"])


@pytest.mark.parametrize(
    "files", [[ROWS * 10], [ROWS + "a,0.80,0.6\n"], [ROWS, ROWS], [ROWS[:20], ROWS[10:]]]
)
def test_repeated_rows_count_once(report, files):
    result = report(*(HEADER + rows for rows in files))
    assert result["metrics"] == report(HEADER + ROWS)["metrics"]
    assert "repeated rows count once" in result["notes"][0]


def test_equal_outcomes_are_separate_trials(report):
    assert only_case(report(HEADER + OUTCOMES)) == (10, -0.2)
    assert only_case(report(HEADER + "a,1,1\n" * 10)) == (10, 0)


@pytest.mark.parametrize("files", [[OUTCOMES * 3], [OUTCOMES, OUTCOMES]])
def test_outcomes_that_were_pasted_again_count_once(report, files):
    assert only_case(report(*(HEADER + rows for rows in files))) == (10, -0.2)


def test_a_trials_number_decides(report):
    header = "trial," + HEADER
    assert only_case(report(header + "1,a,0.5,0.25\n2,a,0.5,0.25\n")) == (2, -0.25)
    assert only_case(report(header + "1,a,1,1\n2,a,1,0\n1,a,1,1\n")) == (2, -0.5)
