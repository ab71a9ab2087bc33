"""Config sections that describe the robot's body: model, base, actuators, rotors and drive."""

from typing import Annotated, Any

from pydantic import BeforeValidator, Field, model_validator

from gap_monitor.config.values import (
    File,
    Flag,
    Folder,
    Names,
    Number,
    PerJoint,
    Section,
    Topic,
    choice,
    one_of,
)

ACTUATION = ("position", "velocity", "torque", "pd")
DRIVES = ("differential", "skid_steer", "ackermann", "tricycle")


def _actuation(given: Any) -> Any:
    choose = one_of("mode", ACTUATION)
    return {k: choose(v) for k, v in given.items()} if isinstance(given, dict) else choose(given)


class Model(Section):
    """The simulator's model, as the policy was trained on it. A `drive` can do without."""

    path: File | None = Field(default=None, description="An MJCF or URDF file.")
    topic: Topic | None = Field(
        default=None, description="With no `path`: a topic such as `robot_description`."
    )
    packages: dict[str, Folder] = Field(
        default={}, description="Folder by name, for `package://` paths that ROS cannot find."
    )

    @classmethod
    def _expand(cls, given: Any) -> Any:
        return {"path": given} if isinstance(given, str) else given

    @model_validator(mode="after")
    def _somewhere(self) -> "Model":
        if not (self.path or self.topic):
            raise ValueError("give path or topic")
        return self


class Base(Section):
    """The body that the rest of the robot hangs from."""

    floating: Flag | None = Field(
        default=None,
        description="Whether it moves freely. Default: as in the model, or true with `rotors`.",
    )
    site: str | None = Field(
        default=None,
        description="The site or fixed link whose motion `base/` signals are. Default: its own.",
    )


class Actuators(Section):
    """How joint commands become effort. What is left out comes from the model's actuators."""

    mode: Annotated[str | dict[str, str], BeforeValidator(_actuation)] | None = Field(
        default=None,
        description="`position`, `velocity`, `torque`, or `pd`: a position with optional velocity, "
        "feed-forward effort and gains. One for all joints, or by name.",
    )
    kp: PerJoint | None = Field(default=None, description="N m/rad or N/m. Position gain.")
    kd: PerJoint | None = Field(default=None, description="N m s/rad or N s/m. Velocity gain.")
    effort_limit: PerJoint | None = Field(default=None, description="N m or N. Largest effort.")
    strength: PerJoint | None = Field(
        default=None, description="The effort that a motor gives, over what gains and commands ask."
    )
    lag: PerJoint | None = Field(default=None, description="s. Time constant of the commands.")
    armature: PerJoint | None = Field(default=None, description="kg m² or kg. Of the rotor.")
    max_speed: PerJoint | None = Field(
        default=None, description="rad/s or m/s at which a motor can no longer drive."
    )
    corner_speed: PerJoint = Field(
        default=0.0, description="From this speed to `max_speed`, the limit falls in a line."
    )
    gravity_compensation: Flag = Field(
        default=False, description="Whether the robot adds gravity's torque to every command."
    )


class Load(Section):
    """Something that the robot carries in normal work, and whose mass the twin estimates."""

    body: str = Field(description="The model's body that carries it, at its centre of mass.")
    max_mass: Number = Field(gt=0, description="kg. More than this is a fault.")
    min_mass: Number = Field(default=0.0, description="kg. Negative if the model includes a load.")

    @model_validator(mode="after")
    def _ordered(self) -> "Load":
        if self.min_mass >= self.max_mass:
            raise ValueError("min_mass must be less than max_mass")
        return self


