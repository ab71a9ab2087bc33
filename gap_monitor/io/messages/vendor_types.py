"""Definitions of the preset types that ROS 2 does not come with, for bags that lack them.

Each definition ends at the last field that a preset reads or that a mode is likely to read. So it
holds across versions of the type that differ in later fields. A definition from a bag or from an
installed package takes precedence.
"""

_POINT = "trajectory_msgs/JointTrajectoryPoint"
_GO_PREAMBLE = (
    "uint8[2] head; uint8 level_flag; uint8 frame_reserve; uint32[2] sn; uint32[2] version; "
    "uint16 bandwidth"
)
_UNITREE_IMU = (
    "float32[4] quaternion; float32[3] gyroscope; float32[3] accelerometer; float32[3] rpy"
)
_MOTOR_MOTION = "uint8 mode; float32 q; float32 dq"
_MOTOR_TARGETS = f"{_MOTOR_MOTION}; float32 tau; float32 kp; float32 kd"
_PX4_STAMPS = "uint64 timestamp; uint64 timestamp_sample"

#: The lines of each type's ``.msg`` file, joined by "; ".
VENDOR_DEFINITIONS = {
    "ackermann_msgs/msg/AckermannDrive": (
        "float32 steering_angle; float32 steering_angle_velocity; float32 speed; "
        "float32 acceleration; float32 jerk"
    ),
    "ackermann_msgs/msg/AckermannDriveStamped": "std_msgs/Header header; AckermannDrive drive",
    "control_msgs/msg/JointTrajectoryControllerState": (
        f"std_msgs/Header header; string[] joint_names; {_POINT} reference; {_POINT} feedback; "
        f"{_POINT} error; {_POINT} output"
    ),
    "vision_msgs/msg/Detection3DArray": "std_msgs/Header header; Detection3D[] detections",
    "vision_msgs/msg/Detection3D": (
        "std_msgs/Header header; ObjectHypothesisWithPose[] results; BoundingBox3D bbox; string id"
    ),
    "vision_msgs/msg/ObjectHypothesisWithPose": (
        "ObjectHypothesis hypothesis; geometry_msgs/PoseWithCovariance pose"
    ),
    "vision_msgs/msg/ObjectHypothesis": "string class_id; float64 score",
    "vision_msgs/msg/BoundingBox3D": "geometry_msgs/Pose center; geometry_msgs/Vector3 size",
    "unitree_go/msg/IMUState": f"{_UNITREE_IMU}; int8 temperature",
    "unitree_go/msg/MotorState": (
        f"{_MOTOR_MOTION}; float32 ddq; float32 tau_est; float32 q_raw; float32 dq_raw; "
        "float32 ddq_raw; int8 temperature; uint32 lost; uint32[2] reserve"
    ),
    "unitree_go/msg/BmsState": (
        "uint8 version_high; uint8 version_low; uint8 status; uint8 soc; int32 current; "
        "uint16 cycle; int8[2] bq_ntc; int8[2] mcu_ntc; uint16[15] cell_vol"
    ),
    "unitree_go/msg/LowState": (
        f"{_GO_PREAMBLE}; IMUState imu_state; MotorState[20] motor_state; BmsState bms_state; "
        "int16[4] foot_force; int16[4] foot_force_est; uint32 tick; uint8[40] wireless_remote"
    ),
    "unitree_go/msg/MotorCmd": f"{_MOTOR_TARGETS}; uint32[3] reserve",
    "unitree_go/msg/LowCmd": f"{_GO_PREAMBLE}; MotorCmd[20] motor_cmd",
    "unitree_go/msg/WirelessController": (
        "float32 lx; float32 ly; float32 rx; float32 ry; uint16 keys"
    ),
    "unitree_hg/msg/IMUState": f"{_UNITREE_IMU}; int16 temperature",
    "unitree_hg/msg/MotorState": (
        f"{_MOTOR_MOTION}; float32 ddq; float32 tau_est; int16[2] temperature; float32 vol; "
        "uint32[2] sensor; uint32 motorstate; uint32[4] reserve"
    ),
    "unitree_hg/msg/LowState": (
        "uint32[2] version; uint8 mode_pr; uint8 mode_machine; uint32 tick; IMUState imu_state; "
        "MotorState[35] motor_state; uint8[40] wireless_remote"
    ),
    "unitree_hg/msg/MotorCmd": f"{_MOTOR_TARGETS}; uint32 reserve",
    "unitree_hg/msg/LowCmd": "uint8 mode_pr; uint8 mode_machine; MotorCmd[35] motor_cmd",
    "px4_msgs/msg/VehicleOdometry": (
        f"{_PX4_STAMPS}; uint8 pose_frame; float32[3] position; float32[4] q; "
        "uint8 velocity_frame; float32[3] velocity; float32[3] angular_velocity; "
        "float32[3] position_variance; float32[3] orientation_variance; "
        "float32[3] velocity_variance; uint8 reset_counter"
    ),
    "px4_msgs/msg/ActuatorMotors": f"{_PX4_STAMPS}; uint16 reversible_flags; float32[12] control",
    "px4_msgs/msg/ActuatorOutputs": "uint64 timestamp; uint32 noutputs; float32[16] output",
    "px4_msgs/msg/VehicleRatesSetpoint": (
        "uint64 timestamp; float32 roll; float32 pitch; float32 yaw; float32[3] thrust_body"
    ),
    "px4_msgs/msg/BatteryStatus": "uint64 timestamp; bool connected; float32 voltage_v",
    "px4_msgs/msg/VehicleLandDetected": (
        "uint64 timestamp; bool freefall; bool ground_contact; bool maybe_landed; bool landed"
    ),
}
