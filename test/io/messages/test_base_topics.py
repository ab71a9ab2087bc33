"""IMUs, odometry and PX4, as they really publish."""

import mujoco
import numpy as np
import pytest

from gap_monitor import InputError
from gap_monitor.io.sync.intake import Intake
from rigs.leg import assert_exact, causes, worst_ratio
from rigs.messages import bag_of, header, message
from rigs.vehicles import DRONE_CONFIG, drone_rig, flight, odometry, throttles

ROWS = flight()
ODOMETRY = [odometry(t, place, q, along, spin) for t, place, q, _, along, spin, _ in ROWS]


def replay(rig, messages, **options):
    return rig.replay(bag_of(rig.folder, messages + throttles(ROWS), **options))


def imu(change=lambda xyzw, spin: {}):
    found = []
    for time, _, q, _, _, spin, _ in ROWS:
        fields = {"orientation": np.roll(q, -1), "angular_velocity": spin}
        fields |= change(*fields.values())
        found.append(message("/imu", "sensor_msgs/Imu", time, header=header(time), **fields))
    return found


def with_imu(rig, **fields):
    return drone_rig(rig, state=[{"topic": "imu", "type": "Imu", "fields": fields}])


def test_odometry_gives_all_twelve_channels(rig):
    result = replay(drone_rig(rig), ODOMETRY)
    assert len(result["channels"]) == 12
    assert_exact(result, 0.01, "base/")


def test_a_pose_alone_is_enough(rig):
    poses = [
        message(
            "/pose", "geometry_msgs/PoseStamped", t, header=header(t), pose=(at, np.roll(q, -1))
        )
        for t, at, q, *_ in ROWS
    ]
    result = replay(drone_rig(rig, state={"topic": "pose", "type": "PoseStamped"}), poses)
    assert len(result["channels"]) == 6
    assert_exact(result, 0.3, "base/")


def test_odometry_in_the_world_frame_is_named_and_can_be_declared(rig):
    messages = [odometry(t, place, q, world, spin) for t, place, q, world, _, spin, _ in ROWS]
    (alert,) = replay(drone_rig(rig), messages)["alerts"]
    assert alert["cause"] == "sensor_frame"
    assert "frame: world" in alert["message"]
    state = DRONE_CONFIG["state"] | {"fields": {"base/linear_velocity": {"frame": "world"}}}
    assert_exact(replay(drone_rig(rig, state=state), messages), 0.01)


@pytest.mark.parametrize(
    ("change", "has_orientation"),
    [
        (lambda q, spin: {}, True),
        (
            lambda q, spin: {"orientation_covariance": [-1], "angular_velocity_covariance": [-1]},
            True,
        ),
        (lambda q, spin: {"orientation": [0, 0, 0, 1], "orientation_covariance": [-1]}, False),
        (lambda q, spin: {"orientation": [0, 0, 0, 0]}, False),
    ],
    ids=["plain", "flagged though present", "flagged absent", "all zero"],
)
def test_an_imu_with_or_without_orientation(rig, change, has_orientation):
    result = replay(with_imu(rig), imu(change))
    assert ("base/orientation_x" in result["channels"]) == has_orientation
    assert_exact(result, 0.01)


def test_an_orientation_that_is_absent_and_not_flagged_is_named(rig):
    result = replay(with_imu(rig), imu(lambda q, spin: {"orientation": [0, 0, 0, 1]}))
    assert "sensor_frozen" in causes(result)


def test_a_gyro_in_degrees_is_named_and_can_be_declared(rig):
    messages = imu(lambda q, spin: {"angular_velocity": np.degrees(spin)})
    alert = replay(with_imu(rig), messages)["alerts"][0]
    assert (alert["cause"], alert["estimate"]) == ("sensor_scale", pytest.approx(57.3, rel=0.05))
    assert_exact(
        replay(with_imu(rig, **{"base/angular_velocity": {"unit": "deg/s"}}), messages), 0.01
    )


def test_an_accelerometer_in_g_does_no_harm(rig):
    assert_exact(replay(with_imu(rig), imu(lambda *_: {"linear_acceleration": [0, 0, 1]})), 0.01)


