"""The demo forklift's warehouse, and what its scanner's and camera's alerts should say."""

import numpy as np
from PIL import Image

from gap_monitor.demo import camera, hall
from gap_monitor.demo.robots import robot_named

FORKLIFT, FORKLIFT_CONFIG = robot_named("forklift")
WAREHOUSE_MJCF = FORKLIFT_CONFIG.parent / "forklift/warehouse.xml"
#: By fault, what the alert's message must hold, where its cause does not tell the faults apart.
MESSAGE_WORDS = {
    "walking_person": "lacks",
    "colour_cast": "Drift",
    "glare": "Glare",
    "darkness": "Darkness",
    "flicker": "Flicker",
    "blur": "Blur",
}
#: Of 255: the mean brightness of a training picture, give or take a tenth.
MEAN_BRIGHTNESS = 110


def write_training_pictures(folder, count=150):
    """Pictures as a simulator gives them: from anywhere, sharp, without noise."""
    rng = np.random.default_rng(0)
    sides = hall.as_built(WAREHOUSE_MJCF, rng)
    folder.mkdir()
    for index in range(count):
        pose = rng.uniform([-6, -6, -3.2], [6, 6, 3.2])  # x and y in m, yaw in rad.
        pixels = camera.render(sides, pose, *FORKLIFT.PICTURE)
        pixels *= rng.uniform(0.9, 1.1) * MEAN_BRIGHTNESS / pixels.mean()
        Image.fromarray(pixels.clip(0, 255).astype(np.uint8)).save(folder / f"{index}.png")
    return folder
