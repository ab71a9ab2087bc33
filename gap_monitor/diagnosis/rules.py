"""The one table of alerts. ``docs/alerts.md`` is generated from it."""

from dataclasses import dataclass

from gap_monitor.diagnosis.causes import CAUSES

LABELS = {
    "dynamics": (
        "payload", "joint_friction", "actuator_strength", "inertia", "drag", "backlash", "geometry",
    ),
    "actuation_delay": ("command_delay", "actuator_lag"),
    "controller_limits": ("saturation", "control_rate", "command_jump"),
    "contact": ("surface_friction", "external_force"),
    "sensing": (
        "sensor_bias", "sensor_drift", "sensor_scale", "sensor_noise", "sensor_frozen",
        "sensor_delay", "sensor_frame", "sensor_stale", "localization",
    ),
    "contract": (
        "joint_order", "action_scale", "action_offset", "observation", "gains", "second_commander",
    ),
    "perception": ("ray_dropout", "range_bias", "occlusion", "unexpected_object", "image_shift"),
    "monitor": ("overloaded", "twin_diverged", "policy_error", "disk"),
    "other": ("unknown",),
}  # fmt: skip
LEVELS = ("info", "warn", "error")


@dataclass(frozen=True)
class Rule:
    """How one kind of finding becomes an alert."""

    check: str  # While this check cannot run, its alerts neither clear nor change.
    kind: str
    level: str
    cause: str
    onset: float  # s that a finding must last to raise the alert.
    release: float  # s that it must be gone to clear it.
    meaning: str
    remedy: str

    @property
    def label(self) -> str:
        return next(label for label, causes in LABELS.items() if self.cause in causes)


#: A new finding of one of these checks rewords its open alert, since one fault gives one alert.
SINGLE_ALERT_CHECKS = ("change", "policy", "silence", "jumps", "gains", "gyro")

