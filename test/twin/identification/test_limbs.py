"""Varying all limbs in one simulation."""

import mujoco
import numpy as np
import pytest

from gap_monitor.monitor.setup import Setup
from gap_monitor.recording.opening import open_logs
from gap_monitor.tools.fit.batched_shooting import BatchedShooting
from gap_monitor.tools.fit.rollouts import roll_out
from gap_monitor.tools.fit.sampling import choose_windows
from gap_monitor.tools.fit.segments import cut_segments
from gap_monitor.twin.identification.limbs import TRUNK, find_limbs
from gap_monitor.twin.identification.problem import FitProblem
from gap_monitor.twin.parameters.adjusting import adjustable_robot
from gap_monitor.twin.parameters.registry import fit_parameters
from rigs import many_joints


def limbs_of(folder, shape, joints, alter=lambda spec: None):
    recorded = many_joints.record(folder, shape, joints, seconds=0.1)
    spec = many_joints.model_spec(shape, joints)
    alter(spec)
    (folder / "robot.xml").write_text(spec.to_xml())
    return find_limbs(Setup.load(recorded.config).robot)


@pytest.mark.parametrize(
    ("shape", "sizes", "are_independent"),
    [("limbs", [5, 5, 3], True), ("chain", [13], True), ("standing", [2, 2, 2, 2, 5], False)],
)
def test_each_branch_on_the_base_is_a_limb(tmp_path, shape, sizes, are_independent):
    limbs = limbs_of(tmp_path, shape, 13)
    assert np.bincount(list(limbs.of_joint.values())).tolist() == sizes
    assert (limbs.most_joints, limbs.are_independent) == (max(sizes), are_independent)
    assert limbs.of_body["trunk"] == TRUNK


@pytest.mark.parametrize(("other", "are_independent"), [("joint1", True), ("joint5", False)])
def test_a_constraint_between_limbs_couples_them(tmp_path, other, are_independent):
    def tie(spec):
        spec.add_equality(type=mujoco.mjtEq.mjEQ_JOINT, name1="joint0", name2=other)

    assert limbs_of(tmp_path, "limbs", 10, tie).are_independent == are_independent


def test_a_large_branch_is_split_where_it_forks(tmp_path):
    def put_on_a_waist(spec):
        spec.body("trunk").add_joint(name="waist")

    limbs = limbs_of(tmp_path, "limbs", 20, put_on_a_waist)
    assert np.bincount(list(limbs.of_joint.values())).tolist() == [5] * 4
    assert not limbs.are_independent


@pytest.mark.parametrize("two_sided", [False, True])
def test_independent_limbs_give_the_whole_jacobian_in_fewer_simulations(tmp_path, two_sided):
    recorded = many_joints.record(tmp_path, "limbs", 7, seconds=1)
    setup = Setup.load(recorded.config)
    config, robot = setup.config, adjustable_robot(setup.config, setup.robot)
    (log,) = open_logs([recorded.log], config, robot.layout)
    (segment,) = cut_segments(config, robot.layout, 0, log.frames(), {})
    rollout = roll_out(config, robot, segment)
    windows = choose_windows([rollout], [np.zeros(len(segment.ticks), bool)], 2, max_windows=2)
    shooting = BatchedShooting(config, robot, [segment], [rollout], windows)
    parameters = fit_parameters(config, robot, np.ones(7), robot.layout.state)
    x, directions, counts = np.zeros(len(parameters)), np.eye(len(parameters)), []

    def counting(function, groups):
        counts.append(len(groups))
        return map(function, groups)

    problem = FitProblem(robot, parameters, shooting, x, counting)
    whole = problem.jacobian(x, directions, two_sided=two_sided)
    by_limbs = problem.jacobian(x, directions, find_limbs(robot), two_sided=two_sided)
    np.testing.assert_allclose(by_limbs.gram, whole.gram, atol=1e-4 * whole.gram.max())
    np.testing.assert_allclose(by_limbs.column_norms, whole.column_norms, rtol=1e-3, atol=1e-3)
    per_joint = (len(parameters) - 1) // 7
    assert counts == [1 + 7 * per_joint, 1 + 5 * per_joint]
