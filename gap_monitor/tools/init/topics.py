"""Which of a bag's topics are the robot's state, commands, goal and mode.

The lists of topics here are candidates, best first.
"""

import re
from dataclasses import dataclass, replace

import numpy as np

from gap_monitor.config.presets import JOINT_STATE, PRESETS
from gap_monitor.tools.init.bag_survey import SurveyedTopic
from gap_monitor.tools.init.body import RobotBody
from gap_monitor.tools.init.draft import (
    Draft,
    Entries,
    Guess,
    SourceDraft,
    alternatives,
    guess_if,
    unwrap,
)
from gap_monitor.tools.init.drive import (
    draft_drive,
    draft_tilt,
    has_real_tilt,
    watch_only_the_drive,
)
from gap_monitor.tools.init.unitree import modes_from_gains, motor_order
from gap_monitor.utils.jit import Floats

#: A String topic with more distinct values than this is not taken to announce the robot's mode.
MAX_MODES = 10
#: A topic with this share of the messages of the fastest of its type is as fast as that.
AS_FAST = 0.8
#: An IMU and odometry have the same heading if they differ by less than this, in rad.
SAME_HEADING = 0.05

_COMMAND_NAME = re.compile("cmd|command|target|desired|action|setpoint", re.IGNORECASE)
_GOAL_NAME = re.compile("goal|waypoint", re.IGNORECASE)
_MODE_NAME = re.compile("mode|fsm", re.IGNORECASE)
_PX4_INPUT = re.compile("(^|/)fmu/in/")

Topics = list[SurveyedTopic]


@dataclass(frozen=True)
class _TrimmedSource(SourceDraft):
    fields: dict[str, None] | None = None  # The signals of its preset that are not read.


def draft_topics(topics: Topics, body: RobotBody, draft: Draft) -> float | None:
    """Fill in the draft's topics. Returns the control rate in Hz, if the bag shows it."""
    topics = _best_first(topics)
    commands = _actuator_commands(topics, body) if body.driven else []
    twists = _velocity_commands(topics)
    states = []
    if commands or not (twists or (body.chassis and not body.joints)):
        states = _body_states(topics, body, draft)
        draft.state = [_state_source(topic, body, states, topics) for topic in states]
        if goals := _goals(topics, twists, body):
            draft.goal = Guess(_source(goals[0]), "what the controller is asked for")
        if commands:
            draft.command = _command_source(commands, body)
    # The model of a mobile manipulator may have only the arm or the mast.
    has_wheels = body.chassis or (not body.is_floating and _of_type(topics, "Odometry"))
    if twists and (has_wheels or not commands):
        draft_drive(body.chassis, draft, takes_angle="Ackermann" in twists[0].short_type)
        if not commands:
            watch_only_the_drive(body, draft)
        add_command(draft, _drive_command_source(twists))
        states += _base_pose(topics)
        draft.state += _drive_sources(topics, body, draft)

    draft.state += _object_sources(topics, body)
    draft.modes = _announced_modes(topics) or _modes_from_gains(commands, body)
    rates = [topic.rate for topic in (*(commands or twists)[:1], *states[:1]) if topic.rate]
    return min(rates, default=None)


def add_command(draft: Draft, source: SourceDraft | Guess[SourceDraft]) -> None:
    """Give the draft a command topic, beside the one that it may have."""
    first = draft.command
    draft.command = [*(first if isinstance(first, list) else [first]), source] if first else source


def _best_first(topics: Topics) -> Topics:
    """Sort what PX4 is sent after what it reports, and a slow copy after the topic itself."""
    most: dict[str, int] = {}
    for topic in topics:
        if not _PX4_INPUT.search(topic.name):
            most[topic.type] = max(most.get(topic.type, 0), len(topic.times))

    def rank(topic: SurveyedTopic) -> tuple[bool, float, int]:
        share = len(topic.times) / most.get(topic.type, len(topic.times))
        return bool(_PX4_INPUT.search(topic.name)), -min(share, AS_FAST), topic.name.count("/")

    return sorted(topics, key=rank)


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


