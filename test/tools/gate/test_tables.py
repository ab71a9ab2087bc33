"""``gate`` on results that a team keeps in a spreadsheet, and on its honest mistakes."""

import pytest

GATE = "gate", "results.csv", "--candidate=new", "--against=old"
HEADER = "case_id,policy_id,real_metric"


def rows(policy, values, *more, case="stairs"):
    return [",".join(map(str, [case, policy, value, *more])) for value in values]


def save(rig, lines, columns="", limits="{}"):
    (rig.folder / "results.csv").write_text("\n".join([HEADER + columns, *lines]))
    (rig.folder / "limits.yaml").write_text(limits)


BETTER = rows("old", [1, 0] * 40) + rows("new", [1] * 79 + [0])


@pytest.mark.parametrize("words", [("pass", "FAIL"), ("Yes", "no"), ("success", "failure")])
def test_outcomes_in_words_are_successes_that_a_limit_can_name(rig, tool, words):
    lines = [line[:-1] + words[line.endswith("0")] for line in BETTER]
    save(rig, lines, limits="limits: {success: 80%}")
    code, result = tool(*GATE, "--limits=limits.yaml", "--json")
    assert (code, result["metric"], result["difference"]) == (0, "success", 0.4875)
    assert result["limits"][0]["limit"] == 0.8


def test_the_report_compares_policies_that_have_no_sim_values(rig, tool):
    save(rig, BETTER)
    _, report = tool("report", *GATE[1:], "--metric=success", "--html=page.html", "--json")
    assert report["comparison"] == tool(*GATE, "--json")[1]
    assert "new minus old" in (rig.folder / "page.html").read_text()


@pytest.mark.parametrize(
    ("lines", "limits", "message"),
    [
        (BETTER, "margin: 5", "write 0.05 or 5%"),
        (BETTER, "limits: {success: 80}", "write 80% or 0.8"),
        (BETTER, "limits: {alerts_per_hour: 5%}", "not in %"),
        ([], "{}", "hold no result"),
        (BETTER, "limits: {gap: 0.1}", "needs sim values"),
        (BETTER, "limits: {alerts_per_hour: 1}", "needs records"),
        (rows("old", [1]), "{}", "only 'old' has results"),
        (rows("", [1]), "{}", "column policy_id"),
        (rows("old", [60, 70]) + rows("new", [60, 50]), "limits: {metric: 0.8}", "not from 0 to 1"),
    ],
)
def test_what_could_never_give_a_right_verdict_is_refused(rig, tool, lines, limits, message):
    save(rig, lines, limits=limits)
    for command in "gate", "report":
        code, text = tool(command, *GATE[1:], "--limits=limits.yaml")
        assert (code, message in text) == (2, True), text


@pytest.mark.parametrize(("metric", "margin"), [("success", 0.1), ("time_to_complete", 0.05)])
def test_a_percentage_is_points_of_a_rate_and_otherwise_a_share_of_the_mean(
    rig, tool, metric, margin
):
    save(rig, [f"{line},{metric}" for line in BETTER], ",metric")
    assert tool(*GATE, "--margin=10%", "--json")[1]["margin"] == margin


def test_more_falls_are_worse(rig, tool):
    save(rig, [f"{line},falls" for line in BETTER], ",metric")
    assert tool(*GATE, "--json")[1]["verdict"] == "fail"


def test_equal_rates_of_two_days_both_count_but_an_earlier_export_does_not(rig, tool):
    lines = rows("old", [0.9] * 8 + [0.6, 0.7], 10) + rows("new", [0.7] * 8 + [0.9, 1], 10)
    save(rig, lines[:12], ",trials")
    (rig.folder / "results.csv").rename(rig.folder / "earlier.csv")
    save(rig, lines, ",trials")
    _, result = tool("gate", "earlier.csv", *GATE[1:], "--json")
    assert (result["pairs"], result["difference"]) == (100, pytest.approx(-0.1))


