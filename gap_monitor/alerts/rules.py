"""The one table of alerts: how each kind of finding is raised and cleared.

``docs/alerts.md`` is generated from it, by ``make docs``.
"""

from dataclasses import dataclass

from gap_monitor.alerts.alert import Kind, Level
from gap_monitor.alerts.causes import CAUSES, WORDINGS, Label
from gap_monitor.utils.enums import StrEnum


class Scope(StrEnum):
    """What a check judges on a tick, or fails to: the unit of its coverage.

    An open alert can clear only on ticks on which its rule's scope was judged.
    """

    INPUT = "input"  # Whether messages are valid, and the monitor keeps up and records.
    SILENCE = "silence"  # Whether topics arrive at all.
    STREAM = "stream"  # Topic rates, and whether signals agree with each other.
    GYRO = "gyro"  # The gyro against the orientation.
    TWIN = "twin"  # Whether the twins run.
    CHANGE = "change"  # The step twin's residuals against the baseline.
    POLICY = "policy"  # The commands against the policy's.
    GAINS = "gains"  # The servo gains that are sent against those of training.
    JUMPS = "jumps"  # Whether an external policy's commands are smooth.
    PERCEPTION = "perception"  # Range sensors and cameras.
    DIAGNOSIS = "diagnosis"  # Causes that background jobs have named.


#: One fault gives one alert. In these scopes, different findings are views of the same fault, so
#: a new one updates the open alert. Elsewhere there is an alert for each rule and place.
SINGLE_ALERT_SCOPES = frozenset(
    {Scope.CHANGE, Scope.POLICY, Scope.SILENCE, Scope.JUMPS, Scope.GAINS, Scope.GYRO}
)

#: The task on ``/diagnostics`` that shows a scope's alerts. The summary task shows all of them.
DIAGNOSTIC_TASKS = {
    Scope.STREAM: "streams",
    Scope.GYRO: "streams",
    Scope.CHANGE: "twin",
    Scope.DIAGNOSIS: "twin",
    Scope.POLICY: "policy",
    Scope.GAINS: "policy",
    Scope.JUMPS: "policy",
    Scope.PERCEPTION: "perception",
}


@dataclass(frozen=True, kw_only=True)
class Rule:
    """How one kind of finding becomes an alert."""

    scope: Scope
    kind: Kind
    level: Level
    cause: str  # A key of ``causes.CAUSES``.
    onset: float = 0.0  # s that the finding must last, on every tick, to raise the alert.
    release: float = 0.0  # s that it must be gone to clear the alert.
    meaning: str  # For the docs.
    remedy: str  # Ends the alert's message, in at most 80 characters.
    #: Whether this fault also disturbs the step twin. If so, a change that starts together with
    #: it is taken for its effect, and raises no alert of its own.
    explains_change: bool = False

    @property
    def label(self) -> Label:
        return CAUSES[self.cause].label


#: s: one window of the test that compares position with velocity.
RELEASE_ONE_WINDOW = 0.25
#: s: for a fault of single messages, so that a run of bad ones among good ones is one alert.
RELEASE_PER_MESSAGE = 0.5
#: s: for an estimate that is renewed about twice a second, so that one low value clears nothing.
RELEASE_WINDOWED = 1.0
#: s: a range sensor or camera is reported on once a second, so this spans one missed report.
RELEASE_SENSOR = 1.5
#: s: for a fault that shows only in some poses or some pictures.
RELEASE_SITUATIONAL = 3.0
#: s: for a fault that shows in bursts or only just above its limit, so that it stays one alert.
RELEASE_INTERMITTENT = 5.0
#: s: for a fault that shows only while the sensor faces part of the scene.
RELEASE_VIEW_DEPENDENT = 10.0

