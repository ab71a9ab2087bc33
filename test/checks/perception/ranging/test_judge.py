"""Range sensors against planted truth."""

import math

import numpy as np
import pytest
from PIL import Image

from rigs import neato
from rigs.room import BOX, KINDS, ONSET, Room, blocking, drop_rays, replay_room

pytestmark = pytest.mark.usefixtures("undiagnosed")


def biasing(ranges, *_):
    return ranges + 0.05


def only_alert(alerts, cause):
    """The one alert, which must have this cause and come within 2 s of the fault."""
    assert [alert["cause"] for alert in alerts] == [cause], alerts
    assert ONSET < alerts[0]["start"] < ONSET + 2
    return alerts[0]


@pytest.mark.parametrize("scene", ["room.xml", "null"])
@pytest.mark.parametrize("kind", KINDS)
class TestEveryKind:
    def test_healthy_is_quiet(self, tmp_path, kind, scene):
        alerts, summary = replay_room(tmp_path, Room(kind), scene=scene)
        assert alerts == []
        assert summary["looks"] > 30
        assert abs(summary["dropout"]) < 0.03

    def test_dropout(self, tmp_path, kind, scene):
        alerts, _ = replay_room(tmp_path, Room(kind, fault=drop_rays), scene=scene)
        assert only_alert(alerts, "ray_dropout")["estimate"] == pytest.approx(0.3, abs=0.09)

    def test_a_blocked_sector(self, tmp_path, kind, scene):
        alerts, _ = replay_room(tmp_path, Room(kind, fault=blocking(np.inf)), scene=scene)
        assert only_alert(alerts, "occlusion")["estimate"] == pytest.approx(0.6, abs=0.15)


@pytest.mark.parametrize("kind", KINDS)
def test_an_object_is_placed(tmp_path, kind):
    alerts, summary = replay_room(tmp_path, Room(kind, extra=BOX))
    only_alert(alerts, "unexpected_object")
    (detected,) = summary["objects"]
    assert math.dist(detected["position"][:2], (-1.2, 1.6)) < 0.3
    assert detected["speed"] == 0


@pytest.mark.parametrize(
    ("kind", "scene"), [("scan", "room.xml"), ("cloud", "room.xml"), ("scan", "null")]
)
def test_bias_is_sized(tmp_path, kind, scene):
    alerts, _ = replay_room(tmp_path, Room(kind, fault=biasing), scene=scene)
    assert only_alert(alerts, "range_bias")["estimate"] == pytest.approx(0.05, abs=0.012)


def test_noise_is_measured_and_its_growth_named(tmp_path):
    assert replay_room(tmp_path, Room())[1]["noise"] == pytest.approx(0.005, rel=0.25)
    noisy = Room(fault=lambda ranges, _, rng: ranges + rng.normal(0, 0.02, len(ranges)))
    assert only_alert(replay_room(tmp_path, noisy)[0], "sensor_noise")["estimate"] == pytest.approx(
        4, rel=0.3
    )


@pytest.mark.parametrize("odometry_error", [0.1, 0.4, 1.2])
def test_a_wrong_pose_is_not_blamed_on_the_sensor(tmp_path, odometry_error):
    room = Room()
    room.odometry_error = odometry_error
    alerts, summary = replay_room(tmp_path, room)
    assert [alert["cause"] for alert in alerts] == (
        ["localization"] if odometry_error > 0.2 else []
    )
    assert summary["pose_error"][0] == pytest.approx(odometry_error, abs=0.02)


def test_a_fast_turn_is_allowed_for(tmp_path):
    alerts, summary = replay_room(tmp_path, Room(yaw_rate=2.5, speed=1.5))
    assert alerts == []
    skewed, _ = replay_room(
        tmp_path, Room(yaw_rate=2.5, speed=1.5), "perception.range.deskew=false"
    )
    assert skewed != []
    assert abs(summary["bias"]) < 0.003


def test_the_scene_is_placed_by_tf_and_stamps_may_be_from_another_clock(tmp_path):
    room = Room()
    room.odom_in_map = (5.0, -2.0, 1.0)
    room.clock_offset = 500.0
    alerts, summary = replay_room(tmp_path, room)
    assert alerts == []
    assert summary["pose_error"][0] < 0.03


