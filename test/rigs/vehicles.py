"""A drone and a wheeled base for tests, simulated without the monitor's code."""

from functools import cache

import mujoco
import numpy as np

from rigs.messages import header, message

ROTORS = {"a": (0.1, -0.1, -1), "b": (-0.1, 0.1, -1), "c": (0.1, 0.1, 1), "d": (-0.1, -0.1, 1)}
_SITES = "".join(f'<site name="{n}" pos="{x} {y} 0"/>' for n, (x, y, _) in ROTORS.items())
DRONE = f"""<mujoco><option timestep="0.002" integrator="implicitfast"/><worldbody>
<body name="frame" pos="0 0 5" euler="0 0 100"><freejoint/>
<geom type="box" size=".12 .1 .03" mass="1"/>{_SITES}</body></worldbody></mujoco>"""
DRONE_CONFIG = {
    "rate": 50,
    "model": "drone.xml",
    "rotors": {"at": list(ROTORS), "spin": [-1, -1, 1, 1], "max_thrust": 8, "lag": 0},
    "state": {"topic": "odom", "type": "Odometry"},
    "command": {"topic": "motors"},
    "twin": {"horizon": 0.04},
}


@cache
def flight(seconds=5.0, voltage=lambda throttle: 1.0, lag=0.0):
    """At 100 Hz: time, position, wxyz, velocity in the world and the body, spin, throttles."""
    model = mujoco.MjModel.from_xml_string(DRONE)
    data, rows = mujoco.MjData(model), []
    wrench = np.array([[1, y, -x, 0.016 * spin] for x, y, spin in ROTORS.values()]).T
    thrust = None
    for i in range(round(seconds * 100)):
        time = i / 100
        mujoco.mj_forward(model, data)
        axes, spin = data.xmat[1].reshape(3, 3).copy(), data.qvel[3:].copy()
        if i % 2 == 0:
            lean = 0.3 * np.array([np.sin(3 * time), np.cos(2 * time), 0]) + np.cross(
                axes[2], [0, 0, -1]
            )
            torque = (60 * lean + [0, 0, 2] - [10, 10, 3] * spin) * np.diag(_inertia(model))
            wanted = np.linalg.solve(wrench, [10.2 + 2 * np.sin(5 * time), *torque])
            throttle = np.sqrt(wanted / 8)
        linear = data.qvel[:3].copy()
        rows.append(
            (
                time,
                data.qpos[:3].copy(),
                data.qpos[3:].copy(),
                linear,
                linear @ axes,
                spin,
                throttle,
            )
        )
        full = 8 * (throttle * voltage(throttle)) ** 2
        thrust = full if thrust is None or not lag else thrust
        for _ in range(5):
            thrust = thrust + (full - thrust) * (1 - np.exp(-0.002 / lag) if lag else 1)
            mujoco.mj_forward(model, data)
            lift, *torque = wrench @ thrust
            data.qfrc_applied[:] = [*(data.xmat[1, 2::3] * lift), *torque]
            mujoco.mj_step(model, data)
    return rows


def _inertia(model):
    axes = np.empty(9)
    mujoco.mju_quat2Mat(axes, model.body_iquat[1])
    return axes.reshape(3, 3) @ np.diag(model.body_inertia[1]) @ axes.reshape(3, 3).T


def odometry(time, position, wxyz, linear, angular):
    pose, twist = {"pose": (position, np.roll(wxyz, -1))}, {"twist": (linear, angular)}
    return message("/odom", "nav_msgs/Odometry", time, header=header(time), pose=pose, twist=twist)


def throttles(rows):
    return [message("/motors", "std_msgs/Float64MultiArray", r[0], data=r[6]) for r in rows[::2]]


def drone_rig(rig, **sections):
    (rig.folder / "drone.xml").write_text(DRONE)
    rig.settings = dict(DRONE_CONFIG)
    return rig.configure(**sections)


def twist(time, speed, turn):
    return message("/cmd_vel", "geometry_msgs/Twist", time, linear=[speed], angular=[0, 0, turn])


def driven(motion, seconds=6.0):
    """Odometry at 20 Hz of a base whose speed and turn rate are ``motion(time)``."""
    place, found = np.zeros(3), []
    for i in range(round(seconds * 1000)):
        if i % 50 == 0:
            speed, turn = motion(max(0, i - 0.5) / 1000)
            facing = [np.cos(place[2] / 2), 0, 0, np.sin(place[2] / 2)]
            found.append(odometry(i / 1000, [*place[:2], 0], facing, [speed], [0, 0, turn]))
        speed, turn = motion((i + 0.5) / 1000)
        heading = place[2] + turn / 2000
        place += np.array([speed * np.cos(heading), speed * np.sin(heading), turn]) / 1000
    return found


def drive_rig(rig, command=None, **drive):
    rig.settings = {
        "rate": 20,
        "drive": drive,
        "state": {"topic": "odom", "type": "Odometry"},
        "command": command or {"topic": "cmd_vel", "type": "Twist"},
        "twin": {"horizon": 0.2},
    }
    return rig.configure()
