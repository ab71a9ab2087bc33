"""The causes that the diagnosis can name. Causes that checks find are named in ``rules``."""

from dataclasses import dataclass, field

from gap_monitor.utils.enums import StrEnum


class Label(StrEnum):
    """The family of a cause. Episode records and reports group failures by it."""

    DYNAMICS = "dynamics"
    ACTUATION_DELAY = "actuation_delay"
    CONTROLLER_LIMITS = "controller_limits"
    CONTACT = "contact"
    SENSING = "sensing"
    CONTRACT = "contract"
    PERCEPTION = "perception"
    BEHAVIOR = "behavior"
    MONITOR = "monitor"
    OTHER = "other"


@dataclass(frozen=True, kw_only=True)
class Cause:
    """How an alert describes a cause that the diagnosis has fitted."""

    label: Label
    #: A format string. ``{where}`` is the place, ``{size}`` the estimate in ``{unit}``, and
    #: ``{milli}`` a thousand times the estimate.
    text: str
    remedy: str  # What the operator should try, in at most 80 characters.
    told_apart_by: str  # The motion that separates this cause from others that fit as well.
    #: Whether it seldom starts while a robot runs. A common cause that fits as well is named first.
    is_rare: bool = False
    #: Whether people tune it between runs. It is then not rare as a change that a run starts with.
    is_tuned: bool = False
    #: What replaces ``text`` for some forms of the cause, by the value of their ``Variant``. They
    #: may also use ``{inverse}``, one over the estimate.
    texts_by_variant: dict[str, str] = field(default_factory=dict)


