"""A wheeled robot in a small room, with any of the three kinds of range sensor."""

import math

import mujoco
import numpy as np

from gap_monitor.config.perception import CAMERA_INFO, CLOUD, IMAGE, SCAN, TRANSFORMS
from gap_monitor.demo import wire
from gap_monitor.io.logs.message_log import StreamLog
from gap_monitor.io.messages.definitions import typestore
from gap_monitor.monitor.setup import Setup
from gap_monitor.tools.replay.run import replay_log

SCENE = """<mujoco><default><geom type="box"/></default><worldbody>
<geom type="plane" size="0 0 1"/>
<geom pos="3.1 0 1" size=".1 3 1"/><geom pos="-3.1 0 1" size=".1 3 1"/>
<geom pos="0 3.1 1" size="3 .1 1"/><geom pos="0 -3.1 1" size="3 .1 1"/>
<geom pos="2.5 2.2 .5" size=".3 .5 .5"/><geom pos="-2.4 -1 .7" size=".3 .3 .7" euler="0 0 30"/>
{}</worldbody></mujoco>"""
EPOCH, MOUNT, YAW = 1_700_000_000, np.array([0.2, 0.05, 0.4]), 0.3
ONSET, SECONDS = 4.0, 6.2
KINDS = {"scan": SCAN, "cloud": CLOUD, "depth": IMAGE}
TYPES = {"odom": wire.ODOMETRY, "cmd_vel": wire.TWIST, "sensor": SCAN, "camera_info": CAMERA_INFO}
TYPES |= dict.fromkeys(["/tf", "/tf_static"], TRANSFORMS)
WIDTH, HEIGHT, FOCAL = 96, 72, 52.0
OPTICAL = (-0.5, 0.5, -0.5, 0.5)  # x, y, z, w


def make(name, *fields):
    return typestore().types[name.replace("/", "/msg/") if "/msg/" not in name else name](*fields)


def packed(name, *fields):
    return bytes(typestore().serialize_cdr(make(name, *fields), name))


def header(time, frame):
    return make(
        "std_msgs/Header", make("builtin_interfaces/Time", *divmod(stamp(time), 10**9)), frame
    )


def stamp(time):
    return EPOCH * 10**9 + round(time * 1e9)


def about_z(yaw):
    return 0.0, 0.0, math.sin(yaw / 2), math.cos(yaw / 2)


def transforms(*links):
    def link(parent, child, place, turn):
        parts = make("geometry_msgs/Vector3", *place), make("geometry_msgs/Quaternion", *turn)
        return make(
            "geometry_msgs/TransformStamped",
            header(0, parent),
            child,
            make("geometry_msgs/Transform", *parts),
        )

    return packed(TRANSFORMS, [link(*values) for values in links])


def axes(yaw):
    return np.array(
        [[math.cos(yaw), -math.sin(yaw), 0], [math.sin(yaw), math.cos(yaw), 0], [0, 0, 1]]
    )


def dropping(ranges, _, rng):
    return np.where(rng.random(len(ranges)) < 0.3, np.inf, ranges)


