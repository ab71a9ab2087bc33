"""The search of ``stress`` for the smallest change that makes the policy fail."""

import pytest

from rigs.leg import POLICY, ROOT, record
from rigs.stress_transfer import transfer_margins

STRESS = ("stress", "leg.yaml", "log.csv", "--allow-code", "--seconds=1.5", "--jobs=1", "--json")


@pytest.mark.slow
def test_a_margin_is_where_it_begins_to_fail_beside_the_robots_gap(rig, tool):
    rig.configure(policy=POLICY).log(record(3, delay=2))
    _, undelayed = tool(*STRESS, "--change=command_delay=0")
    limit = 1.2 * undelayed["unchanged"]["metrics"]["tracking_error"]
    words = (*STRESS, f"--limit=tracking_error={limit}")
    (margin,) = tool(*words, "--causes", "command_delay")[1]["margins"]
    failures = [
        tool(*words, f"--change=command_delay={margin['size'] * share}")[1]["changed"]["failure"]
        for share in (0.8, 1)
    ]
    assert [bool(failure) for failure in failures] == [False, True]
    assert margin["measured"] == pytest.approx(0.02, abs=0.003)
    assert margin["used"] == pytest.approx(margin["measured"] / margin["size"])


@pytest.mark.slow
def test_a_fall_in_the_twin_happens_on_the_stand_in(undiagnosed):
    (transfer,) = transfer_margins("drone", 0, ["command_delay"])
    assert transfer.cause == "command_delay"
    assert transfer.fails_at_half is False
    assert transfer.fails_at_sure is True


def test_a_fitted_twin_already_has_the_gap_of_its_fit(rig, tool, undiagnosed):
    fit = ROOT / "test/fixtures/v1/fit"
    rig.configure(policy=POLICY).log(record(3))
    words = *STRESS, "--fit", fit, "--causes", "gains"
    assert tool(*words)[1]["margins"][0]["measured"] == pytest.approx(0.70, abs=0.01)
    rig.configure(model=str(fit / "model.xml"), calibration=str(fit / "calibration.json"))
    assert tool(*words)[1]["margins"][0]["measured"] == pytest.approx(1, abs=0.01)
