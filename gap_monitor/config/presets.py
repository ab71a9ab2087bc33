"""The message types that need no ``fields`` in the config."""

from dataclasses import dataclass, field
from typing import Any

from gap_monitor.config.entries import Stamp

JOINT_STATE = "sensor_msgs/msg/JointState"
FLOAT_ARRAY = "std_msgs/msg/Float64MultiArray"
FLOAT32_ARRAY = "std_msgs/msg/Float32MultiArray"
STRING = "std_msgs/msg/String"
#: As a user would write them. Of paths joined by |, the first present counts.
Fields = dict[str, Any]


@dataclass(frozen=True)
class Preset:
    state: Fields = field(default_factory=dict)
    command: Fields = field(default_factory=dict)
    goal: Fields = field(default_factory=dict)
    observation: Fields = field(default_factory=dict)
    names: str | None = None
    stamp: Stamp | None = None
    #: The path of the count of leading array elements to pass over.
    skip: str | None = None
    #: By signal, a field that is -1 if the signal is absent. Drivers misuse it, so it only
    #: counts while the signal is also exactly neutral.
    absent_flags: dict[str, str] = field(default_factory=dict)
    #: A field, and its value that says the linear velocity is in the body's frame.
    body_frame_flag: tuple[str, int] | None = None
    #: The message's order is the vendor's, so the model's would be a silent guess.
    needs_joints: bool = False
    #: Several publishers take turns on such a topic.
    shared: bool = False
    timeout: float = 0.5
    mode_field: str = "data"
    #: The time constant in s and the dead zone with which the vendor's controller takes a goal.
    goal_filter: tuple[float, float] = (0.0, 0.0)


def _joints(*paths: str) -> Fields:
    quantities = ("position", "velocity", "effort")
    return {f"{{joint}}/{q}": path for q, path in zip(quantities, paths, strict=True)}


def _points(*names: str) -> Fields:
    arrays = ("positions", "velocities", "effort")
    return _joints(*("|".join(f"{name}.{array}[{{index}}]" for name in names) for array in arrays))


def _pose(at: str) -> Preset:
    place = {"base/position": f"{at}position"}
    return Preset(state=place | {"base/orientation": f"{at}orientation"}, goal=place)


def _speeds(at: str) -> Fields:
    return {"base/linear_velocity": f"{at}linear", "base/angular_velocity": f"{at}angular"}


def _twist(at: str) -> Preset:
    planar = {
        "base/linear_velocity_x": f"{at}linear.x",
        "base/linear_velocity_y": f"{at}linear.y",
        "base/angular_velocity_z": f"{at}angular.z",
    }
    command = {name: path for name, path in planar.items() if not name.endswith("_y")}
    return Preset(_speeds(at), command, planar, shared=True)


def _ackermann(at: str) -> Preset:
    command = {"base/linear_velocity_x": f"{at}speed", "base/steering_angle": f"{at}steering_angle"}
    return Preset(command=command, shared=True)


def _px4(path: Any, frame: str = "body", **more: Any) -> Fields:
    return {"path": path, "frame": frame, "unset": "nan", **more}


def _sticks(forward: str, right: str, clockwise: str) -> Fields:
    return {
        "base/linear_velocity_x": forward,
        "base/linear_velocity_y": {"path": right, "scale": -1},
        "base/angular_velocity_z": {"path": clockwise, "scale": -1},
    }


_GAMEPAD_FILTER = (0.033, 0.01)
_NAMED = _joints("position[{index}]", "velocity[{index}]", "effort[{index}]")
_BARE = {"{joint}": "data[{index}]"}
_ARRAY = Preset(_BARE, _BARE, _BARE, _BARE, skip="layout.data_offset")
_LOW_STATE = Preset(
    state=_joints(*(f"motor_state[{{index}}].{name}" for name in ("q", "dq", "tau_est")))
    | {
        "base/orientation": {"path": "imu_state.quaternion", "order": "wxyz"},
        "base/angular_velocity": "imu_state.gyroscope",
    },
    goal=_sticks(*(f"wireless_remote[{at}]:float32" for at in (20, 4, 8))),
    stamp=Stamp(path="tick", unit="ms"),
    goal_filter=_GAMEPAD_FILTER,
    needs_joints=True,
)
_LOW_COMMAND = Preset(
    command={
        "{joint}/position": {"path": "motor_cmd[{index}].q", "unset": 2.146e9},
        "{joint}/velocity": {"path": "motor_cmd[{index}].dq", "unset": 16000},
        "{joint}/effort": "motor_cmd[{index}].tau",
        "{joint}/kp": "motor_cmd[{index}].kp",
        "{joint}/kd": "motor_cmd[{index}].kd",
    },
    needs_joints=True,
)
_SENT, _SAMPLED = Stamp(path="timestamp", unit="us"), Stamp(path="timestamp_sample", unit="us")

