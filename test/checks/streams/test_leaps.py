"""An encoder whose zero slips, on the test leg with no baseline."""

import numpy as np
import pytest

from rigs.leg import causes, column, record

pytestmark = pytest.mark.usefixtures("undiagnosed")


@pytest.mark.parametrize("offset", [0.1, -0.06])
def test_a_leap_is_a_bias_of_its_size_on_its_joint(rig, offset):
    rows = record(4)
    rows[200:, column("q_knee")] += offset
    (alert,) = rig.replay(rows)["alerts"]
    assert (alert["cause"], alert["where"], alert["end"]) == ("sensor_bias", "knee", None)
    assert 2 < alert["start"] < 2.5
    assert alert["estimate"] == pytest.approx(offset, abs=0.01)


def test_it_ends_when_the_reading_leaps_back(rig):
    rows = record(12)
    rows[200:400, column("q_knee")] += 0.1
    (alert,) = rig.configure(detector={"learning_time": 100}).replay(rows)["alerts"]
    assert alert["end"] > 4


@pytest.mark.parametrize("spoil", ["one outlier", "lost rows", "a whole turn"])
def test_other_steps_in_the_readings_are_no_bias(rig, spoil):
    rows = record(4)
    if spoil == "one outlier":
        rows[200, column("q_knee")] += 0.1
    elif spoil == "lost rows":
        rows = np.delete(rows, np.s_[212:222], axis=0)
    else:
        rows[200:, [column("q_knee"), column("u_knee")]] += 2 * np.pi
    assert "sensor_bias" not in causes(rig.replay(rows))