@pytest.mark.parametrize("no_return_value", [0.0, np.nan, 12.0, 13.0])
def test_every_way_to_say_no_return_is_dropout(tmp_path, no_return_value):
    room = Room(fault=drop_rays)
    room.no_return_value = no_return_value
    only_alert(replay_room(tmp_path, room)[0], "ray_dropout")


@pytest.mark.parametrize("value", [-np.inf, 0.03, 0.15])
def test_a_cover_is_no_object(tmp_path, value):
    alerts, _ = replay_room(tmp_path, Room(fault=blocking(value)))
    assert "is covered" in only_alert(alerts, "occlusion")["message"]


@pytest.mark.parametrize(
    "mask",
    [
        "perception.mask={low: [0.5, -0.5, 0], high: [1, 1, 1]}",
        "perception.range.ignore=[[-0.2, 0.6]]",
    ],
)
def test_the_robots_own_load_can_be_masked(tmp_path, mask):
    assert replay_room(tmp_path, Room(fault=blocking(0.6)))[0] != []
    assert replay_room(tmp_path, Room(fault=blocking(0.6)), mask)[0] == []


def test_driving_into_open_space_is_no_fault(tmp_path):
    room = Room(speed=2.0, yaw_rate=0.01)
    for model, data in room.worlds:
        data.geom_xpos[1, 2] = -9  # The wall ahead.
        model.geom_contype[1] = 0
    assert (
        replay_room(tmp_path, room, "perception.range.max_range=6", scene="null", seconds=8)[0]
        == []
    )


def test_objects_can_be_normal(tmp_path):
    (alert,) = replay_room(tmp_path, Room(extra=BOX), "perception.objects=info")[0]
    assert alert["level"] == "info"


def test_an_unknown_mount_is_said_and_can_be_given(tmp_path):
    room = Room()
    room.frame = "elsewhere"
    (alert,) = replay_room(tmp_path, room)[0]
    assert alert["kind"] == "data"
    assert "No static transform joins 'elsewhere'" in alert["message"]
    mount = "perception.range.mount={position: [0.2, 0.05, 0.4], rpy: [0, 0, 0.3]}"
    assert replay_room(tmp_path, room, mount)[0] == []


def write_map(folder, negate):
    """The room's walls and its two boxes, one of which is turned by 30 degrees."""
    centres = np.arange(-4, 4, 0.05) + 0.025
    x, y = np.meshgrid(centres, centres)
    along = np.cos(0.524) * (x + 2.4) + np.sin(0.524) * (y + 1)
    across = np.cos(0.524) * (y + 1) - np.sin(0.524) * (x + 2.4)
    solid = np.maximum(abs(x), abs(y)) > 2.98
    solid |= np.maximum(abs(along), abs(across)) < 0.32
    solid |= (abs(x - 2.5) < 0.32) & (abs(y - 2.2) < 0.52)
    greys = np.where(solid[::-1] ^ negate, 0, 254).astype(np.uint8)
    Image.fromarray(greys).save(folder / "map.pgm")
    (folder / "map.yaml").write_text(
        f"image: map.pgm\nnegate: {int(negate)}\nresolution: 0.05\norigin: [-4, -4, 0]\n"
    )


@pytest.mark.parametrize("negate", [False, True])
def test_a_nav2_map_serves_as_the_scene(tmp_path, negate):
    write_map(tmp_path, negate=negate)
    only_alert(replay_room(tmp_path, Room(extra=BOX), scene="map.yaml")[0], "unexpected_object")
    only_alert(replay_room(tmp_path, Room(fault=biasing), scene="map.yaml")[0], "range_bias")


def test_real_scans_are_quiet_until_a_fault_is_planted(data):
    setup = neato.load_setup()
    frames_by_bag = neato.read_bags(setup)
    for bag, frames in frames_by_bag.items():
        commissioned = neato.with_baseline_from_others(setup, frames_by_bag, bag)
        assert neato.scan_alerts(commissioned, frames) == []
    for fault in neato.FAULTS:
        rng = np.random.default_rng(0)
        faulty = neato.with_fault(frames[:110], fault, 16, rng, sector=np.arange(180, 240))
        alerts = neato.scan_alerts(commissioned, faulty)
        assert [alert.cause for alert in alerts] == [fault.cause]
