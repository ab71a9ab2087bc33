"""LeRobot's datasets, which are the usual logs of an external policy."""

import pytest

from gap_monitor import InputError
from rigs.leg import assert_exact
from rigs.lerobot import write_dataset

pytestmark = pytest.mark.usefixtures("undiagnosed")


@pytest.mark.parametrize(
    ("version", "names"),
    [
        (3, ["knee.pos", "hip.pos", "gripper.pos"]),
        (2, {"motors": ["main_knee", "main_hip", "main_gripper"]}),
    ],
)
def test_a_lerobot_dataset_is_a_log(rig, version, names):
    folder = write_dataset(rig.folder / "set", version, names)
    rig.configure(state="joint_states", episodes={"duration": 30})
    with pytest.raises(InputError, match="so not in rad. Set lerobot.unit"):
        rig.replay(folder)
    result = rig.configure(lerobot={"unit": "deg"}).replay(folder)
    assert_exact(result, 0.3, "position")
    assert (result["ticks"], len(result["episodes"])) == (200, 2)
    assert rig.replay(min(folder.glob("data/*/*")))["ticks"] == (100 if version == 2 else 200)


def test_a_dataset_that_does_not_fit_names_the_cause(rig):
    folder = write_dataset(rig.folder / "set", 3, ["motor_0", "motor_1", "motor_2"])
    rig.configure(state="joint_states", lerobot={"unit": "deg"})
    with pytest.raises(InputError, match="has no hip among motor_0, motor_1, motor_2"):
        rig.replay(folder)
    assert_exact(
        rig.replay(folder, overrides={"lerobot.joints": "[knee, hip, _]"}), 0.3, "position"
    )
    next(folder.glob("data/*/*")).write_text("version https://git-lfs.github.com/spec/v1")
    with pytest.raises(InputError, match="Git LFS pointer"):
        rig.replay(folder, overrides={"aliases": "{hip: motor_1, knee: motor_0}"})
