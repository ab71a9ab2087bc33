"""The feet's kernels, against MuJoCo's Jacobians and planted forces."""

from functools import cache

import mujoco
import numpy as np
import pytest
from hypothesis import given
from numpy.testing import assert_allclose

from gap_monitor.monitor.setup import Setup
from gap_monitor.twin.parts.feet import MAX_HOVER, Stance
from rigs.arrays import generators
from rigs.leg import ROOT


@cache
def quadruped():
    return Setup.load(ROOT / "config/quadruped.yaml").robot


def standing(rng):
    """A stance near the home pose, its state, and MuJoCo's Jacobians of the soles."""
    robot = quadruped()
    model, data, feet = robot.model, mujoco.MjData(robot.model), robot.feet
    state = robot.home.copy()
    state[8 : 1 + model.nq] += rng.uniform(-0.2, 0.2, model.nq - 7)
    robot.base.put_on_ground(state)
    stance = Stance(feet, robot.base, model, data)
    stance.move_to(state)
    mujoco.mj_comPos(model, data)
    jacobians = np.empty((len(feet.geoms), 3, model.nv))
    for jacobian, geom, depth in zip(jacobians, feet.geoms, feet.sole_depths, strict=True):
        sole = data.geom_xpos[geom] - [0, 0, depth]
        mujoco.mj_jac(model, data, jacobian, None, sole, model.geom_bodyid[geom])
    return stance, state, jacobians


def weight():
    return 9.81 * quadruped().model.body_subtreemass[quadruped().base.id]


@given(generators)
def test_the_heights_are_the_distances_to_the_floor(rng):
    stance, state, _ = standing(rng)
    geoms, distances = quadruped().base.distances_to_floor(state)
    assert_allclose(stance.heights, distances[np.isin(geoms, stance.feet.geoms)], atol=1e-9)
    assert not stance.is_aloft


@given(generators)
def test_a_foot_bears_weight_if_it_is_pushed_up_enough_and_not_sideways(rng):
    stance, _, jacobians = standing(rng)
    forces = weight() * np.array([[0.1, 0, 0.5], [0, 0, 0.1], [0.6, 0, 0.5], [0, -0.1, 0.3]])
    heights, unevenness = stance.ground(np.einsum("fid,fi->d", jacobians, forces))
    assert np.isnan(heights).tolist() == [False, True, True, False]
    assert unevenness == pytest.approx(abs(stance.heights[0] - stance.heights[3]))


@given(generators)
def test_the_imbalance_is_what_no_forces_on_the_feet_explain(rng):
    stance, _, jacobians = standing(rng)
    nv = jacobians.shape[2]
    inertia, residual = rng.normal(size=(nv, nv)), rng.normal(size=nv)
    stance.ground(residual)
    free = np.vstack([*jacobians, inertia[:3]])
    left = residual - np.linalg.lstsq(free.T, residual, None)[0] @ free
    assert stance.imbalance(residual, inertia) == pytest.approx(np.linalg.norm(left))
    assert stance.imbalance(rng.normal(size=len(free)) @ free, inertia) < 1e-9


def test_a_twin_that_hovers_lands_on_the_foot_that_really_bears_weight():
    stance, state, jacobians = standing(np.random.default_rng(0))
    state[3] += 0.1
    stance.move_to(state)
    assert stance.is_aloft
    stance.land(state, weight() * jacobians[2, 2])
    assert stance.move_to(state)[2] == pytest.approx(MAX_HOVER)
