"""A range sensor's faults last until they are tested again, and none is learned away."""

from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest

from gap_monitor.checks.perception.watch import SensorBaselines
from gap_monitor.signals.requests import Relearn
from rigs import neato
from rigs.room import BOX, KINDS, ONSET, Room, blocking, drop_rays
from rigs.sensor_runs import SensorRun, during

pytestmark = pytest.mark.usefixtures("undiagnosed")
SCENES = ["room.xml", "null"]
#: The sweeps of the room's first 3 s after ``ONSET``.
THREE_SECONDS = 20


def biased(size):
    return lambda ranges, *_: ranges + size


def noisy(ranges, _, rng):
    return ranges + rng.normal(0, 0.02, len(ranges))


def then(first, sweeps, second):
    """One fault for so many sweeps, and another from then on."""
    remaining = iter(range(sweeps))
    return lambda *args: (second if next(remaining, None) is None else first)(*args)


@pytest.mark.slow
def test_a_lasting_bias_stays_open_with_no_scene_and_is_not_learned(tmp_path):
    run = SensorRun(tmp_path, Room(fault=biased(0.2)), 38, "perception.range.looks=4", scene="null")
    (alert,) = run.until(38).alerts
    assert (alert.cause, alert.end) == ("range_bias", None)
    assert alert.estimate == pytest.approx(0.2, abs=0.02)
    assert run.watcher.baselines()["sensor"]["seconds"] < ONSET


@pytest.mark.parametrize(("kind", "size"), [("scan", 0.05), ("scan", -0.2), ("cloud", -0.05)])
def test_a_step_and_the_step_back_need_no_scene(tmp_path, kind, size):
    room = Room(kind, fault=during(biased(size), 12))
    run = SensorRun(tmp_path, room, 9, scene="null").until(9)
    (alert,) = run.alerts
    assert alert.estimate == pytest.approx(size, abs=0.015)
    assert ONSET < alert.start < ONSET + 1.5 < alert.end


@pytest.mark.slow
@pytest.mark.parametrize("scene", SCENES)
def test_a_bias_that_creeps_in_is_not_learned(tmp_path, scene):
    sizes = iter(np.arange(0, 1, 0.0005))  # 3 mm/s.
    room = Room(fault=lambda ranges, *_: ranges + next(sizes))
    assert SensorRun(tmp_path, room, 28, scene=scene).until(28).open_causes == ["range_bias"]


@pytest.mark.parametrize("scene", SCENES)
def test_a_bias_that_was_always_there_is_a_standing_gap(tmp_path, scene):
    room = Room(fault=biased(0.1), onset=0)
    (alert,) = SensorRun(tmp_path, room, 5, scene=scene).until(5).alerts
    assert (alert.cause, alert.kind) == ("range_bias", "standing")
    assert alert.estimate == pytest.approx(0.1, abs=0.02)


FAULTS = {
    "range_bias": biased(0.1),
    "ray_dropout": drop_rays,
    "occlusion": blocking(np.inf),
    "sensor_noise": noisy,
}


@pytest.mark.parametrize(
    ("cause", "scene"),
    [*((cause, "room.xml") for cause in FAULTS), ("range_bias", "null"), ("occlusion", "null")],
)
def test_after_a_restart_an_alert_ends_only_if_the_fault_is_gone(tmp_path, cause, scene):
    """The sensor is mended while the node is down for the second time."""
    room = Room(fault=during(FAULTS[cause], 2 * THREE_SECONDS))
    run = SensorRun(tmp_path, room, 15.5, scene=scene).until(7)
    assert run.restart_node().until(9.9).open_causes == [cause]
    list(run.frames_until(10.5))
    assert run.restart_node().until(15.5).open_causes == []
    assert run.causes == [cause]


@pytest.mark.slow
def test_straight_walls_do_not_end_the_alert_on_a_wrong_scale(tmp_path):
    room = Room(fault=lambda ranges, *_: 1.02 * ranges)
    (alert,) = SensorRun(tmp_path, room, 12, scene="null").until(7).restart_node().until(12).alerts
    assert (alert.cause, alert.rivals, alert.end) == ("range_bias", ("sensor_scale",), None)


@pytest.mark.parametrize(
    ("cause", "scene"),
    [("range_bias", "room.xml"), ("ray_dropout", "null"), ("sensor_noise", "room.xml")],
)
def test_an_alert_stays_open_while_there_is_nothing_to_see(tmp_path, cause, scene):
    fault = then(FAULTS[cause], 14, lambda ranges, *_: np.full(len(ranges), np.inf))
    assert cause in SensorRun(tmp_path, Room(fault=fault), 10, scene=scene).until(10).open_causes


def test_dropout_in_a_sector_stays_open_while_only_that_sector_is_idle(tmp_path):
    def in_sector(fault):
        return lambda ranges, azimuths, rng: np.where(
            np.abs(azimuths - 0.26) < 0.26, fault(ranges, rng), ranges
        )

    dropping = in_sector(
        lambda ranges, rng: np.where(rng.random(len(ranges)) < 0.55, np.inf, ranges)
    )
    rough = in_sector(
        lambda ranges, _: 1 + np.arange(len(ranges)) % 3 / 2
    )  # No surface to test on.
    run = SensorRun(tmp_path, Room(fault=then(dropping, 14, rough)), 10, scene="null")
    assert "ray_dropout" in run.until(10).open_causes


