"""The config's ``levels``."""

import pytest

from gap_monitor.alerts.acceptance import Acceptance
from gap_monitor.alerts.finding import Finding
from gap_monitor.alerts.levels import Levels
from gap_monitor.alerts.manager import AlertManager
from gap_monitor.alerts.scope import Scope
from gap_monitor.signals.requests import AcceptedGap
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


def named(manager, rivals=()):
    """The change detector's alert, once it has been put down to a payload."""
    (change,) = manager.update(0, [Finding("change", "knee", "The knee departs")], set(Scope))
    payload = Finding("change:payload", "knee", "It carries more", 0.4, "kg", rivals=rivals)
    return manager.set_diagnosis(1, change.id, payload)[0]


@pytest.mark.parametrize(
    ("rival", "level"), [("actuator_strength", "error"), ("friction", "warn"), ("gains", "info")]
)
def test_the_gravest_of_the_causes_that_fit_gives_the_level_even_after_a_restart(rival, level):
    levels = Levels({"payload": "info", "gains": "info", "actuator_strength": "error"})
    manager = AlertManager(levels)
    assert named(manager, (rival,)).level == level
    assert AlertManager(levels).restore(0, manager.to_restore())[0].level == level


def test_a_level_that_is_raised_reaches_an_alert_of_the_last_run():
    manager = AlertManager(Levels({"payload": "info"}))
    assert named(manager).level == "info"
    (alert,) = AlertManager(Levels({"payload": "error"})).restore(0, manager.to_restore())
    assert alert.level == "error"


@pytest.mark.parametrize(("level", "is_accepted"), [("warn", True), ("error", False)])
def test_an_operator_cannot_accept_what_the_config_calls_an_error(rig, level, is_accepted):
    acceptance = Acceptance(rig.configure(levels={"control_rate": level}).setup().config)
    acceptance.accept([AcceptedGap("control_rate", "commands", 25.0)])
    (finding,) = acceptance.mark_expected([Finding("control_rate", "commands", "", 25.0, "Hz")])
    assert finding.expected is is_accepted


def test_nor_can_an_operator_accept_it_under_a_rivals_name(rig):
    acceptance = Acceptance(rig.configure(levels={"actuator_strength": "error"}).setup().config)
    acceptance.accept([AcceptedGap("payload", "knee", 1.0)])
    alone = Finding("standing:payload", "knee", "", 1.0, "kg")
    findings = acceptance.mark_expected([alone, alone._replace(rivals=("actuator_strength",))])
    assert [finding.expected for finding in findings] == [True, False]
