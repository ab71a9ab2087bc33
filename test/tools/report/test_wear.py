"""Trends over a simulated year of ten units, and the marks that split them."""

import json
import shutil

import numpy as np
import pytest

from gap_monitor.tools.report import batches, build, parameters
from gap_monitor.tools.report.evidence import Evidence, read_evidence
from rigs import years
from rigs.leg import ROOT
from rigs.records import line


@pytest.fixture(scope="module")
def year(tmp_path_factory):
    folder = tmp_path_factory.mktemp("year")
    return folder, years.write_year(folder, 0)


def drifting(report):
    units = report["metrics"]["error"]["units"]
    return [name for name, unit in units.items() if unit["drift"] and unit["drift"]["drifts"]]


@pytest.mark.xdist_group("year")
def test_only_the_wearing_joint_is_named_a_month_before_it_crosses(year, rig, tool):
    folder, crossing = year
    words = "report", folder, f"--until={years.date_of(crossing - 30)}"
    _, report = tool(*words, "--json", "--html=page.html")
    (part,) = report["wear"]
    assert (part["robot_id"], part["name"], part["limit"]) == (*years.WEARING, 0.4)
    assert part["earliest"] <= years.date_of(crossing) <= part["latest"]
    assert part["days_left"] == pytest.approx(30, abs=20)
    assert drifting(report) == []
    page = (rig.folder / "page.html").read_text()
    assert "unit3: knee/friction has drifted" in page
    assert page.count("days since 2025-06-15") == len(years.NEW_VALUES)
    assert "unit3: repair &lt;b&gt;belt" in page


@pytest.mark.xdist_group("year")
def test_a_limit_of_the_users_replaces_the_default(year, rig, tool):
    (rig.folder / "limits.yaml").write_text("parts: {'*/friction': 9, knee/friction: 0.35}")
    (part,) = tool("report", year[0], "--limits=limits.yaml", "--unit=unit3", "--json")[1]["wear"]
    assert (part["limit"], part["days_left"] < 0) == (0.35, True)


@pytest.mark.xdist_group("year")
def test_the_trial_of_a_new_policy_hides_no_wear(year, rig, tool):
    lines = (year[0] / "records.jsonl").read_text().splitlines()
    *earlier, last = [text for text in lines if '"unit3"' in text]
    trial = json.dumps(json.loads(last) | {"policy_id": "next.onnx"})
    (rig.folder / "records.jsonl").write_text("\n".join([*earlier, trial]))
    shutil.copy(year[0] / "marks.jsonl", rig.folder)
    assert [part["name"] for part in tool("report", ".", "--json")[1]["wear"]] == ["knee/friction"]


def report_on_day(day, episodes, marks, limits=None):
    evidence = Evidence.from_episodes([each for when, each in episodes if when < day], marks)
    return build.build_report(evidence, part_limits=limits or {})


@pytest.mark.parametrize(
    "routine",
    [
        {"every": 30},
        {"every": 21, "change": "policy"},
        {"swap": "hip"},
        {"every": 120, "stray_day": 20},
    ],
    ids=str,
)
def test_routine_changes_neither_hide_wear_nor_move_its_limit(routine):
    episodes, marks, crossing = years.fleet_year(0, **routine)
    (part,) = report_on_day(crossing - 30, episodes, marks).wear
    assert (part.robot_id, part.limit) == ("unit0", 0.4)
    assert part.earliest <= years.date_of(crossing) <= part.latest
    assert part.days_left == pytest.approx(30, abs=20)


def test_a_worn_part_that_is_swapped_is_named_no_more():
    episodes, marks, _ = years.fleet_year(0, swap="knee")
    assert [len(report_on_day(day, episodes, marks).wear) for day in (199, 204, 365)] == [1, 0, 0]


@pytest.mark.parametrize("seed", range(8))
def test_fast_wear_is_no_step_when_another_part_is_swapped(seed):
    episodes, marks, crossing = years.fleet_year(seed, swap="hip")
    sparse = episodes[: 2 * 365 : 30]  # Every 15 days, of the first unit.
    (part,) = report_on_day(crossing + 20, sparse, marks).wear
    assert part.limit == 0.4


def test_the_season_is_no_wear_and_its_drift_is_said_to_be_shared():
    episodes, marks, _ = years.fleet_year(0, season=0.2)
    for day in 80, 170, 260, 365:
        report = report_on_day(day, episodes, marks)
        assert {part.robot_id for part in report.wear} <= {"unit0"}
    assert report.wear
    drift = report_on_day(60, episodes, marks).metrics["error"].units["unit1"].drift
    assert (drift.drifts, drift.is_shared) == (True, True)


