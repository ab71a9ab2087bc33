"""Each way of garbling a policy's actions is named, with its size."""

import numpy as np
import pytest

from rigs.leg import POLICY, record

pytestmark = pytest.mark.usefixtures("undiagnosed")


GARBLES = {
    "action_scale": (lambda action: action * [1, 0.8], 0.8),
    "action_offset": (lambda action: action + np.array([0, 0.1]), 0.1),
    "joint_order": (lambda action: action[::-1], None),
    "observation": (lambda action: action + np.array([0, 0.2 * np.sin(9 * action[0])]), None),
}


@pytest.mark.parametrize("cause", GARBLES)
def test_a_broken_contract_is_named(rig, cause):
    garble, size = GARBLES[cause]
    result = rig.configure(policy=POLICY).replay(record(4, garble=garble))
    (alert,) = result["alerts"]
    assert (alert["kind"], alert["label"], alert["cause"]) == ("standing", "contract", cause)
    assert alert["start"] < 1
    assert alert["rivals"] == []
    if size:
        assert (alert["where"], alert["estimate"]) == ("knee", pytest.approx(size, rel=0.05))
