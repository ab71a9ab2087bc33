"""Trends over a simulated year of ten units, and the marks that split them."""

import json
import shutil

import numpy as np
import pytest

from gap_monitor.tools.report import batches, build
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
