"""``view``, as Rerun's own reader loads what it writes."""

import shutil
from collections import defaultdict

import mujoco
import numpy as np
import pytest

from rigs.leg import MODEL, ROOT, column, record

rerun = pytest.importorskip("rerun", reason="the view extra is not installed")

pytestmark = [pytest.mark.extras, pytest.mark.usefixtures("undiagnosed")]

FOOT = ROOT / "test/fixtures/mesh_1/foot.obj"
PUSHED = record(4, push=(2, 9, 0.5))


def loaded(path):
    """By entity and then by column, such as ``time`` or ``Scalars:scalars``: the values."""
    entities = defaultdict(lambda: defaultdict(list))
    for chunk in rerun.chunk.RrdReader(path).stream():
        batch = chunk.to_record_batch()
        for name, values in zip(batch.schema.names, batch.columns, strict=True):
            if name == "time":
                entities[chunk.entity_path][name] += (
                    values.cast("int64").to_numpy() / 1e9
                ).tolist()
            else:
                entities[chunk.entity_path][name] += values.to_pylist() if ":" in name else []
    return entities


@pytest.fixture
def run(rig):
    """The alert of a pushed leg with a mesh that is only seen, whose run is in ``out``."""
    shutil.copy(FOOT, rig.folder)
    mesh = '<geom type="mesh" mesh="foot" contype="0" conaffinity="0" mass="0"/>'
    model = MODEL.replace("<worldbody>", '<asset><mesh file="foot.obj"/></asset><worldbody>')
    (rig.folder / "leg.xml").write_text(model.replace("</body>", f"{mesh}</body>", 1))
    rig.configure(episodes={"duration": 1.5})
    (alert,) = rig.replay(PUSHED, baseline=rig.baseline(), out=rig.folder / "out")["alerts"]
    return alert


def test_both_robots_the_signals_and_the_alert_are_on_one_timeline(rig, tool, run):
    assert tool("view", "out", "-o", "run.rrd")[0] == 0
    entities = loaded(rig.folder / "run.rrd")
    for side in ("robot", "twin"):
        meshes = [
            each for path, each in entities.items() if path.startswith(f"/scene/{side}/lower/")
        ]
        assert [bool(each["Mesh3D:vertex_positions"]) for each in meshes] == [True]

    body, real = entities["/scene/robot/lower"], entities["/signals/knee/position/real"]
    times = np.array(body["time"])
    assert (np.diff(times) > 0).all()
    assert times[-1] > 3.9
    hip, knee = (
        np.interp(times, PUSHED[:, 0], PUSHED[:, column(f"q_{j}")]) for j in ("hip", "knee")
    )
    assert np.ravel(real["Scalars:scalars"]) == pytest.approx(knee, abs=1e-6)
    model = mujoco.MjModel.from_xml_string(MODEL)
    data = mujoco.MjData(model)
    data.qpos[:] = hip[-1], knee[-1]
    mujoco.mj_kinematics(model, data)
    assert body["Transform3D:translation"][-1][0] == pytest.approx(
        data.body("lower").xpos, abs=1e-5
    )

    assert entities["/alerts"]["time"][0] == pytest.approx(run["start"])
    assert entities["/alerts"]["TextLog:text"][-1] == [f"alert 1: {run['message']}"]
    assert run["message"] in entities["/summary"]["TextDocument:text"][0][0]
    mark = entities["/scene/faults/1"]
    assert min(mark["time"]) == pytest.approx(run["start"], abs=0.05)
    assert mark["Points3D:positions"][-1][0] == pytest.approx(data.joint("knee").xanchor, abs=1e-5)


def test_a_folder_from_another_computer_needs_the_config_only_for_the_robot(rig, tool, run):
    (rig.folder / "leg.xml").rename(rig.folder / "moved.xml")
    code, output = tool("view", "out", "-o", "run.rrd")
    assert (code, "--config" in output) == (0, True)
    assert not any(path.startswith("/scene") for path in loaded(rig.folder / "run.rrd"))
    assert loaded(rig.folder / "run.rrd")["/alerts"]["time"]
    rig.configure(model="moved.xml")
    assert tool("view", "out", "-o", "run.rrd", "--config", "leg.yaml")[0] == 0
    assert loaded(rig.folder / "run.rrd")["/scene/twin/lower"]["time"]


def test_of_several_runs_the_newest_with_an_alert_is_shown(rig, tool, run):
    rig.replay(record(1, seed=3), out=rig.folder / "out")
    code, output = tool("view", "out", "-o", "run.rrd")
    assert code == 0
    assert loaded(rig.folder / "run.rrd")["/alerts"]["time"]
    quiet = output.partition("chooses another: ")[2].split()[0]
    assert tool("view", "out", "-o", "run.rrd", "--run", quiet)[0] == 0
    assert "/alerts" not in loaded(rig.folder / "run.rrd")


def test_a_replay_of_the_first_release_opens(rig, tool):
    stored = ROOT / "test/fixtures/v1"
    assert tool("view", stored, "-o", "run.rrd", "--config", stored / "leg.yaml")[0] == 0
    entities = loaded(rig.folder / "run.rrd")
    assert "knee" in entities["/alerts"]["TextLog:text"][0][0]
    assert entities["/scene/robot/lower"]["time"]


def test_what_is_no_replay_is_refused(rig, tool):
    code, output = tool("view", rig.log(PUSHED), "-o", "run.rrd")
    assert code == 2
    assert "replay --out" in output
    assert not (rig.folder / "run.rrd").exists()
