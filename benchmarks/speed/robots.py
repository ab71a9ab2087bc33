"""The stand-in robots that the monitor is timed on.

To run one in ROS: python -m benchmarks.speed.robots CLASS [ROS ARGS]
"""

import sys
from itertools import cycle
from typing import ClassVar

import mujoco
import numpy as np

from gap_monitor.demo import camera, hall, wire
from gap_monitor.demo.faults import make_imperfect
from gap_monitor.demo.plant import SECOND, Plant, config_folder
from gap_monitor.demo.quadruped import Quadruped
from gap_monitor.demo.robots import simulate
from gap_monitor.demo.sensors import Encoders
from gap_monitor.demo.sighted_forklift import SightedForklift
from gap_monitor.io.logs.message_log import StreamLog
from gap_monitor.monitor.setup import Setup
from gap_monitor.recording.opening import open_logs
from gap_monitor.tools.replay.baseline import learn_baseline
from rigs import g1, go1
from rigs.messages import bag_of

#: s of healthy motion that the legged robot's baseline is learned from.
BASELINE_SECONDS = 40


class Go1(go1.Go1):
    """Joints and IMU at 500 Hz, and all else at 50."""

    VELOCITY_PERIOD = SECOND // 50


class FastQuadruped(Quadruped):
    """Takes the Go1's place where the public data is missing."""

    SENSOR_PERIOD = SECOND // 500


if go1.FOLDER.is_dir():
    LeggedRobot = Go1
    LEGGED_CONFIG = go1.CONFIG
    LEGGED_OVERRIDES = [override for override in go1.OVERRIDES if override != "state.2.rate=500"]
else:
    LeggedRobot = FastQuadruped
    LEGGED_CONFIG = config_folder() / "quadruped.yaml"
    LEGGED_OVERRIDES = ["state.0.rate=500", "state.1.rate=500"]

#: s after its start at which a legged robot falls, or gets a weak motor.
MISHAP_TIME = 10


class FallenRobot(LeggedRobot):
    """Is thrown on its back, where its policy goes on kicking."""

    is_down = False

    def sense(self, stamp, publish):
        if self.time >= MISHAP_TIME * SECOND and not self.is_down:
            self.is_down = True
            self.data.qpos[2:7] = 0.3, 0, 1, 0, 0
        super().sense(stamp, publish)


