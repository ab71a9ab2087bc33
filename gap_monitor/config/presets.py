"""Presets: where well-known message types have their signals, so that a config need not say."""

from dataclasses import dataclass, field
from typing import Any, NamedTuple

from gap_monitor.config.entries import MessageFieldConfig, StampConfig

JOINT_STATE = "sensor_msgs/msg/JointState"
FLOAT_ARRAY = "std_msgs/msg/Float64MultiArray"
FLOAT32_ARRAY = "std_msgs/msg/Float32MultiArray"
STRING = "std_msgs/msg/String"

#: Where each signal is. ``{joint}`` in a signal stands for every joint, and ``{index}`` in a path
#: for that joint's element of an array. Of paths joined by ``|``, the first one present counts.
Fields = dict[str, MessageFieldConfig]


class GoalFilter(NamedTuple):
    """How a vendor's controller smooths a goal before its policy sees it."""

    time_constant: float = 0.0  # s
    dead_zone: float = 0.0  # In the goal's unit.


@dataclass(frozen=True, kw_only=True)
class Preset:
    """The default field paths and settings for one message type.

    The first four fields say what is read when the type is used for that group of signals.
    """

    state: Fields = field(default_factory=dict)
    command: Fields = field(default_factory=dict)
    goal: Fields = field(default_factory=dict)
    observation: Fields = field(default_factory=dict)
    #: The path of the joints' names.
    names: str | None = None
    #: The field with the message's time, for a type with no header.
    stamp: StampConfig | None = None
    #: For a bare array: the path of the number of leading elements to skip.
    offset_path: str | None = None
    #: For each signal, the path of a field that is -1 if the signal is absent. Drivers misuse this
    #: flag, so it counts only while the signal is also exactly zero, or the identity rotation.
    absent_flags: dict[str, str] = field(default_factory=dict)
    #: A field, and the value with which it says that linear velocity is in the body's frame.
    body_frame_flag: tuple[str, int] | None = None
    #: Whether the config must list the joints, because the vendor's order need not be the model's.
    needs_joints: bool = False
    #: Whether several publishers commonly take turns on a topic of this type.
    shared: bool = False
    #: Whether a message only samples commands that may change more often than it is sent.
    samples_commands: bool = False
    #: The seconds of silence after which the topic is stale, unless the config says otherwise.
    timeout: float = 0.5
    #: The field to read when the topic announces a mode.
    mode_field: str = "data"
    goal_filter: GoalFilter = field(default_factory=GoalFilter)


#: The timeout of a battery topic, in s. Batteries are reported far less often than motion.
_BATTERY_TIMEOUT = 5.0


def _at(path: str | list[str], **conversion: Any) -> MessageFieldConfig:
    """A field, with the keys that a user could write beside its path."""
    return MessageFieldConfig.model_validate({"path": path, **conversion})


def _joint_fields(position: str, velocity: str, effort: str) -> Fields:
    return {
        "{joint}/position": _at(position),
        "{joint}/velocity": _at(velocity),
        "{joint}/effort": _at(effort),
    }


# Standard ROS 2 types. A ``prefix`` is the path of the part of the message that has the fields.


def _trajectory_point_fields(*points: str) -> Fields:
    """The joints' fields, each read from the first of ``points`` that has the array.

    ``points`` are the paths of ``JointTrajectoryPoint`` fields.
    """

    def path(array: str) -> str:
        return "|".join(f"{point}.{array}[{{index}}]" for point in points)

    return _joint_fields(path("positions"), path("velocities"), path("effort"))


def _pose(prefix: str) -> Preset:
    position = {"base/position": _at(f"{prefix}position")}
    return Preset(state=position | {"base/orientation": _at(f"{prefix}orientation")}, goal=position)


def _twist(prefix: str) -> Preset:
    forward = {"base/linear_velocity_x": _at(f"{prefix}linear.x")}
    sideways = {"base/linear_velocity_y": _at(f"{prefix}linear.y")}
    yaw_rate = {"base/angular_velocity_z": _at(f"{prefix}angular.z")}
    return Preset(
        state={
            "base/linear_velocity": _at(f"{prefix}linear"),
            "base/angular_velocity": _at(f"{prefix}angular"),
        },
        command=forward | yaw_rate,
        goal=forward | sideways | yaw_rate,
        shared=True,
    )


