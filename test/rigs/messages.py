"""Building real messages by field path, with rosbags' serializer and not the monitor's."""

import sqlite3

import numpy as np
from rosbags.interfaces import Nodetype
from rosbags.typesys import Stores, get_types_from_msg, get_typestore

from rigs.bags import EPOCH, BagMessage, write_bag

_POINT = "trajectory_msgs/JointTrajectoryPoint"
_GO_HEADER = (
    "uint8[2] head; uint8 level_flag; uint8 frame_reserve; uint32[2] sn; uint32[2] version; "
    "uint16 bandwidth"
)
_IMU = "float32[4] quaternion; float32[3] gyroscope; float32[3] accelerometer; float32[3] rpy"
_MOTOR_COMMAND = "uint8 mode; float32 q; float32 dq; float32 tau; float32 kp; float32 kd"
_MOTOR_STATE = "uint8 mode; float32 q; float32 dq; float32 ddq; float32 tau_est"
#: Whole layouts, as in unitree_ros2, px4_msgs, ackermann_msgs, control_msgs and vision_msgs.
UPSTREAM = {
    "unitree_go/IMUState": f"{_IMU}; int8 temperature",
    "unitree_go/MotorState": f"{_MOTOR_STATE}; float32 q_raw; float32 dq_raw; "
    "float32 ddq_raw; int8 temperature; uint32 lost; uint32[2] reserve",
    "unitree_go/BmsState": "uint8 version_high; uint8 version_low; uint8 status; uint8 soc; "
    "int32 current; uint16 cycle; int8[2] bq_ntc; int8[2] mcu_ntc; uint16[15] cell_vol",
    "unitree_go/LowState": f"{_GO_HEADER}; IMUState imu_state; MotorState[20] motor_state; "
    "BmsState bms_state; int16[4] foot_force; int16[4] foot_force_est; uint32 tick; "
    "uint8[40] wireless_remote; uint8 bit_flag; float32 adc_reel; int8 temperature_ntc1; "
    "int8 temperature_ntc2; float32 power_v; float32 power_a; uint16[4] fan_frequency; "
    "uint32 reserve; uint32 crc",
    "unitree_go/MotorCmd": f"{_MOTOR_COMMAND}; uint32[3] reserve",
    "unitree_go/BmsCmd": "uint8 off; uint8[3] reserve",
    "unitree_go/LowCmd": f"{_GO_HEADER}; MotorCmd[20] motor_cmd; BmsCmd bms_cmd; "
    "uint8[40] wireless_remote; uint8[12] led; uint8[2] fan; uint8 gpio; "
    "uint32 reserve; uint32 crc",
    "unitree_hg/IMUState": f"{_IMU}; int16 temperature",
    "unitree_hg/MotorState": f"{_MOTOR_STATE}; int16[2] temperature; float32 vol; "
    "uint32[2] sensor; uint32 motorstate; uint32[4] reserve",
    "unitree_hg/LowState": "uint32[2] version; uint8 mode_pr; uint8 mode_machine; uint32 tick; "
    "IMUState imu_state; MotorState[35] motor_state; uint8[40] wireless_remote; "
    "uint32[4] reserve; uint32 crc",
    "unitree_hg/MotorCmd": f"{_MOTOR_COMMAND}; uint32 reserve",
    "unitree_hg/LowCmd": "uint8 mode_pr; uint8 mode_machine; MotorCmd[35] motor_cmd; "
    "uint32[4] reserve; uint32 crc",
    "px4_msgs/VehicleOdometry": "uint64 timestamp; uint64 timestamp_sample; uint8 pose_frame; "
    "float32[3] position; float32[4] q; uint8 velocity_frame; float32[3] velocity; "
    "float32[3] angular_velocity; float32[3] position_variance; float32[3] orientation_variance; "
    "float32[3] velocity_variance; uint8 reset_counter; int8 quality",
    "px4_msgs/ActuatorMotors": "uint64 timestamp; uint64 timestamp_sample; "
    "uint16 reversible_flags; float32[12] control",
    "px4_msgs/VehicleRatesSetpoint": "uint64 timestamp; float32 roll; float32 pitch; float32 yaw; "
    "float32[3] thrust_body; bool reset_integral",
    "ackermann_msgs/AckermannDrive": "float32 steering_angle; float32 steering_angle_velocity; "
    "float32 speed; float32 acceleration; float32 jerk",
    "ackermann_msgs/AckermannDriveStamped": "std_msgs/Header header; AckermannDrive drive",
    "control_msgs/JointTrajectoryControllerState": "std_msgs/Header header; string[] joint_names; "
    + "".join(f"{_POINT} {name}; " for name in ("reference", "feedback", "error", "output"))
    + f"{_POINT} desired; {_POINT} actual",
    "vision_msgs/ObjectHypothesis": "string class_id; float64 score",
    "vision_msgs/ObjectHypothesisWithPose": "ObjectHypothesis hypothesis; "
    "geometry_msgs/PoseWithCovariance pose",
    "vision_msgs/BoundingBox3D": "geometry_msgs/Pose center; geometry_msgs/Vector3 size",
    "vision_msgs/Detection3D": "std_msgs/Header header; ObjectHypothesisWithPose[] results; "
    "BoundingBox3D bbox; string id",
    "vision_msgs/Detection3DArray": "std_msgs/Header header; Detection3D[] detections",
    "acme/Servo": "uint8 id; float64 degrees; float32 rpm",
    "acme/Servos": "string note; uint64 micros; Servo[] servos",
}
STORE = get_typestore(Stores.ROS2_HUMBLE)
for _name, _text in UPSTREAM.items():
    STORE.register(get_types_from_msg(_text.replace("; ", "\n"), _name.replace("/", "/msg/")))


