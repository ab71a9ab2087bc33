"""The standard ROS 2 messages that stand-ins send, serialized to CDR by rosbags.

Stamps are in ns, and quaternions are given in MuJoCo's order: w, x, y, z.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray
from rosbags.typesys import Stores, get_typestore

JOINT_STATE = "sensor_msgs/msg/JointState"
FLOAT_ARRAY = "std_msgs/msg/Float64MultiArray"
IMU = "sensor_msgs/msg/Imu"
BATTERY = "sensor_msgs/msg/BatteryState"
ODOMETRY = "nav_msgs/msg/Odometry"
POSE = "geometry_msgs/msg/PoseStamped"
POSES = "geometry_msgs/msg/PoseArray"
TWIST = "geometry_msgs/msg/Twist"
WRENCH = "geometry_msgs/msg/WrenchStamped"
SCAN = "sensor_msgs/msg/LaserScan"
IMAGE = "sensor_msgs/msg/Image"
STRING = "std_msgs/msg/String"

_STORE = get_typestore(Stores.ROS2_HUMBLE)


def joint_state(
    stamp: int,
    names: Sequence[str],
    position: ArrayLike,
    velocity: ArrayLike = (),
    effort: ArrayLike = (),
) -> bytes:
    return _serialize(
        JOINT_STATE,
        header=_header(stamp),
        name=list(names),
        position=np.array(position, float),
        velocity=np.array(velocity, float),
        effort=np.array(effort, float),
    )


def float_array(values: ArrayLike) -> bytes:
    layout = _message("std_msgs/msg/MultiArrayLayout", dim=[], data_offset=0)
    return _serialize(FLOAT_ARRAY, layout=layout, data=np.array(values, float))


def imu(stamp: int, wxyz: ArrayLike, gyro: ArrayLike, acceleration: ArrayLike) -> bytes:
    unknown_covariance = np.zeros(9)
    return _serialize(
        IMU,
        header=_header(stamp, "base"),
        orientation=_quaternion(wxyz),
        orientation_covariance=unknown_covariance,
        angular_velocity=_vector(gyro),
        angular_velocity_covariance=unknown_covariance,
        linear_acceleration=_vector(acceleration),
        linear_acceleration_covariance=unknown_covariance,
    )


def odometry(
    stamp: int, position: ArrayLike, wxyz: ArrayLike, linear: ArrayLike, angular: ArrayLike
) -> bytes:
    """A serialized ``Odometry``. Both velocities are in the body's frame."""
    unknown_covariance = np.zeros(36)
    return _serialize(
        ODOMETRY,
        header=_header(stamp, "odom"),
        child_frame_id="base",
        pose=_message(
            "geometry_msgs/msg/PoseWithCovariance",
            pose=_pose(position, wxyz),
            covariance=unknown_covariance,
        ),
        twist=_message(
            "geometry_msgs/msg/TwistWithCovariance",
            twist=_message(TWIST, linear=_vector(linear), angular=_vector(angular)),
            covariance=unknown_covariance,
        ),
    )


def pose(stamp: int, position: ArrayLike, wxyz: ArrayLike) -> bytes:
    return _serialize(POSE, header=_header(stamp, "world"), pose=_pose(position, wxyz))


def poses(stamp: int, places: ArrayLike) -> bytes:
    """A serialized ``PoseArray`` of (n, 2) places on the floor, in the odometry's frame."""
    upright = [_pose([x, y, 0], [1, 0, 0, 0]) for x, y in np.reshape(places, (-1, 2))]
    return _serialize(POSES, header=_header(stamp, "odom"), poses=upright)


def twist(linear: ArrayLike, angular: ArrayLike) -> bytes:
    return _serialize(TWIST, linear=_vector(linear), angular=_vector(angular))


def wrench(stamp: int, force: ArrayLike, torque: ArrayLike) -> bytes:
    both = _message("geometry_msgs/msg/Wrench", force=_vector(force), torque=_vector(torque))
    return _serialize(WRENCH, header=_header(stamp), wrench=both)


def battery(stamp: int, voltage: float) -> bytes:
    """A serialized ``BatteryState`` in which only the voltage is measured."""
    return _serialize(
        BATTERY,
        header=_header(stamp),
        voltage=voltage,
        temperature=np.nan,
        current=np.nan,
        charge=np.nan,
        capacity=np.nan,
        design_capacity=np.nan,
        percentage=np.nan,
        power_supply_status=0,
        power_supply_health=0,
        power_supply_technology=0,
        present=True,
        cell_voltage=np.zeros(0, np.float32),
        cell_temperature=np.zeros(0, np.float32),
        location="",
        serial_number="",
    )


def string(text: str) -> bytes:
    return _serialize(STRING, data=text)


def scan(
    stamp: int,
    angles: NDArray[np.float64],
    ranges: ArrayLike,
    *,
    time_increment: float,
    scan_time: float,
    range_limits: tuple[float, float],
    intensities: ArrayLike = (),
) -> bytes:
    """A serialized ``LaserScan``.

    ``time_increment`` is the time between rays and ``scan_time`` the time between sweeps, in s.
    """
    return _serialize(
        SCAN,
        header=_header(stamp, "laser"),
        angle_min=angles[0],
        angle_max=angles[-1],
        angle_increment=angles[1] - angles[0],
        time_increment=time_increment,
        scan_time=scan_time,
        range_min=range_limits[0],
        range_max=range_limits[1],
        ranges=np.array(ranges, np.float32),
        intensities=np.array(intensities, np.float32),
    )


def image(stamp: int, rgb: NDArray[np.uint8]) -> bytes:
    rows, columns, _ = rgb.shape
    return _serialize(
        IMAGE,
        header=_header(stamp, "camera"),
        height=rows,
        width=columns,
        encoding="rgb8",
        is_bigendian=0,
        step=3 * columns,
        data=rgb.ravel(),
    )


def _message(message_type: str, **fields: Any) -> Any:
    return _STORE.types[message_type](**fields)


def _serialize(message_type: str, **fields: Any) -> bytes:
    return bytes(_STORE.serialize_cdr(_message(message_type, **fields), message_type))


def _header(stamp: int, frame: str = "") -> Any:
    seconds, nanoseconds = divmod(stamp, 10**9)
    time = _message("builtin_interfaces/msg/Time", sec=seconds, nanosec=nanoseconds)
    return _message("std_msgs/msg/Header", stamp=time, frame_id=frame)


def _vector(values: ArrayLike, message_type: str = "geometry_msgs/msg/Vector3") -> Any:
    x, y, z = np.array(values, float).tolist()
    return _message(message_type, x=x, y=y, z=z)


def _quaternion(wxyz: ArrayLike) -> Any:
    w, x, y, z = np.array(wxyz, float).tolist()
    return _message("geometry_msgs/msg/Quaternion", x=x, y=y, z=z, w=w)


def _pose(position: ArrayLike, wxyz: ArrayLike) -> Any:
    point = _vector(position, "geometry_msgs/msg/Point")
    return _message("geometry_msgs/msg/Pose", position=point, orientation=_quaternion(wxyz))
