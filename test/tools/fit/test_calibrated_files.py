"""What a fit varies in memory and what it writes must be the same robot."""

from xml.etree import ElementTree

import numpy as np
import pytest

from gap_monitor.monitor.setup import Setup
from gap_monitor.tools.fit.config_file import config_text, fitted_settings
from gap_monitor.tools.fit.model_file import ModelFile
from gap_monitor.twin.parameters.adjusting import adjustable_robot
from gap_monitor.twin.parameters.parameter import with_values
from gap_monitor.twin.parameters.registry import fit_parameters
from gap_monitor.twin.physics import Physics, make_accurate
from rigs.leg import MODEL, ROOT


def with_actuators(*actuators):
    """The leg with these in place of its servos."""
    model = ElementTree.fromstring(MODEL)
    model.find("actuator")[:] = [ElementTree.fromstring(actuator) for actuator in actuators]
    return ElementTree.tostring(model, encoding="unicode")


def with_attributes(path, **attributes):
    """The leg with these set on each element at ``path``, which is added if there is none."""
    model = ElementTree.fromstring(MODEL)
    for element in model.findall(path) or [ElementTree.SubElement(model, path)]:
        element.attrib.update(attributes)
    return ElementTree.tostring(model, encoding="unicode")


_MOTORS = (
    '<motor joint="hip" gear="2" ctrlrange="-9 9"/>',
    '<motor joint="knee" forcerange="-1 1"/>',
)
_TORQUES = {
    "command": {"topic": "commands", "type": "JointState"},
    "csv": None,
}
_LINK = """<link name="{0}"><inertial><origin xyz="0 0 -.1"/><mass value="1"/>
<inertia ixx=".01" iyy=".01" izz=".01" ixy="0" ixz="0" iyz="0"/></inertial></link>
<joint name="{1}" type="revolute"><parent link="{2}"/><child link="{0}"/><origin xyz="0 0 -.3"/>
<axis xyz="0 1 0"/><limit lower="-3" upper="3" effort="3" velocity="9"/></joint>"""
_URDF = f"""<robot name="leg"><link name="root"/>
{_LINK.format("upper", "hip", "root")}{_LINK.format("lower", "knee", "upper")}</robot>"""
_GAINS = {"kp": [20, 10], "kd": 0.5}
LEGS = {
    "servos": (MODEL, {}),
    "overridden": (
        MODEL,
        {"actuators": _GAINS | {"effort_limit": 3, "armature": 0.02, "lag": 0.01}},
    ),
    "geared": (
        with_attributes(
            "actuator/*[@joint='hip']", kp="5", gear="2", forcerange="-2 2", timeconst=".01"
        ),
        {},
    ),
    "pd": (MODEL, {"actuators": {"mode": "pd", "strength": 0.9}}),
    "no actuators": (with_actuators(), {"actuators": _GAINS | {"mode": "position"}}),
    "motors": (with_actuators(*_MOTORS), _TORQUES),
    "urdf": (_URDF, {"actuators": _GAINS | {"mode": "position"}}),
    "total mass": (
        with_attributes("compiler", settotalmass="2", inertiafromgeom="true"),
        {},
    ),
    "delay in the model": (with_attributes("actuator/position", delay=".01", nsample="8"), {}),
}

FIELD = ("policy_go1", "policy_g1_unitree", "double_pendulum", "so101_arm", "crazyflie_nanobench")


def readings_after_commands(config, robot):
    """The readings after some arbitrary commands, from the robot's home."""
    layout, physics = robot.layout, Physics(robot)
    make_accurate(physics.model, config.twin.timestep)
    start = robot.home.copy()
    command = np.array([layout.defaults.get(name, 0.6) for name in layout.command])
    robot.settle(start, 0.5 * command, np.nan)
    path = physics.run(start, np.tile(command, (60, 1)), 0.002, np.nan)
    return robot.observe(path[-1:])[0]


def moved_value(parameter, rng):
    """Up to a step from the model's, and downwards if the lower bound is far enough."""
    direction = 1 if parameter.steps(parameter.minimum) > -1 else -1
    return parameter.value(rng.uniform(0.2, 1) * direction)


@pytest.mark.filterwarnings("ignore:.*settotalmass")
@pytest.mark.parametrize("name", [*LEGS, "arm", "quadruped", "drone", "forklift", *FIELD])
def test_every_parameter_reaches_the_files(rig, name, request):
    path = ROOT / f"config/{name}.yaml"
    if name in FIELD:
        request.getfixturevalue("data")
        path = ROOT / f"test/field/{name}.yaml"
    if name in LEGS:
        model, sections = LEGS[name]
        (rig.folder / "leg.xml").write_text(model)
        path = rig.configure(**sections).config
    setup, rng = Setup.load(path), np.random.default_rng(0)
    config, robot = setup.config, adjustable_robot(setup.config, setup.robot)
    parameters = fit_parameters(config, robot, np.zeros(robot.model.nv), robot.layout.state)
    moved = {parameter: moved_value(parameter, rng) for parameter in parameters}
    fitted = with_values(robot, parameters, list(moved.values()))

    model_file = ModelFile(config, setup.robot)
    folder = rig.folder / "fit"
    folder.mkdir()
    (folder / "model.xml").write_text(model_file.render(fitted, moved).mjcf)
    (folder / "calibration.json").touch()
    settings = fitted_settings(config, fitted, moved, model_file=model_file, folder=folder)
    text = config_text(settings, path, folder)
    (folder / "config.yaml").write_text(text)

    loaded = Setup.load(folder / "config.yaml", ["calibration=null"]).robot
    loaded.home[1 : 1 + robot.model.nq] = fitted.home[1 : 1 + robot.model.nq]
    expected = readings_after_commands(config, fitted)
    assert loaded.command_delay == pytest.approx(fitted.command_delay, abs=100)
    np.testing.assert_allclose(
        readings_after_commands(config, loaded), expected, rtol=1e-3, atol=1e-3
    )
    assert np.nanmax(np.abs(expected - readings_after_commands(config, robot))) > 0.02
    for line in path.read_text().splitlines():
        entry, _, comment = line.partition("# ")
        is_within_list = entry.rstrip().endswith(",")  # Such a comment goes with the old values.
        assert is_within_list or comment in text
