"""Which of a bag's topics are the robot's state, commands and goal."""

import re
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np

from gap_monitor.config.presets import JOINT_STATE, PRESETS
from gap_monitor.io.logs.bag import as_cdr, channels_of, ros1_store
from gap_monitor.io.logs.storage import open_storage, storage_files
from gap_monitor.io.messages.cdr import BadMessageError, Shape
from gap_monitor.io.messages.definitions import Definitions
from gap_monitor.tools.init.body import Body
from gap_monitor.tools.init.text import Draft, Guess

MESSAGES = 30_000
_COMMAND = re.compile("cmd|command|target|desired|action|setpoint", re.I)
_GOAL = re.compile("goal|waypoint", re.I)
_UNITREE_LEGS = ("fr", "fl", "rr", "rl")


@dataclass
class Topic:
    name: str
    type: str
    times: list[int] = field(default_factory=list)
    texts: dict[str, None] = field(default_factory=dict)  # Joint names, or a String's values.
    length: int = 0  # Of an array.

    @property
    def kind(self) -> str:
        return self.type.rpartition("/")[2]

    @property
    def rate(self) -> float | None:
        """None unless it comes steadily."""
        gaps = np.diff(self.times) / 1e9
        if len(gaps) < 10 or not 0 < np.percentile(gaps, 95) < 2.5 * gaps.mean() < 10 * np.median(
            gaps
        ):
            return None
        return round_rate(1 / gaps.mean())

    def source(self, why: str = "", **more: Any) -> Any:
        short = sum(known.endswith(f"/{self.kind}") for known in PRESETS) == 1
        entry = {"topic": self.name.lstrip("/"), "type": self.kind if short else self.type, **more}
        return Guess(entry, why) if why else entry


def round_rate(rate: float) -> float:
    """To one digit if that is within 6%, as rates are usually set."""
    rough = float(f"{rate:.1g}")
    return rough if abs(rough / rate - 1) < 0.06 else float(f"{rate:.2g}")


def survey_bag(path: Path) -> list[Topic]:
    """The topics that have a preset, from the start of the bag."""
    files = storage_files(path)
    channels = {name: own for name, own in channels_of(files, []).items() if own.type in PRESETS}
    topics = {name: Topic(name, own.type) for name, own in sorted(channels.items())}
    definitions, store = Definitions(), ros1_store(list(channels.values()))
    with open_storage(files[0], []) as (_, read):
        for name, time, raw, _ in islice(read(set(topics)), MESSAGES):
            topic = topics[name]
            topic.times.append(time)
            root = PRESETS[topic.type].names or "data"
            if root in definitions.members(topic.type) and (
                len(topic.times) < 50 or topic.kind == "String"
            ):
                try:
                    shape = Shape(
                        as_cdr(raw, channels[name], store), topic.type, definitions, [root]
                    )
                except BadMessageError:
                    continue
                topic.texts |= {
                    text: None for at, text in shape.texts.items() if at.startswith(root)
                }
                topic.length = shape.lengths.get("data", 0)
    return [topic for topic in topics.values() if topic.times]


def draft_topics(topics: list[Topic], body: Body, draft: Draft) -> float | None:
    """Fill in the topics. Returns the rate at which the robot is controlled, if that shows."""

    def of(*kinds: str, named: re.Pattern[str] | None = None, plain: bool = False) -> list[Topic]:
        found = [topic for kind in kinds for topic in topics if topic.kind == kind]
        found = [
            t for t in found if not (plain and (_COMMAND.search(t.name) or _GOAL.search(t.name)))
        ]
        return [topic for topic in found if not named or named.search(topic.name)]

    arrays = [
        t for t in of("Float64MultiArray", "Float32MultiArray") if t.length == len(body.driven)
    ]
    commands = of(
        "LowCmd", "JointTrajectoryControllerState", "ActuatorMotors", "VehicleRatesSetpoint"
    )
    commands += of("JointState", named=_COMMAND) + sorted(
        arrays, key=lambda t: not _COMMAND.search(t.name)
    )
    twists = of("AckermannDriveStamped", "AckermannDrive") + of(
        "Twist", "TwistStamped", named=_COMMAND
    )
    twists.sort(key=lambda topic: not topic.name.endswith("cmd_vel"))
    states = of("Odometry", "VehicleOdometry")[:1]
    if twists and not (commands and body.driven):
        draft.update(model=None, joints=None, base=None, rotors=None, drive=_drive(twists[0]))
        commands, goals, states = twists, [], states or of("PoseStamped", plain=True)[:1]
    else:
        states = (
            (states or of("PoseStamped", plain=True)[:1]) + of("Imu")[:1] if body.floats else []
        )
        if not body.rotors:
            own = (
                of("LowState")[:1]
                or of("JointState", plain=True)
                or of("JointTrajectoryControllerState")
            )
            states = _with_joints(own, body, draft) + states
        states += of("BatteryState", "BatteryStatus")[:1] * bool(body.rotors)
        goals = of("PoseStamped", "JointState", named=_GOAL) + twists * body.floats + of("LowState")
    draft["state"] = [_state(topic, body, states) for topic in states]
    for name in body.objects:
        poses = of("PoseStamped", named=re.compile(re.escape(name)))
        draft["state"] += [topic.source("by its name", body=name) for topic in poses[:1]]
    if commands:
        draft["command"] = _command(commands, body, "drive" in draft)
    if goals:
        draft["goal"] = goals[0].source("what the controller is asked for")
    draft["modes"] = _modes(of("String", named=re.compile("mode|fsm", re.I)), commands, body)
    rates = [topic.rate for topic in (*commands[:1], *states[:1]) if topic.rate]
    return min(rates) if rates else None


