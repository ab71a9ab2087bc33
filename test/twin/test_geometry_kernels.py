"""The kernels of rotations, bodies and drives, against MuJoCo and plain NumPy."""

import mujoco
import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from gap_monitor.twin.parts import body_kernels as bodies
from gap_monitor.twin.parts import drive_kernels as driving
from gap_monitor.utils import rotations
from rigs.arrays import generators, matrix, unit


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
