"""Policies that the twin cannot feed, and LeRobot's datasets of them."""

import numpy as np
import pytest

from gap_monitor import InputError
from gap_monitor.checks.policy.cadence import Cadence
from gap_monitor.signals.frame import Series
from rigs.deployed import deploy
from rigs.leg import POLICY, assert_exact, causes
from rigs.lerobot import dataset
from rigs.messages import bag_of

pytestmark = pytest.mark.usefixtures("undiagnosed")


def plan(steps):
    return np.array([0.6 * np.sin(0.04 * steps), 0.5 * np.cos(0.05 * steps)])


def alerts_for(rig, command, **policy):
    rig.configure(policy={"external": True, **policy}, state="joint_states", command="commands")
    result = rig.replay(bag_of(rig.folder, deploy(lambda q, v, goal, m: command(m.steps), 4)))
    assert result["channels"]["hip/velocity"]["has_skill"]
    assert result["episodes"][0]["shadow"] == "commands"
    return result["alerts"]


def test_smooth_chunks_a_rest_and_a_snapping_gripper_raise_nothing(rig):
    assert alerts_for(rig, plan) == []
    assert (
        alerts_for(
            rig, lambda n: plan(60 * np.sin(min(n, 80) * np.pi / 160) + max(0, n - 120) ** 2 / 99)
        )
        == []
    )
    assert alerts_for(rig, lambda n: [plan(n)[0], 0.8 * (n // 70 % 2)]) == []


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


@pytest.mark.parametrize(
    ("version", "names"),
    [
        (3, ["knee.pos", "hip.pos", "gripper.pos"]),
        (2, {"motors": ["main_knee", "main_hip", "main_gripper"]}),
    ],
)
def test_a_lerobot_dataset_is_a_log(rig, version, names):
    folder = dataset(rig.folder / "set", version, names)
    rig.configure(state="joint_states", episodes={"duration": 30})
    with pytest.raises(InputError, match="so not in rad. Set lerobot.unit"):
        rig.replay(folder)
    result = rig.configure(lerobot={"unit": "deg"}).replay(folder)
    assert_exact(result, 0.3, "position")
    assert (result["ticks"], len(result["episodes"])) == (200, 2)
    assert rig.replay(min(folder.glob("data/*/*")))["ticks"] == (100 if version == 2 else 200)


def test_a_dataset_that_does_not_fit_names_the_cause(rig):
    folder = dataset(rig.folder / "set", 3, ["motor_0", "motor_1", "motor_2"])
    rig.configure(state="joint_states", lerobot={"unit": "deg"})
    with pytest.raises(InputError, match="has no hip among motor_0, motor_1, motor_2"):
        rig.replay(folder)
    assert_exact(
        rig.replay(folder, overrides={"lerobot.joints": "[knee, hip, _]"}), 0.3, "position"
    )
    next(folder.glob("data/*/*")).write_text("version https://git-lfs.github.com/spec/v1")
    with pytest.raises(InputError, match="Git LFS pointer"):
        rig.replay(folder, overrides={"aliases": "{hip: motor_1, knee: motor_0}"})


def test_commands_that_were_held_up_and_come_at_once_are_no_rate(rig):
    setup = rig.configure(policy=POLICY).setup()
    times = 20_000_000 * np.arange(100)
    times[40:58] = times[57] + 50_000 * np.arange(18)
    cadence, rows = Cadence(setup.config, setup.robot.layout), np.arange(200.0).reshape(100, 2)
    assert not any(cadence.step(Series(times[i : i + 1], rows[i : i + 1])) for i in range(100))