class TurnsAway(Room):
    """Turns on the spot. From 1.5 s after ``ONSET`` it looks away, and from 10 s on back again."""

    def pose(self, time):
        return np.zeros(3), np.interp(time, [5.5, 7, 10, 11.5], [1.9, -0.5, -0.5, 1.9])


@pytest.mark.parametrize("restarts", [False, True])
def test_an_object_is_gone_only_once_its_place_is_seen_empty(tmp_path, restarts):
    room = TurnsAway(extra=BOX, extra_until=9)
    run = SensorRun(tmp_path, room, 14.5, "perception.range.ignore=[[1, -1]]").until(7.5)
    if restarts:
        run.restart_node()
    assert run.until(10).open_causes == ["unexpected_object"]
    assert run.until(14.5).open_causes == []


def test_a_wrong_pose_stays_open_while_the_sensor_is_covered(tmp_path):
    room = Room(
        fault=then(lambda ranges, *_: ranges, 12, lambda ranges, *_: np.full(len(ranges), 0.1))
    )
    room.odometry_error = 0.4
    assert SensorRun(tmp_path, room, 10).until(10).open_causes == ["localization", "occlusion"]


def frozen():
    sweeps = []

    def repeat_first(ranges, *_):
        sweeps.append(ranges)
        return sweeps[0]

    return repeat_first


def pure_noise(ranges, _, rng):
    return rng.uniform(0.3, 5, len(ranges))


@pytest.mark.parametrize(
    ("kind", "scene"), [*((kind, "null") for kind in KINDS), ("scan", "room.xml")]
)
@pytest.mark.parametrize("cause", ["sensor_frozen", "sensor_noise"])
def test_a_dead_sensor_alerts_from_the_start_and_is_not_learned(tmp_path, cause, kind, scene):
    room = Room(kind, fault=frozen() if cause == "sensor_frozen" else pure_noise, onset=0)
    run = SensorRun(tmp_path, room, 2, scene=scene).until(2)
    (alert,) = run.alerts
    assert (alert.cause, alert.kind, alert.end) == (cause, "data", None)
    assert alert.start < 1.5
    assert run.watcher.baselines()["sensor"]["seconds"] == 0


class Parks(Room):
    """Stands still for the first 5 s of every 10."""

    def pose(self, time):
        return super().pose(time // 10 * 5 + max(0, time % 10 - 5))

    def twist(self, time):
        return np.multiply(super().twist(time), time % 10 > 5)


def test_a_repeat_at_rest_is_a_blind_spot_until_the_robot_moves(tmp_path):
    run = SensorRun(tmp_path, Parks(fault=frozen(), onset=0), 14).until(5)
    assert (run.alerts, "repeats one frame" in run.blind_spots[0].why) == ([], True)
    assert run.until(10.5).open_causes == ["sensor_frozen"]
    assert run.restart_node(SensorBaselines()).until(12).open_causes == ["sensor_frozen"]
    assert run.request(Relearn()).until(14).open_causes == ["sensor_frozen"]


def test_a_sensor_with_noise_is_frozen_if_it_repeats_at_rest(tmp_path):
    run = SensorRun(
        tmp_path,
        Parks(fault=frozen(), onset=3.6),
        5,
        "detector.learning_time=3.3",
        "perception.range.looks=20",
    )
    assert run.until(5).causes == ["sensor_frozen"]


def test_a_sensor_without_noise_may_repeat_at_rest(tmp_path):
    room = Parks()
    room.rng = SimpleNamespace(normal=lambda *_: 0.0, random=np.ones)
    run = SensorRun(tmp_path, room, 14).until(14)
    assert (run.alerts, run.blind_spots) == ([], ())


def test_sweeps_that_come_late_are_not_taken_for_another_clock(tmp_path):
    class Lagging(Room):
        def scan(self, time):
            return super().scan(time - (0.5 if time > ONSET else 0))

    assert "sensor_delay" in SensorRun(tmp_path, Lagging(), 9).until(9).open_causes


@pytest.mark.parametrize("bag", ["drive_square", "test-bag"])
def test_most_steps_of_5_cm_are_found_in_real_scans(data, bag):
    """A step is missed where the robot spins fast, or sees few surfaces."""
    setup = neato.load_setup()
    frames = neato.read_bags(setup)[bag]
    starts, found = range(4, frames[-1].time // 10**9 - 2, 4), []
    for start in starts:
        around = [frame for frame in frames if abs(frame.time / 1e9 - start) < 2.5]
        static = [m for frame in frames for m in frame.sensor_messages if m.topic == "/tf_static"]
        around[0] = replace(around[0], sensor_messages=tuple(static))
        found += neato.scan_alerts(setup, neato.with_bias(around, 0.05, start))
    assert {alert.cause for alert in found} == {"range_bias"}
    assert len(found) > len(starts) / 2
    assert np.median([alert.estimate for alert in found]) == pytest.approx(0.05, abs=0.01)
