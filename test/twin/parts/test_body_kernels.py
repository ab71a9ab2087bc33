"""A free body's kernels, against MuJoCo's sensors."""

import mujoco
import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from gap_monitor.twin.parts import body_kernels
from gap_monitor.utils import rotations
from rigs.arrays import generators, matrix, unit


def sensed_body(rng, in_world):
    """A random sensor on a free body, and MuJoCo's data with the body in a random state."""
    sensor = np.array([*rng.normal(size=3), *unit(rng), in_world, in_world])
    position, mount = (" ".join(map(str, part)) for part in (sensor[:3], sensor[3:7]))
    linear, angular = ("framelinvel", "frameangvel") if in_world else ("velocimeter", "gyro")
    target = 'objtype="site" objname="s"'
    velocity_target = target if in_world else 'site="s"'
    velocities = f"<{linear} {velocity_target}/><{angular} {velocity_target}/>"
    model = mujoco.MjModel.from_xml_string(
        f'<mujoco><worldbody><body><freejoint/><geom size="1"/><site name="s" pos="{position}" '
        f'quat="{mount}"/></body></worldbody><sensor><framepos {target}/><framequat {target}/>'
        f"{velocities}</sensor></mujoco>"
    )
    data = mujoco.MjData(model)
    data.qpos[:], data.qvel[:] = [*rng.normal(size=3), *unit(rng)], rng.normal(size=6)
    mujoco.mj_forward(model, data)
    return sensor, data


@given(generators, st.booleans())
def test_a_bodys_readings_match_mujocos_sensors(rng, in_world):
    sensor, data = sensed_body(rng, in_world)
    out = np.empty((1, 12))
    body_kernels.read_body(data.qpos[None], data.qvel[None], sensor, out)
    assert_allclose(np.delete(out, [3, 4, 5]), np.delete(data.sensordata, [3, 4, 5, 6]), atol=1e-9)
    assert_allclose(
        matrix(rotations.from_angles(*out[0, 3:6])), matrix(data.sensordata[3:7]), atol=1e-9
    )


@given(generators, st.booleans())
def test_a_correction_moves_each_reading_by_its_error(rng, in_world):
    sensor, data = sensed_body(rng, in_world)
    error = rng.normal(0, 0.3, 12)
    state = (data.qpos[None], data.qvel[None])
    before, after = np.empty((2, 1, 12))
    body_kernels.read_body(*state, sensor, before)
    body_kernels.correct_body(*state, sensor, error, np.nan, np.empty((3, 12)))
    body_kernels.read_body(*state, sensor, after)
    moved = (after - before)[0]
    moved[3:6] = rotations.rotation_between(
        *(rotations.from_angles(*r[0, 3:6]) for r in (before, after))
    )
    assert_allclose(moved, error, atol=1e-9)
