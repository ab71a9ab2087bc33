"""The Neato's real scans, and faults to plant in them."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from gap_monitor.config.perception import SCAN
from gap_monitor.io.messages.definitions import typestore
from gap_monitor.monitor.setup import Setup
from gap_monitor.recording.opening import open_log
from gap_monitor.tools.replay.baseline import learn_baseline
from rigs.field import DATA, config_of
from rigs.sensor_alerts import sensor_alerts

ROBOT = "neato_rosbag2"
BAGS = ("drive_square", "obstacle-avoider", "test-bag")
SCAN_TOPIC = "scan"
#: The share of all rays that a dropout takes, drawn afresh for each scan.
DROPOUT_SHARE = 0.3


class ScanFault(NamedTuple):
    name: str
    cause: str  # What the alert should name.
    reading: float  # m: what the affected rays read.


FAULTS = (
    ScanFault("30% dropout", "ray_dropout", 0.0),
    ScanFault("60 degrees silent", "occlusion", np.inf),
    ScanFault("60 degrees covered", "occlusion", 0.1),
)


def load_setup():
    return Setup.load(config_of(ROBOT))


def read_bags(setup):
    """The frames of each bag, by its name."""
    return {
        bag: list(open_log(DATA / ROBOT / bag, setup.config, setup.robot.layout).frames())
        for bag in BAGS
    }


def with_baseline_from_others(setup, frames_by_bag, left_out):
    others = [frames for bag, frames in frames_by_bag.items() if bag != left_out]
    setup, _ = learn_baseline(setup, others)
    return setup


def with_fault(frames, fault, start, rng, sector):
    """The frames with a fault from ``start``, in s. ``sector`` indexes an occlusion's rays."""

    def corrupt(ranges):
        is_dropout = fault.cause == "ray_dropout"
        ranges[rng.random(len(ranges)) < DROPOUT_SHARE if is_dropout else sector] = fault.reading

    return _with_changed_scans(frames, corrupt, start)


def with_bias(frames, size, start):
    """The frames with all ranges ``size`` m too long from ``start``, in s."""

    def lengthen(ranges):
        ranges[ranges > 0] += size

    return _with_changed_scans(frames, lengthen, start)


def _with_changed_scans(frames, change, start):
    def corrupt(message):
        if message.topic != SCAN_TOPIC:
            return message
        scan = typestore().deserialize_cdr(message.raw, SCAN)
        scan.ranges = scan.ranges.copy()
        change(scan.ranges)
        return message._replace(raw=bytes(typestore().serialize_cdr(scan, SCAN)))

    for frame in frames:
        if frame.time < start * 1e9:
            yield frame
        else:
            yield replace(frame, sensor_messages=tuple(map(corrupt, frame.sensor_messages)))


def scan_alerts(setup, frames):
    return sensor_alerts(setup, frames, [SCAN_TOPIC])
