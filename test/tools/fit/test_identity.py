"""A fit is refused for any robot but its own."""

import json

import pytest

from gap_monitor import InputError
from gap_monitor.monitor.setup import Setup
from gap_monitor.tools.fit.identity import load_fit
from gap_monitor.twin import calibration
from rigs.leg import MODEL, POLICY, ROOT, record
from rigs.vehicles import drive_rig, drone_rig

FITS = {1: ROOT / "test/fixtures/v1/fit", 2: ROOT / "test/fixtures/fit_2"}
each_version = pytest.mark.parametrize("fit", FITS.values(), ids=list(FITS))


def remodelled(old, new):
    return lambda rig: (rig.folder / "leg.xml").write_text(MODEL.replace(old, new))


def renamed_joints(rig):
    (rig.folder / "leg.xml").write_text(MODEL.replace("hip", "shoulder").replace("knee", "elbow"))


OTHER_KINDS = {
    "drone": drone_rig,
    "base": lambda rig: drive_rig(rig, type="differential"),
    "arm": renamed_joints,
}


@each_version
def test_a_fit_opens_with_the_config_that_it_started_from_and_with_its_own(rig, fit):
    for setup in (rig.setup(), rig.setup("actuators.kp=5"), Setup.load(fit / "config.yaml")):
        assert load_fit(fit, setup).estimates["lower/mass"].before == 0.5


def test_the_newest_sample_has_the_version_that_is_written():
    stored = json.loads((FITS[max(FITS)] / "calibration.json").read_text())
    assert stored["version"] == calibration.VERSION


@each_version
@pytest.mark.parametrize("kind", OTHER_KINDS)
def test_another_kind_of_robot_is_refused_by_excite_and_in_a_config(rig, tool, fit, kind):
    OTHER_KINDS[kind](rig)
    code, text = tool("excite", "leg.yaml", "-o", "motion.csv", "--fit", fit)
    assert (code, "another robot" in text) == (2, True), text
    with pytest.raises(InputError, match="another robot"):
        rig.configure(calibration=str(fit / "calibration.json")).setup()


@pytest.mark.parametrize(
    ("version", "change", "answer"),
    [
        (1, remodelled('mass=".5"', 'mass="2"'), "lower/mass is 0.5"),
        (2, remodelled('mass=".5"', 'mass="2"'), "lower/mass is 0.5"),
        (2, remodelled('pos="0 0 -.3"', 'pos="0 0 -.4"'), "lower/offset is 0.3"),
        (2, lambda rig: rig.configure(name="second"), "--set name=leg"),
    ],
)
def test_stress_refuses_a_robot_with_the_same_joints(rig, tool, version, change, answer):
    change(rig.configure(policy=POLICY))
    log = rig.log(record(1))
    code, text = tool("stress", "leg.yaml", log, "--allow-code", "--fit", FITS[version])
    assert (code, answer in text) == (2, True), text


def test_a_replay_of_another_unit_is_not_fitted_as_this_one(rig, tool, undiagnosed):
    tool("replay", "leg.yaml", rig.log(record(2.5)), "--out", "out", "--set", "name=second")
    code, text = tool("fit", "leg.yaml", "out", "-o", "fit")
    assert (code, "was recorded on second" in text) == (2, True), text