def build(kind, values=None):
    """A message from nested dicts, lists and tuples. What is not given is zero or empty."""
    _, fields = STORE.fielddefs[kind]
    names = [name for name, _ in fields]
    if values is None:
        values = {}
    elif not isinstance(values, dict):
        values = dict(zip(names, values, strict=False))
    assert values.keys() <= set(names), (kind, values)
    return STORE.types[kind](**{name: _field(node, values.get(name)) for name, node in fields})


def _field(node, value):
    """``node`` is rosbags' description of the field's type."""
    node_type, detail = node
    if node_type == Nodetype.NAME:
        return build(detail, value)
    if node_type == Nodetype.BASE:
        default = "" if detail[0] == "string" else 0
        return default if value is None else value
    item_node, length = detail
    items = [] if value is None else list(value)
    if node_type == Nodetype.ARRAY:
        items += [None] * (length - len(items))
    items = [_field(item_node, item) for item in items]
    item_type, item_detail = item_node
    is_numeric = item_type == Nodetype.BASE and item_detail[0] != "string"
    return np.array(items, item_detail[0]) if is_numeric else items


def _stamp(seconds):
    return EPOCH + round(seconds * 1e9)


def header(seconds):
    """The fields of a header stamped ``seconds`` s into the run."""
    return {"stamp": divmod(_stamp(seconds), 10**9)}


def message(topic, kind, seconds, **fields):
    """The message with these fields, sent ``seconds`` s into the run."""
    kind = kind.replace("/", "/msg/")
    raw = bytes(STORE.serialize_cdr(build(kind, fields), kind))
    return BagMessage(topic, kind, _stamp(seconds), raw)


def bag_of(folder, messages, *, schemas=True):
    """Writes the messages, in order of time, to a new SQLite bag in the folder. Returns its path.

    Without ``schemas`` it is as Humble writes it: types are named and not defined.
    """
    path = folder / f"bag{len(list(folder.glob('bag*')))}"
    write_bag(path, sorted(messages, key=lambda message: message[2]), "SQLITE3", store=STORE)
    if not schemas:
        with sqlite3.connect(next(path.glob("*.db3"))) as database:
            database.execute("DELETE FROM message_definitions")
        database.close()
    return path
