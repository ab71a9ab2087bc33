"""Which of a bag's topics are the robot's state, commands, goal and mode.

The lists of topics here are candidates, best first.
"""

import re
from dataclasses import replace

from gap_monitor.config.presets import JOINT_STATE, PRESETS
from gap_monitor.tools.init.bag_survey import SurveyedTopic
from gap_monitor.tools.init.body import RobotBody
from gap_monitor.tools.init.draft import Draft, Entries, Guess, SourceDraft, alternatives, guess_if

#: A String topic with more distinct values than this is not taken to announce the robot's mode.
MAX_MODES = 10
#: Under Unitree's controller, a kp below this, in N m/rad, means that the motors are off.
UNITREE_OFF_KP = 1
#: Under Unitree's controller, a kp above this, in N m/rad, means that the robot is standing up.
UNITREE_STANDING_KP = 55

_COMMAND_NAME = re.compile("cmd|command|target|desired|action|setpoint", re.IGNORECASE)
_GOAL_NAME = re.compile("goal|waypoint", re.IGNORECASE)
_MODE_NAME = re.compile("mode|fsm", re.IGNORECASE)
#: How the joints' names start, in the order of the motors in Unitree's SDK.
_UNITREE_LEGS = ("fr", "fl", "rr", "rl")

Topics = list[SurveyedTopic]


def draft_topics(topics: Topics, body: RobotBody, draft: Draft) -> float | None:
    """Fill in the draft's topics. Returns the control rate in Hz, if the bag shows it."""
    commands = _actuator_commands(topics, body)
    twists = _velocity_commands(topics)
    is_wheeled = bool(twists) and not (commands and body.driven)
    if is_wheeled:
        _draft_drive(twists[0], draft)
        commands = twists
        states = _base_pose(topics)
    else:
        states = _body_states(topics, body, draft)
        if goals := _goals(topics, twists, body):
            draft.goal = Guess(_source(goals[0]), "what the controller is asked for")

    draft.state = [_state_source(topic, body, states) for topic in states]
    draft.state += _object_sources(topics, body)
    if commands:
        draft.command = _command_source(commands, body, is_wheeled=is_wheeled)
    draft.modes = _announced_modes(topics) or _modes_from_gains(commands, body)
    rates = [topic.rate for topic in (*commands[:1], *states[:1]) if topic.rate]
    return min(rates, default=None)


def _of_type(topics: Topics, *short_types: str) -> Topics:
    """The topics that have one of these message types, in the order of ``short_types``."""
    return [topic for name in short_types for topic in topics if topic.short_type == name]


def _named(topics: Topics, pattern: re.Pattern[str]) -> Topics:
    return [topic for topic in topics if pattern.search(topic.name)]


def _measured(topics: Topics) -> Topics:
    """The topics that are not named like a command or a goal."""
    return [
        topic
        for topic in topics
        if not (_COMMAND_NAME.search(topic.name) or _GOAL_NAME.search(topic.name))
    ]


def _actuator_commands(topics: Topics, body: RobotBody) -> Topics:
    by_type = _of_type(
        topics, "LowCmd", "JointTrajectoryControllerState", "ActuatorMotors", "VehicleRatesSetpoint"
    )
    by_name = _named(_of_type(topics, "JointState"), _COMMAND_NAME)
    arrays = _of_type(topics, "Float64MultiArray", "Float32MultiArray")
    by_length = [topic for topic in arrays if topic.array_length == len(body.driven)]
    by_length.sort(key=lambda topic: not _COMMAND_NAME.search(topic.name))
    return by_type + by_name + by_length


def _velocity_commands(topics: Topics) -> Topics:
    commands = _of_type(topics, "AckermannDriveStamped", "AckermannDrive")
    commands += _named(_of_type(topics, "Twist", "TwistStamped"), _COMMAND_NAME)
    return sorted(commands, key=lambda topic: not topic.name.endswith("cmd_vel"))


def _goals(topics: Topics, twists: Topics, body: RobotBody) -> Topics:
    goals = _named(_of_type(topics, "PoseStamped", "JointState"), _GOAL_NAME)
    if body.is_floating:
        goals += twists
    return goals + _of_type(topics, "LowState")  # LowState carries the gamepad's sticks.


def _base_pose(topics: Topics) -> Topics:
    """The best topic for the base's pose, in a list that is empty if there is none."""
    odometry = _of_type(topics, "Odometry", "VehicleOdometry")
    return (odometry or _measured(_of_type(topics, "PoseStamped")))[:1]


def _draft_drive(command: SurveyedTopic, draft: Draft) -> None:
    """Fill in ``drive``, and drop any model: a wheeled base is monitored without one."""
    draft.model = draft.joints = draft.base = draft.rotors = None
    if "Ackermann" in command.short_type:
        draft.drive = {"type": "ackermann", "wheelbase": Guess(1.0, "m between the axles")}
    else:
        note = "or skid_steer, ackermann, tricycle. Add the driver's limits, such as max_speed"
        draft.drive = {"type": Guess("differential", note)}


