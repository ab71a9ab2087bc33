"""A load whose mass changes in normal work."""

import pytest

from rigs.leg import assert_exact, record


@pytest.mark.slow
def test_a_load_within_its_range_is_estimated_and_one_beyond_it_alerts(rig):
    rig.configure(load={"body": "lower", "max_mass": 0.6})
    baseline = rig.baseline()
    within = rig.replay(record(4, mass=2.0), baseline=baseline)
    assert_exact(within, 0.1)
    energy = within["episodes"][1]["metrics"]["energy"]
    assert abs(energy["gap"]) < 0.05 * energy["real"]
    assert rig.replay(record(4, mass=3.0), baseline=baseline)["alerts"][0]["kind"] == "change"
