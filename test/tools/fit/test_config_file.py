"""The config that ``fit`` writes is the user's file, edited."""

import json

import pytest
import yaml

from gap_monitor.config.load import load_config
from gap_monitor.monitor.setup import Setup
from gap_monitor.tools.fit.config_file import HEADER, config_text, fitted_settings
from gap_monitor.tools.fit.model_file import ModelFile
from gap_monitor.tools.fit.yaml_text import dump_yaml
from gap_monitor.twin.parameters.adjusting import adjustable_robot
from rigs.leg import CONFIG, record

COMMENTED = """\
# The leg on the bench.
state: {topic: joint_states, rate: 100}  # from the driver
Rate: 50                                 # Hz
model: leg.xml                           # as trained
command: commands

twin:
  # Two ticks.
  horizon: 0.040

# What we live with.
accepted:
  - cause: payload

# Set by hand.
actuators:
  kp: [20, 10]                           # hip, knee

# The logger's columns.
csv:
  state:
    '{joint}/position': q_{joint}
    '{joint}/velocity': v_{joint}
  command:
    '{joint}/position': u_{joint}
"""
MINIMAL = "# Mine.\nrate: 50\nmodel: leg.xml\nstate: joint_states\ncommand: commands\n"
#: Ways to write a config that the loader takes, with any overrides that they need.
EDITABLE = {
    "text that looks like other types": (
        MINIMAL + "name: 010\naliases: {hip: True, knee: 2001-13-45}\nframe: no\n",
        [],
    ),
    "decimal comma": (MINIMAL + "twin:\n  horizon: 0,04\n", []),
    "empty sections": (MINIMAL + "twin:\nactuators:\nbase: {}\n", []),
    "spaces from a web page": (MINIMAL + "twin:\t\n\xa0\xa0horizon:\xa00.04\n\x1a", []),
    "windows line ends": (MINIMAL.replace("\n", "\r\n"), []),
    "json": ("# Mine.\n" + json.dumps(CONFIG), []),
    "merge key": (MINIMAL + "twin:\n  <<: {horizon: 0.04, command_delay: 0.01}\n", []),
    "code beside it": (
        MINIMAL + "policy: {callable: 'policy.py:act', observation: [joint_position]}\n",
        [],
    ),
    "overridden": (MINIMAL + "goal: goal\n", ["rate=100", "state.rate=200", "goal=null"]),
    "complete only with overrides": (MINIMAL.replace("leg.xml", "gone.xml"), ["model=leg.xml"]),
}
#: The loader takes these too, but an edit of the file could mean something else.
AWKWARD = {
    "alias of a fitted value": (MINIMAL + "twin: &none {}\naliases: *none\n", []),
    "alias of an overridden value": (
        MINIMAL + "actuators: {kp: &both [2, 1], kd: *both}\n",
        ["actuators.kd=[1, 1]"],
    ),
    "shared list": (
        MINIMAL + "joints: &joints [hip, knee]\ngrippers: *joints\n",
        ["grippers=[knee, hip]"],
    ),
    "tags": (MINIMAL + "name: !!python/name:os.system leg\ntwin: !!set {horizon: 0.04}\n", []),
    "reordered modes": (
        MINIMAL + "modes: {up: {when: hip/position > 1}, down: {when: hip/position < 0}}\n",
        ["modes={down: {when: hip/position < 0}, up: {when: hip/position > 1}}"],
    ),
}


def written_config(rig, text, overrides):
    """The text that a fit writes, after checking that it loads as its settings alone do."""
    rig.config.write_bytes(text.encode())
    setup = Setup.load(rig.config, overrides, allow_code=True)
    folder = rig.folder / "fit"
    folder.mkdir()
    for name in ("model.xml", "calibration.json"):
        (folder / name).touch()
    settings = fitted_settings(
        setup.config,
        adjustable_robot(setup.config, setup.robot),
        {},
        model_file=ModelFile(setup.config, setup.robot),
        folder=folder,
    )
    written = config_text(settings, rig.config, folder)
    (folder / "config.yaml").write_text(written)
    (folder / "expected.yaml").write_text(yaml.safe_dump(settings, sort_keys=False))
    config, expected = load_config(folder / "config.yaml"), load_config(folder / "expected.yaml")
    assert config.model_dump_json(exclude_unset=True) == expected.model_dump_json(
        exclude_unset=True
    )
    assert not list(folder.glob(".*"))
    return written


def test_comments_and_the_order_of_keys_survive_two_fits(rig, tool):
    rig.config.write_text(COMMENTED)
    rig.log(record(4, delay=2))
    config = "leg.yaml"
    for folder in ("first", "second"):
        options = "--jobs=1", "--only", "command_delay", "kp"
        assert tool("fit", config, "log.csv", "-o", folder, *options)[0] == 0
        config = rig.folder / folder / "config.yaml"
        text = config.read_text()
        assert text.startswith(HEADER + COMMENTED[: COMMENTED.index("model:")])
        assert "model: model.xml                         # as trained\n" in text
        assert "  # Two ticks.\n  horizon: 0.040\n  command_delay: 0.0" in text
        assert "\n\n# Set by hand.\nactuators:\n  kp: {hip: " in text
        assert "# hip, knee\n" + COMMENTED[COMMENTED.index("\n# The logger") :] in text
        keys = ["state", "Rate", "model", "command", "twin", "actuators", "csv"]
        assert list(yaml.safe_load(text)) == [*keys, "name", "calibration"]


@pytest.mark.parametrize("form", EDITABLE)
def test_a_lenient_form_keeps_its_meaning_and_its_comments(rig, form):
    assert "# Mine." in written_config(rig, *EDITABLE[form])


@pytest.mark.parametrize("form", AWKWARD)
def test_a_form_that_resists_editing_keeps_its_meaning(rig, form):
    assert written_config(rig, *AWKWARD[form]).startswith(HEADER)


def test_pyyaml_reads_a_new_file_as_it_was_meant():
    content = {"z": [1e-06, 1e22], "a": {"no": "on", "010": "1:30", "x?": "kg m²"}}
    loaded = yaml.safe_load(dump_yaml(content))
    assert (loaded, list(loaded)) == (content, list(content))
