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
#: An object that the scene lacks.
BOX = '<geom pos="-1.2 1.6 .5" size=".25 .25 .5"/>'
#: The Unix time, in s, at which a run starts.
EPOCH = 1_700_000_000
#: The sensor's position on the base, in m.
MOUNT_POSITION = np.array([0.2, 0.05, 0.4])
#: The sensor's yaw on the base, in rad.
MOUNT_YAW = 0.3
#: When a fault starts, in s: after the config's learning time.
ONSET = 4.0
#: The length of a run, in s.
SECONDS = 6.2
#: The message type of each kind of sensor.
KINDS = {"scan": SCAN, "cloud": CLOUD, "depth": IMAGE}
#: The message type of each topic, with a scanner as the sensor.
TYPES = {
    "odom": wire.ODOMETRY,
    "cmd_vel": wire.TWIST,
    "sensor": SCAN,
    "camera_info": CAMERA_INFO,
    "/tf": TRANSFORMS,
    "/tf_static": TRANSFORMS,
}
#: The depth camera's picture and focal length, in pixels.
WIDTH = 96
HEIGHT = 72
FOCAL_LENGTH = 52.0
#: The rotation of a camera's optical frame in its body frame, as x, y, z, w.
OPTICAL_ROTATION = (-0.5, 0.5, -0.5, 0.5)
#: ``sensor_msgs/PointField.FLOAT32``.
FLOAT32 = 7


def ros_message(kind, /, **fields):
    """A rosbags message of a type such as ``std_msgs/Header``. Every field must be given."""
    if "/msg/" not in kind:
        kind = kind.replace("/", "/msg/")
    return typestore().types[kind](**fields)


def serialized(kind, /, **fields):
    """The CDR bytes of a message of a type such as ``sensor_msgs/msg/Image``."""
    return bytes(typestore().serialize_cdr(ros_message(kind, **fields), kind))


def stamp(time):
    """The Unix time in ns of a moment ``time`` s into the run."""
    return EPOCH * 10**9 + round(time * 1e9)


def header(time, frame):
    """A header stamped ``time`` s into the run."""
    sec, nanosec = divmod(stamp(time), 10**9)
    ros_time = ros_message("builtin_interfaces/Time", sec=sec, nanosec=nanosec)
    return ros_message("std_msgs/Header", stamp=ros_time, frame_id=frame)


def _yaw_quaternion(yaw):
    """As x, y, z, w."""
    return 0.0, 0.0, math.sin(yaw / 2), math.cos(yaw / 2)


def _yaw_matrix(yaw):
    cos = math.cos(yaw)
    sin = math.sin(yaw)
    return np.array([[cos, -sin, 0], [sin, cos, 0], [0, 0, 1]])


def transform(parent, child, position, xyzw):
    x, y, z = position
    translation = ros_message("geometry_msgs/Vector3", x=x, y=y, z=z)
    x, y, z, w = xyzw
    rotation = ros_message("geometry_msgs/Quaternion", x=x, y=y, z=z, w=w)
    pose = ros_message("geometry_msgs/Transform", translation=translation, rotation=rotation)
    return ros_message(
        "geometry_msgs/TransformStamped",
        header=header(0, parent),
        child_frame_id=child,
        transform=pose,
    )


def _static_transforms():
    x, y, z = MOUNT_POSITION
    transforms = [
        transform("base_link", "bracket", (0.0, 0.0, z), _yaw_quaternion(0)),
        transform("bracket", "laser", (x, y, 0.0), _yaw_quaternion(MOUNT_YAW)),
        transform("laser", "eye", (0.0, 0.0, 0.0), OPTICAL_ROTATION),
    ]
    return serialized(TRANSFORMS, transforms=transforms)


def _camera_info():
    intrinsics = np.array(
        [[FOCAL_LENGTH, 0, (WIDTH - 1) / 2], [0, FOCAL_LENGTH, (HEIGHT - 1) / 2], [0, 0, 1]]
    )
    whole_picture = ros_message(
        "sensor_msgs/RegionOfInterest", x_offset=0, y_offset=0, height=0, width=0, do_rectify=False
    )
    return serialized(
        CAMERA_INFO,
        header=header(0, "eye"),
        height=HEIGHT,
        width=WIDTH,
        distortion_model="",
        d=np.zeros(0),
        k=intrinsics.ravel(),
        r=np.zeros(9),
        p=np.zeros(12),
        binning_x=0,
        binning_y=0,
        roi=whole_picture,
    )


def drop_rays(ranges, _azimuths, rng):
    """A fault for ``Room``: three rays in ten return nothing."""
    return np.where(rng.random(len(ranges)) < 0.3, np.inf, ranges)


def blocking(value):
    """A fault for ``Room``: a sector of 0.6 rad reads ``value``."""
    return lambda ranges, azimuths, _: np.where(np.abs(azimuths - 0.2) < 0.3, value, ranges)