CAUSES = {
    "payload": Cause(
        label=Label.DYNAMICS,
        text="{where} carries {size:+.2g} kg that the model lacks",
        remedy="Look for a load or a tool; declare it as load if it is normal.",
        told_apart_by="accelerating up and down",
    ),
    "joint_friction": Cause(
        label=Label.DYNAMICS,
        text="{where} has {size:+.2g} {unit} of friction beyond the model's",
        remedy="Check its bearings, gears and cables.",
        told_apart_by="moving it slowly both ways",
    ),
    "actuator_strength": Cause(
        label=Label.DYNAMICS,
        text="{where} has {size:.2f} times the model's strength",
        texts_by_variant={
            "group": "{where} each have {size:.2f} times the model's strength",
            "fading": "{where} keeps losing strength, and now has {size:.2f} times the model's",
        },
        remedy="Check the motor's temperature, supply and current limit.",
        told_apart_by="moving it fast and under load",
    ),
    "inertia": Cause(
        label=Label.DYNAMICS,
        text="{where} has another inertia: {size:.2g} {unit}",
        remedy="Look for an added part, or correct the armature.",
        told_apart_by="accelerating it hard",
        is_rare=True,
    ),
    "drag": Cause(
        label=Label.DYNAMICS,
        text="{where} meets {size:+.2g} {unit} of drag",
        remedy="Check the lubricant, what it drags along, and the servo's kd.",
        told_apart_by="moving it at several speeds",
        is_rare=True,
    ),
    "backlash": Cause(
        label=Label.DYNAMICS,
        text="{where} has {size:.2g} {unit} of play",
        remedy="Check its gears, belt and fasteners.",
        told_apart_by="reversing its load",
        is_rare=True,
    ),
    "geometry": Cause(
        label=Label.DYNAMICS,
        text="A dimension of {where} is {size:.2f} times the model's",
        remedy="Measure the link, or the wheels' radius and spacing.",
        told_apart_by="moving through its whole range",
        is_rare=True,
        texts_by_variant={
            "turn": "The base turns {inverse:.2f} times as fast as it is told, through slip or as "
            "its track or wheelbase is {size:.2f} times the model's",
            "veer": "The base veers by {size:+.2g} rad a metre, as when one wheel is larger",
            "reversed": "The rotors turn the other way than rotors.spin says",
        },
    ),
    "command_delay": Cause(
        label=Label.ACTUATION_DELAY,
        text="Commands on {where} take effect after {milli:.0f} ms",
        remedy="Check bus and CPU load, and the stamps of the state.",
        told_apart_by="sudden commands to all joints",
    ),
    "actuator_lag": Cause(
        label=Label.ACTUATION_DELAY,
        text="{where} lags by {milli:+.0f} ms",
        remedy="Check the driver's filters and the supply.",
        told_apart_by="a sudden command to it alone",
        is_rare=True,
    ),
    "saturation": Cause(
        label=Label.CONTROLLER_LIMITS,
        text="{where} is limited to {size:.3g} {unit}",
        remedy="Compare the driver's limit with the model's.",
        told_apart_by="both gentle and hard moves",
        texts_by_variant={
            "wheels": "The wheels of {where} reach only {size:.2g} {unit}, so it turns too little "
            "in a fast curve"
        },
        is_rare=True,
    ),
    "dead_band": Cause(
        label=Label.CONTROLLER_LIMITS,
        text="{where} does nothing while it is asked for under {size:.2g} {unit}",
        remedy="Compensate the dead band in the driver, or train with it.",
        told_apart_by="small and large commands",
        texts_by_variant={
            "shortfall": "{where} drives {size:.2g} {unit} slower than it is told, at every speed",
            "wheels": "A wheel of {where} stands still when asked for under {size:.2g} {unit}",
            "turn": "The base does not turn when asked for under {size:.2g} {unit}",
        },
    ),
    "surface_friction": Cause(
        label=Label.CONTACT,
        text="The friction coefficient on {where} is {size:.2f}",
        remedy="Check the ground and the feet.",
        told_apart_by="pushing off hard",
    ),
    "external_force": Cause(
        label=Label.CONTACT,
        text="Something pushes on {where} with {size:.2g} {unit}",
        remedy="Look for contact, a cable or wind.",
        told_apart_by="turning it to face another way",
    ),
    "sensor_bias": Cause(
        label=Label.SENSING,
        text="The sensor of {where} is off by {size:+.2g} {unit}",
        remedy="Calibrate its zero.",
        told_apart_by="moving it to a known stop",
        is_rare=True,
        texts_by_variant={
            "zero": "The zero of {where} is {size:+.2g} {unit} off the model's",
            "tilt": "The measured tilt of {where} is off by {size:+.2g} {unit}",
        },
    ),
    "sensor_drift": Cause(
        label=Label.SENSING,
        text="The sensor of {where} drifts by {size:+.2g} {unit}",
        remedy="Check its temperature and its coupling.",
        told_apart_by="a few more seconds",
        is_rare=True,
    ),
    "sensor_scale": Cause(
        label=Label.SENSING,
        text="The sensor of {where} reads {size:.2f} times the truth",
        remedy="Check units, signs and gear ratios in the driver.",
        told_apart_by="moving through its whole range",
        is_rare=True,
        texts_by_variant={"reversed": "{where} turns against the model's axis"},
    ),
    "sensor_noise": Cause(
        label=Label.SENSING,
        text="The sensor of {where} is {size:.1f} times as noisy as when healthy",
        remedy="Check its cable, shielding and mount.",
        told_apart_by="standing still",
    ),
    "sensor_delay": Cause(
        label=Label.SENSING,
        text="The sensor of {where} reports {milli:.0f} ms late",
        remedy="Check its filter, its bus and its stamps.",
        told_apart_by="a sudden command to it alone",
        is_rare=True,
    ),
    "sensor_frame": Cause(
        label=Label.SENSING,
        text="The gyro of {where} is turned by {size:.2f} rad",
        remedy="Correct mount in the config, or the driver.",
        told_apart_by="rolling, then pitching",
        is_rare=True,
        texts_by_variant={
            "mount": "The IMU of {where} is turned by {size:+.2f} rad about z",
            "reversed": "The IMU of {where} is upside down",
            "z_down": "The readings of {where} have y right and z down: give them frame: ned",
            "other_link": "The IMU readings are those of {where}, and not of the base",
            "velocity": "The linear velocity of {where} is along the world's axes where the config "
            "says the body's, or the reverse",
        },
    ),
    "localization": Cause(
        label=Label.SENSING,
        text="The pose of {where} leapt by {size:.2g} {unit}",
        remedy="Check the localization, or watch a smooth odometry frame.",
        told_apart_by="",
    ),
    "joint_order": Cause(
        label=Label.CONTRACT,
        text="{where} follows another joint's command",
        remedy="Compare the driver's joint order with the config's.",
        told_apart_by="moving one joint at a time",
        texts_by_variant={
            "readings": "{where} report each other's motion",
            "rotors": "The throttles reach the rotors in another order than rotors.at",
        },
    ),
    "action_scale": Cause(
        label=Label.CONTRACT,
        text="{where} pushes against its commands",
        remedy="Check the motor's wiring, and its sign in the driver.",
        told_apart_by="moving it by hand",
        texts_by_variant={
            "turn": "The base turns right where it is told left",
            "rotors": "The base turns against its commanded rates, about at least one axis",
        },
    ),
    "action_offset": Cause(
        label=Label.CONTRACT,
        text="The steering of {where} is {size:+.2g} {unit} off centre",
        remedy="Trim the steering.",
        told_apart_by="driving at several speeds, and standing still",
        is_rare=True,
    ),
    "gains": Cause(
        label=Label.CONTRACT,
        text="{where} has {size:.2f} times the model's kp",
        texts_by_variant={"group": "{where} each have {size:.2f} times the model's kp"},
        remedy="Compare the deployed gains with training.",
        told_apart_by="moving it fast and under load",
        is_rare=True,
        is_tuned=True,
    ),
}
