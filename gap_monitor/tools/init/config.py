"""Putting a draft together."""

from pathlib import Path

from gap_monitor.io.logs.bag import description_in
from gap_monitor.io.logs.lerobot import bare_name, dataset_root, read_info
from gap_monitor.io.logs.storage import storage_files
from gap_monitor.tools.init.body import Body, describe_body
from gap_monitor.tools.init.columns import draft_columns
from gap_monitor.tools.init.network import draft_policy
from gap_monitor.tools.init.sensors import draft_sensors
from gap_monitor.tools.init.text import Draft, Guess, plain
from gap_monitor.tools.init.topics import draft_topics, survey_bag
from gap_monitor.utils.errors import InputError
from gap_monitor.utils.files import missing

#: Hz. Ticks faster than this cost much and show little more.
FASTEST = 100.0
_LIVE = "only needed live: the topic with "


def draft_config(model: Path | None, log: Path | None, policy: Path | None) -> Draft:
    draft: Draft = {}
    if model and not model.is_file():
        raise missing("model", model)
    is_bag = bool(log and storage_files(log))
    description = description_in(log, "robot_description") if log and is_bag and not model else None
    body = describe_body(model, description or "", draft) if model or description else Body()
    rate = None
    if log and is_bag:
        rate = draft_topics(survey_bag(log), body, draft)
        draft_sensors(log, draft)
    elif log and (root := dataset_root(log)):
        rate = _draft_dataset(root, body, draft)
    elif log:
        rate = draft_columns(log, body, draft)
    if not body.driven and not draft.get("drive"):
        if policy or draft.get("lerobot") or (log and not draft.get("csv", {}).get("command")):
            raise InputError(
                "only a wheeled base can do without a model. Give an MJCF or URDF file"
            )
        draft["drive"] = {"type": Guess("differential", "or skid_steer, ackermann, tricycle")}
    contract = draft_policy(policy, body, draft) if policy else {}
    _complete_topics(draft, body, contract)
    if "rate" not in contract:
        why = "Hz: the controller's rate" + ", as far as the log shows" * bool(rate)
        draft["rate"] = Guess(min(rate or 50.0, 2000.0 if policy else FASTEST), why)
    sends_gains = "LowCmd" in str(plain(draft["command"])["type"])
    if draft.get("joints") and not (body.mode or contract or sends_gains or draft.get("actuators")):
        draft["actuators"] = {
            "mode": Guess("position", "or velocity, torque or pd: the model has no actuators"),
            "kp": Guess(50.0, "N m/rad"),
            "kd": Guess(2.0, "N m s/rad"),
        }
    horizon = 0.2 if draft.get("drive") else 0.02 if body.floats and body.joints else 0.05
    draft["twin"] = {"horizon": horizon, "command_delay": Guess(0.0, "s, as in training")}
    return draft


def _draft_dataset(root: Path, body: Body, draft: Draft) -> float:
    rate, features = read_info(root)
    names = features.get("observation.state", [])
    draft["lerobot"] = {"unit": Guess("deg", "or rad; or give scale for shares of the travel")}
    if not set(map(bare_name, body.joints)) <= set(map(bare_name, names)):
        draft["lerobot"]["joints"] = Guess(body.joints, f"in the order of {', '.join(names)}")
    draft["policy"] = Guess({"external": True}, "the twin cannot feed a camera policy")
    return rate


def _complete_topics(draft: Draft, body: Body, contract: Draft) -> None:
    """Topics that no bag has shown get the usual names."""

    def usual(topic: str, kind: str, what: str) -> Guess:
        return Guess({"topic": topic, "type": kind}, _LIVE + what)

    drives, columns = bool(draft.get("drive")), draft.get("csv", {}).get("state", {})
    if not draft.get("state"):
        draft["state"] = [usual("joint_states", "JointState", "the joints")] * bool(
            body.joints and not drives
        )
        if drives or body.rotors or "base/position" in columns:
            draft["state"].append(usual("odom", "Odometry", "the pose and velocity"))
        elif body.floats:
            draft["state"].append(usual("imu", "Imu", "the orientation and the gyro"))
            if "base/linear_velocity" in columns:
                draft["state"].append(usual("velocity", "TwistStamped", "the estimated velocity"))
    if not draft.get("command"):
        topic, kind = ("cmd_vel", "Twist") if drives else ("commands", "Float64MultiArray")
        draft["command"] = usual(topic, kind, "the commands")
    terms = contract.get("policy", plain(draft.get("policy")) or {}).get("observation", ())
    aims = any(
        str(t["term"] if isinstance(t, dict) else t).startswith("goal") for t in plain(terms)
    )
    if not draft.get("goal") and (aims or draft.get("csv", {}).get("goal")):
        topic, kind = ("cmd_vel", "Twist") if body.floats else ("goal", "JointState")
        if body.rotors and not draft.get("csv", {}).get("goal"):
            topic, kind = "goal", "PoseStamped"
        draft["goal"] = usual(topic, kind, "what the controller is asked for")
