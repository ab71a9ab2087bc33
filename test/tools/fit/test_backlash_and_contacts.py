"""Fitting play in the gears, and the softness of the ground."""

import mujoco
import numpy as np
import pytest
import yaml

from gap_monitor.twin.parameters.ground import stiffened
from gap_monitor.twin.physics import Physics
from rigs import many_joints
from rigs.fitting import run_fit
from rigs.leg import MODEL

PLAY = 0.03  # rad


def by_name(result):
    return {parameter["name"]: parameter for parameter in result["parameters"]}


def loose_knee_rows(seconds, play):
    """The leg's log, with a dead band in the knee's servo on every step of the physics."""
    model = mujoco.MjModel.from_xml_string(MODEL)
    data, rng, rows = mujoco.MjData(model), np.random.default_rng(0), []
    for step in range(500 * seconds):
        if step % 10 == 0:
            target = 0.2 * np.sin(np.array([[2.0, 3.0], [7.0, 5.0]]) * data.time).sum(axis=0)
        if step % 5 == 0:
            readings = rng.normal([data.qpos, data.qvel], [[1e-4], [5e-3]]).ravel()
            rows.append([data.time, *readings, *data.qfrc_actuator, *target, *target])
        data.ctrl[:] = target - np.array(
            [0, np.clip(target[1] - data.qpos[1], -play / 2, play / 2)]
        )
        mujoco.mj_step(model, data)
    return np.array(rows)


@pytest.mark.parametrize("mode", ["position", "pd"])
def test_a_servo_feels_no_error_within_its_backlash(rig, mode):
    robot = rig.configure(actuators={"mode": mode, "backlash": [0, PLAY]}).setup().robot
    physics = Physics(robot)
    command = np.array([robot.layout.defaults.get(name, 0.0) for name in robot.layout.command])
    for target, felt in (0.01, 0.0), (-0.1, -0.1 + PLAY / 2):
        command[:2] = target
        physics.run(robot.home, command[None], 0.002, np.nan)
        assert physics.effort == pytest.approx([20 * target, 10 * felt])
        assert robot.actuation.joints.past_backlash(command, np.zeros(2))[1] == pytest.approx(felt)


@pytest.mark.slow
def test_backlash_is_found_on_its_joint_alone(rig):
    log = rig.log(loose_knee_rows(10, PLAY))
    parameters = by_name(run_fit(rig.config, log, "-o", rig.folder / "fit"))
    assert parameters["knee/backlash"]["value"] == pytest.approx(PLAY, rel=0.15)
    assert parameters["knee/kp"]["value"] == pytest.approx(10, rel=0.1)
    written = yaml.safe_load((rig.folder / "fit/config.yaml").read_text())
    assert written["actuators"]["backlash"] == {"knee": parameters["knee/backlash"]["value"]}


@pytest.mark.parametrize("solref", [(0.02, 1.0), (-2500.0, -100.0)])
def test_a_stiffer_contact_sinks_in_as_much_less(solref):
    def depth(solref):
        text = f"""<mujoco><default><geom solref="{solref[0]} {solref[1]}" solimp=".9 .9 .001"/>
        </default><worldbody><geom type="plane" size="0 0 1"/>
        <body pos="0 0 .1"><freejoint/><geom size=".1"/></body></worldbody></mujoco>"""
        model = mujoco.MjModel.from_xml_string(text)
        data = mujoco.MjData(model)
        mujoco.mj_step(model, data, 500)
        return 0.1 - data.qpos[2]

    assert depth(solref) / depth(stiffened(np.array(solref), 3)) == pytest.approx(3, rel=0.01)


@pytest.mark.slow
def test_a_soft_floor_is_found(tmp_path):
    def soften(model):
        model.geom_solref[:, 0] *= 2

    recorded = many_joints.record(tmp_path, "standing", 8, seconds=10, alter=soften)
    only = "--only", "contact_stiffness", "kp", "friction", "command_delay"
    result = run_fit(recorded.config, recorded.log, "-o", tmp_path / "fit", *only)
    stiffness = by_name(result)["contact_stiffness"]
    assert stiffness["value"] / stiffness["before"] == pytest.approx(1 / 4, rel=0.25)
    written = mujoco.MjModel.from_xml_path(str(tmp_path / "fit/model.xml"))
    assert written.geom_solref[0, 0] ** -2 == pytest.approx(stiffness["value"], rel=1e-4)
