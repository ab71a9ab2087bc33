"""The rate, the stalls and the jumps of commands, from policies that the twin cannot feed."""

import numpy as np
import pytest

from gap_monitor.checks.policy.cadence import Cadence
from gap_monitor.signals.frame import Series
from rigs.deployed import deploy
from rigs.leg import POLICY, causes
from rigs.messages import bag_of

pytestmark = pytest.mark.usefixtures("undiagnosed")


def plan(steps):
    return np.array([0.6 * np.sin(0.04 * steps), 0.5 * np.cos(0.05 * steps)])


def alerts_for(rig, command, **policy):
    rig.configure(policy={"external": True, **policy}, state="joint_states", command="commands")
    result = rig.replay(
        bag_of(rig.folder, deploy(lambda q, v, goal, memory: command(memory.steps), 4))
    )
    assert result["channels"]["hip/velocity"]["has_skill"]
    assert result["episodes"][0]["shadow"] == "commands"
    return result["alerts"]


@pytest.mark.slow
def test_smooth_chunks_a_rest_and_a_snapping_gripper_raise_nothing(rig):
    def with_a_rest(n):
        return plan(60 * np.sin(min(n, 80) * np.pi / 160) + max(0, n - 120) ** 2 / 99)

    def with_a_gripper(n):
        return [plan(n)[0], 0.8 * (n // 70 % 2)]

    for command in (plan, with_a_rest, with_a_gripper):
        assert alerts_for(rig, command) == []


def test_waiting_for_inference_is_a_stall(rig):
    (alert,) = alerts_for(rig, lambda n: plan(n // 60 * 50 + min(n % 60, 50)))
    assert (alert["cause"], alert["estimate"]) == ("control_rate", pytest.approx(0.2, abs=0.03))


def test_actions_skipped_at_a_seam_are_a_jump(rig):
    (alert,) = alerts_for(rig, lambda n: plan(n + n // 50 * 6))
    assert alert["cause"] == "command_jump"
    assert 1 < alert["start"] < 2.2
    assert causes({"alerts": alerts_for(rig, plan, rate_limit=0.5)}) == ["command_jump"]


def test_a_slow_policy(rig):
    (alert,) = alerts_for(rig, lambda n: plan(n // 2 * 2))
    assert (alert["cause"], alert["estimate"]) == ("control_rate", pytest.approx(25, rel=0.1))


def test_commands_that_were_held_up_and_come_at_once_are_no_rate(rig):
    setup = rig.configure(policy=POLICY).setup()
    times = 20_000_000 * np.arange(100)
    times[40:58] = times[57] + 50_000 * np.arange(18)
    cadence = Cadence(setup.config, setup.robot.layout)
    rows = np.arange(200.0).reshape(100, 2)
    assert not any(cadence.step(Series(times[i : i + 1], rows[i : i + 1])) for i in range(100))
