"""The kernels of rotations, bodies and drives, against MuJoCo and plain NumPy."""

import mujoco
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from gap_monitor.core import bodies, conversion, driving, metrics, rotations, travel

generators = st.integers(0, 2**32).map(np.random.default_rng)


def unit(rng):
    q = rng.normal(size=4)
    return q / np.linalg.norm(q)


def matrix(q):
    out = np.empty(9)
    mujoco.mju_quat2Mat(out, np.array(q))
    return out.reshape(3, 3)


@given(generators)
def test_rotations_match_mujoco(rng):
    a, b, v = unit(rng), unit(rng), rng.normal(size=3)
    assert_allclose(
        matrix(rotations.product(tuple(a), tuple(b))), matrix(a) @ matrix(b), atol=1e-12
    )
    assert_allclose(rotations.rotated(tuple(a), tuple(v)), matrix(a) @ v, atol=1e-12)
    turn, again = np.empty(3), np.empty(4)
    mujoco.mju_subQuat(turn, b, a)
    assert_allclose(rotations.turn_between(tuple(a), tuple(b)), turn, atol=1e-9)
    assert_allclose(matrix(rotations.turned(tuple(a), tuple(turn))), matrix(b), atol=1e-9)
    mujoco.mju_euler2Quat(again, np.array(rotations.to_angles(tuple(a))), "XYZ")
    assert_allclose(matrix(again), matrix(a), atol=1e-9)


@pytest.mark.parametrize("pitch", [np.pi / 2, -np.pi / 2])
def test_angles_keep_the_rotation_when_pointing_straight_up(pitch):
    q = rotations.from_angles(0.3, pitch, -1.0)
    assert_allclose(matrix(rotations.from_angles(*rotations.to_angles(q))), matrix(q), atol=1e-7)


@given(generators)
def test_unwrap_matches_numpy(rng):
    rows = rng.uniform(-np.pi, np.pi, (20, 1))
    expected = np.unwrap(rows[:, 0])
    rotations.unwrap(rows, rows[0].copy(), np.array([0]))
    assert_allclose(rows[:, 0], expected, atol=1e-9)


def sensed_body(rng, world):
    frame = np.array([*rng.normal(size=3), *unit(rng), world, world])
    place, mount = (" ".join(map(str, part)) for part in (frame[:3], frame[3:7]))
    linear, angular = ("framelinvel", "frameangvel") if world else ("velocimeter", "gyro")
    on = 'objtype="site" objname="s"'
    at = on if world else 'site="s"'
    velocities = f"<{linear} {at}/><{angular} {at}/>"
    model = mujoco.MjModel.from_xml_string(
        f'<mujoco><worldbody><body><freejoint/><geom size="1"/><site name="s" pos="{place}" '
        f'quat="{mount}"/></body></worldbody><sensor><framepos {on}/><framequat {on}/>{velocities}'
        "</sensor></mujoco>"
    )
    data = mujoco.MjData(model)
    data.qpos[:], data.qvel[:] = [*rng.normal(size=3), *unit(rng)], rng.normal(size=6)
    mujoco.mj_forward(model, data)
    return frame, data


@given(generators, st.booleans())
def test_a_bodys_readings_match_mujocos_sensors(rng, world):
    (frame, data), out = sensed_body(rng, world), np.empty((1, 12))
    bodies.read_body(data.qpos[None], data.qvel[None], frame, out)
    assert_allclose(np.delete(out, [3, 4, 5]), np.delete(data.sensordata, [3, 4, 5, 6]), atol=1e-9)
    assert_allclose(
        matrix(rotations.from_angles(*out[0, 3:6])), matrix(data.sensordata[3:7]), atol=1e-9
    )


@given(generators, st.booleans())
def test_a_correction_moves_each_reading_by_its_error(rng, world):
    (frame, data), error = sensed_body(rng, world), rng.normal(0, 0.3, 12)
    state, (before, after) = (data.qpos[None], data.qvel[None]), np.empty((2, 1, 12))
    bodies.read_body(*state, frame, before)
    bodies.correct_body(*state, frame, error, np.nan, np.empty((3, 12)))
    bodies.read_body(*state, frame, after)
    moved = (after - before)[0]
    moved[3:6] = rotations.turn_between(
        *(rotations.from_angles(*r[0, 3:6]) for r in (before, after))
    )
    assert_allclose(moved, error, atol=1e-9)


@given(generators)
def test_a_body_that_turns_and_moves_steadily_travels_as_its_velocities_say(rng):
    spin, speed, start, times = (
        rng.normal(size=3),
        rng.normal(size=3),
        unit(rng),
        np.arange(50) / 100,
    )
    turns = [rotations.turned(tuple(start), tuple(spin * time)) for time in times]
    rows = np.array(
        [
            [*speed * t, *rotations.to_angles(q), *speed @ matrix(q), *spin]
            for t, q in zip(times, turns, strict=True)
        ]
    )
    last, sums = np.full((4, 4), np.nan), np.full((travel.BODY_ROWS, 3), np.nan)
    travel.body_travel((times * 1e9).round().astype(int), rows, False, last, sums)
    assert_allclose(sums[[travel.TURNED, travel.SPUN]], [spin * 0.49] * 2, atol=1e-9)
    assert_allclose(sums[[travel.SHIFTED, travel.AS_BODY]], [speed * 0.49] * 2, atol=0.05)


@given(generators)
def test_a_steady_command_drives_an_arc(rng):
    speed, turn = rng.uniform(0.2, 2, 2)
    states, parameters = (
        np.zeros((1001, driving.STATE)),
        np.array([0, 0, 0, 0, 1, 0, 0] + [np.inf] * 7),
    )
    driving.drive(states, np.tile([speed, turn], (1000, 1)), 0.001, parameters)
    radius = speed / turn
    assert_allclose(
        states[-1, :3], [radius * np.sin(turn), radius * (1 - np.cos(turn)), turn], atol=1e-5
    )


@given(generators)
def test_conversion_matches_a_matrix_product(rng):
    raw, picks, weights = rng.normal(size=9), rng.integers(0, 9, (5, 4)), rng.normal(size=(5, 5))
    targets, out = np.array([[conversion.PLAIN, 4 - i] for i in range(5)]), np.empty(5)
    conversion.convert(raw, picks, weights, targets, out)
    assert_allclose(out[::-1], (raw[picks] * weights[:, :4]).sum(axis=1) + weights[:, 4])


@given(generators)
def test_tracked_vectors_match_numpy(rng):
    ticks, totals = rng.normal(size=(9, 2, 2, 3)), np.zeros((2, 2))
    ticks[:4, 1, 1] = np.nan
    for vectors in ticks:
        metrics.track(0.1, vectors, totals)
    squares = np.nansum((ticks[:, 0] - ticks[:, 1]) ** 2, axis=(0, 2))
    assert_allclose(totals, [0.1 * squares, [0.9, 0.5]])


@given(generators)
def test_differences_are_turns_and_short_ways(rng):
    references = rng.uniform(-1, 1, (3, 5))
    rows = references + rng.normal(0, 0.2, (3, 5)) + [0, 0, 0, 2 * np.pi, 7]
    found = rotations.differences(rows, references, np.array([0]), np.array([3]))
    for row, reference, own in zip(rows, references, found, strict=True):
        turn = np.empty(3)
        mujoco.mju_subQuat(
            turn, *(np.array(rotations.from_angles(*q[:3])) for q in (row, reference))
        )
        assert_allclose(own, [*turn, *(row - reference)[3:] - [2 * np.pi, 0]], atol=1e-9)
