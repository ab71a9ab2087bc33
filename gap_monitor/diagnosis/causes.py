"""The causes that the twin can name: how each is worded, and what to do about it."""

from typing import NamedTuple


class Cause(NamedTuple):
    text: str  # With {where} and {size}.
    remedy: str
    telling: str  # What sets it apart from its rivals.


CAUSES = {
    "payload": Cause(
        "{where} carries {size:+.2g} kg that the model lacks",
        "Look for a load or a tool; declare it as load if it is normal.",
        "accelerating up and down",
    ),
    "joint_friction": Cause(
        "{where} has {size:+.2g} {unit} of friction beyond the model's",
        "Check its bearings, gears and cables.",
        "moving it slowly both ways",
    ),
    "actuator_strength": Cause(
        "{where} has {size:.2f} times the model's strength",
        "Check the motor's temperature, supply and current limit.",
        "moving it fast and under load",
    ),
    "inertia": Cause(
        "{where} has another inertia: {size:.2g} {unit}",
        "Look for an added part, or correct the armature.",
        "accelerating it hard",
    ),
    "drag": Cause(
        "{where} meets {size:+.2g} {unit} of drag",
        "Check the lubricant, what it drags along, and the servo's kd.",
        "moving it at several speeds",
    ),
    "backlash": Cause(
        "{where} has {size:.2g} {unit} of play",
        "Check its gears, belt and fasteners.",
        "reversing its load",
    ),
    "geometry": Cause(
        "A dimension of {where} is {size:.2f} times the model's",
        "Measure the link, or the wheels' radius and spacing.",
        "moving through its whole range",
    ),
    "command_delay": Cause(
        "Commands on {where} take effect after {milli:.0f} ms",
        "Check bus and CPU load, and the stamps of the state.",
        "sudden commands to all joints",
    ),
    "actuator_lag": Cause(
        "{where} lags by {milli:+.0f} ms",
        "Check the driver's filters and the supply.",
        "a sudden command to it alone",
    ),
    "saturation": Cause(
        "{where} is limited to {size:.3g} {unit}",
        "Compare the driver's limit with the model's.",
        "both gentle and hard moves",
    ),
    "surface_friction": Cause(
        "The friction coefficient on {where} is {size:.2f}",
        "Check the ground and the feet.",
        "pushing off hard",
    ),
    "external_force": Cause(
        "Something pushes on {where} with {size:.2g} {unit}",
        "Look for contact, a cable or wind.",
        "turning it to face another way",
    ),
    "sensor_bias": Cause(
        "The sensor of {where} is off by {size:+.2g} {unit}",
        "Calibrate its zero.",
        "moving it to a known stop",
    ),
    "sensor_drift": Cause(
        "The sensor of {where} drifts by {size:+.2g} {unit}",
        "Check its temperature and its coupling.",
        "a few more seconds",
    ),
    "sensor_scale": Cause(
        "The sensor of {where} reads {size:.2f} times the truth",
        "Check units, signs and gear ratios in the driver.",
        "moving through its whole range",
    ),
    "sensor_noise": Cause(
        "The sensor of {where} is {size:.1f} times as noisy as when healthy",
        "Check its cable, shielding and mount.",
        "standing still",
    ),
    "sensor_delay": Cause(
        "The sensor of {where} reports {milli:.0f} ms late",
        "Check its filter, its bus and its stamps.",
        "a sudden command to it alone",
    ),
    "sensor_frame": Cause(
        "The gyro of {where} is turned by {size:.2f} rad",
        "Correct mount in the config, or the driver.",
        "rolling, then pitching",
    ),
    "localization": Cause(
        "The pose of {where} leapt by {size:.2g} {unit}",
        "Check the localization, or watch a smooth odometry frame.",
        "",
    ),
    "joint_order": Cause(
        "{where} follows another joint's command",
        "Compare the driver's joint order with the config's.",
        "moving one joint at a time",
    ),
    "gains": Cause(
        "{where} has {size:.2f} times the model's kp",
        "Compare the deployed gains with training.",
        "moving it fast and under load",
    ),
}
