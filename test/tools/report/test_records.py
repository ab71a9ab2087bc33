import pytest

from rigs.leg import ROOT
from rigs.records import line


@pytest.mark.parametrize(
    ("content", "answer"),
    [
        (line("a", None, 1), "no case has both"),
        (line("a", 1, 1, version=99), "newer gap_monitor"),
        ('{"case_id": 3}', "no episode record"),
    ],
)
def test_bad_records_name_their_cause(report, content, answer):
    assert answer in report(content, status=2)


def test_a_cut_line_and_a_copy_spoil_nothing(report):
    records = line("a", 1, 0) + '{"case_\n' + line("b", 1, 1)
    result = report(records, records)
    assert [case["trials"] for case in result["metrics"]["success"]["cases"]] == [1, 1]
    assert "damaged lines: 2" in result["notes"][0]


def test_stored_records_open(report):
    for file in ROOT.glob("test/fixtures/v*/records.jsonl"):
        assert len(report(file.read_bytes())["metrics"]["energy"]["cases"]) == 2


def test_numbered_episodes_of_two_runs_are_two_cases(report):
    result = report(*(line("episode_0001", 1, 0, run_id=run) for run in "xy"))
    assert len(result["metrics"]["success"]["cases"]) == 2


def test_a_record_from_a_script_may_have_nan_truth_values_and_numbers_as_text(report):
    records = (
        line("a", True, False, stamp=1.75e18) + line("b", "1", "0.5") + line("c", 1, float("nan"))
    )
    cases = report(records)["metrics"]["success"]["cases"]
    assert [(case["case_id"], case["gap"]) for case in cases] == [("a", -1), ("b", -0.5)]
