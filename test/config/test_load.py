"""Reading a config, with overrides and with mistakes."""

import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from gap_monitor import InputError
from gap_monitor.config.load import load_config
from gap_monitor.monitor.builder import offline_monitor
from rigs.leg import POLICY, Rig

pytestmark = pytest.mark.usefixtures("undiagnosed")


@pytest.mark.parametrize(
    ("override", "answer"),
    [
        ("twin.horizn=1", r"twin: unknown key 'horizn'. Did you mean 'horizon'\? Valid: horizon,"),
        ("twin.horizon=-1", "twin.horizon: input should be greater than 0"),
        ("twin.horizon=nan", "twin.horizon: input should be a finite number"),
        ("rate=null", "rate: is required"),
        ("rate=1,000", "ambiguous: write 1000 or 1.000"),
        ("joints=[hip, kne]", r"unknown joint 'kne'. Did you mean 'knee'\? Valid: hip, knee"),
        ("joints=[hip, hip]", "'hip' is listed twice"),
        ("command.joints=[hip, ankle]", "unknown joint 'ankle'.* Valid: hip, knee"),
        ("model.path=lag.xml", "lag.xml does not exist.* holds: leg.xml"),
        ("model.path=policy.py", "model .*policy.py"),
        ("state.topic=joint states", "no ROS topic name"),
        ("command.topic=joint_states", "given twice"),
        ("actuators.kp=[1, 2, 3]", "3 values for 2 joints: hip, knee"),
        ("actuators.kp={toe: 1}", "unknown joint 'toe'"),
        ("actuators.kp=stiff", "actuators.kp: expected a number, a list"),
        ("actuators.kp=0", "needs actuators.kp"),
        ("actuators.mode=current", "Valid: position, velocity, torque"),
        ("csv.state={hip/pos: q}", "unknown signal 'hip/pos'.* hip/position"),
        ("csv.command={hip/position: u}", "no column for knee/position"),
        ("rate.fast=1", "rate has no entry 'fast'"),
        ("horizon", "expected KEY=VALUE"),
    ],
)
def test_a_mistake_is_named_with_the_valid_choices(rig, override, answer):
    with pytest.raises(InputError, match=answer):
        rig.setup(override)


@pytest.mark.parametrize(
    "resave",
    [
        lambda text: text.encode("utf-8-sig"),
        lambda text: text.replace("\n", "\r\n").encode("utf-16"),
        lambda text: ("# Größe\n---\n\n" + text).encode("cp1252"),
        lambda text: text.replace("0.04", "0,04").encode(),
        lambda text: text.replace("0.04", "4e-2").encode(),
        lambda text: text.replace("twin:", "Twin:").replace("horizon:", "HORIZON:").encode(),
        lambda text: text.replace("\n", "\t \n").encode(),
        lambda text: text.replace("leg.xml", ".\\leg.xml").encode(),
    ],
)
def test_a_config_as_people_save_it_means_the_same(rig, resave):
    clean = load_config(rig.config)
    rig.config.write_bytes(resave(rig.config.read_text()))
    assert load_config(rig.config) == clean


def test_any_value_for_any_key_is_taken_or_refused_without_a_crash(tmp_path):
    rig = Rig(tmp_path).configure(policy=POLICY)
    sections = {name: entries for name, entries in rig.settings.items() if name != "rate"}
    keys = [f"{name}.{key}" for name, entries in sections.items() for key in entries]
    values = st.text("[]{}:,'-.019ae \n", max_size=10)

    @given(st.sampled_from([*rig.settings, *keys]), values)
    def attempt(key, value):
        message = ""
        try:
            offline_monitor(rig.setup(f"{key}={value}"))
        except InputError as error:
            message = str(error)
        assert not re.search(r"Traceback|pydantic", message)

    attempt()


def test_the_config_hash_follows_content_and_not_the_folder(tmp_path):
    def config_hash(folder, *overrides, edit=("", "")):
        (tmp_path / folder).mkdir()
        rig = Rig(tmp_path / folder)
        model = rig.folder / "leg.xml"
        model.write_text(model.read_text().replace(*edit))
        return offline_monitor(rig.setup(*overrides)).episodes.provenance.config_hash

    original = config_hash("a")
    assert config_hash("b") == original
    assert config_hash("c", "twin.command_delay=0.01") != original
    assert config_hash("d", edit=('mass="1"', 'mass="2"')) != original
