"""A change alert covers one fault, and ends only once that has been tested again."""

from dataclasses import replace

import numpy as np
import pytest

from gap_monitor.checks.dynamics.check import DynamicsCheck
from gap_monitor.diagnosis import jobs
from gap_monitor.monitor.builder import offline_monitor
from gap_monitor.signals.requests import (
    AcceptedGap,
    AcceptGaps,
    Acknowledge,
    Relearn,
    RestoreAlerts,
)
from rigs.bags import leg_messages
from rigs.leg import Rig, column, record
from rigs.messages import bag_of
from rigs.vehicles import base_odometry, drive_rig, twist
from rigs.verdicts import frames_of, states_between, watch


@pytest.fixture(scope="module")
def baseline(tmp_path_factory):
    return Rig(tmp_path_factory.mktemp("rig")).baseline()


def weak_hip_from_5_s(model, data, time):
    if time >= 5:
        model.actuator_gainprm[0, 0], model.actuator_biasprm[0, 1:3] = 8.0, (-8.0, -0.4)


def harder_push_from_5_s(model, data, time):
    data.qfrc_applied[1] *= 4 if time >= 5 else 1


@pytest.fixture
def no_search(monkeypatch):
    """Skips the search for standing gaps, which these tests are not about."""
    monkeypatch.setattr(jobs, "find_standing_gaps", lambda *_: [])


def watch_leg(rig, baseline, rows, requests):
    setup = rig.setup().with_baseline(baseline)
    return watch(setup, frames_of(setup, rig.log(rows)), requests)


@pytest.mark.slow
@pytest.mark.parametrize("requests", [{}, {3: Acknowledge()}], ids=["unseen", "acknowledged"])
def test_a_second_fault_is_a_second_alert(rig, baseline, no_search, requests):
    rows = record(6.5, push=(1, 99, 0.2), alter=weak_hip_from_5_s)
    (first, second), _ = watch_leg(rig, baseline, rows, requests)
    assert (first.cause, first.where, first.end) == ("external_force", "knee", None)
    assert (first.acknowledged, second.acknowledged) == (bool(requests), False)
    assert (second.cause, second.where, second.end) == ("actuator_strength", "hip", None)
    assert 5 < second.start < 7


def test_without_a_diagnosis_too(rig, baseline, undiagnosed):
    rows = record(7.5, push=(1, 99, 0.2), alter=weak_hip_from_5_s)
    alerts, _ = watch_leg(rig, baseline, rows, {3: Acknowledge()})
    assert [(alert.where, alert.acknowledged) for alert in alerts] == [
        ("knee", True),
        ("hip", False),
    ]


@pytest.mark.parametrize(("alter", "stays"), [(None, True), (harder_push_from_5_s, False)])
def test_an_acknowledgement_covers_about_one_size(rig, baseline, no_search, alter, stays):
    rows = record(6.5, push=(1, 99, 0.2), alter=alter)
    (alert,), _ = watch_leg(rig, baseline, rows, {3: Acknowledge()})
    assert (alert.cause, alert.acknowledged) == ("external_force", stays)


def test_an_accepted_gap_hides_no_change_and_the_change_is_not_learned(rig, undiagnosed):
    rig.configure(command={"topic": "commands", "rate": 100})
    accepted = AcceptGaps((AcceptedGap("control_rate", "commands", 50.0),))
    setup = rig.setup().with_baseline(rig.baseline())
    bag = bag_of(rig.folder, list(leg_messages(record(5, push=(2, 99, 1.0)))))
    alerts, states = watch(setup, frames_of(setup, bag), {0: accepted})
    assert [(alert.cause, alert.level) for alert in alerts] == [
        ("control_rate", "info"),
        ("unknown", "warn"),
    ]
    assert states_between(states, 2.3) == {"gap"}


def test_a_change_that_another_alert_explains_is_not_learned(rig, undiagnosed):
    setup = rig.configure(detector={"learning_time": 3}).setup()
    rows = record(9)
    rows[400:, column("v_knee")] *= 3
    monitor = offline_monitor(setup)
    for frame in frames_of(setup, rig.log(rows)):
        monitor.step(frame)
    assert [alert.cause for alert in monitor.alerts.open] == ["sensor_scale"]
    assert monitor.check(DynamicsCheck).baseline.seconds < 4  # The second fit was due at 6 s.


def speed_at(time):
    """In m/s: the base drives for 22 s, parks for 14 s, and drives again."""
    return 0.0 if 22 <= time < 36 else 0.6 + 0.3 * np.sin(time)


@pytest.fixture
def weak_drive(rig):
    """The setup and frames of a base that gives 70% from 18 s until it has parked."""
    rng = np.random.default_rng(0)
    commands = [twist(i / 20, speed_at(i / 20), 0) for i in range(50 * 20)]

    def motion(time):
        strength = 0.7 if 18 <= time < 30 else 1.0
        return strength * speed_at(time // 0.05 * 0.05) + rng.normal(0, 0.005), rng.normal(0, 0.005)

    setup = drive_rig(rig, type="differential").setup()
    return setup, frames_of(setup, bag_of(rig.folder, commands + base_odometry(motion, 50)))


@pytest.mark.slow
def test_a_weak_drives_alert_stays_open_while_it_parks_until_it_drives_well(
    weak_drive, undiagnosed
):
    (alert,), states = watch(*weak_drive)
    assert 18 < alert.start < 19
    assert 38 < alert.end < 48
    assert states_between(states, 19, 38) == {"gap"}


@pytest.mark.slow
def test_it_also_stays_open_through_a_restart_until_the_operator_relearns(weak_drive, undiagnosed):
    setup, frames = weak_drive
    first = offline_monitor(setup)
    for frame in frames[: 24 * 20]:
        first.step(frame)
    setup = replace(setup, baseline=first.check(DynamicsCheck).baseline)
    restore = {0: RestoreAlerts(first.alerts.to_restore())}
    (alert,), states = watch(setup, frames[24 * 20 :], restore)
    assert (alert.id, states_between(states, 0, 38)) == (first.alerts.change.id, {"gap"})
    assert alert.end > 38
    (withdrawn,), _ = watch(setup, frames[24 * 20 : 30 * 20], restore | {26: Relearn()})
    assert withdrawn.end == pytest.approx(26, abs=0.1)


def test_a_restored_standing_gap_waits_for_the_first_search(rig):
    setup = rig.setup()
    first = offline_monitor(setup)
    for frame in frames_of(setup, rig.log(record(3.5, delay=4))):
        first.step(frame)
    restore = {0: RestoreAlerts(first.alerts.to_restore())}
    (alert,), _ = watch(setup, frames_of(setup, rig.log(record(3.5))), restore)
    assert (alert.cause, 2 < alert.end < 3.5) == ("command_delay", True)