def _wrench(prefix: str) -> Preset:
    return Preset(
        state={"site/force": _at(f"{prefix}force"), "site/torque": _at(f"{prefix}torque")}
    )


def _ackermann(prefix: str) -> Preset:
    command = {
        "base/linear_velocity_x": _at(f"{prefix}speed"),
        "base/steering_angle": _at(f"{prefix}steering_angle"),
    }
    return Preset(command=command, shared=True)


_JOINT_STATE_FIELDS = _joint_fields("position[{index}]", "velocity[{index}]", "effort[{index}]")
_ARRAY_FIELDS = {"{joint}": _at("data[{index}]")}
_ARRAY = Preset(
    state=_ARRAY_FIELDS,
    command=_ARRAY_FIELDS,
    goal=_ARRAY_FIELDS,
    observation=_ARRAY_FIELDS,
    offset_path="layout.data_offset",
)

_STANDARD = {
    JOINT_STATE: Preset(
        state=_JOINT_STATE_FIELDS,
        command=_JOINT_STATE_FIELDS,
        goal={"{joint}/position": _at("position[{index}]")},
        names="name",
    ),
    FLOAT_ARRAY: _ARRAY,
    FLOAT32_ARRAY: _ARRAY,
    "sensor_msgs/msg/Imu": Preset(
        state={
            "base/orientation": _at("orientation"),
            "base/angular_velocity": _at("angular_velocity"),
        },
        absent_flags={
            "base/orientation": "orientation_covariance[0]",
            "base/angular_velocity": "angular_velocity_covariance[0]",
        },
    ),
    "nav_msgs/msg/Odometry": Preset(state=_pose("pose.pose.").state | _twist("twist.twist.").state),
    "geometry_msgs/msg/Pose": _pose(""),
    "geometry_msgs/msg/PoseStamped": _pose("pose."),
    "geometry_msgs/msg/PoseWithCovarianceStamped": _pose("pose.pose."),
    "geometry_msgs/msg/TransformStamped": Preset(
        state={
            "base/position": _at("transform.translation"),
            "base/orientation": _at("transform.rotation"),
        }
    ),
    "geometry_msgs/msg/Twist": _twist(""),
    "geometry_msgs/msg/TwistStamped": _twist("twist."),
    "geometry_msgs/msg/Wrench": _wrench(""),
    "geometry_msgs/msg/WrenchStamped": _wrench("wrench."),
    "sensor_msgs/msg/BatteryState": Preset(
        state={"battery/voltage": _at("voltage", unset="nan")}, timeout=_BATTERY_TIMEOUT
    ),
    "ackermann_msgs/msg/AckermannDrive": _ackermann(""),
    "ackermann_msgs/msg/AckermannDriveStamped": _ackermann("drive."),
    # ROS 1 and early Humble have ``actual`` and ``desired`` for ``feedback`` and ``reference``.
    "control_msgs/msg/JointTrajectoryControllerState": Preset(
        state=_trajectory_point_fields("feedback", "actual"),
        command=_trajectory_point_fields("output", "reference", "desired"),
        goal={"{joint}/position": _at("reference.positions[{index}]|desired.positions[{index}]")},
        names="joint_names",
        samples_commands=True,
    ),
}


# Unitree's types.


def _gamepad_fields(*, forward: str, right: str, clockwise: str) -> Fields:
    return {
        "base/linear_velocity_x": _at(forward),
        "base/linear_velocity_y": _at(right, scale=-1),
        "base/angular_velocity_z": _at(clockwise, scale=-1),
    }


_GAMEPAD_FILTER = GoalFilter(time_constant=0.033, dead_zone=0.01)
#: The SDK's value for "no position target".
_NO_POSITION = 2.146e9
#: The SDK's value for "no velocity target".
_NO_VELOCITY = 16000

