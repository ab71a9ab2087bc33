"""``panel`` and ``demo panel``, from the command line."""

import json

import pytest
import yaml

from gap_monitor.cli.main import main
from rigs.leg import POLICY, ROOT, record

pytestmark = pytest.mark.usefixtures("undiagnosed")


PANEL = {
    "cases": [
        {"id": "../near", "goal": {"hip/position": 0.2}},
        {"id": "=far", "goal": [{"knee/position": 0.5}, {"at": 0.5, "knee/position": 1}]},
        {"id": "never", "success": "hip/position > 3", "duration": 0.5},
    ]
}


def json_output(capsys, *words):
    assert main([*map(str, words), "--json"]) == 0
    return json.loads(capsys.readouterr().out)


def test_the_panel_gives_the_sim_side_of_a_report(rig, capsys):
    (rig.folder / "panel.yaml").write_text(yaml.safe_dump(PANEL))
    success = "distance(*/position, goal) < 0.15"
    episodes = {"panel": "panel.yaml", "success": success, "duration": 1.5, "continuous": True}
    rig.configure(policy=POLICY, episodes=episodes).replay(record(3), out=rig.folder / "out")
    sim = rig.folder / "sim.csv"
    command = "panel", rig.config, "--seeds=3", "-o", sim, "--allow-code"

    panel = json_output(capsys, *command)
    assert json_output(capsys, *command) == panel
    assert [means["success"] for means in panel["cases"].values()] == [1, 1, 0]
    assert len({trial["metrics"]["energy"] for trial in panel["trials"]}) == 9

    report = json_output(capsys, "report", rig.folder / "out", "--sim", sim)
    cases = report["metrics"]["energy"]["cases"]
    for case in cases:
        assert case["sim"] == pytest.approx(panel["cases"][case["case_id"]]["energy"])
    assert len(cases) == 2


@pytest.mark.slow
def test_the_gap_grows_with_the_mass_error(tmp_path, capsys, monkeypatch):
    monkeypatch.undo()  # This needs the diagnosis that ``undiagnosed`` switches off.
    cases = yaml.safe_load((ROOT / "config/arm/panel.yaml").read_text())["cases"]
    panel = tmp_path / "panel.yaml"
    panel.write_text(yaml.safe_dump([cases[0], cases[-1]]))
    demo = json_output(
        capsys, "demo", "panel", f"--out={tmp_path}", f"--set=episodes.panel={panel}"
    )
    efforts = [report["metrics"]["peak_effort"] for report in demo["reports"].values()]
    gaps = [effort["mean_gap"] for effort in efforts]
    assert gaps == sorted(gaps)
    worst_labels = [effort["cases"][0]["failure_label"] for effort in efforts]
    assert worst_labels == ["none", "none", "dynamics"]


def test_the_results_replace_no_log(rig, tool):
    (rig.folder / "panel.yaml").write_text(yaml.safe_dump(PANEL))
    log = rig.configure(policy=POLICY).log(record(0.1))
    before = log.read_bytes()
    status, output = tool("panel", rig.config, "panel.yaml", "-o", log, "--allow-code")
    assert (status, log.read_bytes()) == (2, before)
    assert "choose another name" in output


@pytest.mark.parametrize(("options", "is_joined"), [([], True), (["--set=actuators.kp=9"], False)])
def test_a_panel_is_joined_only_under_the_robots_config(rig, tool, options, is_joined):
    """The robot's config names no panel, which alone makes no difference."""
    (rig.folder / "panel.yaml").write_text(yaml.safe_dump([{"id": "episode_0001"}]))
    rig.configure(policy=POLICY).replay(record(1), out=rig.folder / "out")
    command = "panel", rig.config, "panel.yaml", "--seeds=1", "-o", "sim.csv", "--allow-code"
    assert tool(*command, *options)[0] == 0
    status, output = tool("report", "out", "--sim", "sim.csv")
    assert (status == 0, "another policy or config" not in output) == (is_joined, is_joined)