def test_a_part_beyond_the_users_limit_is_named_with_no_drift_and_a_typo_is_noted():
    episodes, marks, _ = years.fleet_year(0)
    report = report_on_day(10, episodes, marks, {"*/friction": 0.15, "knee/fricton": 1})
    assert [(part.per_day, part.days_left < 0) for part in report.wear] == [(0, True)] * 5
    assert "Did you mean 'knee/friction'" in report.notes[-1]


def test_thinning_keeps_a_task_that_comes_round_regularly(monkeypatch):
    monkeypatch.setattr(parameters, "MAX_SAMPLES", 200)
    episodes, marks, _ = years.fleet_year(0)
    for _, (_, read) in episodes[1::2]:
        read()[0].identifiable = False
    assert [part.robot_id for part in report_on_day(365, episodes, marks).wear] == ["unit0"]


@pytest.mark.xdist_group("year")
def test_a_late_selection_keeps_the_limit_of_the_new_part(year, tool):
    words = "report", year[0], "--unit=unit3", "--json"
    assert tool(*words, f"--since={years.date_of(350)}")[1]["wear"] == tool(*words)[1]["wear"]


def test_a_mark_for_a_fleets_folder_goes_beside_its_units_records(rig, tool):
    for unit in "ab":
        (rig.folder / "fleet" / unit).mkdir(parents=True)
        (rig.folder / "fleet" / unit / "records.jsonl").write_text(line("x", 0, 0, robot_id=unit))
    assert tool("mark", "fleet", "repair", "--unit=a")[0] == 0
    assert [path.parent.name for path in rig.folder.rglob("marks.jsonl")] == ["a"]


def test_a_repair_is_a_drift_until_it_is_marked(rig, tool):
    gaps = np.random.default_rng(0).normal(np.repeat([0.3, 0.1], 40), 0.05)
    stamps = [(years.START + day * years.DAY) * 10**9 for day in range(80)]
    lines = (
        line("a", 0, g, "error", robot_id="r", stamp=s) for g, s in zip(gaps, stamps, strict=True)
    )
    (rig.folder / "records.jsonl").write_text("".join(lines))
    assert drifting(tool("report", ".", "--json")[1]) == ["r"]
    assert tool("mark", ".", "Repair", f"--at={years.date_of(40)}", "--note=a new belt")[0] == 0
    assert drifting(tool("report", ".", "--json")[1]) == []
    stored = json.loads((rig.folder / "marks.jsonl").read_text())
    assert (stored["robot_id"], stored["kind"], stored["note"]) == ("r", "repair", "a new belt")


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (". repair", "give --unit"),
        (". repair --unit=c", "Valid: a, b"),
        (". wash", "Valid: repair"),
        (". repair --unit=a --at=2999-01-01", "still to come"),
        ("nowhere repair", "no records"),
    ],
)
def test_a_mark_that_fits_no_unit_is_refused(rig, tool, words, message):
    (rig.folder / "records.jsonl").write_text("".join(line("x", 0, 0, robot_id=r) for r in "ab"))
    code, text = tool("mark", *words.split())
    assert (code, message in text, (rig.folder / "marks.jsonl").exists()) == (2, True, False), text


def test_stored_marks_open(tmp_path):
    shutil.copy(ROOT / "test/fixtures/marks_1.jsonl", tmp_path / "marks.jsonl")
    shutil.copy(ROOT / "test/fixtures/v1/records.jsonl", tmp_path)
    (mark,) = read_evidence([tmp_path]).history.marks
    assert (mark.robot_id, mark.kind, mark.time.timestamp()) == ("leg", "part_swap", 1_750_000_000)


@pytest.mark.parametrize("cases", [0, 7])
def test_summing_a_history_in_batches_gives_what_each_trial_in_turn_gives(
    tmp_path, monkeypatch, cases
):
    monkeypatch.setattr(batches, "BATCH_SIZE", 700)
    monkeypatch.setattr(build, "MAX_LISTED_CASES", 30)
    monkeypatch.setattr(build, "MIN_LISTED_CASES", 30)
    monkeypatch.setattr("gap_monitor.tools.report.cases.CASE_BINS", 1000)  # Bins are approximate.
    years.write_many(tmp_path, 2000, cases)
    evidence = read_evidence([tmp_path])
    summed, in_turn = (
        build.build_report(each) for each in (evidence, Evidence(list(evidence.trials())))
    )

    def rounded(report):
        return json.loads(
            json.dumps(report.to_json()["metrics"]), parse_float=lambda t: round(float(t), 7)
        )

    assert rounded(summed) == rounded(in_turn)