class Rotors(Section):
    """Thrust is `max_thrust` (`curve` u² + (1 - `curve`) u), with u = throttle V / `voltage`."""

    at: Names = Field(
        min_length=1, max_length=32, description="A site or body for each. It pushes along its z."
    )
    spin: tuple[Number, ...] = Field(
        description="For each, the sign of its torque on the body: 1 if it turns clockwise."
    )
    max_thrust: Number = Field(gt=0, description="N of one rotor at throttle 1.")
    strength: tuple[Annotated[Number, Field(gt=0)], ...] = Field(
        default=(), description="For each, a factor on its thrust. Default: 1."
    )
    curve: Number = Field(
        default=1.0, ge=0, le=1, description="1 if throttle is speed or PWM; 0 if it is thrust."
    )
    torque_ratio: Number = Field(default=0.016, ge=0, le=1, description="m. Torque per thrust.")
    lag: Number = Field(default=0.03, ge=0, le=2, description="s. Time constant of thrust.")
    drag: Number = Field(default=0.0, ge=0, description="N s/m. Of the air, on the base.")
    voltage: Number | None = Field(
        default=None, gt=0, description="V at which `max_thrust` holds. Default: no dependence."
    )
    sag: Number = Field(
        default=0.0, ge=0, description="V lost at full thrust, where `battery/voltage` is unknown."
    )
    rate_gain: tuple[Number, Number, Number] = Field(
        default=(15.0, 15.0, 5.0),
        description="1/s. For rate commands: roll, pitch and yaw acceleration per error. "
        "Default: 15, 15, 5.",
    )

    @model_validator(mode="after")
    def _consistent(self) -> "Rotors":
        if len(self.spin) != len(self.at) or not set(self.spin) <= {-1, 1}:
            raise ValueError(f"spin needs 1 or -1 for each of {', '.join(self.at)}")
        if len(self.strength) not in (0, len(self.at)):
            raise ValueError(f"strength needs a number for each of {', '.join(self.at)}")
        if self.sag and self.sag >= (self.voltage or 0):
            raise ValueError("sag needs a larger voltage")
        return self


def _limit(description: str) -> Any:
    return Field(default=None, gt=0, description=description)


class Drive(Section):
    """A wheeled base on level ground. `base/` signals are those of the unsteered axle's middle."""

    type: Annotated[str, choice("drive", DRIVES)] = Field(
        description=", ".join(f"`{name}`" for name in DRIVES) + "."
    )
    track: Number | None = _limit("m between the left and right wheels.")
    wheelbase: Number | None = _limit("m between the axles, if one is steered.")
    steered: Annotated[str, choice("axle", ("front", "rear"))] = Field(
        default="front", description="`front` or `rear`. A tricycle's steered wheel also drives."
    )
    steering_joint: str | None = Field(
        default=None, description="The name under which the steering angle is reported."
    )
    turn_efficiency: Number = Field(
        default=1.0, gt=0, le=2, description="The share of a turn that is left after skidding."
    )
    max_speed: Number | None = _limit("m/s.")
    max_wheel_speed: Number | None = _limit("m/s. Above it, speed and turn shrink together.")
    max_acceleration: Number | None = _limit("m/s².")
    max_deceleration: Number | None = _limit("m/s². Default: `max_acceleration`.")
    max_turn_rate: Number | None = _limit("rad/s.")
    max_turn_acceleration: Number | None = _limit("rad/s². Only without steering.")
    max_steering_angle: Number | None = _limit("rad.")
    max_steering_rate: Number | None = _limit("rad/s.")
    lag: Number = Field(default=0.0, ge=0, le=5, description="s. Time constant of the motors.")
    odometry_window: Number = Field(
        default=0.0, ge=0, le=5, description="s over which reported velocity is averaged."
    )
    odometry_differenced: Flag = Field(
        default=False, description="Whether reported velocity is the mean since the last message."
    )

    @property
    def is_steered(self) -> bool:
        return self.type in ("ackermann", "tricycle")

    @model_validator(mode="after")
    def _consistent(self) -> "Drive":
        if self.is_steered and not self.wheelbase:
            raise ValueError(f"a drive of type {self.type} needs wheelbase")
        if not self.is_steered and self.max_wheel_speed and not self.track:
            raise ValueError("max_wheel_speed needs track")
        if self.odometry_window and self.odometry_differenced:
            raise ValueError("give either odometry_window or odometry_differenced")
        steering = {"wheelbase", "steered", "steering_joint", "max_steering_angle"}
        idle = {"max_turn_acceleration"} if self.is_steered else steering | {"max_steering_rate"}
        for key in sorted(idle & self.model_fields_set):
            raise ValueError(f"{key} has no effect on a drive of type {self.type}")
        return self
