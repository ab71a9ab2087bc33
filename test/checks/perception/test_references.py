"""Loading what the sensors should see."""

import pytest
from PIL import Image

from gap_monitor.monitor.setup import Setup
from gap_monitor.utils.errors import InputError
from rigs.room import config_of

pytestmark = pytest.mark.usefixtures("undiagnosed")


@pytest.mark.parametrize(
    ("override", "words"),
    [
        ("perception.scene=map.yaml", "is no Nav2 map"),
        ("perception.range.type=Imu", "Valid: LaserScan, PointCloud2, Image"),
        ("perception.range.mount={body: mast}", "unknown body 'mast'"),
        ("perception.camera=sensor", "given twice"),
        ("perception.camera={topic: eye, training: .}", "training needs 10 pictures"),
    ],
)
def test_bad_settings_are_named(tmp_path, override, words):
    Image.new("L", (160, 160)).save(tmp_path / "map.pgm")
    (tmp_path / "map.yaml").write_text("image: map.pgm\nnegate: 0\nresolution: fine\n")
    with pytest.raises(InputError, match=words):
        Setup.load(config_of(tmp_path), [override])


def test_a_robot_without_such_sensors_has_no_watcher(tmp_path):
    assert Setup.load(config_of(tmp_path), ["perception=null"]).watcher() is None
