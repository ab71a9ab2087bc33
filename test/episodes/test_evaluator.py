"""The metrics of the two sides of an episode."""

import numpy as np
import pytest

from gap_monitor import Engine, InputError
from rigs.leg import POLICY, ROOT, column, record

pytestmark = pytest.mark.usefixtures("undiagnosed")


def test_events_and_saturation_are_counted_on_both_sides(rig):
    rows = record(3)
    rig.configure(policy=POLICY, episodes={"duration": 9, "collision": "hip/position > 0.2"})
    metrics = rig.replay(rows)["episodes"][0]["metrics"]
    beyond = rows[6::2, column("q_hip")] > 0.2
    count = beyond[0] + (np.diff(1 * beyond) > 0).sum()
    assert metrics["collisions"]["real"] == metrics["collisions"]["sim"] == count > 0
    assert metrics["recovery_time"]["real"] == pytest.approx(0.02 * beyond.sum() / count, abs=0.03)
    assert metrics["action_jerk"]["sim"] == pytest.approx(metrics["action_jerk"]["real"], rel=0.05)
    assert not {"success", "falls", "safety_stops", "saturation_share"} & metrics.keys()
    limited = rig.replay(rows, overrides={"actuators.effort_limit": 2})["episodes"][0]["metrics"]
    share = (np.abs(rows[6::2, [column("tau_hip"), column("tau_knee")]]).max(axis=1) >= 1.96).mean()
    assert limited["saturation_share"]["real"] == pytest.approx(share, abs=0.02)


def test_an_emergency_stop_fails_the_robot_and_says_nothing_of_the_twin(rig):
    rows = record(2)
    rows[100:, column("goal_hip")] = 9
    modes = {"emergency_stop": {"when": "goal.hip/position > 8"}, "policy": None}
    rig.configure(policy=POLICY, modes=modes, episodes={"success": "hip/position > 3"})
    metrics = rig.replay(rows)["episodes"][0]["metrics"]
    assert (metrics["safety_stops"]["real"], metrics["safety_stops"]["sim"]) == (1, None)
    assert (metrics["success"]["real"], metrics["success"]["sim"]) == (0, None)


def test_a_users_metric_is_paired_and_one_that_raises_is_noted(rig):
    code = "def top(s):\n    return s['hip/position'].max()\ndef bad(s):\n    return s['none']"
    (rig.folder / "mine.py").write_text(code)
    without = rig.replay(record(1))["episodes"][0]
    metrics = {name: {"callable": f"mine.py:{name}", "better": "More"} for name in ("top", "bad")}
    (first,) = rig.configure(episodes={"metrics": metrics}).replay(record(1))["episodes"]
    assert first["metrics"]["top"]["real"] == pytest.approx(record(1)[6::2, column("q_hip")].max())
    assert abs(first["metrics"]["top"]["gap"]) < 0.01
    assert first["notes"] == ["bad raised KeyError: 'none'"]
    assert first["metric_hash"] != without["metric_hash"]
    with pytest.raises(InputError, match="--allow-code"):
        Engine(rig.config)


def test_success_from_where_an_object_is():
    rule = '["distance(part/position, 0.38 0 0.025) < 0.01"]'
    overrides = {"episodes.success": rule, "episodes.duration": 0.5, "policy": "null"}
    engine = Engine(ROOT / "config/arm.yaml", overrides=overrides)
    home = {"waist": 0, "shoulder": -0.7, "elbow": 1.4, "wrist": 0.8, "gripper": 0.04}
    pose = {f"{joint}/position": position for joint, position in home.items()}
    records = []
    for tick in range(60):
        part = {
            "part/position_x": 0.38 if tick < 25 else 0.5,
            "part/position_y": 0,
            "part/position_z": 0.025,
        }
        records += engine.step(tick / 50, pose | part, pose)["episodes"]
    assert [episode["metrics"]["success"]["real"] for episode in records] == [1, 0]
