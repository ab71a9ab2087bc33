"""``gate`` as a team's CI calls it, and the same comparison in ``report``."""

import json

import pytest

from rigs.years import DAY, START

GATE = "gate", "records.jsonl", "--candidate=new", "--against=old"


def write_records(folder, old, new, each=200, falls=0):
    """Episodes of a minute. ``old`` and ``new`` are successes in ten; ``new`` runs a day later."""
    lines = []
    for day, (policy, successes) in enumerate([("old", old), ("new", new)]):
        for n in range(each):
            metrics = {
                "success": {"sim": 1, "real": int(n // 4 * 7 % 10 < successes), "better": "more"},
                "falls": {"sim": 0, "real": int(day and n < falls), "better": "less"},
            }
            when = {
                "stamp": (START + day * DAY + 60 * n) * 10**9,
                "start": 60 * n,
                "end": 60 * n + 60,
            }
            who = {"policy_id": policy, "robot_id": f"unit{n % 4}", "run_id": f"{policy}{n % 4}"}
            alerts = [5.0] if n % 4 == 0 else []  # One alert, which stays open.
            lines.append(
                {"case_id": f"episode_{n:04d}", "metrics": metrics, "alert_starts": alerts}
                | when
                | who
            )
    (folder / "records.jsonl").write_text("".join(json.dumps(line) + "\n" for line in lines))


@pytest.mark.parametrize(
    ("new", "each", "verdict", "status"),
    [(10, 200, "pass", 0), (3, 200, "fail", 1), (3, 3, "insufficient", 3)],
)
def test_the_exit_status_is_the_verdict_and_the_report_says_the_same(
    rig, tool, new, each, verdict, status
):
    write_records(rig.folder, 7, new, each)
    code, result = tool(*GATE, "--json")
    assert (code, result["verdict"]) == (status, verdict)
    assert result["low"] <= result["difference"] <= result["high"]
    assert f"{verdict}: " in tool(*GATE)[1]
    assert tool("report", "records.jsonl", "--json")[1]["comparison"] == result
    assert "success (2 policies pooled)" in tool("report", "records.jsonl", "--html=page.html")[1]
    assert "new minus old" in (rig.folder / "page.html").read_text()


@pytest.mark.parametrize(
    ("limit", "falls", "value", "verdict"),
    [
        ("success: 0.7", 0, 0.9, "pass"),
        ("success: 0.9", 0, 0.9, "insufficient"),
        ("success: 0.99", 0, 0.9, "fail"),
        ("falls: 0", 0, 0, "pass"),
        ("falls: 0", 1, 0.005, "fail"),
        ("falls: 0.001", 0, 0, "insufficient"),
        ("falls: 0.1", 1, 0.005, "pass"),
        ("gap: 0.3", 0, -0.1, "pass"),
        ("gap: 0.01", 0, -0.1, "fail"),
        ("alerts_per_hour: 5", 0, 0.3, "pass"),
        ("alerts_per_hour: 0.5", 0, 0.3, "insufficient"),
        ("alerts_per_hour: 0", 0, 0.3, "fail"),
    ],
)
def test_a_better_candidate_must_still_keep_the_limits(rig, tool, limit, falls, value, verdict):
    write_records(rig.folder, 5, 9, falls=falls)
    (rig.folder / "limits.yaml").write_text(f"limits: {{{limit}}}")
    _, result = tool(*GATE, "--limits=limits.yaml", "--json")
    assert (result["verdict"], result["limits"][0]["value"]) == (verdict, pytest.approx(value))


def test_dates_units_and_policies_select_the_records(rig, tool):
    write_records(rig.folder, 5, 9)
    _, result = tool(*GATE, "--unit=unit1", "--since=2025-06-15T16:46:40Z", "--json")
    assert [each["episodes"] for each in result["policies"].values()] == [50, 25]
    for option in "--policy=old", "--until=2025-06-16T12:00Z":
        _, report = tool("report", "records.jsonl", option, "--json")
        assert (report["comparison"], report["metrics"]["success"]["mean_gap"]) == (None, -0.5)


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("--candidate=neww", "Did you mean 'new'"),
        ("--candidate=old", "the same policy"),
        ("--metric=fals", "Did you mean 'falls'"),
        ("--since=03/04/2025", "no date like"),
        ("--since=2031-01-01", "records from 2025-06-1"),
        ("--metric=falls", "give --margin"),
        ("--unit=unit1 --unit=unit9", "unknown unit 'unit9'"),
        ("--limits=limits.yaml", "Did you mean 'success'"),
    ],
)
def test_bad_input_is_named(rig, tool, words, message):
    write_records(rig.folder, 5, 9, 4)
    (rig.folder / "limits.yaml").write_text("limits: {sucess: 0.9}")
    code, text = tool(*GATE, *words.split())
    assert (code, message in text) == (2, True), text


#: The trials behind SIMPLER's real rates, as their denominators show. The drawers had 27 each.
SIMPLER_TRIALS = {"pick_coke_can": 75, "move_near": 60}


@pytest.mark.parametrize(
    ("candidate", "against", "difference", "verdict"),
    [
        ("rt-1-begin", "rt-1-converged", -0.652, "fail"),
        ("rt-1-converged", "octo-base", 0.420, "pass"),
        ("rt-1-15pct", "rt-1-converged", -0.026, "insufficient"),
    ],
)
def test_on_simplers_published_rates(data, rig, tool, candidate, against, difference, verdict):
    (published,) = (data / "simpler_env").glob("*.csv")
    header, *rows = published.read_text().splitlines()
    counted = [f"{row},{SIMPLER_TRIALS.get(row.partition(',')[0], 27)}" for row in rows]
    (rig.folder / "counted.csv").write_text("\n".join([f"{header},trials", *counted]))
    policies = f"--candidate={candidate}", f"--against={against}", "--json"
    assert tool("gate", published, *policies)[1]["difference"] == pytest.approx(
        difference, abs=1e-3
    )
    result = tool("gate", "counted.csv", *policies)[1]
    assert (result["verdict"], result["pairs"]) == (verdict, 216)