_LOW_STATE = Preset(
    state={
        "{joint}/position": _at("motor_state[{index}].q"),
        "{joint}/velocity": _at("motor_state[{index}].dq"),
        "{joint}/effort": _at("motor_state[{index}].tau_est"),
        "base/orientation": _at("imu_state.quaternion", order="wxyz"),
        "base/angular_velocity": _at("imu_state.gyroscope"),
    },
    goal=_gamepad_fields(
        forward="wireless_remote[20]:float32",
        right="wireless_remote[4]:float32",
        clockwise="wireless_remote[8]:float32",
    ),
    stamp=StampConfig(path="tick", unit="ms"),
    goal_filter=_GAMEPAD_FILTER,
    needs_joints=True,
)
_LOW_COMMAND = Preset(
    command={
        "{joint}/position": _at("motor_cmd[{index}].q", unset=_NO_POSITION),
        "{joint}/velocity": _at("motor_cmd[{index}].dq", unset=_NO_VELOCITY),
        "{joint}/effort": _at("motor_cmd[{index}].tau"),
        "{joint}/kp": _at("motor_cmd[{index}].kp"),
        "{joint}/kd": _at("motor_cmd[{index}].kd"),
    },
    needs_joints=True,
)

_UNITREE = {
    "unitree_go/msg/LowState": _LOW_STATE,
    "unitree_go/msg/LowCmd": _LOW_COMMAND,
    "unitree_go/msg/WirelessController": Preset(
        goal=_gamepad_fields(forward="ly", right="lx", clockwise="rx"), goal_filter=_GAMEPAD_FILTER
    ),
    "unitree_hg/msg/LowState": _LOW_STATE,
    "unitree_hg/msg/LowCmd": _LOW_COMMAND,
}


# PX4's types, which have NaN for a value that is not set.

_PX4_SENT = StampConfig(path="timestamp", unit="us")
_PX4_SAMPLED = StampConfig(path="timestamp_sample", unit="us")
#: ``VehicleOdometry.VELOCITY_FRAME_BODY_FRD``
_PX4_BODY_FRAME = 3

_PX4 = {
    "px4_msgs/msg/VehicleOdometry": Preset(
        state={
            "base/position": _at("position", frame="ned", unset="nan"),
            "base/orientation": _at("q", frame="ned", unset="nan", order="wxyz"),
            "base/linear_velocity": _at("velocity", frame="ned", unset="nan"),
            "base/angular_velocity": _at("angular_velocity", frame="frd", unset="nan"),
            "base/resets": _at("reset_counter"),
        },
        stamp=_PX4_SAMPLED,
        body_frame_flag=("velocity_frame", _PX4_BODY_FRAME),
    ),
    "px4_msgs/msg/BatteryStatus": Preset(
        state={"battery/voltage": _at("voltage_v", unset=0)},
        stamp=_PX4_SENT,
        timeout=_BATTERY_TIMEOUT,
    ),
    "px4_msgs/msg/ActuatorMotors": Preset(
        command={"{joint}": _at("control[{index}]", unset="nan")}, stamp=_PX4_SENT
    ),
    # Pulse widths from 1000 to 2000 µs.
    "px4_msgs/msg/ActuatorOutputs": Preset(
        command={"{joint}": _at("output[{index}]", scale=1e-3, offset=-1)}, stamp=_PX4_SENT
    ),
    "px4_msgs/msg/VehicleRatesSetpoint": Preset(
        command={
            "base/throttle": _at("thrust_body[2]", unset="nan", scale=-1),
            "base/angular_velocity": _at(["roll", "pitch", "yaw"], frame="frd", unset="nan"),
        },
        stamp=_PX4_SENT,
    ),
    "px4_msgs/msg/VehicleLandDetected": Preset(stamp=_PX4_SENT, mode_field="landed"),
}

#: Types with no signals, listed so that a mode's topic can give them by their bare names.
_MODE_TYPES = {
    f"std_msgs/msg/{name}": Preset() for name in ("String", "Bool", "Int8", "UInt8", "Int32")
}

PRESETS = _STANDARD | _UNITREE | _PX4 | _MODE_TYPES