RULES = {
    "change": Rule(
        "change", "change", "warn", "unknown", 0.0, 0.0,
        "The step twin's residual left what this unit showed when healthy.",
        "Look for a load, contact or a failing drive there.",
    ),
    "stale": Rule(
        "silence", "data", "error", "sensor_stale", 0.0, 0.0,
        "A topic has been silent for longer than its timeout.",
        "Check the publisher and the network.",
    ),
    "invalid": Rule(
        "input", "data", "error", "sensor_stale", 0.0, 0.5,
        "A message held NaN or a huge value, or could not be read.",
        "Check the driver, and the topic's type and joints in the config.",
    ),
    "frozen": Rule(
        "stream", "data", "error", "sensor_frozen", 0.0, 0.25,
        "A position or orientation stays the same to the bit while its velocity says otherwise.",
        "Check the sensor and its bus, or drop that signal in the config.",
    ),
    "sensor_scale": Rule(
        "stream", "standing", "warn", "sensor_scale", 0.0, 1.0,
        "A velocity is a multiple of the rate of its position or orientation.",
        "Check units, signs and gear ratios in the driver.",
    ),
    "sensor_frame": Rule(
        "stream", "standing", "warn", "sensor_frame", 0.0, 1.0,
        "The base's velocities and its pose use different axes.",
        "Correct order, frame or mount in the config, or the driver.",
    ),
    "gyro_bias": Rule(
        "gyro", "standing", "warn", "sensor_bias", 0.0, 5.0,
        "The gyro is steadily off the rate of the orientation, by 0.03 rad/s or more.",
        "Calibrate the gyro at rest.",
    ),
    "gyro_drift": Rule(
        "gyro", "standing", "warn", "sensor_drift", 0.0, 5.0,
        "That difference keeps growing.",
        "Check the gyro's temperature.",
    ),
    "track": Rule(
        "stream", "standing", "warn", "geometry", 0.0, 1.0,
        "A wheeled base's odometry turns over 6% further, or less far, than its gyro.",
        "Correct the track or the wheel radius in the controller.",
    ),
    "echo": Rule(
        "stream", "data", "error", "localization", 0.0, 0.0,
        "Odometry is computed from the command, not measured.",
        "Turn the controller's open_loop off, or use another odometry topic.",
    ),
    "state_rate": Rule(
        "stream", "data", "warn", "sensor_stale", 1.2, 1.0,
        "A topic arrives more slowly than declared.",
        "Check CPU and network load, or correct the rate in the config.",
    ),
    "control_rate": Rule(
        "stream", "standing", "warn", "control_rate", 0.8, 1.0,
        "Commands are not sent at the declared rate.",
        "Check the controller's timer and load.",
    ),
    "stall": Rule(
        "stream", "standing", "warn", "control_rate", 0.0, 5.0,
        "An external policy's commands stopped in mid-motion, then went on.",
        "Start inference before the last chunk of actions runs out.",
    ),
    "jump": Rule(
        "jumps", "standing", "warn", "command_jump", 0.0, 5.0,
        "An external policy's command leapt by several of its usual steps, or past its rate limit.",
        "Blend chunks where they meet, and check that no action is skipped.",
    ),
    "second_commander": Rule(
        "stream", "standing", "error", "second_commander", 1.0, 1.0,
        "A command topic has more publishers than declared, and extra messages or for over 25 s.",
        "Stop the other controller, or raise command.publishers.",
    ),
    "action_scale": Rule(
        "policy", "standing", "error", "action_scale", 0.0, 3.0,
        "The commands sent are a multiple of the policy's actions.",
        "Compare the deployed action scale with training.",
    ),
    "action_offset": Rule(
        "policy", "standing", "error", "action_offset", 0.0, 3.0,
        "The commands sent differ from the policy's by a constant.",
        "Compare the deployed default pose with training.",
    ),
    "joint_order": Rule(
        "policy", "standing", "error", "joint_order", 0.0, 3.0,
        "Joints get each other's actions.",
        "Compare the driver's joint order with training.",
    ),
    "observation": Rule(
        "policy", "standing", "error", "observation", 0.0, 3.0,
        "The commands sent are not the policy's, and no scale, offset or order explains it.",
        "Compare the deployed observation and policy file with training.",
    ),
    "gains": Rule(
        "gains", "standing", "error", "gains", 0.5, 1.0,
        "The kp or kd that is sent differs from the contract's by over 10%.",
        "Compare the deployed gains with training; give standing up a mode of its own.",
    ),
    "ray_dropout": Rule(
        "perception", "change", "warn", "ray_dropout", 0.0, 1.5,
        "More rays than when healthy are missing from surfaces that are still seen.",
        "Clean its window; look for dust, wrap or shiny surfaces.",
    ),
    "range_bias": Rule(
        "perception", "change", "warn", "range_bias", 0.0, 1.5,
        "Ranges have grown or shrunk, in a way that no error of the pose explains.",
        "Check its temperature and window, and calibrate it.",
    ),
    "standing_range_bias": Rule(
        "perception", "standing", "warn", "range_bias", 0.0, 5.0,
        "Ranges have always differed from the scene's, by 3.5 cm or more.",
        "Calibrate it, or correct the scene's dimensions.",
    ),
    "range_noise": Rule(
        "perception", "change", "warn", "sensor_noise", 0.0, 1.5,
        "Ranges scatter over twice as much as when healthy.",
        "Check its window and mount; look for sunlight or another scanner.",
    ),
    "occlusion": Rule(
        "perception", "change", "warn", "occlusion", 0.0, 1.0,
        "A sector returns nothing where it should, or only something that rides with the sensor.",
        "Look for a cover or a shifted load; mask it if it is normal.",
    ),
    "blind_sector": Rule(
        "perception", "standing", "warn", "occlusion", 0.0, 10.0,
        "A sector has never returned what the scene has there.",
        "Clear it, or list it under ignore if the robot's build is the cause.",
    ),
    "unexpected_object": Rule(
        "perception", "change", "warn", "unexpected_object", 0.0, 1.5,
        "Returns lie well in front of the scene. The estimate is the nearest object's distance.",
        "Add it to the scene, or train with such objects.",
    ),
    "misplaced": Rule(
        "perception", "change", "warn", "localization", 0.0, 1.5,
        "A sweep fits the scene only from another pose, or not at all.",
        "Check the localization, the sensor's mount and the scene.",
    ),
    "image_shift": Rule(
        "perception", "change", "warn", "image_shift", 0.0, 1.5,
        "Glare, darkness, flicker or blur; the message starts with which.",
        "Check the light, the exposure and the lens.",
    ),
    "image_drift": Rule(
        "perception", "standing", "warn", "image_shift", 0.3, 3.0,
        "Pictures differ from those of training in colour, light or texture.",
        "Compare them with gap-monitor images, and widen training.",
    ),
    "blocked_lens": Rule(
        "perception", "change", "warn", "occlusion", 0.0, 1.5,
        "Much more of a camera's picture than when healthy shows nothing.",
        "Look at the lens.",
    ),
    "frozen_frame": Rule(
        "perception", "data", "warn", "sensor_frozen", 0.0, 0.5,
        "A camera repeats a frame to the bit.",
        "Check the camera's driver and cable.",
    ),
    "late_frame": Rule(
        "perception", "change", "warn", "sensor_delay", 0.0, 1.5,
        "Frames arrive longer after their stamps than when healthy.",
        "Check the bus, the network and the driver's queue.",
    ),
    "unseen": Rule(
        "perception", "data", "warn", "sensor_stale", 0.0, 0.5,
        "A range sensor or camera is silent, unreadable, or has no known mount.",
        "Check its driver, and its entry in the config.",
    ),
    "unjudged": Rule(
        "perception", "data", "warn", "overloaded", 0.0, 1.0,
        "The worker has said nothing of a sensor for 4 s.",
        "Lower its looks, or free some CPU.",
    ),
    "twin_diverged": Rule(
        "twin", "data", "error", "twin_diverged", 0.0, 1.0,
        "A twin's simulation blew up.",
        "Check the gains, the units of state and commands, and the time step.",
    ),
    "policy_error": Rule(
        "twin", "data", "error", "policy_error", 0.0, 1.0,
        "The monitor's copy of the policy raised or returned no usable action.",
        "Check the policy and its observation in the config.",
    ),
    "overloaded": Rule(
        "input", "data", "warn", "overloaded", 0.0, 1.0,
        "The monitor fell behind and skipped ticks.",
        "Lower rate or twin.horizon, or free some CPU.",
    ),
    "sparing": Rule(
        "input", "data", "warn", "overloaded", 0.0, 0.0,
        "The monitor has little time to spare, so has stopped episodes and displays.",
        "Lower rate or twin.horizon, or free some CPU.",
    ),
    "disk": Rule(
        "input", "data", "warn", "disk", 0.0, 0.0,
        "Records or replays cannot be written. Monitoring goes on.",
        "Free some space, or choose another output folder.",
    ),
}  # fmt: skip
#: Those of a diagnosis, as ``change:CAUSE`` and ``standing:CAUSE``.
DIAGNOSED = {
    f"{kind}:{cause}": Rule("diagnosis", kind, "warn", cause, 0.0, 0.0, own.text, own.remedy)
    for kind in ("change", "standing")
    for cause, own in CAUSES.items()
}
ALL_RULES = RULES | DIAGNOSED