def _drive(command: Topic) -> Draft:
    if "Ackermann" in command.kind:
        return {"type": "ackermann", "wheelbase": Guess(1.0, "m between the axles")}
    why = "or skid_steer, ackermann, tricycle. Add the driver's limits, such as max_speed"
    return {"type": Guess("differential", why)}


def _with_joints(topics: list[Topic], body: Body, draft: Draft) -> list[Topic]:
    """Those that name the model's joints. Where the names differ, they are paired up."""
    if not topics or not topics[0].texts:
        return topics[:1]
    own = []
    said: set[str] = set()
    for topic in topics:
        if topic.texts.keys() & set(body.joints) - said:
            own.append(topic)
            said |= topic.texts.keys()
    if own:
        if absent := [joint for joint in body.joints if joint not in said]:
            body.pose = [
                at for joint, at in zip(body.joints, body.pose, strict=True) if joint in said
            ]
            body.joints = [joint for joint in body.joints if joint in said]
            draft["joints"] = Guess(body.joints, f"the log does not have {', '.join(absent)}")
        return own
    names = list(topics[0].texts)
    alike = {
        j: n for j in body.joints for n in names if j.lower() in n.lower() or n.lower() in j.lower()
    }
    if len(set(alike.values())) < len(body.joints):
        alike = dict(zip(body.joints, names, strict=False))
    draft["aliases"] = Guess(alike, "the log calls the joints otherwise")
    return topics[:1]


def _motors(topic: Topic, body: Body) -> Draft:
    if not PRESETS[topic.type].needs_joints:
        return {}
    legs = [[j for j in body.joints if j.lower().startswith(leg)] for leg in _UNITREE_LEGS]
    order = [joint for leg in legs for joint in leg]
    return {
        "joints": Guess(order if len(order) == len(body.joints) else body.joints, "the SDK's order")
    }


def _state(topic: Topic, body: Body, states: list[Topic]) -> Any:
    more = _motors(topic, body)
    if sum(other.type == JOINT_STATE for other in states) > 1 and topic.texts:
        more["joints"] = [joint for joint in body.joints if joint in topic.texts]
    return topic.source("", **more | ({"rate": topic.rate} if topic.rate else {}))


def _command(commands: list[Topic], body: Body, drives: bool) -> Any:
    topic, others = commands[0], ", ".join(own.name for own in commands[1:4])
    more = _motors(topic, body) | ({"rate": topic.rate} if topic.rate and not drives else {})
    why = [f"or {others}"] * bool(others) + ["in the order of joints"] * bool(topic.length)
    why += ["the driver holds the last one. If it stops the robot, add expires"] * drives
    return topic.source("; ".join(why), **more)


def _modes(announced: list[Topic], commands: list[Topic], body: Body) -> Any:
    if announced and 0 < len(announced[0].texts) <= 10:
        source = {"topic": announced[0].name.lstrip("/")}
        modes = {
            re.sub(r"\W+", "_", text.lower()): source | {"value": text}
            for text in announced[0].texts
        }
        return Guess(modes, "give checks: [] to those in which the robot does not work")
    if commands and commands[0].kind == "LowCmd" and body.joints:
        kp = f"command.{body.joints[0]}/kp"
        modes = {"off": {"when": f"{kp} < 1"}, "standing_up": {"when": f"{kp} > 55"}, "policy": {}}
        return Guess(modes, "Unitree's controller stands up with stiffer gains than its policy has")
    return None
