"""What can differ on a multirotor."""

import mujoco
import numpy as np
import pytest

from gap_monitor.twin.parameters import registry
from gap_monitor.twin.parameters.places import RobotContext
from gap_monitor.twin.parameters.scenario import Scenario, Window
from rigs.vehicles import DRONE, drone_rig

#: A gimbal whose one actuator has two controls, so that the rotors' ids are not their controls'.
GIMBAL = DRONE.replace(
    "</body></worldbody>",
    '<body><joint name="tilt"/><geom size=".01"/></body></body></worldbody>'
    '<actuator><pid joint="tilt" kp="0.01"/></actuator>',
)


@pytest.mark.skipif(mujoco.mj_version() < 4_000_000, reason="this MuJoCo may lack the pid actuator")
def test_a_thrust_limit_is_set_on_its_own_rotor(rig):
    drone_rig(rig, joints=[])
    (rig.folder / "drone.xml").write_text(GIMBAL)
    setup = rig.setup()
    robot, times = setup.robot, np.arange(3) * 10**7
    rows = np.zeros((3, len(robot.layout.state)))
    window = Window(times, np.tile(robot.home, (3, 1)), times, rows, times, np.full((3, 4), 0.5))
    context = RobotContext(setup.config, robot, np.ones(robot.model.nv), robot.layout.state, window)
    (limit,) = (h for h in registry.hypotheses(context, []) if h.key == "saturation b")
    scenario = Scenario.of(robot, window)
    limit.apply(scenario, np.log([0.5]))

    model = scenario.robot.model
    data = mujoco.MjData(model)
    data.ctrl[:] = robot.actuation.controls(window.commands)[0]
    mujoco.mj_forward(model, data)
    assert data.actuator_force[-4:] == pytest.approx([2, 1, 2, 2], abs=1e-3)
