"""What a fitted config takes the policy to have been trained on."""

import shutil

import pytest

from gap_monitor import replay
from gap_monitor.monitor.setup import Setup
from rigs.leg import ROOT, record


@pytest.fixture
def stored(rig):
    """The config of a fit of version 1, which has the fit's own ranges under ``training``."""
    return shutil.copytree(ROOT / "test/fixtures/v1/fit", rig.folder / "fit") / "config.yaml"


def test_the_ranges_that_an_earlier_fit_made_up_are_ignored_and_the_users_are_not(stored):
    stored.write_text(stored.read_text().replace("[0.905, 1.11]", "[0.7, 1.3]"))
    setup = Setup.load(stored)
    assert setup.config.trained_ranges == {"hip/gains": (0.7, 1.3)}
    assert setup.robot.notes[0].startswith("6 of the ranges under training")


def test_a_made_up_range_demotes_no_alert(rig, stored):
    """The fit found a delay of 20 ms, and wrote that training had covered 13.8 to 26.2 ms."""

    def as_fitted(model, data, time):
        model.actuator_gainprm[1, 0], model.actuator_biasprm[1, 1] = 7, -7
        model.dof_frictionloss[0] = 0.2

    log = rig.log(record(4, mass=1.45, delay=2, alter=as_fitted))
    (alert,) = replay(stored, log, overrides={"twin.command_delay": 0})["alerts"]
    assert (alert["cause"], alert["level"]) == ("command_delay", "warn")


@pytest.mark.parametrize("damage", ["", "parameters: [1]", "parameters: {a/kp: {wide: x}}", "{"])
def test_a_stored_fit_opens_with_damaged_ranges(stored, damage):
    stored.with_name("ranges.yaml").write_text(damage)
    assert len(Setup.load(stored).config.trained_ranges) == 7
