"""A baseline belongs to one unit and one model, and rests on each log once."""

import json
import shutil
from dataclasses import replace

import pytest

from gap_monitor import InputError, replay
from gap_monitor.checks.dynamics.baseline_file import VERSION
from gap_monitor.monitor.builder import offline_monitor
from gap_monitor.monitor.health import health_of
from gap_monitor.monitor.setup import Setup
from gap_monitor.recording.opening import open_log
from gap_monitor.signals.requests import Relearn
from rigs.leg import MODEL, ROOT, causes, record

pytestmark = pytest.mark.usefixtures("undiagnosed")

FIXTURES = ROOT / "test/fixtures"
HEALTHY = record(5, seed=9)


def tetrahedron(size):
    corners = f"v 0 0 0\nv {size} 0 0\nv 0 {size} 0\nv 0 0 {size}\n"
    return corners + "f 1 3 2\nf 1 2 4\nf 1 4 3\nf 2 3 4\n"


def add_mesh(rig, attributes=""):
    mesh = '<asset><mesh file="foot.obj"/></asset><worldbody>'
    geom = f'<joint name="knee"/><geom type="mesh" mesh="foot" {attributes}/>'
    model = MODEL.replace("<worldbody>", mesh).replace('<joint name="knee"/>', geom)
    (rig.folder / "leg.xml").write_text(model)
    (rig.folder / "foot.obj").write_text(tetrahedron(0.01))


def test_another_units_baseline_raises_an_alert_that_can_be_accepted(rig, tool):
    baseline, log = rig.baseline(HEALTHY), rig.log(record(1))
    assert causes(rig.replay(log, baseline=baseline)) == []
    rig.configure(name="spare")
    status, output = tool("replay", rig.config, log, "--baseline", baseline)
    assert status == 0
    assert "was learned on leg, but this unit is spare" in output
    (alert,) = rig.replay(log, baseline=baseline)["alerts"]
    assert (alert["cause"], alert["level"], alert["end"]) == ("foreign_baseline", "warn", None)
    rig.configure(accepted=[{"cause": "foreign_baseline", "where": "leg"}])
    assert [alert["level"] for alert in rig.replay(log, baseline=baseline)["alerts"]] == ["info"]


def test_another_namespaces_baseline_is_never_healthy_until_it_is_relearned(rig):
    path = rig.baseline(HEALTHY)
    left = rig.setup().with_baseline(path).in_namespace("/left")
    assert not left.other_unit  # A log has no namespace.
    left.save_baseline(path)
    right = rig.setup().with_baseline(path).in_namespace("/right")
    monitor = offline_monitor(right)
    *frames, last = open_log(rig.log(record(1)), right.config, right.robot.layout).frames()
    for frame in frames:
        monitor.step(frame)
        assert health_of(monitor) != "healthy"
    assert [alert.where for alert in monitor.alerts.open] == ["leg@/left"]
    monitor.step(replace(last, requests=(Relearn(),)))
    assert not monitor.alerts.open


def test_another_units_baseline_is_not_replaced(rig, tool):
    baseline = rig.baseline(HEALTHY)
    before = baseline.read_bytes()
    status, output = tool("baseline", rig.config, "healthy.csv", "-o", baseline, "--set=name=spare")
    assert status == 2
    assert "is the baseline of leg" in output
    assert baseline.read_bytes() == before


def test_a_baseline_that_names_no_unit_stays_restorable(rig, tool):
    old = FIXTURES / "v1/baseline.json"
    shutil.copyfile(old, "b.json")
    assert "kept as" in tool("baseline", rig.config, rig.log(HEALTHY), "-o", "b.json")[1]
    assert (rig.folder / "b.json.~1~").read_bytes() == old.read_bytes()


def test_a_baseline_of_version_1_is_used_with_a_note(tool):
    folder = FIXTURES / "mesh_1"
    status, output = tool(
        "replay", folder / "leg.yaml", folder, "--baseline", folder / "baseline.json"
    )
    assert status == 0
    assert "its unit and meshes are not checked" in output


def test_a_log_and_its_copies_count_once(rig, tool):
    once = rig.baseline(HEALTHY).read_bytes()
    crlf = (rig.folder / "healthy.csv").read_bytes().replace(b"\n", b"\r\n")
    (rig.folder / "copy.csv").write_bytes(crlf)
    _, output = tool("baseline", rig.config, *["healthy.csv"] * 9, "copy.csv", "-o", "ten.json")
    assert output.count("counts once") == 2
    assert (rig.folder / "ten.json").read_bytes() == once


def test_a_changed_mesh_changes_the_hash_and_outdates_the_baseline(rig):
    add_mesh(rig)
    baseline, before = rig.baseline(HEALTHY), rig.setup().robot.hash
    (rig.folder / "foot.obj").write_bytes(tetrahedron(0.01).replace("\n", "\r\n").encode())
    assert rig.setup().with_baseline(baseline).robot.hash == before
    (rig.folder / "foot.obj").write_text(tetrahedron(0.1))
    assert rig.setup().robot.hash != before
    with pytest.raises(InputError, match="its mesh foot has changed"):
        rig.setup().with_baseline(baseline)


def test_a_baseline_fits_a_computer_without_the_meshes(rig):
    add_mesh(rig, 'mass="0"')
    baseline = rig.baseline(HEALTHY)
    (rig.folder / "foot.obj").unlink()
    assert "cannot collide" in rig.setup().with_baseline(baseline).robot.notes[0]


def test_a_mesh_that_is_only_drawn_is_not_hashed(rig):
    add_mesh(rig, 'mass="0" contype="0" conaffinity="0"')
    before = rig.setup().robot.hash
    (rig.folder / "foot.obj").write_text(tetrahedron(0.1))
    assert rig.setup().robot.hash == before


def test_a_change_in_an_attached_model_changes_the_hash(rig):
    asset = '<asset><model name="tool" file="tool.xml"/></asset><worldbody>'
    attach = '<joint name="knee"/><attach model="tool" body="tip" prefix="tool_"/>'
    model = MODEL.replace("<worldbody>", asset).replace('<joint name="knee"/>', attach)
    (rig.folder / "leg.xml").write_text(model)
    hashes = set()
    for size in (0.01, 0.02):
        body = f'<body name="tip"><geom size="{size}"/></body>'
        (rig.folder / "tool.xml").write_text(f"<mujoco><worldbody>{body}</worldbody></mujoco>")
        hashes.add(rig.setup().robot.hash)
    assert len(hashes) == 2


def test_what_version_1_stored_for_a_model_with_a_mesh_is_still_used():
    folder = FIXTURES / "mesh_1"
    result = replay(folder / "leg.yaml", folder, baseline=folder / "baseline.json")
    assert result["ticks"]
    assert result["notes"] == []  # It would say if it had to judge afresh.


def test_the_newest_sample_names_its_unit_and_its_mesh():
    folder, sample = FIXTURES / "mesh_1", FIXTURES / "baseline_2.json"
    assert json.loads(sample.read_text())["version"] == VERSION
    assert list(json.loads(sample.read_text())["assets"]) == ["mesh foot"]
    setup = Setup.load(folder / "leg.yaml", ["name=spare"], sample)
    assert setup.other_unit == "leg"
