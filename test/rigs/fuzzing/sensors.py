"""Fuzz targets for maps, pictures and the messages of cameras and range sensors."""

import json

import numpy as np

from gap_monitor.checks.perception.cameras.decoding import decode_frame
from gap_monitor.checks.perception.common.messages import deserialize
from gap_monitor.checks.perception.ranging.depth import sweep_from_depth
from gap_monitor.checks.perception.ranging.sweeps import sweep_from_cloud, sweep_from_scan
from gap_monitor.checks.perception.scenes.occupancy_map import OccupancyMap
from gap_monitor.config.load import load_config
from gap_monitor.config.perception import CLOUD, COMPRESSED, IMAGE
from gap_monitor.demo import wire
from gap_monitor.io.pictures import read_picture
from gap_monitor.monitor.setup import Setup
from rigs.fuzzing.harness import (
    damaged_json,
    pictures_as,
    replay_damaged_stream,
    write_text,
)
from rigs.messages import message
from rigs.mutating import mutated_bytes
from rigs.room import Room, config_of


def nav2_map(folder):
    """An occupancy map's YAML or its picture."""
    tree = {"image": "map.pgm", "resolution": 0.05, "origin": [-1, -1, 0], "negate": 0}
    tree |= {"occupied_thresh": 0.65, "free_thresh": 0.25, "mode": "trinary"}
    (image,) = pictures_as("PPM")

    def attempt(rng):
        in_image = rng.random() < 0.3
        (folder / "map.pgm").write_bytes(mutated_bytes(rng, image) if in_image else image)
        file = write_text(
            folder / "map.yaml", json.dumps(tree) if in_image else damaged_json(rng, tree)
        )
        OccupancyMap(file).cast(np.array([0, 0, 0.3]), np.eye(3), 10.0)

    return attempt


def pictures(folder):
    """A picture file, in each format."""
    files = list(pictures_as("PNG", "JPEG", "BMP", "PPM", "TIFF", "WEBP"))

    def attempt(rng):
        (folder / "a.png").write_bytes(mutated_bytes(rng, rng.choice(files)))
        assert read_picture(folder / "a.png").shape[2] == 3

    return attempt


def sensor_messages(folder):
    """One picture, scan or cloud."""
    cases = [(IMAGE, wire.image(1, np.zeros((24, 32, 3), np.uint8)), None)]
    for content in pictures_as("PNG", "JPEG"):
        compressed = message("a", "sensor_msgs/CompressedImage", 0, data=list(content))
        cases.append((COMPRESSED, compressed.raw, None))
    for name in ("scan", "cloud", "depth"):
        (sensor,) = load_config(config_of(folder, name)).perception.range
        raw = next(raw for topic, _, raw in Room(name).stream(1) if topic == sensor.topic)
        cases.append((sensor.type, raw, sensor.model_copy(update={"fov": 1.0})))

    def attempt(rng):
        kind, raw, sensor = rng.choice(cases)
        decoded = deserialize(mutated_bytes(rng, raw), kind)
        if sensor is None:
            decode_frame(decoded, kind)
        elif kind == IMAGE:
            sweep_from_depth(decoded, sensor, None)
        elif kind == CLOUD:
            sweep_from_cloud(decoded, sensor, 0)
        else:
            sweep_from_scan(decoded, sensor)

    return attempt


def sensor_stream(folder):
    """The room's messages, through the whole monitor."""
    kinds = ("scan", "cloud", "depth")
    cases = [(Setup.load(config_of(folder, kind)), list(Room(kind).stream(0.6))) for kind in kinds]
    return lambda rng: replay_damaged_stream(rng, *rng.choice(cases))
