"""Drafts of whole configs, through the ``init`` command."""

import re

import pytest
import yaml

from gap_monitor.demo.robots import robot_named, simulate
from rigs.bags import leg_messages
from rigs.deployed import save_network
from rigs.leg import as_text, record
from rigs.messages import bag_of, message
from rigs.preflight import problems

pytestmark = pytest.mark.usefixtures("undiagnosed")

#: In the public data: a model, a log, a policy, and a channel that the config must then give.
REAL_ROBOTS = {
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


@pytest.mark.parametrize("name", REAL_ROBOTS)
def test_from_nothing_to_a_checked_config_with_no_edit(data, rig, tool, name):
    model, log, policy, channel = REAL_ROBOTS[name]
    if name == "go1":
        lines = (data / log).read_text().splitlines()
        log = rig.folder / "walk.csv"
        log.write_text("\n".join(lines[:600]))
    arguments = [data / model] if model else []
    arguments += ["--log", data / log]
    if policy:
        arguments += ["--policy", data / policy]
    assert "does not load" not in tool("init", *arguments, "-o", "robot.yaml")[1]
    code, result = tool("check", "robot.yaml", data / log, "--json")
    assert (code, problems(result)) == (0, {})
    assert channel in result["channels"]
    assert ("contract" in problems(result, "ok")) == bool(policy)


@pytest.mark.parametrize("name", ["arm", "quadruped", "drone", "forklift"])
def test_a_bag_of_each_demo_robot_gives_its_topics(rig, tool, name):
    plant_type, config = robot_named(name)
    messages = [
        (f"/{topic}", plant_type.TOPICS[topic], time, raw)
        for topic, time, raw in simulate(plant_type(), 3)
    ]
    bag = bag_of(rig.folder, messages)
    shipped = yaml.safe_load(config.read_text())
    model = config.parent / shipped["model"]["path"]
    assert tool("init", model, "--log", bag, "-o", "a/b.yaml")[0] == 0
    draft = yaml.safe_load((rig.folder / "a/b.yaml").read_text())
    if name != "forklift":  # Its base and its mast are two robots to init.
        assert {s["topic"] for s in draft["state"]} == {s["topic"] for s in shipped["state"]}
        assert (draft["command"]["topic"], draft["rate"]) == (shipped["command"]["topic"], 50)
        assert draft["goal"]["topic"] == shipped["goal"]["topic"]
    assert tool("replay", "a/b.yaml", bag, "--json")[1]["channels"]


def test_names_from_a_log_stay_text_and_other_names_are_paired(rig, tool):
    odd_names = ["left/hip: #1", "left/knee'\n"]
    messages = [
        message("/joints", "sensor_msgs/JointState", row[0], name=odd_names, position=row[1:3])
        for row in record(1)
    ]
    bag = bag_of(rig.folder, messages + [m for m in leg_messages(record(1)) if m[0] == "/commands"])
    tool("init", "leg.xml", "--log", bag, "-o", "new.yaml")
    aliases = yaml.safe_load((rig.folder / "new.yaml").read_text())["aliases"]
    assert list(aliases.values()) == odd_names
    assert tool("replay", "new.yaml", bag, "--json")[1]["channels"]["knee/position"]["has_skill"]


def test_a_spreadsheets_csv_and_a_policy_with_history(rig, tool):
    rows = record(2)
    rows[:, 0] *= 1000
    text = "Run 7\n\n" + as_text(rows).replace(",", ";").replace(".", ",").upper()
    (rig.folder / "run.csv").write_text(text, "utf-8-sig")
    save_network(rig.folder / "policy.onnx", {"obs": 18})
    tool("init", "leg.xml", "--log", "run.csv", "--policy", "policy.onnx", "-o", "new.yaml")
    draft = (rig.folder / "new.yaml").read_text()
    assert re.search(r"history: 3 +# GUESS", draft)
    assert (yaml.safe_load(draft)["rate"], yaml.safe_load(draft)["csv"]["time_unit"]) == (50, "ms")
    channel = tool("replay", "new.yaml", "run.csv", "--json")[1]["channels"]["hip/velocity"]
    assert channel["rms"] < 0.1 * channel["hold_rms"]
