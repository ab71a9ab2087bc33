"""Whatever actuators a model has, each commanded joint ends up with one servo."""

import pytest

from gap_monitor import InputError
from rigs.leg import MODEL, record, worst_ratio


@pytest.mark.parametrize(
    ("edit", "actuators"),
    [
        (('kp="20" kv="1"', 'kp="3"'), {"kp": {"hip": 20}, "kd": [1, 0.5]}),
        (('<position joint="hip" kp="20" kv="1"/>', '<motor joint="hip" gear="7"/>'), None),
        (('<position joint="hip" kp="20" kv="1"/>', ""), None),
        (
            ('<position joint="hip" kp="20" kv="1"/>', '<intvelocity joint="hip" actrange="0 1"/>'),
            None,
        ),
        (('kp="20" kv="1"', 'gainprm="10" biasprm="0 -5 -.25" biastype="affine" gear="2"'), {}),
    ],
)
def test_actuators_of_any_make_up_give_the_same_twin(rig, edit, actuators):
    model = MODEL.replace(*edit).replace(
        '<position joint="hip" gainprm', '<general joint="hip" gainprm'
    )
    (rig.folder / "leg.xml").write_text(model)
    all_settings = {"mode": "position", "kp": [20, 10], "kd": [1, 0.5]}
    rig.configure(
        joints=["hip", "knee"], actuators=all_settings if actuators is None else actuators
    )
    rig.settings["command"]["joints"] = ["hip", "knee"]
    assert worst_ratio(rig.configure().replay(record(1, noise=0))) < 1e-4


def test_an_actuator_with_three_outputs_does_not_shift_the_gears_of_those_after_it(rig):
    head = '<body pos="1 0 0"><joint name="neck" type="ball"/><geom size=".05"/></body></worldbody>'
    geared = '<general joint="hip" gainprm="10" biasprm="0 -5 -.25" biastype="affine" gear="2"/>'
    model = MODEL.replace("</worldbody>", head).replace(
        '<position joint="hip" kp="20" kv="1"/>', f'<orientation joint="neck" kp="1"/>{geared}'
    )
    (rig.folder / "leg.xml").write_text(model)
    assert worst_ratio(rig.configure(joints=["hip", "knee"]).replay(record(1, noise=0))) < 1e-4


def test_a_joint_with_no_actuator_needs_a_mode(rig):
    (rig.folder / "leg.xml").write_text(MODEL[: MODEL.index("<actuator>")] + "</mujoco>")
    with pytest.raises(InputError, match=r"'hip' has no actuator.*actuators\.mode"):
        rig.setup()
