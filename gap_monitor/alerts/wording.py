"""An alert in an operator's words: a title, a size in its unit, and a duration."""

from gap_monitor.alerts.alert import Alert

#: The causes whose own name would not tell an operator what is meant.
_TITLES = {
    "action_offset": "Offset in the commands",
    "action_scale": "Wrong scale or sign of commands",
    "actuator_lag": "Slow motor",
    "actuator_strength": "Weak motor",
    "agent_speed": "Others move at another speed",
    "clearance": "Others pass too close",
    "giving_way": "Others do not give way",
    "odd_unit": "A peer differs from the rest",
    "time_to_collision": "Others are on a collision course",
    "command_delay": "Late commands",
    "command_jump": "Jump in the commands",
    "control_rate": "Wrong control rate",
    "disk": "Cannot record",
    "external_force": "Push or contact",
    "fall": "The robot has fallen",
    "foreign_baseline": "Another robot's baseline",
    "gains": "Wrong servo gains",
    "geometry": "Wrong dimension",
    "image_shift": "Changed picture",
    "inertia": "Different inertia",
    "joint_order": "Wrong order of joints",
    "observation": "Wrong input to the policy",
    "occlusion": "Blocked sensor",
    "overloaded": "The monitor cannot keep up",
    "payload": "Unexpected load",
    "ray_dropout": "Missing returns",
    "saturation": "Motor at its limit",
    "second_commander": "A second controller",
    "sensor_bias": "Sensor offset",
    "sensor_delay": "Late sensor",
    "sensor_frame": "Sensor in the wrong frame",
    "sensor_frozen": "Frozen sensor",
    "sensor_scale": "Wrong scale or sign of a sensor",
    "sensor_stale": "No usable data",
    "slip": "Slipping grasp",
    "surface_friction": "Different grip on the ground",
    "terrain": "Uneven ground",
    "timestamps": "Bad time stamps",
    "uncommanded": "Motion without a command",
    "unknown": "Change of unknown cause",
    "unresponsive": "No response to commands",
    "worker_down": "The monitor's worker is down",
}
#: The causes whose estimate is the ratio of the real value to the model's.
_RATIOS = frozenset(
    {"action_scale", "actuator_strength", "gains", "geometry", "inertia", "sensor_scale"}
)


def cause_title(cause: str, estimate: float | None = None) -> str:
    """A few words for a cause, as a heading."""
    if cause == "actuator_strength" and (estimate or 0) > 1:
        return "Motor stronger than the model's"
    return _TITLES.get(cause, cause.replace("_", " ").capitalize())


def title(alert: Alert) -> str:
    return cause_title(alert.cause, alert.estimate)


def is_ratio(alert: Alert) -> bool:
    return alert.cause in _RATIOS and not alert.unit


def size_text(alert: Alert, *, with_interval: bool = False) -> str:
    """The estimate with its unit, such as ``42 ms`` or ``0.5 kg``. Empty if there is none."""
    if alert.estimate is None:
        return ""
    factor, unit, meaning = 1.0, f" {alert.unit}".rstrip(), ""
    if is_ratio(alert):
        factor, unit, meaning = 100.0, "%", " of the model's value"
    elif alert.unit == "s" and abs(alert.estimate) < 1:
        factor, unit = 1e3, " ms"
    elif alert.cause == "sensor_noise" and not alert.unit:
        meaning = " times its healthy noise"
    text = f"{_rounded(factor * alert.estimate)}{unit}{meaning}"
    if with_interval and alert.low is not None and alert.high is not None:
        low, high = _rounded(factor * alert.low), _rounded(factor * alert.high)
        text += f" (between {low} and {high}{unit})"
    return text


def duration_text(seconds: float) -> str:
    """A duration in the largest unit of which it has at least two, such as ``90 s`` or ``3 h``."""
    for unit, length in (("days", 86_400), ("h", 3600), ("min", 60)):
        if seconds >= 2 * length:
            return f"{seconds / length:.0f} {unit}"
    return f"{max(seconds, 0):.0f} s"


def _rounded(number: float) -> str:
    return f"{number:.0f}" if 99.5 <= abs(number) < 1e6 else f"{number:.2g}"
