"""``excite``."""

import csv

import mujoco
import numpy as np
import pytest

import stress
from gap_monitor.tools.excite import planner as excite
from rigs.leg import MODEL, ROOT, record


@pytest.fixture(autouse=True)
def few_candidates(monkeypatch):
    monkeypatch.setattr(excite, "CANDIDATES", 6)


def motion_in(path):
    header, *rows = csv.reader(path.read_text().splitlines())
    return header, np.array(rows, float)


@pytest.mark.parametrize("kind", ["chirp", "step"])
def test_a_motion_keeps_within_limits_and_off_an_obstacle(rig, tool, kind):
    wall = '<geom type="box" pos=".25 0 -.45" size=".05 1 .2"/><body name="upper">'
    model = MODEL.replace("<joint axis", '<joint range="-40 60" axis').replace(
        '<body name="upper">', wall
    )
    (rig.folder / "leg.xml").write_text(model)
    _, result = tool(
        "excite", "leg.yaml", "-o", "motion.csv", "--kind", kind, "--seconds=10", "--json"
    )
    header, rows = motion_in(rig.folder / "motion.csv")
    assert (header, len(rows), result["seconds"]) == (
        ["time", "hip/position", "knee/position"],
        500,
        10,
    )
    assert np.radians(-40) < rows[:, 1:].min() < rows[:, 1:].max() < np.radians(60)
    assert not rows[[0, -1], 1:].any()
    assert np.ptp(rows[:, 1:], axis=0).min() > 0.1
    assert np.abs(np.diff(rows[:, 1:], axis=0)).max() < (2 / 50 if kind == "chirp" else 0.11) + 1e-3
    model = mujoco.MjModel.from_xml_string(model)
    data = mujoco.MjData(model)
    for data.ctrl[:] in rows[:, 1:]:
        mujoco.mj_step(model, data, 10)
        assert data.ncon == 0


def test_the_motion_makes_identifiable_what_a_fit_lacked(rig, tool):
    def fit(rows, folder):
        rig.log(rows)
        words = (
            "fit",
            "leg.yaml",
            "log.csv",
            "-o",
            folder,
            "--json",
            "--jobs=1",
            "--only",
            "armature",
        )
        return [own["identifiable"] for own in tool(*words)[1]["parameters"]]

    assert fit(record(4, garble=np.zeros_like), "first") == [False, False]
    tool("excite", "leg.yaml", "-o", "motion.csv", "--fit", "first", "--seconds=5")
    targets = iter(motion_in(rig.folder / "motion.csv")[1][:, 1:])
    assert fit(record(5, garble=lambda _: next(targets)), "second") == [True, True]


def test_a_walking_robot_is_planned_for_in_a_harness():
    setup = stress.Setup.load(ROOT / "config/quadruped.yaml")
    bench = excite.Bench(setup, 2.0)
    assert (bench.robot.base, bench.robot.model.nv) == (None, 12)
    assert bench.is_safe(np.tile(bench.room.rest, (20, 1)))
