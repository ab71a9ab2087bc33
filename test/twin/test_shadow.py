"""The shadow twin, on logs of the simulated leg."""

import pytest

from rigs.leg import POLICY, record


@pytest.mark.slow
def test_gaps_are_real_minus_sim(rig):
    result = rig.configure(policy=POLICY).replay(record(3, push=(0, 9, 1.0)))
    assert result["channels"]["knee/velocity"]["bias"] > 0.3
    heavy = rig.replay(record(3, mass=3.0))["episodes"][0]["metrics"]["energy"]
    assert heavy["gap"] == heavy["real"] - heavy["sim"]
    assert heavy["gap"] > 0.2 * heavy["sim"]


def test_without_a_policy_the_shadow_follows_the_real_commands(rig):
    episode = rig.replay(record(3, noise=0))["episodes"][0]
    assert episode["shadow"] == "commands"
    assert episode["metrics"]["energy"]["gap"] == pytest.approx(0, abs=1e-5)
