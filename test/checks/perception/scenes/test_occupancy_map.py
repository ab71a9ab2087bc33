"""Reading a Nav2 map."""

import numpy as np
import pytest
from PIL import Image

from gap_monitor.checks.perception.scenes.occupancy_map import OccupancyMap
from gap_monitor.utils.errors import InputError


@pytest.mark.parametrize(
    ("mode", "distance"), [("scale", 0.85), ("Scale", 0.85), ("trinary", np.nan)]
)
def test_the_mode_says_in_any_case_whether_grey_is_unknown(tmp_path, mode, distance):
    greys = np.full((10, 10), 254, np.uint8)
    greys[:, 3:7], greys[:, 9] = 205, 0
    Image.fromarray(greys).save(tmp_path / "map.pgm")
    (tmp_path / "map.yaml").write_text(
        f"image: map.pgm\nresolution: 0.1\norigin: [0, 0, 0]\nfree_thresh: 0.25\nmode: {mode}\n"
    )
    hits = OccupancyMap(tmp_path / "map.yaml").cast(np.array([0.1, 0.5, 0.3]), np.eye(3)[:1], 5.0)
    assert hits.ranges[0] == pytest.approx(distance, nan_ok=True)


def test_an_unknown_mode_is_refused(tmp_path):
    (tmp_path / "map.yaml").write_text("{image: a.pgm, resolution: 1, origin: [0, 0, 0], mode: x}")
    with pytest.raises(InputError, match="mode 'x' is not"):
        OccupancyMap(tmp_path / "map.yaml")