def _body_states(topics: Topics, body: RobotBody, draft: Draft) -> Topics:
    """All topics with the state of a robot that has joints or rotors."""
    base = _base_pose(topics) + _of_type(topics, "Imu")[:1] if body.is_floating else []
    if body.rotors:
        return base + _of_type(topics, "BatteryState", "BatteryStatus")[:1]
    candidates = (
        _of_type(topics, "LowState")[:1]
        or _measured(_of_type(topics, "JointState"))
        or _of_type(topics, "JointTrajectoryControllerState")
    )
    return _joint_states(candidates, body, draft) + base


def _joint_states(candidates: Topics, body: RobotBody, draft: Draft) -> Topics:
    """The topics that together report the model's joints.

    Joints that no topic reports are dropped from ``body`` and ``draft``. If no joint's name matches
    at all, ``draft.aliases`` pairs the model's names with the log's.
    """
    if not candidates or not candidates[0].texts:
        return candidates[:1]
    chosen = []
    reported: set[str] = set()
    for topic in candidates:
        if topic.texts.keys() & (set(body.joints) - reported):
            chosen.append(topic)
            reported |= topic.texts.keys()
    if not chosen:
        aliases = _pair_names(body.joints, list(candidates[0].texts))
        draft.aliases = Guess(aliases, "the log calls the joints otherwise")
        return candidates[:1]
    if absent := [joint for joint in body.joints if joint not in reported]:
        body.keep_joints(reported)
        draft.joints = Guess(body.joints, f"the log does not have {', '.join(absent)}")
    return chosen


def _pair_names(joints: list[str], log_names: list[str]) -> dict[str, str]:
    """Map each of the model's joints to a name in the log.

    Two names match if one contains the other. Unless that gives every joint a different name, the
    names are paired in order instead.
    """
    similar = {
        joint: name
        for joint in joints
        for name in log_names
        if joint.lower() in name.lower() or name.lower() in joint.lower()
    }
    if len(set(similar.values())) < len(joints):
        return dict(zip(joints, log_names, strict=False))
    return similar


def _source(topic: SurveyedTopic) -> SourceDraft:
    is_unambiguous = sum(preset.endswith(f"/{topic.short_type}") for preset in PRESETS) == 1
    return SourceDraft(topic.name.lstrip("/"), topic.short_type if is_unambiguous else topic.type)


def _motor_order(topic: SurveyedTopic, body: RobotBody) -> Guess[list[str]] | None:
    """Guess the order of joints in a vendor's message that has no names; None for other types."""
    if not PRESETS[topic.type].needs_joints:
        return None
    by_leg = [
        joint for leg in _UNITREE_LEGS for joint in body.joints if joint.lower().startswith(leg)
    ]
    return Guess(by_leg if len(by_leg) == len(body.joints) else body.joints, "the SDK's order")


def _state_source(topic: SurveyedTopic, body: RobotBody, states: Topics) -> SourceDraft:
    source = replace(_source(topic), joints=_motor_order(topic, body), rate=topic.rate)
    shares_joints = sum(state.type == JOINT_STATE for state in states) > 1
    if shares_joints and topic.texts:
        return replace(source, joints=[joint for joint in body.joints if joint in topic.texts])
    return source


def _object_sources(topics: Topics, body: RobotBody) -> list[Guess[SourceDraft]]:
    sources = []
    for name in body.objects:
        poses = [topic for topic in _of_type(topics, "PoseStamped") if name in topic.name]
        if poses:
            sources.append(Guess(replace(_source(poses[0]), body=name), "by its name"))
    return sources


def _command_source(
    commands: Topics, body: RobotBody, *, is_wheeled: bool
) -> SourceDraft | Guess[SourceDraft]:
    topic = commands[0]
    notes = alternatives([command.name for command in commands])
    if topic.array_length:
        notes.append("in the order of joints")
    if is_wheeled:
        notes.append("the driver holds the last one. If it stops the robot, add expires")
    rate = None if is_wheeled else topic.rate
    return guess_if(replace(_source(topic), joints=_motor_order(topic, body), rate=rate), notes)


def _announced_modes(topics: Topics) -> Guess[Entries] | None:
    announcers = _named(_of_type(topics, "String"), _MODE_NAME)
    if not announcers or not 0 < len(announcers[0].texts) <= MAX_MODES:
        return None
    topic = announcers[0]
    modes = {
        re.sub(r"\W+", "_", text.lower()): {"topic": topic.name.lstrip("/"), "value": text}
        for text in topic.texts
    }
    return Guess(modes, "give checks: [] to those in which the robot does not work")


def _modes_from_gains(commands: Topics, body: RobotBody) -> Guess[Entries] | None:
    if not (commands and commands[0].short_type == "LowCmd" and body.joints):
        return None
    kp = f"command.{body.joints[0]}/kp"
    modes = {
        "off": {"when": f"{kp} < {UNITREE_OFF_KP}"},
        "standing_up": {"when": f"{kp} > {UNITREE_STANDING_KP}"},
        "policy": {},
    }
    return Guess(modes, "Unitree's controller stands up with stiffer gains than its policy has")
