"""A LiDAR's intensities against planted truth."""

import pytest

from rigs.room import ONSET, Room, replay_room

pytestmark = pytest.mark.usefixtures("undiagnosed")


def replayed(folder, kind, window):
    room = Room(kind)
    room.window = window
    return replay_room(folder, room)


@pytest.mark.parametrize("kind", ["scan", "cloud"])
def test_a_dirty_window_is_found_before_any_ray_is_lost(tmp_path, kind):
    (alert,), _ = replayed(tmp_path, kind, 0.4)
    assert alert["cause"] == "sensor_scale"
    assert ONSET < alert["start"] < ONSET + 2
    assert alert["estimate"] == pytest.approx(0.4, abs=0.15)


def test_dark_surfaces_are_no_fault_and_the_summary_has_the_fall_with_range(tmp_path):
    alerts, summary = replayed(tmp_path, "scan", 1.0)
    assert alerts == []
    for band in summary["by_range"]:
        assert 0.2 < band["intensity"] * (1 + band["range"]) / 900 < 1.05
