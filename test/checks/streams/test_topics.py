"""Topics at another rate than declared."""

import pytest

from rigs.bags import leg_messages, write_bag
from rigs.leg import record


@pytest.mark.parametrize("declared", [25, 100])
def test_a_wrong_control_rate_is_reported_with_the_measured_one(rig, declared):
    bag = write_bag(rig.folder / "bag", leg_messages(record(3)))
    (alert,) = rig.replay(bag, overrides={"command.rate": declared})["alerts"]
    assert (alert["cause"], alert["estimate"]) == ("control_rate", pytest.approx(50, rel=0.05))
