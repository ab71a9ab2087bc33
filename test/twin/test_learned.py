"""The learned residual hides no gap."""

import json

import pytest

from gap_monitor import replay
from rigs.messages import bag_of
from rigs.vehicles import DRONE_CONFIG, MAX_THRUST, drone_rig, flight, odometry, throttles

VERTICAL = "base/linear_velocity_z"
#: m/s that a model with 24% too much thrust gains in a horizon, on a flight with 10.2 m/s² of lift.
GAP = -0.24 * 10.2 * 0.04


def flown(rig, **sections):
    """A flight, and a config for it whose rotors are 24% too strong."""
    drone_rig(rig, rotors=DRONE_CONFIG["rotors"] | {"max_thrust": 1.24 * MAX_THRUST}, **sections)
    rows = flight()
    state = [
        odometry(r.time, r.position, r.wxyz, r.body_velocity, r.angular_velocity) for r in rows
    ]
    return bag_of(rig.folder, state + throttles(rows))


def test_a_new_thrust_gap_shows_through_a_stored_residual_that_follows_the_mean(rig, undiagnosed):
    """Version 1 put no bound on how far the residual follows the recent mean error."""
    stored = {
        "format": "gap_monitor.calibration",
        "version": 1,
        "parameters": [],
        "channels": {VERTICAL: {"physics": 0.005}},
        "residual": {
            "horizon": 0.04,
            "channels": [VERTICAL],
            "weights": [[0], [0], [0], [1], [0]],
            "reach": [[-1, -1, -1, -1e9], [1, 1, 1, 1e9]],
        },
    }
    (rig.folder / "calibration.json").write_text(json.dumps(stored))
    channel = rig.replay(flown(rig, calibration="calibration.json"))["channels"][VERTICAL]
    assert channel["physics_bias"] == pytest.approx(GAP, rel=0.1)
    assert channel["bias"] < 0.75 * GAP
    assert not channel["has_skill"]


@pytest.mark.slow
def test_a_thrust_gap_that_the_residual_has_learned_is_reported_and_is_no_skill(
    rig, tool, undiagnosed
):
    log = flown(rig)
    _, fitted = tool("fit", "leg.yaml", log, "-o", "fit", "--only", "com_z", "--json", "--jobs=1")
    assert any("residual covers most" in note and VERTICAL in note for note in fitted["notes"])
    channel = replay("fit/config.yaml", log)["channels"][VERTICAL]
    assert channel["rms"] < channel["hold_rms"] < channel["physics_rms"]
    assert not channel["has_skill"]
    assert channel["physics_bias"] == pytest.approx(GAP, rel=0.1)
    assert "without the learned residual" in tool("replay", "fit/config.yaml", log)[1]
