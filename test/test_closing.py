"""``excite``, ``stress`` and ``export``."""

import csv
import json

import mujoco
import numpy as np
import pytest
from pyarrow import parquet

import stress
from gap_monitor.calibration import excite
from rig import MODEL, POLICY, ROOT, column, record

STRESS = ("stress", "leg.yaml", "log.csv", "--allow-code", "--seconds=1.5", "--jobs=1", "--json")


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


def test_transitions_are_aligned_and_the_push_is_hard(rig, tool, undiagnosed, capsys):
    rows, baseline = record(4, push=(2, 2.5, 2.0)), rig.configure(policy=POLICY).baseline()
    words = (
        "export",
        "leg.yaml",
        rig.log(rows),
        "-o",
        "out.parquet",
        "--allow-code",
        "--baseline",
        baseline,
        "--json",
    )
    capsys.readouterr()
    tool(*words)
    _, result = tool(*words)
    table = parquet.read_table(rig.folder / "out.parquet")
    own = {name: np.array(values) for name, values in table.to_pydict().items()}
    names = json.loads(table.schema.metadata[b"gap_monitor"])["names"]
    knee, at = names["state"].index("knee/velocity"), np.round(own["time"] * 100).astype(int)
    assert result["rows"] == len(at) > 190
    np.testing.assert_allclose(own["state"][:, knee], rows[at, column("v_knee")], atol=1e-5)
    np.testing.assert_allclose(own["next"][:, knee], rows[at + 4, column("v_knee")], atol=1e-5)
    np.testing.assert_allclose(own["action"][:, 1], rows[at, column("u_knee")], atol=1e-5)
    position, error, last = own["observation"][5:].reshape(-1, 3, 2).transpose(1, 0, 2)
    np.testing.assert_allclose(
        0.3 * last + 0.7 * (position + 0.5 * np.tanh(error)), own["action"][5:], atol=1e-3
    )
    quiet, pushed = own["time"] < 1.4, (own["time"] > 2.1) & (own["time"] < 2.4)
    assert np.abs(own["next"] - own["predicted"])[quiet, knee].max() < 0.05
    assert (own["hard"][pushed].all(), own["hard"][quiet].any()) == (True, False)
    assert (set(own["label"][quiet]), set(own["cause"][pushed])) == ({"none"}, {"unknown"})


@pytest.mark.parametrize(
    ("words", "answer"),
    [
        (("excite", "leg.yaml", "-o", "log.csv"), "exists"),
        (("excite", ROOT / "config/drone.yaml", "-o", "new.csv"), "without feedback"),
        (("export", "leg.yaml", "log.csv", "-o", "log.csv", "--allow-code"), "is not from export"),
        ((*STRESS, "--set=policy=null"), "needs a policy"),
        (STRESS[:3], "--allow-code"),
        ((*STRESS, "--at=9"), "no moment from 9 s on"),
        ((*STRESS, "--change=gains=0.5"), "PLACE/gains, with one of hip, knee"),
        ((*STRESS, "--change=hip/gains=-1"), "must be from 0"),
        ((*STRESS, "--change=delay=1"), "Valid: command_delay"),
        ((*STRESS, "--limit=speed=1"), "unknown metric"),
        ((*STRESS, "--fit=log.csv"), "not a calibration"),
    ],
)
def test_bad_input(rig, tool, undiagnosed, words, answer):
    before = rig.configure(policy=POLICY).log(record(1.5)).read_text()
    code, text = tool(*words)
    assert (code, answer in text) == (2, True), text
    assert (rig.folder / "log.csv").read_text() == before
