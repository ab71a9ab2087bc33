"""A limit is fitted only if the log has reached it."""

import numpy as np
import pytest
import yaml

from gap_monitor import replay
from rigs.leg import MODEL, record
from rigs.messages import bag_of
from rigs.vehicles import base_odometry, drive_rig, twist

pytestmark = pytest.mark.usefixtures("undiagnosed")
SPEED = "base/linear_velocity_x"
SECONDS = 16
SPEEDS = np.resize([0.0, 1.2, 0.2, 1.0, -0.3, 0.9, 0.1], SECONDS + 1)


def ramped(acceleration):
    """The speed at each ms of a ramp towards ``SPEEDS``, which has a target for each second."""
    speeds, step = [0.0], acceleration / 1000
    for target in np.repeat(SPEEDS, 1000):
        speeds.append(min(max(target, speeds[-1] - step), speeds[-1] + step))
    return np.array(speeds)


def driven(rig, commanded, actual):
    """A bag of a base that is sent ``commanded`` at 10 Hz, and has the ``actual`` speed."""
    measured = actual + np.random.default_rng(0).normal(0, 0.003, len(actual))
    state = base_odometry(lambda time: (measured[int(1000 * time)], 0.0), SECONDS)
    sent = [twist(i / 10, commanded[100 * i + 1], 0) for i in range(10 * SECONDS)]
    return bag_of(rig.folder, state + sent)


def fit(tool, log, name, *others):
    options = "--json", "--jobs=1", "--no-residual", "--only", name, *others
    _, result = tool("fit", "leg.yaml", log, "-o", "fit", *options)
    (parameter,) = (entry for entry in result["parameters"] if entry["name"] == name)
    with open("fit/config.yaml") as file:
        return parameter, yaml.safe_load(file), result["notes"]


@pytest.mark.slow
@pytest.mark.parametrize(("configured", "written"), [(2.5, 2.5), (0.8, None)])
def test_the_ramp_of_a_controller_is_no_limit_of_the_base(rig, tool, configured, written):
    drive_rig(rig, type="differential", max_acceleration=configured)
    log = driven(rig, ramped(1.5), np.roll(ramped(1.5), 100))
    limit, config, notes = fit(tool, log, "drive/max_acceleration", "lag", "command_delay")
    assert (limit["identifiable"], limit["value"]) == (False, configured)
    assert config["drive"].get("max_acceleration") == written
    assert any("exceeds drive/max_acceleration" in note for note in notes) == (written is None)
    livelier = driven(rig, ramped(2.4), np.roll(ramped(2.4), 100))
    as_written, as_ramped = (
        replay("fit/config.yaml", livelier, overrides=overrides)["channels"][SPEED]["rms"]
        for overrides in ({}, {"drive.max_acceleration": 1.5})
    )
    assert as_written < 0.5 * as_ramped


def test_a_limit_does_not_stand_in_for_a_delay(rig, tool):
    drive_rig(rig, type="differential", max_acceleration=2.5)
    log = driven(rig, ramped(1.5), np.roll(ramped(1.5), 200))
    limit, config, _ = fit(tool, log, "drive/max_acceleration")
    assert (limit["identifiable"], config["drive"]["max_acceleration"]) == (False, 2.5)


@pytest.mark.slow
@pytest.mark.parametrize("configured", [2.5, 1.0])
def test_a_ramp_that_the_base_adds_to_steps_is_its_limit(rig, tool, configured):
    drive_rig(rig, type="differential", max_acceleration=configured)
    log = driven(rig, ramped(np.inf), ramped(1.5))
    limit, config, _ = fit(tool, log, "drive/max_acceleration", "lag", "command_delay")
    assert limit["identifiable"]
    assert config["drive"]["max_acceleration"] == pytest.approx(1.5, rel=0.05)


@pytest.mark.parametrize(("true", "fitted"), [(0.8, 0.8), (1.15, None)])
def test_a_top_speed_needs_commands_well_beyond_it(rig, tool, true, fitted):
    """The fastest command is 1.2 m/s. A base that is 4% slow there may just have small wheels."""
    drive_rig(rig, type="differential", max_speed=1.17)
    steps = ramped(np.inf)
    limit, config, _ = fit(tool, driven(rig, steps, steps.clip(max=true)), "drive/max_speed")
    assert limit["identifiable"] == bool(fitted)
    assert config["drive"]["max_speed"] == pytest.approx(fitted or 1.17, rel=0.01)


@pytest.mark.parametrize(("true", "is_reached"), [(2.0, True), (50.0, False)])
def test_an_effort_limit(rig, tool, true, is_reached):
    def limited(model, data, time):
        model.actuator_forcelimited[0], model.actuator_forcerange[0] = True, [-true, true]

    (rig.folder / "leg.xml").write_text(MODEL.replace('kp="20"', 'kp="20" forcerange="-3 3"'))
    limit, _, notes = fit(tool, rig.log(record(4, alter=limited)), "hip/effort_limit")
    assert limit["identifiable"] == is_reached
    assert any("only a lower bound" in note for note in notes) != is_reached
    assert limit["value"] == pytest.approx(2, rel=0.05) if is_reached else limit["value"] > 4
