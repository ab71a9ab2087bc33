"""The rules for the checks that need no baseline, in ``checks.vitals``."""

from functools import partial

from gap_monitor.alerts.alert import Kind, Level
from gap_monitor.alerts.causes import CAUSES, Label
from gap_monitor.alerts.rules.rule import RELEASE_INTERMITTENT, RELEASE_WINDOWED, Rule
from gap_monitor.alerts.scope import Scope

#: With these, the readings or the commands say nothing about the robot's response.
_DEAD_READINGS = ("frozen", "unchanging", "white_noise", "glitch", "interleaved")

_vital = partial(
    Rule, level=Level.ERROR, release=RELEASE_WINDOWED, explains_change=True, rules_out_health=True
)

RULES = {
    "fall": _vital(
        scope=Scope.FALL,
        kind=Kind.CHANGE,
        cause="fall",
        label=Label.CONTACT,
        meaning="The base tilts by over 1 rad, the legs have given way, or `episodes.fall` holds.",
        remedy="Stop the robot with its own stop button; the monitor cannot.",
        explained_by=("white_noise",),
    ),
    "unchanging": _vital(
        scope=Scope.READINGS,
        kind=Kind.DATA,
        cause="sensor_frozen",
        label=Label.SENSING,
        meaning="Readings stay the same to the bit while the commands should move the robot.",
        remedy="Check the sensor, its bus and its driver, and that the motors are on.",
        explained_by=("frozen",),
    ),
    "white_noise": _vital(
        scope=Scope.READINGS,
        kind=Kind.DATA,
        cause="sensor_noise",
        label=Label.SENSING,
        meaning="A position or orientation is only noise: no reading follows from the last.",
        remedy="Check the sensor's wiring, and the topic's fields in the config.",
    ),
    "glitch": _vital(
        scope=Scope.READINGS,
        kind=Kind.DATA,
        cause="sensor_glitch",
        label=Label.SENSING,
        release=RELEASE_INTERMITTENT,
        meaning="A joint's position is far outside its range, or a reading leaps as no mass can.",
        remedy="Check the encoder's bus, and the joint's unit and range.",
        explained_by=("white_noise",),
    ),
    "wrong_axes": _vital(
        scope=Scope.STREAM,
        kind=Kind.STANDING,
        cause="sensor_frame",
        label=Label.SENSING,
        meaning="The orientation turns about other axes than the gyro.",
        remedy="Correct order, frame or mount in the config, or the driver.",
        explained_by=_DEAD_READINGS,
    ),
    "unresponsive": _vital(
        scope=Scope.RESPONSE,
        kind=Kind.CHANGE,
        cause="unresponsive",
        label=Label.DYNAMICS,
        onset=0.3,  # So that legs which give way are reported as a fall.
        meaning="A joint or a wheeled base does not follow its commands at all.",
        remedy="Stop the robot, and look for a motor that is off or something in the way.",
        explained_by=(*_DEAD_READINGS, "fall", "change"),
    ),
    "late_following": _vital(
        scope=Scope.RESPONSE,
        kind=Kind.STANDING,
        cause="command_delay",
        label=CAUSES["command_delay"].label,
        meaning="The joints follow their commands, but over 0.8 s late.",
        remedy="Look for a queue, or for commands and readings that are timed by two clocks.",
    ),
    "gripper_off": Rule(
        scope=Scope.GRIPPERS,
        kind=Kind.CHANGE,
        level=Level.WARN,
        cause="actuator_strength",
        label=Label.DYNAMICS,
        release=RELEASE_WINDOWED,
        meaning="A gripper moves neither way, or its effort is gone while it holds something.",
        remedy="Check its servo's overload protection, and limit the grasp's torque.",
        explained_by=(*_DEAD_READINGS, "unresponsive"),
    ),
    "uncommanded": _vital(
        scope=Scope.RESPONSE,
        kind=Kind.STANDING,
        cause="uncommanded",
        label=Label.CONTRACT,
        meaning="The robot moves or flies although its commands ask for nothing.",
        remedy="Check the command's topic, field and scale, and for another controller.",
        explained_by=(*_DEAD_READINGS, "fall"),
    ),
    "reversed": _vital(
        scope=Scope.RESPONSE,
        kind=Kind.STANDING,
        cause="action_scale",
        label=Label.CONTRACT,
        meaning="A wheeled base, or a joint in velocity mode, moves against its commands.",
        remedy="Check the signs of motors and encoders, and for swapped left and right.",
        explained_by=(*_DEAD_READINGS, "fall"),
    ),
    "wrong_order": _vital(
        scope=Scope.RESPONSE,
        kind=Kind.STANDING,
        cause="joint_order",
        label=Label.CONTRACT,
        meaning="A joint follows the commands that are meant for another.",
        remedy="Check the order of the joints in the driver and the config.",
        explained_by=(*_DEAD_READINGS, "fall"),
    ),
    "wrong_scale": _vital(
        scope=Scope.RESPONSE,
        kind=Kind.STANDING,
        cause="sensor_scale",
        label=Label.SENSING,
        meaning="A joint moves against its commands, or several times as far.",
        remedy="Check the joint's sign and unit in the driver, the config and the model.",
        explained_by=(*_DEAD_READINGS, "fall"),
    ),
    "wrong_zero": _vital(
        scope=Scope.RESPONSE,
        kind=Kind.STANDING,
        cause="sensor_bias",
        label=Label.SENSING,
        meaning="A joint follows its commands at a distance that no load explains.",
        remedy="Check the joint's zero in the driver, the config and the model.",
        explained_by=(*_DEAD_READINGS, "fall"),
    ),
}
