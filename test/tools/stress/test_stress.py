"""``stress``."""

import numpy as np
import pytest

import stress
from rigs.leg import POLICY, column, record

STRESS = ("stress", "leg.yaml", "log.csv", "--allow-code", "--seconds=1.5", "--jobs=1", "--json")


def test_a_change_has_the_effect_that_it_has_on_the_robot(rig, tool, undiagnosed):
    rig.configure(policy=POLICY).log(record(3))
    _, result = tool(*STRESS, "--at=0.5", "--change=lower/payload=1", "--change=command_delay=0.02")

    def heavier(model, data, time):
        model.body_mass[2] = 0.5 + (time >= 0.5)

    rows = record(3, alter=heavier)[52:202:2]
    errors = (
        rows[:, [column("q_hip"), column("q_knee")]]
        - rows[:, [column("goal_hip"), column("goal_knee")]]
    )
    changed, unchanged = (
        result[own]["metrics"]["tracking_error"] for own in ("changed", "unchanged")
    )
    assert changed == pytest.approx(np.sqrt(np.mean(errors**2)), rel=0.1)
    assert changed > 1.1 * unchanged


def test_a_margin_is_where_it_begins_to_fail_beside_the_robots_gap(rig, tool):
    rig.configure(policy=POLICY).log(record(3, delay=2))
    limit = (
        1.2 * tool(*STRESS, "--change=command_delay=0")[1]["unchanged"]["metrics"]["tracking_error"]
    )
    words = (*STRESS, f"--limit=tracking_error={limit}")
    (own,) = tool(*words, "--causes", "command_delay")[1]["margins"]
    failures = [
        tool(*words, f"--change=command_delay={own['size'] * k}")[1]["changed"]["failure"]
        for k in (0.8, 1)
    ]
    assert [bool(failure) for failure in failures] == [False, True]
    assert own["measured"] == pytest.approx(0.02, abs=0.003)
    assert own["used"] == pytest.approx(own["measured"] / own["size"])


@pytest.mark.parametrize("cause", ["sensor_bias", "sensor_noise", "sensor_delay", "sensor_frozen"])
def test_a_sensor_fault_reaches_the_policy(rig, tool, undiagnosed, cause):
    policy = POLICY | {"observation": ["joint_position", "goal_error", "joint_velocity"]}
    rig.configure(policy=policy).log(record(2))
    _, result = tool(*STRESS, f"--change=hip/{cause}=0.3")
    assert result["changed"]["metrics"]["energy"] != pytest.approx(
        result["unchanged"]["metrics"]["energy"], rel=1e-3
    )


def test_a_fall_in_the_twin_happens_on_the_stand_in(undiagnosed):
    assert [(cause, own[::2]) for cause, own in stress.run("drone", 0, ["command_delay"])] == [
        ("command_delay", [False, True])
    ]