class StormyRobot(LeggedRobot):
    """It walks on, but publishes noisy commands, and positions that freeze and thaw in turn."""

    #: s for which the positions are frozen, and for which they then work.
    SPELL = 4
    COMMAND_NOISE = 0.3  # rad

    def sense(self, stamp, publish):
        sent = {}
        super().sense(stamp, sent.__setitem__)
        spell = (self.time // SECOND - MISHAP_TIME) // self.SPELL
        positions, velocities, _ = self._encoders.readings
        if spell < 0 or spell % 2:
            self._positions = positions
        sent["joint_states"] = wire.joint_state(
            stamp, self._encoders.joints, self._positions, velocities
        )
        for topic, raw in sent.items():
            publish(topic, raw)

    def control(self, stamp, publish):
        target, [(topic, _)] = super().control(stamp, publish)
        noise = self.rng.normal(0, self.COMMAND_NOISE, len(target))
        is_noisy = self.time >= MISHAP_TIME * SECOND
        return target, [(topic, wire.float_array(target + noise * is_noisy))]


class WeakRobot(LeggedRobot):
    def __init__(self):
        super().__init__(self.plan("actuator_strength", MISHAP_TIME))


def simulated_frames(setup, plant, seconds):
    return StreamLog(simulate(plant, seconds), seconds, setup.config, setup.robot.layout).frames()


def legged_setup_with_baseline(*extra_overrides):
    """The baseline is from the robot that is measured, but from a run with other noise."""
    setup = Setup.load(LEGGED_CONFIG, [*LEGGED_OVERRIDES, *extra_overrides])
    frames = simulated_frames(setup, LeggedRobot(run=1), BASELINE_SECONDS)
    setup, _alerts = learn_baseline(setup, [frames])
    return setup


def humanoid_setup_and_frames(folder, seconds):
    """The G1 with a baseline, and the frames of a walk. Its bag is written to ``folder``."""
    setup = Setup.load(g1.CONFIG)
    bag = bag_of(folder, g1.traffic(seconds), schemas=False)
    (log,) = open_logs([bag], setup.config, setup.robot.layout)
    frames = list(log.frames())
    return learn_baseline(setup, [frames])[0], frames


ARM_JOINTS = [f"joint{number}" for number in range(1, 8)]


def arm_mjcf():
    """A chain of position servos, whose axes are z and y in turn."""
    links = ""
    for index, joint in reversed(list(enumerate(ARM_JOINTS))):
        axis = "0 1 0" if index % 2 else "0 0 1"
        links = f"""
            <body name="link{index}" pos="0 0 .18">
              <joint name="{joint}" axis="{axis}"/><geom/>{links}
            </body>"""
    servos = [
        f'<position name="{joint}" joint="{joint}" kp="400" kv="20"/>' for joint in ARM_JOINTS
    ]
    return f"""<mujoco>
          <default>
            <joint damping=".3" armature=".1" range="-170 170"/>
            <geom type="capsule" fromto="0 0 0 0 0 .18" size=".05" contype="0" conaffinity="0"/>
          </default>
          <worldbody>{links}</worldbody>
          <actuator>{"".join(servos)}</actuator>
          <keyframe><key/></keyframe>
        </mujoco>"""


def write_arm_config(folder, rate):
    """For a monitor of ``FastArm`` that ticks at ``rate`` Hz. Returns the config's path."""
    (folder / "arm.xml").write_text(arm_mjcf())
    config = folder / "arm.yaml"
    config.write_text(
        f"rate: {rate}\n"
        "model: {path: arm.xml}\n"
        "state: {topic: joint_states, rate: 1000}\n"
        "command: {topic: commands, rate: 1000}\n"
    )
    return config


class FastArm(Plant):
    """Seven joints that follow sine waves, with state and commands at 1 kHz."""

    TOPICS: ClassVar = {"joint_states": wire.JOINT_STATE, "commands": wire.FLOAT_ARRAY}
    TIMESTEP = SENSOR_PERIOD = CONTROL_PERIOD = SECOND // 1000
    SENSOR_DELAY = COMMAND_DELAY = 0
    AMPLITUDE = 0.7  # rad
    FREQUENCIES = np.linspace(0.7, 1.9, len(ARM_JOINTS))  # rad/s

    def build(self, unit_rng):
        self._encoders = Encoders(ARM_JOINTS, [1e-4, 0.005, 0.05], self.active_faults)
        return make_imperfect(mujoco.MjSpec.from_string(arm_mjcf()), unit_rng, lag=0.001)

    def sense(self, stamp, publish):
        truth = np.array([self.data.qpos, self.data.qvel, self.data.qfrc_actuator])
        readings = self._encoders.read(truth, self.rng)
        publish("joint_states", wire.joint_state(stamp, ARM_JOINTS, *readings))

    def control(self, stamp, publish):
        target = self.AMPLITUDE * np.sin((stamp - self.epoch) / SECOND * self.FREQUENCIES)
        return target, [("commands", wire.float_array(target))]


class FastSensorForklift(SightedForklift):
    """A scan of 1,080 beams at 40 Hz, and VGA pictures at 30 Hz.

    It shows a few pictures of its starting place in turn, as rendering each anew would take a core.
    """

    BEAMS = 1080
    SCAN_PERIOD = SECOND // 40
    #: A day, so that the inherited camera takes only its first picture. ``sense`` drops that one.
    FRAME_PERIOD = 86_400 * SECOND
    VGA_PERIOD = SECOND // 30
    VGA_PICTURES = 11

    def build(self, unit_rng):
        model = super().build(unit_rng)
        sides = hall.as_built(config_folder() / "forklift/warehouse.xml", unit_rng)
        vga_camera = camera.SimulatedCamera(480, 640, self.active_faults)
        pictures = []
        for _ in range(self.VGA_PICTURES):
            vga_camera.frames(0, sides, self.truck.pose, self.rng)
            pictures.append(vga_camera.last_picture)
        self._vga_pictures = cycle(pictures)
        self._next_vga_time = self.SENSOR_PERIOD
        return model

    def sense(self, stamp, publish):
        def publish_unless_picture(topic, raw):
            if topic != camera.TOPIC:
                publish(topic, raw)

        super().sense(stamp, publish_unless_picture)
        if self.time >= self._next_vga_time:
            self._next_vga_time += self.VGA_PERIOD
            publish(camera.TOPIC, wire.image(stamp, next(self._vga_pictures)))


PLANTS = {
    plant.__name__: plant
    for plant in (LeggedRobot, FallenRobot, StormyRobot, WeakRobot, FastArm, FastSensorForklift)
}

if __name__ == "__main__":
    from gap_monitor.ros.stand_in import run_stand_in

    name, *ros_args = sys.argv[1:]
    run_stand_in(PLANTS[name](), ros_args)
