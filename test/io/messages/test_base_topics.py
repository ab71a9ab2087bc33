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
ODOMETRY = [
    odometry(t, position, q, velocity, rates) for t, position, q, _, velocity, rates, _ in ROWS
]


def replay(rig, messages, **options):
    return rig.replay(bag_of(rig.folder, messages + throttles(ROWS), **options))


def imu(change=lambda xyzw, rates: {}):
    """The flight as Imu messages. ``change`` gives fields that replace the true ones."""
    messages = []
    for time, _, q, _, _, rates, _ in ROWS:
        fields = {"orientation": np.roll(q, -1), "angular_velocity": rates}
        fields |= change(*fields.values())
        messages.append(message("/imu", "sensor_msgs/Imu", time, header=header(time), **fields))
    return messages


def with_imu(rig, **fields):
    return drone_rig(rig, state=[{"topic": "imu", "type": "Imu", "fields": fields}])


def test_odometry_gives_all_twelve_channels(rig):
    result = replay(drone_rig(rig), ODOMETRY)
    assert len(result["channels"]) == 12
    assert_exact(result, 0.01, "base/")


def test_a_pose_alone_is_enough(rig):
    poses = [
        message(
            "/pose",
            "geometry_msgs/PoseStamped",
            t,
            header=header(t),
            pose=(position, np.roll(q, -1)),
        )
        for t, position, q, *_ in ROWS
    ]
    result = replay(drone_rig(rig, state={"topic": "pose", "type": "PoseStamped"}), poses)
    assert len(result["channels"]) == 6
    assert_exact(result, 0.3, "base/")


@pytest.mark.slow
def test_odometry_in_the_world_frame_is_named_and_can_be_declared(rig):
    messages = [
        odometry(t, position, q, world, rates) for t, position, q, world, _, rates, _ in ROWS
    ]
    (alert,) = replay(drone_rig(rig), messages)["alerts"]
    assert alert["cause"] == "sensor_frame"
    assert "frame: world" in alert["message"]
    state = DRONE_CONFIG["state"] | {"fields": {"base/linear_velocity": {"frame": "world"}}}
    assert_exact(replay(drone_rig(rig, state=state), messages), 0.01)


@pytest.mark.parametrize(
    ("change", "has_orientation"),
    [
        (lambda q, rates: {}, True),
        (
            lambda q, rates: {"orientation_covariance": [-1], "angular_velocity_covariance": [-1]},
            True,
        ),
        (lambda q, rates: {"orientation": [0, 0, 0, 1], "orientation_covariance": [-1]}, False),
        (lambda q, rates: {"orientation": [0, 0, 0, 0]}, False),
    ],
    ids=["unflagged", "flagged though present", "flagged absent", "all zero"],
)
def test_an_imu_with_or_without_orientation(rig, change, has_orientation):
    result = replay(with_imu(rig), imu(change))
    assert ("base/orientation_x" in result["channels"]) == has_orientation
    assert_exact(result, 0.01)


def test_an_orientation_that_is_absent_and_not_flagged_is_named(rig):
    result = replay(with_imu(rig), imu(lambda q, rates: {"orientation": [0, 0, 0, 1]}))
    assert "sensor_frozen" in causes(result)


@pytest.mark.slow
def test_a_gyro_in_degrees_is_named_and_can_be_declared(rig):
    messages = imu(lambda q, rates: {"angular_velocity": np.degrees(rates)})
    alert = replay(with_imu(rig), messages)["alerts"][0]
    assert (alert["cause"], alert["estimate"]) == ("sensor_scale", pytest.approx(57.3, rel=0.05))
    assert_exact(
        replay(with_imu(rig, **{"base/angular_velocity": {"unit": "deg/s"}}), messages), 0.01
    )


def test_an_accelerometer_in_g_does_no_harm(rig):
    assert_exact(replay(with_imu(rig), imu(lambda *_: {"linear_acceleration": [0, 0, 1]})), 0.01)


def test_a_quaternion_in_the_wrong_order_is_named(rig):
    result = replay(with_imu(rig), imu(lambda q, rates: {"orientation": np.roll(q, 1)}))
    assert causes(result) == ["sensor_frame"]


@pytest.mark.slow
def test_an_imu_that_is_mounted_askew(rig):
    mount = np.empty(4)
    mujoco.mju_euler2Quat(mount, np.array([0.3, -0.2, 1.5]), "XYZ")

    def askew(xyzw, rates):
        orientation = np.empty(4)
        sensor_rates = np.empty(3)
        mujoco.mju_mulQuat(orientation, np.roll(xyzw, 1), mount)
        mujoco.mju_rotVecQuat(sensor_rates, rates, mount * [1, -1, -1, -1])
        return {"orientation": np.roll(orientation, -1), "angular_velocity": sensor_rates}

    fields = {
        f"base/{name}": {"mount": [0.3, -0.2, 1.5]} for name in ("orientation", "angular_velocity")
    }
    assert worst_ratio(replay(with_imu(rig), imu(askew))) > 0.5
    assert_exact(replay(with_imu(rig, **fields), imu(askew)), 0.01, "base/")


def px4(change=lambda time: {}):
    """From ENU and FLU to NED and FRD, by rotation matrices."""
    ned = np.array([[0, 1, 0], [1, 0, 0], [0, 0, -1.0]])
    frd = np.diag([1.0, -1, -1])
    axes = np.empty(9)
    orientation = np.empty(4)
    messages = []
    for i, (time, position, q, world, _, rates, throttle) in enumerate(ROWS):
        mujoco.mju_quat2Mat(axes, q)
        mujoco.mju_mat2Quat(orientation, (ned @ axes.reshape(3, 3) @ frd).ravel())
        stamps = dict.fromkeys(("timestamp", "timestamp_sample"), 7_000_000 + 10_000 * i)
        fields = {
            "position": ned @ position,
            "q": orientation,
            "velocity": ned @ world,
            "velocity_frame": 1,
        }
        fields |= {"angular_velocity": frd @ rates, **stamps, **change(time)}
        messages.append(message("/fmu/out/odometry", "px4_msgs/VehicleOdometry", time, **fields))
        control = [*throttle, *[np.nan] * 8]
        messages.append(
            message("/fmu/in/motors", "px4_msgs/ActuatorMotors", time, control=control, **stamps)
        )
    return messages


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
    shifted = {time: [north + 5, east, -up] for time, (east, north, up), *_ in ROWS}
    messages = px4(lambda t: {"position": shifted[t], "reset_counter": 1} if t > 2.005 else {})
    assert_exact(replay(px4_rig, messages), 0.01, "base/")


def test_px4s_velocity_in_another_frame_is_named(px4_rig):
    with pytest.raises(InputError, match="set frame: frd"):
        replay(px4_rig, px4(lambda time: {"velocity_frame": 3}))


def test_disarmed_px4_motors_give_no_thrust(px4_rig):
    setup = px4_rig.setup()
    *_, raw = message("", "px4_msgs/ActuatorMotors", 0, control=[np.nan] * 12)
    assert Intake(setup.config, setup.robot.layout).decode(1, raw, 0, 0).values.tolist() == [0] * 4