@pytest.mark.parametrize(
    "spelling", ["2026-03-{}", "{}.03.2026", "3/{}/2026 9:30 PM", "{} Mar 2026"]
)
def test_rows_are_selected_by_their_date(rig, tool, spelling):
    days = [(policy, day) for policy in ("old", "new") for day in range(13, 23)]
    save(rig, [f"a,{policy},1,{spelling.format(day)}" for policy, day in days], ",Date")
    assert tool(*GATE, "--since=2026-03-15", "--until=2026-03-17", "--json")[1]["pairs"] == 3


@pytest.mark.parametrize(
    ("column", "cell", "message"),
    [
        ("date", "3/4/2026", "one way only"),
        ("date", "March 2026", "one way only"),
        ("time", "26-03-02", "whole year"),
        ("day", "", "no column"),
    ],
)
def test_a_date_that_could_be_another_is_refused(rig, tool, column, cell, message):
    save(rig, rows("old", [1], cell) + rows("new", [1], cell), f",{column}")
    assert message in tool(*GATE, "--since=2026-03-15")[1]


def test_a_column_that_is_not_read_is_named(rig, tool):
    save(rig, [f"{line},a" for line in BETTER], ",robot")
    assert "not read: robot" in tool(*GATE)[1]


@pytest.mark.parametrize(("limits", "verdict"), [("{}", "pass"), ("case_margin: 20%", "fail")])
def test_a_case_that_collapses_is_named_although_the_mean_is_better(rig, tool, limits, verdict):
    lines = rows("old", [1] * 60) + rows("new", [0] * 60)
    for case in "abcd":
        lines += rows("old", [0, 0, 1] * 20, case=case) + rows("new", [1] * 60, case=case)
    save(rig, lines, limits=limits)
    _, result = tool(*GATE, "--limits=limits.yaml", "--json")
    assert (result["verdict"], result["by_case"][0]["name"]) == (verdict, "stairs")
    assert "It is clearly worse in the case 'stairs', by 1" in result["reasons"]


def test_blank_failures_and_a_lone_count_of_falls_withhold_a_pass(rig, tool):
    save(rig, rows("old", [1, 1, 1, ""] * 99 + [1]) + rows("new", [1, 1, 1, ""] * 99))
    assert "may be its failures" in tool(*GATE, "--json")[1]["reasons"][0]
    lines = [f"{line},success" for line in BETTER] + rows("new", [0], "falls")
    save(rig, lines, ",metric", "limits: {falls: 0}")
    assert tool(*GATE, "--limits=limits.yaml")[0] == 3


@pytest.mark.parametrize(("value", "trials"), [(0.9, 20), (1, 1)])
def test_exports_that_overlap_count_each_dated_row_once(rig, tool, value, trials):
    days = [f"2026-03-{day}" for day in range(30, 10, -1)]
    lines = [f"a,{policy},{value},{day},{trials}" for day in days for policy in ("old", "new") * 2]
    save(rig, lines[4:], ",date,trials")
    (rig.folder / "results.csv").rename(rig.folder / "earlier.csv")
    save(rig, lines, ",date,trials")
    assert tool("gate", "earlier.csv", *GATE[1:], "--json")[1]["pairs"] == 40 * trials


def test_an_unnamed_error_in_metres_is_no_success(rig, tool):
    lines = rows("old", [0.01] * 400, "m", "less") + rows("new", [0.04] * 400, "m", "less")
    save(rig, lines, ",unit,better")
    _, result = tool(*GATE, "--json")
    assert (result["verdict"], result["margin"]) == ("fail", pytest.approx(0.0005))


def test_no_falls_in_a_row_of_many_trials_keep_the_limit(rig, tool):
    lines = rows("old", [0.5], "success", 200) + rows("new", [0.9], "success", 200)
    save(rig, lines + rows("new", [0], "falls", 200), ",metric,trials", "limits: {falls: 0}")
    assert tool(*GATE, "--limits=limits.yaml")[0] == 0


def test_the_margin_of_a_case_holds_where_there_is_only_one(rig, tool):
    lines = rows("old", [0.95], 1500) + rows("new", [0.8], 1500)
    save(rig, lines, ",trials", "{margin: 30%, case_margin: 2%}")
    assert tool(*GATE, "--limits=limits.yaml")[0] == 1
