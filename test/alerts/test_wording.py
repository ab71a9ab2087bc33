"""What an operator reads of an alert."""

import pytest

from gap_monitor.alerts import wording
from gap_monitor.alerts.alert import Alert, Level
from gap_monitor.alerts.content import new_alert
from gap_monitor.alerts.finding import Finding
from gap_monitor.alerts.rules import ALL_RULES, CAUSE_LABELS
from rigs.alerts import weak_motor


def test_every_rule_ends_in_one_next_step_that_can_be_told_from_the_finding():
    for name, rule in ALL_RULES.items():
        alert = new_alert(Finding(name, "a. b", "It is 0.5. That is odd"), Level.WARN, 1, 0.0)
        assert (alert.finding, alert.remedy) == ("It is 0.5. That is odd", rule.remedy)


def test_every_cause_has_a_short_title_of_its_own_in_plain_words():
    titles = [wording.cause_title(cause) for cause in CAUSE_LABELS]
    assert len(set(titles)) == len(titles)
    assert all("_" not in title and len(title) <= 32 for title in titles)


def test_a_strong_motor_is_not_called_weak():
    assert "Weak" in wording.title(weak_motor(0.6))
    assert "stronger" in wording.title(weak_motor(1.6))


@pytest.mark.parametrize(
    ("cause", "estimate", "unit", "text"),
    [
        ("actuator_strength", 0.684, "", "68% of the model's value"),
        ("gains", 0.997, "", "100% of the model's value"),
        ("command_delay", 0.042, "s", "42 ms"),
        ("command_delay", 1.42, "s", "1.4 s"),
        ("payload", 0.456, "kg", "0.46 kg"),
        ("surface_friction", 0.3, "", "0.3"),
        ("fall", None, "", ""),
    ],
)
def test_a_size_has_its_unit(cause, estimate, unit, text):
    assert wording.size_text(weak_motor(cause=cause, estimate=estimate, unit=unit)) == text


def test_an_alert_comes_back_from_its_json():
    alert = weak_motor(rivals=("gains",), where="hip, knee and ankle")
    assert Alert.from_json(alert.to_json() | {"time": "now"}) == alert
    assert alert.parts == ["hip", "knee", "ankle"]
