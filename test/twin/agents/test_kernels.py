"""The agents' geometry and forces, against plain references and the papers' own results."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from gap_monitor.twin.agents import scene
from gap_monitor.twin.agents.crowd_kernels import MAX_TIME_TO_COLLISION, nearest_and_soonest
from gap_monitor.twin.agents.model_kernels import WALKING_SIGHT, advance, infer_courses
from rigs.yard import agent, model_with, outline

MODEL = model_with()
FAR_AWAY = outline(1e4, 1e4)
seeds = st.integers(0, 2**32 - 1)


def after(seconds, agents, robot=FAR_AWAY, model=MODEL):
    """The agents on each tenth of a second, while the robot keeps its velocity."""
    agents, robot, path = np.array(agents), robot.copy(), []
    for _ in range(round(10 * seconds)):
        robot[:2] += 0.1 * robot[2:4]
        advance(agents, robot, model, 0.1)
        path.append(agents.copy())
    return np.array(path)


def distance_from_box(points, robot):
    """``points`` are complex. The box is the robot's outline, grown by a person's radius."""
    local = (points - complex(*robot[:2])) * np.exp(-1j * robot[scene.YAW])
    reach_x, reach_y = robot[scene.HALF_LENGTH :] + scene.PERSON_RADIUS
    nearest = np.clip(local.real, -reach_x, reach_x) + 1j * np.clip(local.imag, -reach_y, reach_y)
    return np.abs(local - nearest)


@given(seeds)
def test_clearance_and_time_to_collision_are_what_stepping_through_time_finds(seed):
    rng = np.random.default_rng(seed)
    robot = outline(*rng.normal(0, 1, 5), *rng.uniform(0.5, 3, 2))
    place = rng.normal(0, 3, 2)
    person = agent(*place, *(robot[:2] - place) / 2 + robot[2:4] + rng.normal(0, 0.5, 2))
    times = np.arange(0, MAX_TIME_TO_COLLISION, 1e-3)
    points = complex(*person[:2]) + times * complex(*person[2:4] - robot[2:4])
    distances = distance_from_box(points, robot)
    clearance, time = nearest_and_soonest(person[None], robot, MODEL)
    assert clearance == pytest.approx(distances[0], abs=1e-9)
    assert time == pytest.approx(
        min(times[distances < 1e-12], default=MAX_TIME_TO_COLLISION), abs=2e-3
    )


def potential(place, other):
    """Equations 3, 4 and 13 of Helbing and Molnár, with their V = 2.1 m²/s² and sigma = 0.3 m."""
    apart, step = place - other[:2], 2.0 * other[2:4]
    total = np.linalg.norm(apart) + np.linalg.norm(apart - step)
    return 2.1 * np.exp(-np.sqrt(total**2 - step @ step) / 2 / 0.3)


@given(seeds)
def test_people_push_each_other_down_the_gradient_of_the_papers_potential(seed):
    rng = np.random.default_rng(seed)
    # They stand in lanes of their own, clear of the ellipses' axes, where the kernel is bounded.
    lanes = 0.9 * rng.permutation(30) - 13
    people = np.array([agent(rng.uniform(-4, 4), y, rng.uniform(-1, 1)) for y in lanes])
    expected = np.zeros((len(people), 2))
    for row, person in enumerate(people):
        for other in np.delete(people, row, axis=0):
            if np.linalg.norm(person[:2] - other[:2]) < WALKING_SIGHT:
                ends = [
                    [potential(person[:2] + s * e, other) for e in np.eye(2)] for s in (-1e-6, 1e-6)
                ]
                force = np.subtract(*ends) / 2e-6
                cosine = -force @ person[2:4] / np.linalg.norm(force) / abs(person[2])
                expected[row] += force * (1 if cosine >= np.cos(np.radians(100)) else 0.5)
    moved = people.copy()
    advance(moved, FAR_AWAY, MODEL, 1e-4)
    assert (moved - people)[:, 2:4] / 1e-4 == pytest.approx(expected, abs=1e-5)


@given(seeds)
def test_a_crowd_moves_the_same_in_any_frame_and_in_any_order(seed):
    rng = np.random.default_rng(seed)
    kinds = rng.random(20) < 0.2
    crowd = np.array([agent(*rng.normal(0, 8, 2), *rng.normal(0, 1, 2), kind) for kind in kinds])
    robot, order = outline(*rng.normal(0, 1, 5)), rng.permutation(20)
    angle, shift = rng.uniform(-3, 3), rng.normal(0, 500, 2)
    turn = np.array([[np.cos(angle), np.sin(angle)], [-np.sin(angle), np.cos(angle)]])

    def elsewhere(rows, vectors):
        rows = rows.copy()
        rows[:, : 2 * vectors] = (rows[:, : 2 * vectors].reshape(-1, 2) @ turn).reshape(
            len(rows), -1
        )
        rows[:, :2] += shift
        return rows

    other_robot = elsewhere(robot[None], 2)[0]
    other_robot[scene.YAW] += angle
    assert after(0.3, elsewhere(crowd[order], 3), other_robot)[-1] == pytest.approx(
        elsewhere(after(0.3, crowd, robot)[-1][order], 3), abs=1e-6
    )


@pytest.mark.parametrize(("repulsion", "is_hit"), [(50, False), (0, True)])
def test_a_person_steps_aside_from_the_robot_unless_the_model_says_that_none_does(
    repulsion, is_hit
):
    model = model_with(people={"vehicle_repulsion": repulsion})
    path = after(8, [agent(12, 0.1, -1.3)], outline(vx=1.5), model)[:, 0]
    relative = path[:, 0] - 0.15 * np.arange(1, 81) + 1j * path[:, 1]
    assert (distance_from_box(relative, outline()).min() == 0) == is_hit


def test_a_vehicle_settles_behind_the_robot_at_the_papers_equilibrium_gap():
    car = agent(-50, 0, 10, kind=scene.VEHICLE)
    x, _, speed, *_ = after(120, [car], outline(vx=5))[-1, 0]
    assert speed == pytest.approx(5, abs=0.01)
    gap = (2.0 + 1.6 * 5) / np.sqrt(1 - (5 / 10) ** 4)
    assert 5 * 120 - x - (5 + 2) / 2 == pytest.approx(gap, rel=0.01)


def test_a_vehicle_stops_for_a_person_in_its_lane_and_not_for_one_beside_it():
    model = model_with(people={"vehicle_repulsion": 0})
    car = agent(0, 0, 8, kind=scene.VEHICLE)
    assert after(30, [car, agent(40, 0)], model=model)[-1, 0, 0] == pytest.approx(35.25, abs=0.3)
    assert after(30, [car, agent(40, 3)], model=model)[-1, 0, 0] == pytest.approx(240)


def test_the_course_that_is_inferred_keeps_an_agent_moving_as_it_does():
    agents, robot = (
        np.array([agent(4, 1.2, -1), agent(-25, 0, 5, kind=scene.VEHICLE)]),
        outline(vx=4),
    )
    inferred = agents.copy()
    infer_courses(inferred, robot, MODEL)
    changes = []
    for start in agents, inferred:
        advance(moved := start.copy(), robot, MODEL, 1e-4)
        changes.append(np.linalg.norm((moved - start)[:, 2:4], axis=1))
    assert (changes[1] < 0.01 * changes[0]).all()