RULES = {
    # The detector holds this finding until the change has passed; see checks.dynamics.alarm.
    "change": Rule(
        scope=Scope.CHANGE,
        kind=Kind.CHANGE,
        level=Level.WARN,
        cause="unknown",
        meaning="The step twin's residual left what this unit showed when healthy.",
        remedy="Look for a load, contact or a failing drive there.",
    ),
    "stale": Rule(
        scope=Scope.SILENCE,
        kind=Kind.DATA,
        level=Level.ERROR,
        cause="sensor_stale",
        meaning="A topic has been silent for longer than its timeout.",
        remedy="Check the publisher and the network.",
    ),
    "invalid": Rule(
        scope=Scope.INPUT,
        kind=Kind.DATA,
        level=Level.ERROR,
        cause="sensor_stale",
        release=RELEASE_PER_MESSAGE,
        meaning="A message held NaN or a huge value, or could not be read.",
        remedy="Check the driver, and the topic's type and joints in the config.",
    ),
    "frozen": Rule(
        scope=Scope.STREAM,
        kind=Kind.DATA,
        level=Level.ERROR,
        cause="sensor_frozen",
        release=RELEASE_ONE_WINDOW,
        meaning="A position or orientation stays the same to the bit while its velocity"
        " says otherwise.",
        remedy="Check the sensor and its bus, or drop that signal in the config.",
        explains_change=True,
    ),
    "sensor_scale": Rule(
        scope=Scope.STREAM,
        kind=Kind.STANDING,
        level=Level.WARN,
        cause="sensor_scale",
        release=RELEASE_WINDOWED,
        meaning="A velocity is a multiple of the rate of its position or orientation.",
        remedy="Check units, signs and gear ratios in the driver.",
        explains_change=True,
    ),
    "sensor_frame": Rule(
        scope=Scope.STREAM,
        kind=Kind.STANDING,
        level=Level.WARN,
        cause="sensor_frame",
        release=RELEASE_WINDOWED,
        meaning="The base's velocities and its pose use different axes.",
        remedy="Correct order, frame or mount in the config, or the driver.",
        explains_change=True,
    ),
    "gyro_bias": Rule(
        scope=Scope.GYRO,
        kind=Kind.STANDING,
        level=Level.WARN,
        cause="sensor_bias",
        release=RELEASE_INTERMITTENT,
        meaning="The gyro is steadily off the rate of the orientation, by 0.03 rad/s or more.",
        remedy="Calibrate the gyro at rest.",
        explains_change=True,
    ),
    "gyro_drift": Rule(
        scope=Scope.GYRO,
        kind=Kind.STANDING,
        level=Level.WARN,
        cause="sensor_drift",
        release=RELEASE_INTERMITTENT,
        meaning="That difference keeps growing.",
        remedy="Check the gyro's temperature.",
        explains_change=True,
    ),
    "track": Rule(
        scope=Scope.STREAM,
        kind=Kind.STANDING,
        level=Level.WARN,
        cause="geometry",
        release=RELEASE_WINDOWED,
        meaning="A wheeled base's odometry turns over 6% further, or less far, than its gyro.",
        remedy="Correct the track or the wheel radius in the controller.",
    ),
    "echo": Rule(
        scope=Scope.STREAM,
        kind=Kind.DATA,
        level=Level.ERROR,
        cause="localization",
        meaning="Odometry is computed from the command, not measured.",
        remedy="Turn the controller's open_loop off, or use another odometry topic.",
    ),
    "state_rate": Rule(
        scope=Scope.STREAM,
        kind=Kind.DATA,
        level=Level.WARN,
        cause="sensor_stale",
        onset=1.2,  # Over two rate windows of 0.5 s, so that one hiccup raises nothing.
        release=RELEASE_WINDOWED,
        meaning="A topic arrives more slowly than declared.",
        remedy="Check CPU and network load, or correct the rate in the config.",
    ),
    "control_rate": Rule(
        scope=Scope.STREAM,
        kind=Kind.STANDING,
        level=Level.WARN,
        cause="control_rate",
        onset=0.8,  # Longer than one rate window of 0.5 s, which one late command can spoil.
        release=RELEASE_WINDOWED,
        meaning="Commands are not sent at the declared rate.",
        remedy="Check the controller's timer and load.",
        explains_change=True,
    ),
    "stall": Rule(
        scope=Scope.STREAM,
        kind=Kind.STANDING,
        level=Level.WARN,
        cause="control_rate",
        release=RELEASE_INTERMITTENT,
        meaning="An external policy's commands stopped in mid-motion, then went on.",
        remedy="Start inference before the last chunk of actions runs out.",
    ),
    "jump": Rule(
        scope=Scope.JUMPS,
        kind=Kind.STANDING,
        level=Level.WARN,
        cause="command_jump",
        release=RELEASE_INTERMITTENT,
        meaning="An external policy's command leapt by several of its usual steps, or "
        "past its rate limit.",
        remedy="Blend chunks where they meet, and check that no action is skipped.",
    ),
    "second_commander": Rule(
        scope=Scope.STREAM,
        kind=Kind.STANDING,
        level=Level.ERROR,
        cause="second_commander",
        onset=1.0,  # Controllers overlap briefly when one hands over to another.
        release=RELEASE_WINDOWED,
        meaning="A command topic has more publishers than declared, and extra messages "
        "or for over 25 s.",
        remedy="Stop the other controller, or raise command.publishers.",
        explains_change=True,
    ),
    "action_scale": Rule(
        scope=Scope.POLICY,
        kind=Kind.STANDING,
        level=Level.ERROR,
        cause="action_scale",
        release=RELEASE_SITUATIONAL,
        meaning="The commands sent are a multiple of the policy's actions.",
        remedy="Compare the deployed action scale with training.",
        explains_change=True,
    ),
    "action_offset": Rule(
        scope=Scope.POLICY,
        kind=Kind.STANDING,
        level=Level.ERROR,
        cause="action_offset",
        release=RELEASE_SITUATIONAL,
        meaning="The commands sent differ from the policy's by a constant.",
        remedy="Compare the deployed default pose with training.",
        explains_change=True,
    ),
    "joint_order": Rule(
        scope=Scope.POLICY,
        kind=Kind.STANDING,
        level=Level.ERROR,
        cause="joint_order",
        release=RELEASE_SITUATIONAL,
        meaning="Joints get each other's actions.",
        remedy="Compare the driver's joint order with training.",
        explains_change=True,
    ),
    "observation": Rule(
        scope=Scope.POLICY,
        kind=Kind.STANDING,
        level=Level.ERROR,
        cause="observation",
        release=RELEASE_SITUATIONAL,
        meaning="The commands sent are not the policy's, and no scale, offset or order "
        "explains it.",
        remedy="Compare the deployed observation and policy file with training.",
        explains_change=True,
    ),
    "gains": Rule(
        scope=Scope.GAINS,
        kind=Kind.STANDING,
        level=Level.ERROR,
        cause="gains",
        onset=0.5,  # Gains may be ramped in as a mode starts.
        release=RELEASE_WINDOWED,
        meaning="The kp or kd that is sent differs from the contract's by over 10%.",
        remedy="Compare the deployed gains with training; give standing up a mode of its own.",
        explains_change=True,
    ),
    "ray_dropout": Rule(
        scope=Scope.PERCEPTION,
        kind=Kind.CHANGE,
        level=Level.WARN,
        cause="ray_dropout",
        release=RELEASE_SENSOR,
        meaning="More rays than when healthy are missing from surfaces that are still seen.",
        remedy="Clean its window; look for dust, wrap or shiny surfaces.",
    ),
    "range_bias": Rule(
        scope=Scope.PERCEPTION,
        kind=Kind.CHANGE,
        level=Level.WARN,
        cause="range_bias",
        release=RELEASE_SENSOR,
        meaning="Ranges have grown or shrunk, in a way that no error of the pose explains.",
        remedy="Check its temperature and window, and calibrate it.",
    ),
    "standing_range_bias": Rule(
        scope=Scope.PERCEPTION,
        kind=Kind.STANDING,
        level=Level.WARN,
        cause="range_bias",
        release=RELEASE_INTERMITTENT,
        meaning="Ranges have always differed from the scene's, by 3.5 cm or more.",
        remedy="Calibrate it, or correct the scene's dimensions.",
    ),
    "range_noise": Rule(
        scope=Scope.PERCEPTION,
        kind=Kind.CHANGE,
        level=Level.WARN,
        cause="sensor_noise",
        release=RELEASE_SENSOR,
        meaning="Ranges scatter over twice as much as when healthy.",
        remedy="Check its window and mount; look for sunlight or another scanner.",
    ),
    "occlusion": Rule(
        scope=Scope.PERCEPTION,
        kind=Kind.CHANGE,
        level=Level.WARN,
        cause="occlusion",
        release=RELEASE_WINDOWED,
        meaning="A sector returns nothing where it should, or only something that rides"
        " with the sensor.",
        remedy="Look for a cover or a shifted load; mask it if it is normal.",
    ),
    "blind_sector": Rule(
        scope=Scope.PERCEPTION,
        kind=Kind.STANDING,
        level=Level.WARN,
        cause="occlusion",
        release=RELEASE_VIEW_DEPENDENT,
        meaning="A sector has never returned what the scene has there.",
        remedy="Clear it, or list it under ignore if the robot's build is the cause.",
    ),
    "unexpected_object": Rule(
        scope=Scope.PERCEPTION,
        kind=Kind.CHANGE,
        level=Level.WARN,
        cause="unexpected_object",
        release=RELEASE_SENSOR,
        meaning="Returns lie well in front of the scene. The estimate is the nearest "
        "object's distance.",
        remedy="Add it to the scene, or train with such objects.",
    ),
    "misplaced": Rule(
        scope=Scope.PERCEPTION,
        kind=Kind.CHANGE,
        level=Level.WARN,
        cause="localization",
        release=RELEASE_SENSOR,
        meaning="A sweep fits the scene only from another pose, or not at all.",
        remedy="Check the localization, the sensor's mount and the scene.",
    ),
    "image_shift": Rule(
        scope=Scope.PERCEPTION,
        kind=Kind.CHANGE,
        level=Level.WARN,
        cause="image_shift",
        release=RELEASE_SENSOR,
        meaning="Glare, darkness, flicker or blur; the message starts with which.",
        remedy="Check the light, the exposure and the lens.",
    ),
    "image_drift": Rule(
        scope=Scope.PERCEPTION,
        kind=Kind.STANDING,
        level=Level.WARN,
        cause="image_shift",
        onset=0.3,  # One odd picture is no drift.
        release=RELEASE_SITUATIONAL,
        meaning="Pictures differ from those of training in colour, light or texture.",
        remedy="Compare them with gap-monitor images, and widen training.",
    ),
    "blocked_lens": Rule(
        scope=Scope.PERCEPTION,
        kind=Kind.CHANGE,
        level=Level.WARN,
        cause="occlusion",
        release=RELEASE_SENSOR,
        meaning="Much more of a camera's picture than when healthy shows nothing.",
        remedy="Look at the lens.",
    ),
    "frozen_frame": Rule(
        scope=Scope.PERCEPTION,
        kind=Kind.DATA,
        level=Level.WARN,
        cause="sensor_frozen",
        release=RELEASE_PER_MESSAGE,
        meaning="A camera repeats a frame to the bit.",
        remedy="Check the camera's driver and cable.",
    ),
    "late_frame": Rule(
        scope=Scope.PERCEPTION,
        kind=Kind.CHANGE,
        level=Level.WARN,
        cause="sensor_delay",
        release=RELEASE_SENSOR,
        meaning="Frames arrive longer after their stamps than when healthy.",
        remedy="Check the bus, the network and the driver's queue.",
    ),
    "unseen": Rule(
        scope=Scope.PERCEPTION,
        kind=Kind.DATA,
        level=Level.WARN,
        cause="sensor_stale",
        release=RELEASE_PER_MESSAGE,
        meaning="A range sensor or camera is silent, unreadable, or has no known mount.",
        remedy="Check its driver, and its entry in the config.",
    ),
    "unjudged": Rule(
        scope=Scope.PERCEPTION,
        kind=Kind.DATA,
        level=Level.WARN,
        cause="overloaded",
        release=RELEASE_WINDOWED,
        meaning="The worker has said nothing of a sensor for 4 s.",
        remedy="Lower its looks, or free some CPU.",
    ),
    "twin_diverged": Rule(
        scope=Scope.TWIN,
        kind=Kind.DATA,
        level=Level.ERROR,
        cause="twin_diverged",
        release=RELEASE_WINDOWED,
        meaning="A twin's simulation blew up.",
        remedy="Check the gains, the units of state and commands, and the time step.",
    ),
    "policy_error": Rule(
        scope=Scope.TWIN,
        kind=Kind.DATA,
        level=Level.ERROR,
        cause="policy_error",
        release=RELEASE_WINDOWED,
        meaning="The monitor's copy of the policy raised or returned no usable action.",
        remedy="Check the policy and its observation in the config.",
    ),
    "overloaded": Rule(
        scope=Scope.INPUT,
        kind=Kind.DATA,
        level=Level.WARN,
        cause="overloaded",
        release=RELEASE_WINDOWED,
        meaning="The monitor fell behind and skipped ticks.",
        remedy="Lower rate or twin.horizon, or free some CPU.",
    ),
    "degraded": Rule(
        scope=Scope.INPUT,
        kind=Kind.DATA,
        level=Level.WARN,
        cause="overloaded",
        meaning="The monitor has little time to spare, so has stopped episodes and displays.",
        remedy="Lower rate or twin.horizon, or free some CPU.",
    ),
    "disk": Rule(
        scope=Scope.INPUT,
        kind=Kind.DATA,
        level=Level.WARN,
        cause="disk",
        meaning="Records or replays cannot be written. Monitoring goes on.",
        remedy="Free some space, or choose another output folder.",
    ),
}


def diagnosed_rule(kind: Kind, cause: str) -> str:
    """The name of the rule for a cause that the diagnosis has found."""
    return f"{kind}:{cause}"


ALL_RULES = RULES | {
    diagnosed_rule(kind, cause): Rule(
        scope=Scope.DIAGNOSIS,
        kind=kind,
        level=Level.WARN,
        cause=cause,
        meaning=wording.text,
        remedy=wording.remedy,
    )
    for kind in (Kind.CHANGE, Kind.STANDING)
    for cause, wording in WORDINGS.items()
}
