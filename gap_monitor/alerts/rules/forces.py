"""The rules for the sensors of force, in ``checks.forces``."""

from functools import partial

from gap_monitor.alerts.alert import Kind, Level
from gap_monitor.alerts.causes import Label
from gap_monitor.alerts.rules.rule import RELEASE_SITUATIONAL, RELEASE_WINDOWED, Rule
from gap_monitor.alerts.scope import Scope

_fault = partial(
    Rule, kind=Kind.CHANGE, level=Level.WARN, release=RELEASE_WINDOWED, pauses_learning=True
)
_sensor = partial(_fault, label=Label.SENSING)
#: While the robot departs from its twin, what the twin expects of a sensor is wrong too.
_REAL_FORCES = ("fall", "change", "foot_load", "foot_slip")
_accelerometer = partial(_sensor, scope=Scope.ACCELEROMETER, onset=1.0, explained_by=_REAL_FORCES)
_contact = partial(_sensor, scope=Scope.CONTACTS, explained_by=_REAL_FORCES)

RULES = {
    "accelerometer_frozen": _accelerometer(
        kind=Kind.DATA,
        cause="sensor_frozen",
        pauses_learning=False,
        meaning="The accelerometer's reading stays the same to the bit while the base moves.",
        remedy="Check its driver, or take the placeholder out of the config.",
    ),
    "accelerometer_bias": _accelerometer(
        cause="sensor_bias",
        meaning="The accelerometer differs by a constant from what the base's motion implies.",
        remedy="Calibrate it, and check that its driver leaves gravity in.",
    ),
    "accelerometer_scale": _accelerometer(
        cause="sensor_scale",
        meaning="The accelerometer reads a multiple of what the base's motion implies.",
        remedy="Check its unit, its sign and its range.",
    ),
    "accelerometer_frame": _accelerometer(
        cause="sensor_frame",
        meaning="The accelerometer's axes are turned from the base's.",
        remedy="Check its fasteners, and its mount in the config.",
    ),
    "accelerometer_vibration": _accelerometer(
        cause="sensor_noise",
        meaning="The accelerometer shakes far more than it did in the baseline.",
        remedy="Look for a loose mount, a worn damper or an unbalanced rotor.",
    ),
    "wrench_bias": _sensor(
        scope=Scope.WRENCH,
        cause="sensor_bias",
        meaning="A force-torque sensor has a steady offset while its tool is free.",
        remedy="Tare the sensor, and check that no cable pulls on the tool.",
    ),
    "wrench_payload": _fault(
        scope=Scope.WRENCH,
        cause="payload",
        label=Label.DYNAMICS,
        onset=0.2,
        explains_change=True,
        meaning="A force-torque sensor bears a heavier object, or another tool, than it did.",
        remedy="Check the object and the tool, or learn a baseline with them.",
    ),
    "wrench_touch": _fault(
        scope=Scope.WRENCH,
        cause="external_force",
        label=Label.CONTACT,
        explains_change=True,
        meaning="A force-torque sensor feels a contact while its tool should be free.",
        remedy="Look for something in the way of the tool.",
    ),
    "contact_dead": _contact(
        cause="sensor_frozen",
        meaning="A pad or a foot's sensor feels nothing where the twin or its partner has contact.",
        remedy="Check the sensor and its cable.",
    ),
    "contact_stuck": _contact(
        cause="sensor_bias",
        meaning="A pad or a foot's sensor goes on feeling a contact that nothing else has.",
        remedy="Clean the sensor, and set its zero.",
    ),
    "contact_scale": _contact(
        cause="sensor_scale",
        release=RELEASE_SITUATIONAL,
        meaning="A pad or a foot's sensor feels another share of the twin's force than it did.",
        remedy="Calibrate the sensor, and check the motor that presses on it.",
    ),
    "contact_delay": _contact(
        cause="sensor_delay",
        release=RELEASE_SITUATIONAL,
        meaning="A pad or a foot's sensor feels its contacts later or earlier than it did.",
        remedy="Check its filter, its driver and its stamps.",
    ),
    "grasp_slip": _fault(
        scope=Scope.GRASP,
        cause="slip",
        label=Label.CONTACT,
        explains_change=True,
        meaning="An object moves in the grasp, or is lost with no command to open.",
        remedy="Clean the pads, or grip harder.",
    ),
    "foot_slip": _fault(
        scope=Scope.CONTACTS,
        cause="surface_friction",
        label=Label.CONTACT,
        release=RELEASE_SITUATIONAL,
        explains_change=True,
        meaning="Feet that bear weight slide faster than they did.",
        remedy="Check the ground and the feet.",
    ),
    "foot_load": _fault(
        scope=Scope.CONTACTS,
        cause="payload",
        label=Label.DYNAMICS,
        release=RELEASE_SITUATIONAL,
        explains_change=True,
        meaning="The feet together bear more weight than they did.",
        remedy="Take the load off, or learn a baseline with it.",
    ),
}
