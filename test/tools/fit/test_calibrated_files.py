"""What a fit varies in memory and what it writes must be the same robot."""

import importlib.util
import re
import sys
from types import SimpleNamespace
from unittest.mock import MagicMock

import numpy as np
import pytest

from gap_monitor.monitor.setup import Setup
from gap_monitor.recording.opening import open_logs
from gap_monitor.tools.fit import sampling
from gap_monitor.tools.fit.config_file import config_text
from gap_monitor.tools.fit.model_file import ModelFile
from gap_monitor.tools.fit.parameters import adjustable, changed, parameters_of
from gap_monitor.tools.fit.shooting import Batched
from gap_monitor.tools.fit.stretches import cut, follow
from gap_monitor.twin.physics import Physics, make_accurate
from gap_monitor.twin.residuals import RESIDUAL
from rigs.leg import MODEL, ROOT, record

_BARE = re.sub("<actuator>.*</actuator>", "", MODEL)
_MOTORS = '<motor joint="hip" gear="2" ctrlrange="-9 9"/><motor joint="knee" forcerange="-1 1"/>'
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
    "geared": (MODEL.replace('kp="20"', 'kp="5" gear="2" forcerange="-2 2" timeconst=".01"'), {}),
    "pd": (MODEL, {"actuators": {"mode": "pd", "strength": 0.9}}),
    "no actuators": (_BARE, {"actuators": _GAINS | {"mode": "position"}}),
    "motors": (_BARE.replace("</mujoco>", f"<actuator>{_MOTORS}</actuator></mujoco>"), _TORQUES),
    "urdf": (_URDF, {"actuators": _GAINS | {"mode": "position"}}),
    "total mass": (
        MODEL.replace("<option", '<compiler settotalmass="2" inertiafromgeom="true"/><option'),
        {},
    ),
    "own delay": (MODEL.replace("<position ", '<position delay=".01" nsample="8" '), {}),
}

FIELD = ("policy_go1", "policy_g1_unitree", "double_pendulum", "so101_arm", "crazyflie_nanobench")


def played(config, robot):
    """The readings after some arbitrary commands, from the same readings."""
    layout, physics = robot.layout, Physics(robot)
    make_accurate(physics.model, config.twin.timestep)
    start = robot.home.copy()
    command = np.array([layout.defaults.get(name, 0.6) for name in layout.command])
    robot.settle(start, 0.5 * command, np.nan)
    return robot.observe(physics.run(start, np.tile(command, (60, 1)), 0.002, np.nan)[-1:])[
        0
    ], robot.command_delay


@pytest.mark.filterwarnings("ignore:.*settotalmass")
@pytest.mark.parametrize("name", [*LEGS, "arm", "quadruped", "drone", "forklift", *FIELD])
def test_every_parameter_reaches_the_files(rig, name, request):
    path = ROOT / f"config/{name}.yaml"
    if name in FIELD:
        request.getfixturevalue("data")
        path = ROOT / f"test/field/{name}.yaml"
    if name in LEGS:
        (rig.folder / "leg.xml").write_text(LEGS[name][0])
        path = rig.configure(**LEGS[name][1]).config
    setup, rng = Setup.load(path), np.random.default_rng(0)
    config, robot = setup.config, adjustable(setup.config, setup.robot)
    parameters = parameters_of(config, robot, np.zeros(robot.model.nv), robot.layout.state)
    moved = {
        p: p.value(rng.uniform(0.2, 1) * (1 if p.steps(p.least) > -1 else -1)) for p in parameters
    }
    fitted, model = changed(robot, parameters, list(moved.values())), ModelFile(config, setup.robot)
    folder = rig.folder / "fit"
    folder.mkdir()
    (folder / "model.xml").write_text(model.written(fitted, parameters)[0])
    (folder / "calibration.json").touch()
    (folder / "config.yaml").write_text(config_text(config, fitted, moved, model, folder, {}))
    loaded = Setup.load(folder / "config.yaml", ["calibration=null"]).robot
    loaded.home[1 : 1 + robot.model.nq] = fitted.home[1 : 1 + robot.model.nq]
    (wanted, delay), (got, its_delay) = played(config, fitted), played(config, loaded)
    assert its_delay == pytest.approx(delay, abs=100)
    np.testing.assert_allclose(got, wanted, rtol=1e-3, atol=1e-3)
    assert np.nanmax(np.abs(wanted - played(config, robot)[0])) > 0.02


def test_a_batch_of_segments_errs_as_the_step_twin_does(rig, monkeypatch):
    monkeypatch.setattr(Batched, "HORIZONS", 1)
    setup = rig.setup("twin.command_delay=0.01")
    config, robot = setup.config, adjustable(setup.config, setup.robot)
    (log,) = open_logs([rig.log(record(2, mass=1.5))], config, robot.layout)
    (stretch,) = cut(config, robot.layout, 0, log.frames())
    track = follow(config, robot, stretch)
    segments = sampling.choose([track], [np.zeros(len(stretch.ticks), bool)], 1, 100)
    batch = Batched(config, robot, [stretch], [track], segments)
    last = np.flatnonzero(np.diff(batch.segment_of, append=-1))
    wanted = track.comparisons[[first + 1 for _, first in segments], RESIDUAL]
    moving = robot.kinds < 2
    assert len(segments) > 40
    np.testing.assert_allclose(batch.errors(robot)[last][:, moving], wanted[:, moving], atol=1e-6)


@pytest.fixture
def randomize(tmp_path):
    """As a user has it: beside a stored ranges.yaml."""
    for source in (
        ROOT / "gap_monitor/tools/fit/randomize.py",
        ROOT / "test/fixtures/v1/fit/ranges.yaml",
    ):
        (tmp_path / source.name).write_bytes(source.read_bytes())
    spec = importlib.util.spec_from_file_location("randomize", tmp_path / "randomize.py")
    spec.loader.exec_module(module := importlib.util.module_from_spec(spec))
    return module


@pytest.mark.parametrize(
    ("trainer", "function", "argument"),
    [
        ("isaac_lab", "randomize_rigid_body_mass", "mass_distribution_params"),
        ("mjlab", "body_mass", "ranges"),
    ],
)
def test_a_trainer_gets_a_term_for_each_range(randomize, monkeypatch, trainer, function, argument):
    fake = MagicMock(EventTermCfg=SimpleNamespace, SceneEntityCfg=lambda asset, **names: names)
    for name in ("isaaclab", "mjlab"):
        for below in (
            "",
            ".envs",
            ".envs.mdp",
            ".managers",
            ".managers.event_manager",
            ".managers.scene_entity_config",
        ):
            monkeypatch.setitem(sys.modules, name + below, fake)
    terms = getattr(randomize, f"{trainer}_events")("narrow").values()
    wanted = getattr(fake.mdp if trainer == "isaac_lab" else fake.dr, function)
    masses = {
        t.params["asset_cfg"]["body_names"][0]: t.params[argument]
        for t in terms
        if t.func is wanted
    }
    assert masses == {
        body: randomize.ranges("narrow")[f"{body}/mass"] for body in ("upper", "lower")
    }


def test_the_curriculum_and_the_delay_in_steps(randomize):
    assert [randomize.stage_at(own) for own in (0, 0.4, 1)] == ["narrow", "medium", "wide"]
    low, high = randomize.delay_steps(0.005, "narrow")
    assert 2 <= low <= 4 <= high <= 7
