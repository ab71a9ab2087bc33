"""The config's ``levels``."""

import pytest

from gap_monitor.utils.errors import InputError
from rigs.leg import record


@pytest.mark.parametrize("level", ["info", "warn", "Error"])
def test_an_alert_takes_the_level_of_its_cause_once_that_is_named(rig, level):
    baseline, pushed = rig.baseline(), record(5, push=(2, 9, 0.5))
    (usual,) = rig.replay(pushed, baseline=baseline)["alerts"]
    rig.configure(levels={usual["cause"]: level})
    (alert,) = rig.replay(pushed, baseline=baseline)["alerts"]
    assert usual["cause"] != "unknown"
    assert (alert["cause"], alert["level"]) == (usual["cause"], level.lower())


@pytest.mark.parametrize(
    ("levels", "message"),
    [
        ({"paylod": "error"}, "Did you mean 'payload'"),
        ({"payload": "fatal"}, "Valid: info, warn, error"),
        ({"sensor_stale": "info"}, "cannot be info"),
        ({"fall": "info"}, "cannot be info"),
    ],
)
def test_a_level_that_is_unknown_or_would_hide_blindness_is_refused(rig, levels, message):
    with pytest.raises(InputError, match=message):
        rig.configure(levels=levels).replay(record(1))
