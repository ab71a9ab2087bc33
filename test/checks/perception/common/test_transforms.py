"""The TF tree at its limit."""

from gap_monitor.checks.perception.common import transforms
from gap_monitor.config.perception import TRANSFORMS
from rigs.room import serialized, transform


def test_a_full_tree_still_takes_and_keeps_what_is_used(monkeypatch):
    monkeypatch.setattr(transforms, "MAX_FRAMES", 5)
    tree = transforms.TransformTree("map", "odom")

    def send(parent, child, x):
        stamped = transform(parent, child, (x, 0.0, 0.0), (0.0, 0.0, 0.0, 1.0))
        tree.receive(serialized(TRANSFORMS, transforms=[stamped]), static=parent != "map")

    send("base_link", "laser", 0.5)
    for index in range(20):
        send("map", f"tag {index}", 0.0)
        if index > 10:
            send("map", "odom", float(index))
            assert tree.world_in_scene().position[0] == index
        assert tree.lookup("laser", ["base_link"]).pose.position[0] == 0.5
    assert tree.lookup("tag 0", ["map"]) is None