class Room:
    """``fault`` changes ranges, given their azimuths. ``extra`` is a geom. Both start at ONSET."""

    def __init__(self, kind="scan", *, fault=None, extra="", turn=0.5, speed=0.4, seed=0):
        self.kind, self.fault, self.turn, self.speed = kind, fault, turn, speed
        self.rng, self.none, self.astray, self.frame = (
            np.random.default_rng(seed),
            np.inf,
            0.0,
            "laser",
        )
        self.odom_in_map, self.late = None, 0.0
        self.worlds = []
        for text in ("", extra):
            model = mujoco.MjModel.from_xml_string(SCENE.format(text))
            self.worlds.append((model, mujoco.MjData(model)))
            mujoco.mj_forward(*self.worlds[-1])

    def pose(self, time):
        yaw, radius = self.turn * time, self.speed / self.turn
        return np.array([radius * math.sin(yaw), radius * (1 - math.cos(yaw)) - 0.8, 0]), yaw

    def ranges(self, time, rays, delays):
        """Each part of the sweep is cast from where the sensor then was."""
        found = np.empty(len(rays))
        for part in np.array_split(np.arange(len(rays)), 36 if delays.any() else 1):
            place, yaw = self.pose(time + delays[part].mean())
            directions, out = rays[part] @ axes(yaw + YAW).T, np.empty(len(part))
            world, geoms = self.worlds[time >= ONSET], np.empty(len(part), np.int32)
            origin = place + axes(yaw) @ MOUNT
            mujoco.mj_multiRay(
                *world, origin, directions.ravel(), None, True, -1, geoms, out, None, len(part), 1e9
            )
            found[part] = np.where(out < 0, np.inf, out)
        found += self.rng.normal(0, 0.005, len(found))
        found[self.rng.random(len(found)) < 0.01] = np.inf
        if self.fault and time >= ONSET:
            found = self.fault(found, np.arctan2(rays[:, 1], rays[:, 0]), self.rng)
        return np.where(found == np.inf, self.none, found)

    def scan(self, time):
        angles = np.radians(np.arange(-180, 180.0))
        rays = np.column_stack([np.cos(angles), np.sin(angles), 0 * angles])
        ranges = self.ranges(time, rays, np.arange(360) / 3600).astype(np.float32)
        limits = angles[0], angles[-1], math.radians(1), 1 / 3600, 0.1, 0.05, 12.0
        return packed(SCAN, header(time + self.late, self.frame), *limits, ranges, ranges[:0])

    def cloud(self, time):
        around, up = (
            np.radians(grid.ravel())
            for grid in np.meshgrid(np.arange(-179.6, 180), np.arange(-15, 16, 4), indexing="ij")
        )
        rays = np.column_stack(
            [np.cos(around) * np.cos(up), np.sin(around) * np.cos(up), np.sin(up)]
        )
        delays = np.linspace(0, 0.1, len(rays))
        ranges = self.ranges(time, rays, delays)
        kept = np.isfinite(ranges)
        points = np.column_stack([rays[kept] * ranges[kept, None], delays[kept]]).astype(np.float32)
        fields = [
            make("sensor_msgs/PointField", name, 4 * i, 7, 1)
            for i, name in enumerate(["x", "y", "z", "time"])
        ]
        data = points.view(np.uint8).ravel()
        return packed(
            CLOUD,
            header(time, self.frame),
            1,
            len(points),
            fields,
            False,
            16,
            len(data),
            data,
            True,
        )

    def depth(self, time):
        v, u = np.mgrid[:HEIGHT, :WIDTH].reshape(2, -1)
        rays = np.column_stack([0 * u + FOCAL, (WIDTH - 1) / 2 - u, (HEIGHT - 1) / 2 - v])
        rays /= np.linalg.norm(rays, axis=1, keepdims=True)
        depths = np.nan_to_num(self.ranges(time, rays, 0.0 * u) * rays[:, 0], posinf=0)
        data = (1000 * depths).clip(0, 65535).round().astype("<u2").view(np.uint8)
        return packed(IMAGE, header(time, "eye"), HEIGHT, WIDTH, "16UC1", 0, 2 * WIDTH, data)

    def stream(self, seconds=SECONDS):
        links = [("base_link", "bracket", (0.0, 0.0, MOUNT[2]), about_z(0))]
        links += [
            ("bracket", "laser", (*MOUNT[:2], 0.0), about_z(YAW)),
            ("laser", "eye", (0.0,) * 3, OPTICAL),
        ]
        yield "/tf_static", stamp(0), transforms(*links)
        lens = np.array([FOCAL, 0, (WIDTH - 1) / 2, 0, FOCAL, (HEIGHT - 1) / 2, 0, 0, 1])
        region = make("sensor_msgs/RegionOfInterest", 0, 0, 0, 0, False)
        rest = np.zeros(0), lens, np.zeros(9), np.zeros(12), 0, 0, region
        yield (
            "camera_info",
            stamp(0),
            packed(CAMERA_INFO, header(0, "eye"), HEIGHT, WIDTH, "", *rest),
        )
        for tick in range(round(20 * seconds)):
            time = tick / 20
            place, yaw = self.pose(time)
            place[0] += self.astray * (time >= ONSET)
            if self.odom_in_map:
                *shift, turn = self.odom_in_map
                place, yaw = (place - [*shift, 0]) @ axes(turn), yaw - turn
                yield "/tf", stamp(time), transforms(("map", "odom", (*shift, 0.0), about_z(turn)))
            speeds = [self.speed, 0, 0], [0, 0, self.turn]
            yield "cmd_vel", stamp(time), wire.twist(*speeds)
            speeds = np.multiply(speeds, 1 + 1e-3 * math.sin(tick**2))  # Or it would be an echo.
            yield (
                "odom",
                stamp(time),
                wire.odometry(stamp(time), place, np.roll(about_z(yaw), 1), *speeds),
            )
            if tick % 3 == 0 and tick:
                yield "sensor", stamp(time), getattr(self, self.kind)(time - 0.1)


def config_of(folder, kind="scan", scene="room.xml"):
    (folder / "room.xml").write_text(SCENE.format(""))
    (folder / "robot.yaml").write_text(
        "rate: 10\ndrive: {type: differential, track: 0.3}\ntwin: {horizon: 0.1}\n"
        "state: {topic: odom, type: Odometry}\ncommand: {topic: cmd_vel, type: Twist}\n"
        f"detector: {{learning_time: 3}}\nperception:\n  scene: {scene}\n"
        f"  range: {{topic: sensor, type: {KINDS[kind]}}}\n"
    )
    return folder / "robot.yaml"


def judged(folder, room, *overrides, scene="room.xml", seconds=SECONDS):
    """The alerts on the sensor, and its summary."""
    setup = Setup.load(config_of(folder, room.kind, scene), overrides)
    log = StreamLog(room.stream(seconds), seconds, setup.config, setup.robot.layout)
    result = replay_log(setup, log).to_json()
    return [alert for alert in result["alerts"] if alert["where"] == "sensor"], result[
        "perception"
    ]["sensor"]
