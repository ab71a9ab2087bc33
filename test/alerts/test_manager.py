"""The life of alerts, from findings that the test makes up."""

from hypothesis import given
from hypothesis import strategies as st

from gap_monitor.alerts.finding import Finding
from gap_monitor.alerts.manager import AlertManager
from gap_monitor.alerts.rules import CHECK_RULES
from gap_monitor.alerts.scope import Scope
from gap_monitor.signals.time import nanoseconds

ALL_SCOPES = frozenset(Scope)
SLOW = Finding("control_rate", "commands", "Commands are slow", 25.0, "Hz")
CHANGE = Finding("change", "knee", "The knee departs", 0.5, "N m")
PAYLOAD = Finding("change:payload", "lower", "It carries more", 0.4, "kg", low=0.3, high=0.5)


def run(manager, findings, start, end, judged=ALL_SCOPES):
    """Tick at 10 Hz from ``start`` s to before ``end``. Returns the alerts that changed."""
    times = [nanoseconds(tenths / 10) for tenths in range(round(10 * start), round(10 * end))]
    return [alert for time in times for alert in manager.update(time, findings, judged)]


def test_an_alert_waits_for_its_onset_and_its_release():
    manager, rule = AlertManager(), CHECK_RULES["control_rate"]
    (raised,) = run(manager, [SLOW], 0, 3)
    (cleared,) = run(manager, [], 3, 6)
    assert (raised.start, raised.end) == (rule.onset, None)
    assert raised.message == f"Commands are slow. {rule.remedy}"
    assert (cleared.id, cleared.end) == (raised.id, 2.9 + rule.release)
    assert manager.open == []


def test_a_finding_that_breaks_off_starts_its_onset_again():
    manager = AlertManager()
    changed = run(manager, [SLOW], 0, 0.7) + run(manager, [], 0.7, 0.8)
    assert changed + run(manager, [SLOW], 0.8, 1.5) == []


def test_an_alert_clears_only_while_its_scope_is_judged():
    manager = AlertManager()
    run(manager, [SLOW], 0, 1)
    assert run(manager, [], 1, 60, judged=ALL_SCOPES - {CHECK_RULES["control_rate"].scope}) == []
    (cleared,) = run(manager, [], 60, 62)
    assert cleared.end == 59.9 + CHECK_RULES["control_rate"].release


def test_only_a_notable_change_of_the_estimate_is_published():
    manager = AlertManager()
    run(manager, [SLOW], 0, 1)
    assert run(manager, [SLOW._replace(estimate=27.0)], 1, 3) == []
    (updated,) = run(manager, [SLOW._replace(estimate=10.0)], 3, 5)
    assert (updated.id, updated.estimate) == (1, 10.0)


def test_a_diagnosis_stays_though_the_check_goes_on_finding_a_change():
    manager = AlertManager()
    (raised,) = run(manager, [CHANGE], 0, 1)
    (named,) = manager.set_diagnosis(nanoseconds(1), raised.id, PAYLOAD)
    assert (named.id, named.start, named.cause) == (raised.id, raised.start, "payload")
    assert run(manager, [CHANGE], 1, 3) == []


def test_a_diagnosis_may_come_after_its_alert_has_cleared():
    manager = AlertManager()
    run(manager, [CHANGE], 0, 1)
    (cleared,) = run(manager, [], 1, 2)
    (named,) = manager.set_diagnosis(nanoseconds(2), cleared.id, PAYLOAD)
    assert (named.cause, named.end, manager.open) == ("payload", cleared.end, [])


@given(st.lists(st.sets(st.sampled_from(sorted(CHECK_RULES)), max_size=3), max_size=40))
def test_a_subscriber_always_knows_which_alerts_are_open(ticks):
    manager, published = AlertManager(), {}
    for i, rules in enumerate(ticks):
        findings = [Finding(rule, "knee", "Text") for rule in sorted(rules)]
        for alert in manager.update(nanoseconds(0.4 * i), findings, ALL_SCOPES):
            published[alert.id] = alert
        assert {alert for alert in published.values() if alert.end is None} == set(manager.open)
