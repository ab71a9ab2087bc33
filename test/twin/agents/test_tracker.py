"""Following agents whose true paths are known, through a tracker's usual flaws."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from gap_monitor.signals.frame import Frame, Series
from gap_monitor.signals.sightings import Sighting
from gap_monitor.signals.time import SECOND
from gap_monitor.twin.agents import scene
from gap_monitor.twin.agents.tracker import AgentTracker
from rigs.yard import NOISE, setup_in

TICK = SECOND // 10


@pytest.fixture(scope="module")
def setup(tmp_path_factory):
    return setup_in(tmp_path_factory.mktemp("yard"), "agents.max_count=12")


def scenes(setup, ticks, sighting_at, pose_at=lambda _: (0, 0, 0)):
    """The agents of each scene. ``sighting_at`` and ``pose_at`` take a time in s."""
    tracker, layout = AgentTracker(setup.config, setup.robot), setup.robot.layout
    columns = layout.columns("state", ["base/position_x", "base/position_y", "base/orientation_z"])
    found = []
    for tick in range(ticks):
        readings = np.zeros(len(layout.state))
        readings[columns] = pose_at(tick / 10)
        state = Series(np.array([tick * TICK]), readings[None])
        frame = Frame(time=tick * TICK, stamp=0, state=state, agents=(sighting_at(tick / 10),))
        agents = tracker.step(frame, readings).agents
        found.append(agents[agents[:, scene.NUMBER] > 0])
    return found


def seen(time, places, ids=None, late=0.0, **more):
    rows = np.pad(np.reshape(places, (-1, 2)), [(0, 0), (0, 1)]).astype(float)
    ids = np.zeros(len(rows), np.int64) if ids is None else np.array(ids, np.int64)
    return Sighting(
        0, round(time * SECOND), round((time + late) * SECOND), rows, ids, 0 * ids, **more
    )


@given(st.integers(0, 2**32 - 1), st.sampled_from(["none", "steady", "shuffled"]))
def test_each_person_keeps_one_track_whatever_the_ids_do(setup, seed, ids):
    rng = np.random.default_rng(seed)
    starts = np.column_stack([rng.normal(0, 2, 8), 1.5 * np.arange(8)])
    velocities = np.column_stack([rng.uniform(-2, 2, 8), np.zeros(8)])

    def sighting_at(time):
        order = rng.permutation(8)[: 8 if time < 0.5 else 7]  # One is missed each time.
        names = {"none": None, "steady": order + 1, "shuffled": rng.permutation(order) + 1}[ids]
        return seen(time, rng.normal(starts + time * velocities, NOISE)[order], names)

    last = scenes(setup, 41, sighting_at)[-1]
    last = last[last[:, scene.Y].argsort()]
    assert sorted(last[:, scene.NUMBER]) == list(range(1, 9))
    assert last[:, :2] == pytest.approx(starts + 4 * velocities, abs=0.3)
    assert last[:, scene.COURSE_X : scene.KIND] == pytest.approx(velocities, abs=0.2)


def test_a_detection_that_flashes_up_is_nobody_and_a_lost_person_leaves(setup):
    def sighting_at(time):
        return seen(time, [(time, 0)] * (time < 2) + [(5, 5)] * (1 <= time < 1.3))

    counts = list(map(len, scenes(setup, 40, sighting_at)))
    assert (max(counts), counts[25], counts[35]) == (1, 1, 0)


def test_a_person_who_stands_does_not_move_with_the_sensor_that_sees_them_late(setup):
    def sighting_at(time):
        then = max(time - 0.25, 0)
        local = (4 + 3j - 1.5 * then) * np.exp(-0.8j * then)
        return seen(then, [local.real, local.imag], late=time - then, is_on_base=True)

    (person,) = scenes(setup, 30, sighting_at, lambda time: (1.5 * time, 0, 0.8 * time))[-1]
    assert person[:4] == pytest.approx([4, 3, 0, 0], abs=1e-3)


def test_more_agents_than_the_limit_are_left_out_and_the_others_followed(setup):
    last = scenes(setup, 10, lambda time: seen(time, [(time, 3 * n) for n in range(20)]))[-1]
    assert last[:, scene.VX] == pytest.approx(np.ones(12), abs=0.02)


@pytest.mark.parametrize(("kind", "apart"), [(scene.PERSON, 0.5), (scene.VEHICLE, 2.5)])
def test_neighbours_who_each_send_their_own_messages_keep_their_tracks(setup, kind, apart):
    def sighting_at(time):
        turn = round(10 * time) % 2
        return seen(time, [1.5 * time, apart * turn], [1 + turn])._replace(kinds=np.array([kind]))

    last = scenes(setup, 30, sighting_at)[-1]
    assert last[:, [scene.NUMBER, scene.Y, scene.VX]] == pytest.approx(
        np.array([[1, 0, 1.5], [2, apart, 1.5]]), abs=0.01
    )
