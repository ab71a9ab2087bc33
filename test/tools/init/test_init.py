"""``init``, from the command line."""

import pytest
import yaml

from gap_monitor.demo.robots import robot_named, simulate
from rigs.bags import leg_messages
from rigs.deployed import save_network
from rigs.leg import as_text, record
from rigs.messages import bag_of, message
from rigs.preflight import problems

pytestmark = pytest.mark.usefixtures("undiagnosed")

FIELD = {
    "so101": (
        "so101_arm/model/so101_new_calib.xml",
        "so101_arm/figure_eight",
        None,
        "elbow_flex/position",
    ),
    "neato": (None, "neato_rosbag2/obstacle-avoider", None, "base/angular_velocity_z"),
    "go1": (
        "policy_go1/scene_mjx_feetonly_flat_terrain.xml",
        "policy_go1/walk_simulated.csv",
        "policy_go1/go1_policy.onnx",
        "FR_calf_joint/velocity",
    ),
    "crazyflie": (
        "crazyflie_nanobench/model/cf2.xml",
        "crazyflie_nanobench/B2_circle_fast_rep1.csv",
        None,
        "base/position_z",
    ),
    "pupper": (
        "pupper_v3_legs/model/pupper_v3_complete.position.fixed_base.xml",
        "pupper_v3_legs/constant_freq_square_motor_0_freq_2Hz_amp_0.5rad_kp_5_kd_0.25.csv",
        None,
        "leg_front_r_1/velocity",
    ),
}


@pytest.mark.parametrize("name", FIELD)
def test_from_nothing_to_a_checked_config_with_no_edit(data, rig, tool, name):
    model, log, policy, channel = FIELD[name]
    if name == "go1":
        lines, log = (data / log).read_text().splitlines(), rig.folder / "walk.csv"
        log.write_text("\n".join(lines[:600]))
    given = [data / model] if model else []
    given += ["--log", data / log, *(["--policy", data / policy] if policy else [])]
    assert "does not load" not in tool("init", *given, "-o", "robot.yaml")[1]
    code, result = tool("check", "robot.yaml", data / log, "--json")
    assert (code, problems(result)) == (0, {})
    assert channel in result["channels"]
    assert ("contract" in problems(result, "ok")) == bool(policy)


@pytest.mark.parametrize("name", ["arm", "quadruped", "drone", "forklift"])
def test_a_bag_of_each_demo_robot_gives_its_topics(rig, tool, name):
    kind, config = robot_named(name)
    sent = [(f"/{topic}", kind.TOPICS[topic], at, raw) for topic, at, raw in simulate(kind(), 3)]
    own, bag = yaml.safe_load(config.read_text()), bag_of(rig.folder, sent)
    assert (
        tool("init", config.parent / own["model"]["path"], "--log", bag, "-o", "a/b.yaml")[0] == 0
    )
    draft = yaml.safe_load((rig.folder / "a/b.yaml").read_text())
    if name != "forklift":  # Its base and its mast are two robots to init.
        assert {s["topic"] for s in draft["state"]} == {s["topic"] for s in own["state"]}
        assert (draft["command"]["topic"], draft["rate"]) == (own["command"]["topic"], 50)
        assert draft["goal"]["topic"] == own["goal"]["topic"]
    assert tool("replay", "a/b.yaml", bag, "--json")[1]["channels"]


def test_names_from_a_log_stay_text_and_other_names_are_paired(rig, tool):
    odd = ["left/hip: #1", "left/knee'\n"]
    messages = [
        message("/joints", "sensor_msgs/JointState", r[0], name=odd, position=r[1:3])
        for r in record(1)
    ]
    bag = bag_of(rig.folder, messages + [m for m in leg_messages(record(1)) if m[0] == "/commands"])
    tool("init", "leg.xml", "--log", bag, "-o", "new.yaml")
    assert list(yaml.safe_load((rig.folder / "new.yaml").read_text())["aliases"].values()) == odd
    assert tool("replay", "new.yaml", bag, "--json")[1]["channels"]["knee/position"]["has_skill"]


def test_a_spreadsheets_csv_and_a_policy_with_history(rig, tool):
    rows = record(2)
    rows[:, 0] *= 1000
    text = "Run 7\n\n" + as_text(rows).replace(",", ";").replace(".", ",").upper()
    (rig.folder / "run.csv").write_text(text, "utf-8-sig")
    save_network(rig.folder / "policy.onnx", {"obs": 18})
    tool("init", "leg.xml", "--log", "run.csv", "--policy", "policy.onnx", "-o", "new.yaml")
    draft = (rig.folder / "new.yaml").read_text()
    assert "history: 3    # GUESS" in draft
    assert (yaml.safe_load(draft)["rate"], yaml.safe_load(draft)["csv"]["time_unit"]) == (50, "ms")
    channel = tool("replay", "new.yaml", "run.csv", "--json")[1]["channels"]["hip/velocity"]
    assert channel["rms"] < 0.1 * channel["hold_rms"]
