"""``init`` and ``check``, from the command line."""

import pytest
import yaml

from bags import leg_messages
from deployed import save_network
from gap_monitor.demo.robots import robot_named, simulate
from messages import bag_of, message
from rig import MODEL, POLICY, ROOT, as_text, column, record

pytestmark = pytest.mark.usefixtures("undiagnosed")


def problems(result, level="problem"):
    return {item["check"]: item for item in result["checks"] if item["level"] == level}


def test_a_config_that_fits_passes(rig, tool):
    rig.configure(policy=POLICY)
    code, result = tool("check", rig.config, rig.log(record(3)), "--allow-code", "--json")
    assert (code, result["ok"], problems(result, "warning")) == (0, True, {})
    assert set(problems(result, "ok")) == {
        "rates",
        "names",
        "units",
        "contract",
        "skill",
        "rollout",
    }
    assert tool("check", rig.config, "log.csv", "--allow-code")[1].endswith("No problems.\n")


def in_degrees(rig):
    (rig.folder / "leg.xml").write_text(MODEL.replace('name="knee"', 'name="knee" range="-90 90"'))
    rows = record(3)
    rows[:, [column("q_knee"), column("v_knee")]] *= 57.3
    return rig.log(rows)


LOGS = {
    "units": in_degrees,
    "contract": lambda rig: rig.log(record(3, garble=lambda action: action * 0.7)),
    "names": lambda rig: bag_of(
        rig.folder, [m for m in leg_messages(record(1)) if m[0] != "/commands"]
    ),
    "rates": lambda rig: rig.configure(rate=200).log(record(3)),
}


@pytest.mark.parametrize("check", LOGS)
def test_a_problem_has_its_remedy_and_status_1(rig, tool, check):
    log = LOGS[check](rig.configure(policy=POLICY))
    code, result = tool("check", rig.config, log, "--allow-code", "--json")
    assert (code, result["ok"]) == (1, False)
    assert problems(result)[check]["remedy"]


def test_a_policy_that_fails_in_the_twin_too(rig, tool):
    (rig.folder / "policy.py").write_text("def act(observation):\n    return -observation[2:4] / 9")
    code, result = tool(
        "check", rig.configure(policy=POLICY).config, rig.log(record(1)), "--allow-code", "--json"
    )
    assert code == 1
    assert "normalization" in problems(result)["rollout"]["remedy"]
    assert result["rollout"]["failure"] == "it does not follow its goal"


def test_a_go1_whose_export_lost_its_scale_falls_in_the_twin(data, rig, tool):
    lines = (data / "policy_go1/walk_simulated.csv").read_text().splitlines()[:50]
    (log := rig.folder / "short.csv").write_text("\n".join(lines))
    terms = "--set=policy.observation.3={term: joint_position, scale: 10}"
    code, result = tool("check", ROOT / "test/field/policy_go1.yaml", log, terms, "--json")
    assert code == 1
    assert result["rollout"]["failure"]


def test_the_gap_to_the_training_simulator_is_not_blamed_on_the_robot(rig, tool):
    robot = rig.log(record(3, mass=2.0))
    same, other = (
        rig.log(record(3, noise=0), "same.csv"),
        rig.log(record(3, noise=0, mass=1.8), "other.csv"),
    )
    assert "sim_to_sim" in problems(
        tool("check", rig.config, robot, "--rollout", same, "--json")[1], "ok"
    )
    code, result = tool("check", rig.config, robot, "--rollout", other, "--json")
    assert (code, "sim_to_sim" in problems(result, "warning")) == (0, True)
    assert result["sim_to_sim"]["knee/velocity"]["share_of_robot_gap"] == pytest.approx(
        0.85, abs=0.1
    )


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


@pytest.mark.parametrize(
    ("words", "answer"),
    [
        ("init leg.xml -o leg.yaml", "exists; choose another name"),
        ("init lag.xml -o a.yaml", "lag.xml does not exist"),
        ("init --log log.csv -o a.yaml", "only a wheeled base can do without a model"),
        ("init leg.xml --log policy.py -o a.yaml", "looks like a time"),
        ("init leg.xml --policy leg.xml -o a.yaml", "no usable ONNX file"),
        ("check leg.yaml lug.csv", "lug.csv does not exist"),
        ("check leg.yaml log.csv --goal fast", "expected SIGNAL=NUMBER"),
    ],
)
def test_bad_input_is_status_2(rig, tool, words, answer):
    rig.log(record(1))
    code, said = tool(*words.split())
    assert code == 2
    assert answer in said
    assert not (rig.folder / "a.yaml").exists()
