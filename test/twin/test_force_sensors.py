"""The twin's sensors of force against statics, and the ways in which a config declares them."""

import numpy as np
import pytest
import yaml

from gap_monitor import InputError
from gap_monitor.recording.opening import open_log
from gap_monitor.twin.physics import Physics
from rigs.leg import MODEL, record
from rigs.messages import bag_of, header, message

G = 9.81
#: A level tray with a tool of 2 kg under its sensor. A ball of 0.5 kg lies on it, off its middle.
TRAY = """<mujoco><worldbody>
  <body name="lift" pos="0 0 1"><joint name="lift" type="slide" damping="200"/>
    <inertial pos="0 0 0" mass="1" diaginertia="1 1 1"/>
    <body name="tray"><site name="sensor"/><site name="pad" pos=".1 0 .01"/>
      <geom name="top" type="box" pos=".1 0 0" size=".1 .1 .01" mass="2"/></body></body>
  <body name="ball" pos=".13 -.02 1.03"><freejoint/><geom size=".02" mass=".5"/></body>
</worldbody><actuator><position joint="lift" kp="10000"/></actuator></mujoco>"""
GRID = {"rows": 2, "columns": 3, "pitch": 0.01}
WRENCH = {"topic": "wrench", "type": "WrenchStamped", "site": "sensor"}
PAD = {
    "topic": "pad",
    "type": "Float32MultiArray",
    "fields": {"pad/taxels": {"path": "data", "grid": GRID, "scale": 0.5}},
}
SWITCH = {"topic": "switch", "type": "Bool", "fields": {"top/contact": "data"}}


def tray(rig, *sources):
    (rig.folder / "leg.xml").write_text(TRAY)
    return rig.configure(state=["joint_states", *sources], csv=None, goal=None).setup()


def tray_messages(time):
    force, torque = {"x": 1.0, "y": 2.0, "z": 3.0}, {"x": 4.0, "y": 5.0, "z": 6.0}
    wrench = {"force": force, "torque": torque}
    joints = {"header": header(time), "name": ["lift"], "position": [0.0]}
    return [
        message("/joint_states", "sensor_msgs/JointState", time, **joints),
        message("/commands", "std_msgs/Float64MultiArray", time, data=[0.0]),
        message("/wrench", "geometry_msgs/WrenchStamped", time, header=header(time), wrench=wrench),
        message("/pad", "std_msgs/Float32MultiArray", time, data=[0, 0, 2, 0, 0, 6]),
        message("/switch", "std_msgs/Bool", time, data=True),
    ]


def tray_bag(rig):
    return bag_of(rig.folder, [each for time in np.arange(30) / 50 for each in tray_messages(time)])


@pytest.mark.parametrize("step_by_step", [False, True])
def test_at_rest_they_read_the_weights_and_their_levers(rig, step_by_step):
    robot = tray(rig, WRENCH, PAD, SWITCH).robot
    if step_by_step:
        robot.external_forces = np.zeros((robot.model.nbody, 3))
    physics = Physics(robot)
    states = physics.run(robot.home, np.zeros((400, 1)), 0.002, np.nan)
    readings = dict(zip(robot.layout.state, physics.observe(states[-1:])[0], strict=True))
    expected = {
        "sensor/force_z": -2.5 * G,
        "sensor/torque_x": 0.5 * G * 0.02,
        "sensor/torque_y": (2 * 0.1 + 0.5 * 0.13) * G,
        "pad/normal_force": 0.5 * G,
        "pad/moment_x": 0.5 * G * 0.03,
        "pad/moment_y": 0.5 * G * -0.02,
        "top/contact": 1.0,
    }
    assert {name: readings[name] for name in expected} == pytest.approx(expected, rel=1e-3)


def test_messages_give_the_wrench_and_the_centre_of_pressure(rig):
    setup = tray(rig, WRENCH, PAD, SWITCH)
    frames = list(open_log(tray_bag(rig), setup.config, setup.robot.layout).frames())
    read = frames[5].state.rows[-1, 3:]
    # Half of 2 and 6 counts, both in the last column, and in the first and the second row.
    assert read == pytest.approx([1, 2, 3, 4, 5, 6, 4, 4 * 0.01, (3 - 1) * 0.005, 1])


def test_init_finds_them(rig, tool):
    (rig.folder / "tray.xml").write_text(TRAY)
    code, output = tool("init", "tray.xml", "--log", tray_bag(rig), "-o", "a.yaml")
    assert code == 0
    assert "does not load" not in output, output
    draft = yaml.safe_load((rig.folder / "a.yaml").read_text())
    by_topic = {source["topic"]: source for source in draft["state"]}
    assert by_topic["wrench"]["site"] == "sensor"
    assert (
        by_topic["pad"]["fields"]["pad/taxels"]["grid"].items() >= {"rows": 2, "columns": 3}.items()
    )


@pytest.mark.parametrize(
    ("source", "problem"),
    [
        (WRENCH | {"site": "sensr"}, "needs a site on its tool's first body.*sensor"),
        ({"topic": "wrench", "type": "WrenchStamped"}, "needs its site"),
        (SWITCH | {"fields": {"tip/contact": "data"}}, "site, geom or body"),
        (PAD | {"fields": {"pad/taxels": "data"}}, "with its grid"),
        (PAD | {"fields": {"top/taxels": {"path": "data", "grid": GRID}}}, "pad needs a site"),
        (
            {"topic": "imu", "type": "Imu", "fields": {"base/linear_acceleration": "x"}},
            "only on a base that floats",
        ),
    ],
)
def test_a_sensor_with_no_place_is_refused(rig, source, problem):
    with pytest.raises(InputError, match=problem):
        tray(rig, source)


def test_a_robot_without_them_has_no_sensor_in_its_twin(rig):
    robot = rig.setup().robot
    assert (robot.force_sensors, robot.model.nsensor) == (None, 0)


@pytest.mark.usefixtures("undiagnosed")
def test_a_table_gives_channels_and_episode_metrics(rig):
    (rig.folder / "leg.xml").write_text(
        MODEL.replace('<joint name="knee"/>', '<joint name="knee"/><site name="ft"/>')
    )
    rig.settings["csv"]["state"]["ft/force"] = {"column": ["q_hip", "q_knee", "v_hip"]}
    result = rig.configure().replay(record(3))
    assert result["channels"]["ft/force_z"]["bias"] == pytest.approx(0.5 * G, rel=0.5)
    metric = result["episodes"][0]["metrics"]["peak_wrist_force"]
    assert min(metric["sim"], metric["real"]) > 1
