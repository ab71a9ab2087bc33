"""The panels and rules that a task accepts."""

import pytest
import yaml

from gap_monitor import InputError

PANEL = {
    "cases": [
        {"id": "near", "goal": {"hip/position": 0.2}},
        {"id": "far", "goal": [{"knee/position": 0.5}, {"at": 0.5, "knee/position": 1}]},
        {"id": "never", "success": "hip/position > 3", "duration": 0.5},
    ]
}


def test_a_panel_is_frozen_by_its_content(rig):
    file = rig.folder / "panel.yaml"
    file.write_text(yaml.safe_dump(PANEL))
    frozen = rig.configure(episodes={"panel": "panel.yaml"}).setup().task.panel_hash
    file.write_text("# Reworded\r\n" + yaml.safe_dump(PANEL, default_flow_style=True), "utf-16")
    assert rig.setup(f"episodes.panel_hash={frozen[:8]}").task.panel_hash == frozen
    file.write_text(yaml.safe_dump(PANEL).replace("0.2", "0.3"))
    with pytest.raises(InputError, match="Restore the panel"):
        rig.setup(f"episodes.panel_hash={frozen[:8]}")


@pytest.mark.parametrize(
    ("episodes", "answer"),
    [
        ({"success": "hop/position > 1"}, "Did you mean 'hip/position'"),
        ({"success": "distance(hip/velocity, goal) < 1"}, "gives no goal for hip/velocity"),
        ({"end": "distance(hip/position) < 1"}, "is no condition"),
        ({"end": "silent(goal)"}, "only for modes"),
    ],
)
def test_a_wrong_rule_is_refused(rig, episodes, answer):
    with pytest.raises(InputError, match=answer):
        rig.configure(episodes=episodes).setup()
