import json
import re

import pytest

import gap_monitor
from gap_monitor.cli.main import main
from gap_monitor.ros import environment
from rigs.leg import POLICY, POLICY_CODE, ROOT, record

pytestmark = pytest.mark.usefixtures("undiagnosed")


@pytest.fixture
def tool(rig, capsys, monkeypatch):
    monkeypatch.chdir(rig.folder)
    rig.log(record(1))

    def call(line):
        code = main(line.split())
        return code, *capsys.readouterr()

    return call


def test_json_is_one_object_even_if_the_policy_prints(rig, tool):
    (rig.folder / "policy.py").write_text(POLICY_CODE + "print('loaded')")
    rig.configure(policy=POLICY)
    code, out, _ = tool("replay leg.yaml log.csv --json --allow-code")
    result = json.loads(out)
    assert code == 0
    assert {"ticks", "horizon", "channels", "alerts", "not_testable", "episodes"} <= result.keys()
    _, out, _ = tool("replay leg.yaml log.csv log.csv --json --allow-code")
    assert len(json.loads(out)["logs"]) == 2


def test_the_table_shows_channels_and_episodes(tool):
    _, out, _ = tool("replay leg.yaml log.csv")
    assert re.search(r"knee/velocity +rad/s +0\.\d+", out)
    assert "episode_0001" in out


@pytest.mark.parametrize(
    ("line", "answer"),
    [
        ("replay lag.yaml log.csv", "lag.yaml does not exist"),
        ("replay . log.csv", "cannot read config"),
        ("replay leg.yaml lug.csv", "holds: log.csv"),
        ("replay leg.yaml log.csv --baseline log.csv", "not a baseline"),
        ("replay leg.yaml log.csv --out log.csv", "cannot write"),
        ("replay leg.yaml log.csv --set csv=null", "needs a csv section"),
        ("replay leg.yaml", "required: LOG"),
        ("baseline leg.yaml log.csv -o b.json", "needs 3 s of readings"),
        ("baseline leg.yaml log.csv -o log.csv", "exists and is no baseline"),
        ("run leg.yaml --set joints=toe", "Valid: hip, knee"),
        ("demo --fault gremlins", "Valid: none, payload"),
        ("demo submarine", "Valid: arm, quadruped, drone, forklift, picker, crowd, swarm"),
        ("demo --seconds nan", "is no number"),
    ],
)
def test_bad_input_is_one_line_and_status_2(tool, line, answer):
    code, out, err = tool(line)
    assert (code, out) == (2, "")
    assert answer in err
    assert len(err.splitlines()) == 1


@pytest.mark.slow
def test_without_ros_the_demo_says_so_and_run_says_what_to_do(tool, monkeypatch):
    monkeypatch.setattr(environment, "why_unavailable", lambda: "rclpy cannot be imported")
    code, out, err = tool("demo --json --fault-at 2 --seconds 4 --out out")
    result = json.loads(out)
    assert (code, result["transport"]) == (0, "none")
    assert "without ROS" in err
    assert 0 < result["alerts"][0]["start"] - result["fault"]["start"] < 2
    code, _, err = tool("run leg.yaml")
    assert code == 2
    assert "colcon build" in err


def test_the_exports_are_fixed_and_the_version_matches_package_xml():
    assert gap_monitor.__all__ == ["Engine", "InputError", "__version__", "replay"]
    assert f"<version>{gap_monitor.__version__}</version>" in (ROOT / "package.xml").read_text()