def test_a_quaternion_in_the_wrong_order_is_named(rig):
    result = replay(with_imu(rig), imu(lambda q, spin: {"orientation": np.roll(q, 1)}))
    assert causes(result) == ["sensor_frame"]


def test_an_imu_that_is_mounted_askew(rig):
    mount, turned, spin_there = np.empty(4), np.empty(4), np.empty(3)
    mujoco.mju_euler2Quat(mount, np.array([0.3, -0.2, 1.5]), "XYZ")

    def askew(xyzw, spin):
        mujoco.mju_mulQuat(turned, np.roll(xyzw, 1), mount)
        mujoco.mju_rotVecQuat(spin_there, spin, mount * [1, -1, -1, -1])
        return {"orientation": np.roll(turned, -1), "angular_velocity": spin_there}

    fields = {
        f"base/{name}": {"mount": [0.3, -0.2, 1.5]} for name in ("orientation", "angular_velocity")
    }
    assert worst_ratio(replay(with_imu(rig), imu(askew))) > 0.5
    assert_exact(replay(with_imu(rig, **fields), imu(askew)), 0.01, "base/")


def px4(change=lambda time: {}):
    """From ENU and FLU to NED and FRD, by rotation matrices."""
    ned, frd = np.array([[0, 1, 0], [1, 0, 0], [0, 0, -1.0]]), np.diag([1.0, -1, -1])
    found, axes, turned = [], np.empty(9), np.empty(4)
    for i, (time, place, q, world, _, spin, throttle) in enumerate(ROWS):
        mujoco.mju_quat2Mat(axes, q)
        mujoco.mju_mat2Quat(turned, (ned @ axes.reshape(3, 3) @ frd).ravel())
        stamps = dict.fromkeys(("timestamp", "timestamp_sample"), 7_000_000 + 10_000 * i)
        fields = {
            "position": ned @ place,
            "q": turned,
            "velocity": ned @ world,
            "velocity_frame": 1,
        }
        fields |= {"angular_velocity": frd @ spin, **stamps, **change(time)}
        found.append(message("/fmu/out/odometry", "px4_msgs/VehicleOdometry", time, **fields))
        control = [*throttle, *[np.nan] * 8]
        found.append(
            message("/fmu/in/motors", "px4_msgs/ActuatorMotors", time, control=control, **stamps)
        )
    return found


@pytest.fixture
def px4_rig(rig):
    state = {"topic": "fmu/out/odometry", "type": "VehicleOdometry"}
    return drone_rig(rig, state=state, command={"topic": "fmu/in/motors", "type": "ActuatorMotors"})


@pytest.mark.parametrize("schemas", [True, False])
def test_px4(px4_rig, schemas):
    assert_exact(replay(px4_rig, px4(), schemas=schemas), 0.01, "base/")


def test_px4_without_a_position_for_a_while(px4_rig):
    invalid = dict.fromkeys(("position", "velocity"), [np.nan] * 3)
    assert_exact(replay(px4_rig, px4(lambda time: invalid if 1 < time < 2 else {})), 0.01)


def test_a_reset_of_px4s_estimator_is_no_gap(px4_rig):
    places = {row[0]: [row[1][1] + 5, row[1][0], -row[1][2]] for row in ROWS}
    messages = px4(lambda t: {"position": places[t], "reset_counter": 1} if t > 2.005 else {})
    assert_exact(replay(px4_rig, messages), 0.01, "base/")


def test_px4s_velocity_in_another_frame_is_named(px4_rig):
    with pytest.raises(InputError, match="set frame: frd"):
        replay(px4_rig, px4(lambda time: {"velocity_frame": 3}))


def test_disarmed_px4_motors_give_no_thrust(px4_rig):
    setup = px4_rig.setup()
    raw = message("", "px4_msgs/ActuatorMotors", 0, control=[np.nan] * 12)[3]
    assert Intake(setup.config, setup.robot.layout).decode(1, raw, 0, 0).values.tolist() == [0] * 4