PRESETS = {
    JOINT_STATE: Preset(_NAMED, _NAMED, {"{joint}/position": "position[{index}]"}, names="name"),
    FLOAT_ARRAY: _ARRAY,
    FLOAT32_ARRAY: _ARRAY,
    "sensor_msgs/msg/Imu": Preset(
        state={"base/orientation": "orientation", "base/angular_velocity": "angular_velocity"},
        absent_flags={
            "base/orientation": "orientation_covariance[0]",
            "base/angular_velocity": "angular_velocity_covariance[0]",
        },
    ),
    "nav_msgs/msg/Odometry": Preset(state=_pose("pose.pose.").state | _speeds("twist.twist.")),
    "geometry_msgs/msg/Pose": _pose(""),
    "geometry_msgs/msg/PoseStamped": _pose("pose."),
    "geometry_msgs/msg/PoseWithCovarianceStamped": _pose("pose.pose."),
    "geometry_msgs/msg/TransformStamped": Preset(
        state={"base/position": "transform.translation", "base/orientation": "transform.rotation"}
    ),
    "geometry_msgs/msg/Twist": _twist(""),
    "geometry_msgs/msg/TwistStamped": _twist("twist."),
    "sensor_msgs/msg/BatteryState": Preset(
        state={"battery/voltage": {"path": "voltage", "unset": "nan"}}, timeout=5.0
    ),
    "ackermann_msgs/msg/AckermannDrive": _ackermann(""),
    "ackermann_msgs/msg/AckermannDriveStamped": _ackermann("drive."),
    "control_msgs/msg/JointTrajectoryControllerState": Preset(
        state=_points("feedback"),
        command=_points("output", "reference"),
        goal={"{joint}/position": "reference.positions[{index}]"},
        names="joint_names",
    ),
    "unitree_go/msg/LowState": _LOW_STATE,
    "unitree_go/msg/LowCmd": _LOW_COMMAND,
    "unitree_go/msg/WirelessController": Preset(
        goal=_sticks("ly", "lx", "rx"), goal_filter=_GAMEPAD_FILTER
    ),
    "unitree_hg/msg/LowState": _LOW_STATE,
    "unitree_hg/msg/LowCmd": _LOW_COMMAND,
    "px4_msgs/msg/VehicleOdometry": Preset(
        state={
            "base/position": _px4("position", "ned"),
            "base/orientation": _px4("q", "ned", order="wxyz"),
            "base/linear_velocity": _px4("velocity", "ned"),
            "base/angular_velocity": _px4("angular_velocity", "frd"),
            "base/resets": "reset_counter",
        },
        stamp=_SAMPLED,
        body_frame_flag=("velocity_frame", 3),
    ),
    "px4_msgs/msg/BatteryStatus": Preset(
        state={"battery/voltage": {"path": "voltage_v", "unset": 0}}, stamp=_SENT, timeout=5.0
    ),
    "px4_msgs/msg/ActuatorMotors": Preset(
        command={"{joint}": _px4("control[{index}]")}, stamp=_SENT
    ),
    "px4_msgs/msg/VehicleRatesSetpoint": Preset(
        command={
            "base/throttle": _px4("thrust_body[2]", scale=-1),
            "base/angular_velocity": _px4(["roll", "pitch", "yaw"], "frd"),
        },
        stamp=_SENT,
    ),
    "px4_msgs/msg/VehicleLandDetected": Preset(stamp=_SENT, mode_field="landed"),
    **{f"std_msgs/msg/{name}": Preset() for name in ("String", "Bool", "Int8", "UInt8", "Int32")},
}