def _drive_sources(
    topics: Topics, body: RobotBody, draft: Draft
) -> list[SourceDraft | Guess[SourceDraft]]:
    """A wheeled base's pose, and before it an IMU if only that measures roll and pitch."""
    poses = _base_pose(topics)
    sources = [_state_source(topic, body, poses, topics) for topic in poses]
    tilted = [t for t in poses + _of_type(topics, "Imu") if has_real_tilt(_angles(t)[:, :2])]
    if not poses and (imus := _of_type(topics, "Imu")):
        note = "the bag has no odometry, so only the turns are judged, and not the speed"
        return [Guess(replace(_source(imus[0]), rate=imus[0].rate), note)]
    if not (poses and tilted):
        return sources
    draft_tilt(draft, tilted[0].name)
    if tilted[0] is poses[0]:
        return sources
    imu = replace(_source(tilted[0]), rate=tilted[0].rate)
    if not _agree_on_heading(tilted[0], poses[0]):
        pose = _TrimmedSource(**vars(unwrap(sources[0])), fields={"base/position": None})
        sources = [Guess(pose, "its position does not go with the IMU's heading")]
    return [Guess(imu, "the orientation and the gyro. Give a mount if it is turned"), *sources]


def _angles(topic: SurveyedTopic) -> Floats:
    """(samples, 3) roll, pitch and yaw in rad, of a topic whose samples are quaternions."""
    w, x, y, z = np.array(topic.samples, float).reshape(-1, 4).T
    roll = np.arctan2(2 * (w * x + y * z), 1 - 2 * (x * x + y * y))
    yaw = np.arctan2(2 * (w * z + x * y), 1 - 2 * (y * y + z * z))
    return np.column_stack([roll, np.arcsin(np.clip(2 * (w * y - x * z), -1, 1)), yaw])


def _agree_on_heading(imu: SurveyedTopic, pose: SurveyedTopic) -> bool:
    if not pose.samples:
        return False
    differences = _angles(imu)[[0, -1], 2] - _angles(pose)[[0, -1], 2]
    return bool((np.cos(differences) > np.cos(SAME_HEADING)).all())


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
    if candidates and (order := _motor_order(candidates[0], body)):
        _keep_reported(set(order.value), body, draft)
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
    _keep_reported(reported, body, draft)
    return chosen


def _keep_reported(reported: set[str], body: RobotBody, draft: Draft) -> None:
    if absent := [joint for joint in body.joints if joint not in reported]:
        body.keep_joints(reported)
        draft.joints = Guess(body.joints, f"the log does not have {', '.join(absent)}")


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
    return motor_order(body.joints) if PRESETS[topic.type].needs_joints else None


def _state_source(
    topic: SurveyedTopic, body: RobotBody, states: Topics, topics: Topics
) -> SourceDraft | Guess[SourceDraft]:
    """The source for one of the chosen ``states``. It is a guess if other topics could serve."""
    source = replace(_source(topic), joints=_motor_order(topic, body), rate=topic.rate)
    shares_joints = sum(state.type == JOINT_STATE for state in states) > 1
    if shares_joints and topic.texts:
        source = replace(source, joints=[joint for joint in body.joints if joint in topic.texts])
    rivals = [t for t in _measured(_of_type(topics, topic.short_type)) if t not in states]
    return guess_if(source, alternatives([each.name for each in (topic, *rivals)]))


def _object_sources(topics: Topics, body: RobotBody) -> list[Guess[SourceDraft]]:
    sources = []
    for name in body.objects:
        poses = [topic for topic in _of_type(topics, "PoseStamped") if name in topic.name]
        if poses:
            sources.append(Guess(replace(_source(poses[0]), body=name), "by its name"))
    return sources


def _command_source(commands: Topics, body: RobotBody) -> SourceDraft | Guess[SourceDraft]:
    topic = commands[0]
    notes = alternatives([command.name for command in commands])
    if topic.array_length:
        notes.append("in the order of joints")
    source = replace(_source(topic), joints=_motor_order(topic, body), rate=topic.rate)
    return guess_if(source, notes)


def _drive_command_source(twists: Topics) -> SourceDraft | Guess[SourceDraft]:
    notes = alternatives([twist.name for twist in twists])
    notes.append("the driver holds the last one. If it stops the robot, add expires")
    return guess_if(_source(twists[0]), notes)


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
    first = motor_order(body.joints).value[0]
    samples = np.array(commands[0].samples, float).reshape(-1, 2)
    return modes_from_gains(first, samples) if first in body.joints else None
