"""The robots that the monitor is timed on. As a program: one of them, or an empty node, in ROS."""

import gc
import os
import sys
import time
from typing import ClassVar

import mujoco
import numpy as np

from gap_monitor.demo import camera, wire
from gap_monitor.demo.faults import make_imperfect
from gap_monitor.demo.plant import SECOND, Plant, config_folder
from gap_monitor.demo.quadruped import Quadruped
from gap_monitor.demo.robots import simulate
from gap_monitor.demo.sensors import Encoders
from gap_monitor.demo.sighted_forklift import SightedForklift
from gap_monitor.io.logs.message_log import StreamLog
from gap_monitor.monitor.setup import Setup
from gap_monitor.tools.replay.baseline import learn_baseline
from rigs import go1


class Go1(go1.Go1):
    """Joints and IMU at 500 Hz, and all else at 50."""

    VELOCITY_PERIOD = SECOND // 50


class FastQuadruped(Quadruped):
    SENSOR_PERIOD = SECOND // 500


if go1.FOLDER.is_dir():
    LEGGED, CONFIG = Go1, go1.CONFIG
    OVERRIDES = [own for own in go1.OVERRIDES if own != "state.2.rate=500"]
else:  # Without the public data.
    LEGGED, CONFIG = FastQuadruped, config_folder() / "quadruped.yaml"
    OVERRIDES = ["state.0.rate=500", "state.1.rate=500"]


def frames_of(setup, plant, seconds):
    return StreamLog(simulate(plant, seconds), seconds, setup.config, setup.robot.layout).frames()


def commissioned(plant=LEGGED, config=CONFIG, overrides=OVERRIDES, seconds=40):
    setup = Setup.load(config, overrides)
    return learn_baseline(setup, [frames_of(setup, plant((), 0, 1), seconds)])[0]


JOINTS = [f"joint{i}" for i in range(1, 8)]
ARM = '<mujoco><default><joint damping=".3" armature=".1" range="-170 170"/>'
ARM += '<geom type="capsule" fromto="0 0 0 0 0 .18" size=".05" contype="0" conaffinity="0"/>'
ARM += "</default><worldbody>"
ARM += "".join(
    f'<body name="link{i}" pos="0 0 .18"><joint name="{name}" axis="0 {i % 2} {1 - i % 2}"/><geom/>'
    for i, name in enumerate(JOINTS)
)
ARM += "</body>" * 7 + "</worldbody><actuator>"
ARM += "".join(f'<position name="{name}" joint="{name}" kp="400" kv="20"/>' for name in JOINTS)
ARM += "</actuator><keyframe><key/></keyframe></mujoco>"


class SevenJoints(Plant):
    """State and commands at 1 kHz."""

    TOPICS: ClassVar = {"joint_states": wire.JOINT_STATE, "commands": wire.FLOAT_ARRAY}
    TIMESTEP = SENSOR_PERIOD = CONTROL_PERIOD = SECOND // 1000
    SENSOR_DELAY = COMMAND_DELAY = 0

    def build(self, unit):
        self._encoders = Encoders(JOINTS, [1e-4, 0.005, 0.05], self.struck)
        return make_imperfect(mujoco.MjSpec.from_string(ARM), unit, lag=0.001)

    def sense(self, stamp, publish):
        truth = np.array([self.data.qpos, self.data.qvel, self.data.qfrc_actuator])
        readings = self._encoders.read(truth, self.rng)
        publish("joint_states", wire.joint_state(stamp, JOINTS, *readings))

    def control(self, stamp, publish):
        target = 0.7 * np.sin((stamp - self.epoch) / SECOND * np.linspace(0.7, 1.9, 7))
        return target, [("commands", wire.float_array(target))]


def arm_config(folder, rate):
    (folder / "arm.xml").write_text(ARM)
    (folder / "arm.yaml").write_text(
        f"rate: {rate}\nmodel: {{path: arm.xml}}\n"
        "state: {topic: joint_states, rate: 1000}\ncommand: {topic: commands, rate: 1000}\n"
    )
    return folder / "arm.yaml"


class Slides:
    """A few VGA pictures in turn, as painting each anew would take a core."""

    def __init__(self, struck):
        self._camera, self._pictures = camera.SimulatedCamera(480, 640, struck), []

    def frames(self, stamp, sides, place, rng):
        while len(self._pictures) < 11:
            self._camera.frames(stamp, sides, place, rng)
            self._pictures.append(self._camera._last)
        self._pictures.append(self._pictures.pop(0))
        return [wire.image(stamp, self._pictures[0])]


class FastSensors(SightedForklift):
    BEAMS, SCAN_PERIOD, FRAME_PERIOD = 1080, SECOND // 40, SECOND // 30

    def build(self, unit):
        model = super().build(unit)
        self._camera = Slides(self.struck)
        self._camera.frames(0, self._hall, self.truck.place, self.rng)
        return model


def empty_node(ros_args):
    import rclpy
    from rclpy.qos import qos_profile_sensor_data

    from gap_monitor.ros.process import message_class

    rclpy.init(args=ros_args)
    node = rclpy.create_node("empty")
    for topic, kind in LEGGED.TOPICS.items():
        node.create_subscription(
            message_class(kind), topic, lambda _: None, qos_profile_sensor_data
        )
    rclpy.spin(node)


def control_loop(seconds, kind):
    """Prints how late a 500 Hz loop with 0.2 ms of work wakes, in ms."""
    try:
        if kind == "real-time":
            os.sched_setscheduler(0, os.SCHED_FIFO, os.sched_param(50))
    except PermissionError:
        return
    gc.disable()
    late, due = [], time.monotonic()
    for _ in range(round(500 * seconds)):
        due = max(due + 0.002, time.monotonic())
        time.sleep(max(0.0, due - time.monotonic()))
        late.append((woke := time.monotonic()) - due)
        while time.monotonic() < woke + 2e-4:
            pass
    print(*(1e3 * own for own in late))


if __name__ == "__main__":
    name, *rest = sys.argv[1:]
    if name == "empty":
        empty_node(rest)
    elif name == "loop":
        control_loop(float(rest[0]), rest[1])
    else:
        from gap_monitor.ros.stand_in import run_stand_in

        run_stand_in(globals()[name](), rest)
