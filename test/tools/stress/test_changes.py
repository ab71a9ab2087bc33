"""``stress --change``."""

import numpy as np
import pytest

from rigs.leg import POLICY, column, record

STRESS = ("stress", "leg.yaml", "log.csv", "--allow-code", "--seconds=1.5", "--jobs=1", "--json")


def test_a_change_has_the_effect_that_it_has_on_the_robot(rig, tool, undiagnosed):
    rig.configure(policy=POLICY).log(record(3))
    _, result = tool(*STRESS, "--at=0.5", "--change=lower/payload=1", "--change=command_delay=0.02")

    def heavier(model, data, time):
        model.body_mass[2] = 1.5 if time >= 0.5 else 0.5

    rows = record(3, alter=heavier)[52:202:2]
    errors = (
        rows[:, [column("q_hip"), column("q_knee")]]
        - rows[:, [column("goal_hip"), column("goal_knee")]]
    )
    changed = result["changed"]["metrics"]["tracking_error"]
    unchanged = result["unchanged"]["metrics"]["tracking_error"]
    assert changed == pytest.approx(np.sqrt(np.mean(errors**2)), rel=0.1)
    assert changed > 1.1 * unchanged


@pytest.mark.parametrize("cause", ["sensor_bias", "sensor_noise", "sensor_delay", "sensor_frozen"])
def test_a_sensor_fault_reaches_the_policy(rig, tool, undiagnosed, cause):
    policy = POLICY | {"observation": ["joint_position", "goal_error", "joint_velocity"]}
    rig.configure(policy=policy).log(record(2))
    _, result = tool(*STRESS, f"--change=hip/{cause}=0.3")
    assert result["changed"]["metrics"]["energy"] != pytest.approx(
        result["unchanged"]["metrics"]["energy"], rel=1e-3
    )


def test_a_payload_acts_on_a_body_that_carries_a_declared_load(rig, tool, undiagnosed):
    rig.configure(policy=POLICY).log(record(3))
    words = *STRESS, "--change=lower/payload=1"
    plain = tool(*words)[1]["changed"]["metrics"]
    rig.configure(load={"body": "lower", "max_mass": 0.2})
    assert tool(*words)[1]["changed"]["metrics"]["energy"] == pytest.approx(
        plain["energy"], rel=0.03
    )
