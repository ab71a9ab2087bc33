"""Which channels a robot has, and which of them are judged."""

import numpy as np
import pytest

from gap_monitor import InputError
from rigs.leg import column, record, worst_ratio


def test_only_measured_signals_have_channels_and_metrics(rig):
    rows = record(3)
    rows[:, column("v_hip") : column("tau_knee") + 1] = np.nan
    result = rig.replay(rows)
    assert result["alerts"] == []
    assert list(result["channels"]) == ["hip/position", "knee/position"]
    assert worst_ratio(result, "position") < 0.2
    assert list(result["episodes"][0]["metrics"]) == [
        "tracking_error",
        "final_error",
        "action_jerk",
    ]


@pytest.mark.slow
def test_what_stops_a_gripper_is_no_change(rig, undiagnosed):
    rows = record(2, push=(1, 2, 0.08))
    assert rig.replay(rows, baseline=rig.baseline())["alerts"][0]["where"] == "knee"
    result = rig.configure(grippers=["knee"]).replay(rows, baseline=rig.baseline())
    assert result["alerts"] == []
    assert "knee/velocity" in result["channels"]
    with pytest.raises(InputError, match=r"grippers.*knee"):
        rig.configure(grippers=["claw"]).setup()