class Room:
    """The robot drives a circle at ``speed`` m/s and ``yaw_rate`` rad/s.

    ``fault(ranges, azimuths, rng)`` changes the ranges, in m. ``extra`` is the MJCF of a geom that
    the monitor's scene lacks. Both start at ``onset``, by default ONSET, and the geom goes at
    ``extra_until``, in s.
    """

    def __init__(
        self,
        kind="scan",
        *,
        fault=None,
        extra="",
        yaw_rate=0.5,
        speed=0.4,
        seed=0,
        onset=None,
        extra_until=math.inf,
    ):
        self.kind = kind
        self.onset = ONSET if onset is None else onset
        self.extra_until = extra_until
        self.fault = fault
        self.yaw_rate = yaw_rate
        self.speed = speed
        self.rng = np.random.default_rng(seed)
        #: What the driver reports for a ray that returns nothing.
        self.no_return_value = np.inf
        #: The odometry's error along x from ONSET on, in m.
        self.odometry_error = 0.0
        #: The frame that scans and clouds name.
        self.frame = "laser"
        #: The pose of ``odom`` in ``map``, as x and y in m and yaw in rad. None sends no ``/tf``.
        self.odom_in_map = None
        #: How far the scanner's clock is ahead, in s.
        self.clock_offset = 0.0
        #: The share of the light that the sensor's window lets through from the onset on. With
        #: None, it sends no intensities.
        self.window = None
        #: MuJoCo's model and data, without the extra geom and with it.
        self.worlds = []
        for geom in ("", extra):
            model = mujoco.MjModel.from_xml_string(SCENE.format(geom))
            data = mujoco.MjData(model)
            mujoco.mj_forward(model, data)
            self.worlds.append((model, data))

    def pose(self, time):
        """The base's true position in m and yaw in rad, ``time`` s into the run."""
        yaw = self.yaw_rate * time
        radius = self.speed / self.yaw_rate
        return np.array([radius * math.sin(yaw), radius * (1 - math.cos(yaw)) - 0.8, 0]), yaw

    def twist(self, _time):
        """The commanded linear and angular velocity, in m/s and rad/s."""
        return [self.speed, 0, 0], [0, 0, self.yaw_rate]

    def _cast(self, time, rays, delay):
        position, yaw = self.pose(time + delay)
        origin = position + _yaw_matrix(yaw) @ MOUNT_POSITION
        directions = rays @ _yaw_matrix(yaw + MOUNT_YAW).T
        model, data = self.worlds[1 if self.onset <= time < self.extra_until else 0]
        distances = np.empty(len(rays))
        mujoco.mj_multiRay(
            model,
            data,
            pnt=origin,
            vec=directions.ravel(),
            geomgroup=None,
            flg_static=True,
            bodyexclude=-1,
            geomid=np.empty(len(rays), np.int32),
            dist=distances,
            normal=None,
            nray=len(rays),
            cutoff=1e9,
        )
        return np.where(distances < 0, np.inf, distances)

    def ranges(self, time, rays, delays):
        """Noisy ranges in m along unit ``rays`` (n, 3), each fired ``delays`` s after ``time``.

        Each sector of the sweep is cast from where the sensor then was.
        """
        ranges = np.empty(len(rays))
        for sector in np.array_split(np.arange(len(rays)), 36 if delays.any() else 1):
            ranges[sector] = self._cast(time, rays[sector], delays[sector].mean())
        ranges += self.rng.normal(0, 0.005, len(ranges))
        ranges[self.rng.random(len(ranges)) < 0.01] = np.inf
        if self.fault and time >= self.onset:
            ranges = self.fault(ranges, np.arctan2(rays[:, 1], rays[:, 0]), self.rng)
        return np.where(ranges == np.inf, self.no_return_value, ranges)

    def intensities(self, time, ranges, azimuths):
        """They fall with range, and a third of all directions is dark."""
        dark = np.where(np.sin(2 * azimuths + self.pose(time)[1]) > 0.5, 0.2, 1.0)
        window = self.window if time >= self.onset else 1.0
        return window * dark * self.rng.normal(900, 60, len(ranges)) / (1 + ranges)

    def scan(self, time):
        """A LaserScan of 360 rays, swept in 0.1 s from ``time`` s on."""
        azimuths = np.radians(np.arange(-180, 180.0))
        rays = np.column_stack([np.cos(azimuths), np.sin(azimuths), np.zeros(360)])
        ranges = self.ranges(time, rays, np.arange(360) / 3600)
        return serialized(
            SCAN,
            header=header(time + self.clock_offset, self.frame),
            angle_min=azimuths[0],
            angle_max=azimuths[-1],
            angle_increment=math.radians(1),
            time_increment=1 / 3600,
            scan_time=0.1,
            range_min=0.05,
            range_max=12.0,
            ranges=ranges.astype(np.float32),
            intensities=np.float32(self.intensities(time, ranges, azimuths) if self.window else []),
        )

    def cloud(self, time):
        """A PointCloud2 of 8 rings with a time for each point, swept in 0.1 s from ``time`` on."""
        grids = np.meshgrid(np.arange(-179.6, 180), np.arange(-15, 16, 4), indexing="ij")
        azimuths, elevations = (np.radians(grid.ravel()) for grid in grids)
        horizontal = np.cos(elevations)
        rays = np.column_stack(
            [np.cos(azimuths) * horizontal, np.sin(azimuths) * horizontal, np.sin(elevations)]
        )
        delays = np.linspace(0, 0.1, len(rays))
        ranges = self.ranges(time, rays, delays)
        hit = np.isfinite(ranges)
        columns = [*(rays[hit] * ranges[hit, None]).T, delays[hit]]
        columns += [self.intensities(time, ranges, azimuths)[hit]] if self.window else []
        points = np.column_stack(columns).astype(np.float32)
        fields = [
            ros_message(
                "sensor_msgs/PointField", name=name, offset=4 * i, datatype=FLOAT32, count=1
            )
            for i, name in enumerate(["x", "y", "z", "time", "intensity"][: len(columns)])
        ]
        return serialized(
            CLOUD,
            header=header(time, self.frame),
            height=1,
            width=len(points),
            fields=fields,
            is_bigendian=False,
            point_step=4 * len(columns),
            row_step=points.nbytes,
            data=points.view(np.uint8).ravel(),
            is_dense=True,
        )

    def depth(self, time):
        """An Image of depths in mm, taken at ``time`` s. 0 is no return."""
        v, u = np.mgrid[:HEIGHT, :WIDTH].reshape(2, -1)
        forward = np.full(len(u), FOCAL_LENGTH)
        rays = np.column_stack([forward, (WIDTH - 1) / 2 - u, (HEIGHT - 1) / 2 - v])
        rays /= np.linalg.norm(rays, axis=1, keepdims=True)
        ranges = self.ranges(time, rays, np.zeros(len(rays)))
        depths = np.nan_to_num(ranges * rays[:, 0], posinf=0)
        millimetres = (1000 * depths).clip(0, 65535).round().astype("<u2")
        return serialized(
            IMAGE,
            header=header(time, "eye"),
            height=HEIGHT,
            width=WIDTH,
            encoding="16UC1",
            is_bigendian=0,
            step=2 * WIDTH,
            data=millimetres.view(np.uint8),
        )

    def stream(self, seconds=SECONDS):
        """Topic, time in ns and bytes of each message: the base at 20 Hz, the sensor at a third."""
        yield "/tf_static", stamp(0), _static_transforms()
        yield "camera_info", stamp(0), _camera_info()
        for tick in range(round(20 * seconds)):
            time = tick / 20
            now = stamp(time)
            position, yaw = self.pose(time)
            if time >= ONSET:
                position[0] += self.odometry_error
            if self.odom_in_map:
                x, y, odom_yaw = self.odom_in_map
                position = (position - [x, y, 0]) @ _yaw_matrix(odom_yaw)
                yaw -= odom_yaw
                to_odom = transform("map", "odom", (x, y, 0.0), _yaw_quaternion(odom_yaw))
                yield "/tf", now, serialized(TRANSFORMS, transforms=[to_odom])
            commanded = self.twist(time)
            yield "cmd_vel", now, wire.twist(*commanded)
            # Without a ripple, the odometry would be taken for an echo of the command.
            measured = np.multiply(commanded, 1 + 1e-3 * math.sin(tick**2))
            wxyz = np.roll(_yaw_quaternion(yaw), 1)
            yield "odom", now, wire.odometry(now, position, wxyz, *measured)
            if tick > 0 and tick % 3 == 0:
                yield "sensor", now, getattr(self, self.kind)(time - 0.1)


def config_of(folder, kind="scan", scene="room.xml"):
    """Writes the room's scene and the robot's config, and returns the config's path."""
    (folder / "room.xml").write_text(SCENE.format(""))
    (folder / "robot.yaml").write_text(
        "rate: 10\ndrive: {type: differential, track: 0.3}\ntwin: {horizon: 0.1}\n"
        "state: {topic: odom, type: Odometry}\ncommand: {topic: cmd_vel, type: Twist}\n"
        f"detector: {{learning_time: 3}}\nperception:\n  scene: {scene}\n"
        f"  range: {{topic: sensor, type: {KINDS[kind]}}}\n"
    )
    return folder / "robot.yaml"


def replay_room(folder, room, *overrides, scene="room.xml", seconds=SECONDS):
    """Replays ``seconds`` s in the room. Returns the alerts on the sensor, and its summary."""
    setup = Setup.load(config_of(folder, room.kind, scene), overrides)
    log = StreamLog(room.stream(seconds), seconds, setup.config, setup.robot.layout)
    result = replay_log(setup, log).to_json()
    alerts = [alert for alert in result["alerts"] if alert["where"] == "sensor"]
    return alerts, result["perception"]["sensor"]
