"""Config sections that describe the robot's body: its model, base, actuators and load."""

from typing import Annotated, Any

from pydantic import BeforeValidator, Field, model_validator

from gap_monitor.config.values import (
    ConfigSection,
    File,
    Flag,
    Folder,
    Number,
    PerJoint,
    Topic,
    one_of,
)

ACTUATION_MODES = ("position", "velocity", "torque", "pd")


def _actuation_modes(raw: Any) -> str | dict[str, str]:
    choose = one_of("mode", ACTUATION_MODES)
    if isinstance(raw, dict):
        return {joint: choose(mode) for joint, mode in raw.items()}
    return choose(raw)


class ModelConfig(ConfigSection):
    """The simulator's model, as the policy was trained on it. Bare text is short for `{path: ...}`.

    A robot that is only a wheeled `drive` needs no model.
    """

    path: File | None = Field(default=None, description="An MJCF or URDF file.")
    topic: Topic | None = Field(
        default=None,
        description="A topic that carries the model, such as `robot_description`. It is used if "
        "there is no `path`.",
    )
    packages: dict[str, Folder] = Field(
        default={},
        description="The folder of each package, by name, for `package://` paths that ROS cannot "
        "find.",
    )
    no_contact: tuple[tuple[str, str], ...] = Field(
        default=(),
        description="Pairs of bodies that pass through each other, because their shapes overlap "
        "where the robot's links do not. `#3` is body 3, if it has no name.",
    )
    sites: dict[str, tuple[Number, Number, Number]] = Field(
        default={},
        description="Sites to add to the model's first body, such as rotors that it lacks: the "
        "position of each by name, in m in that body's frame.",
    )

    @classmethod
    def _expand_short_form(cls, raw: Any) -> Any:
        return {"path": raw} if isinstance(raw, str) else raw

    @model_validator(mode="after")
    def _check_origin(self) -> "ModelConfig":
        if not (self.path or self.topic):
            raise ValueError("give path or topic")
        return self


class BaseConfig(ConfigSection):
    """The base is the body at the root of the robot, such as a quadruped's trunk."""

    floating: Flag | None = Field(
        default=None,
        description="Whether the base moves freely. Default: as in the model, or true with "
        "`rotors`.",
    )
    site: str | None = Field(
        default=None,
        description="The site or fixed link whose motion the `base/` signals measure, such as an "
        "IMU's. Default: the base itself.",
    )


class ActuatorsConfig(ConfigSection):
    """How joint commands become effort. What is left out comes from the model's actuators."""

    mode: Annotated[str | dict[str, str], BeforeValidator(_actuation_modes)] | None = Field(
        default=None,
        description="What a command sets: `position`, `velocity`, `torque`, or `pd`, which is a "
        "position with optional velocity, feed-forward effort and gains. Give one for all joints, "
        "or one by joint name.",
    )
    kp: PerJoint | None = Field(default=None, description="The position gain, in N m/rad or N/m.")
    kd: PerJoint | None = Field(
        default=None, description="The velocity gain, in N m s/rad or N s/m."
    )
    effort_limit: PerJoint | None = Field(
        default=None, description="The largest torque or force, in N m or N."
    )
    strength: PerJoint | None = Field(
        default=None,
        description="The effort that a motor gives, divided by what its gains and command ask for.",
    )
    lag: PerJoint | None = Field(
        default=None, description="The time constant with which a motor follows commands, in s."
    )
    armature: PerJoint | None = Field(
        default=None, description="The inertia of the motor's rotor at the joint, in kg m² or kg."
    )
    backlash: PerJoint | None = Field(
        default=None,
        description="The play in the gears of a joint that is sent positions, in rad or m. The "
        "servo feels no error within half of it.",
    )
    max_speed: PerJoint | None = Field(
        default=None, description="The speed at which a motor can no longer drive, in rad/s or m/s."
    )
    corner_speed: PerJoint = Field(
        default=0.0,
        description="The speed from which the effort limit falls linearly until `max_speed`, in "
        "rad/s or m/s.",
    )
    gravity_compensation: Flag = Field(
        default=False, description="Whether the robot adds gravity's torque to every command."
    )


class LoadConfig(ConfigSection):
    """Something that the robot carries in normal work, and whose mass the twin estimates."""

    body: str = Field(
        description="The model's body that carries it. The load sits at that body's centre of mass."
    )
    max_mass: Number = Field(gt=0, description="The heaviest normal load, in kg. More is a fault.")
    min_mass: Number = Field(
        default=0.0,
        description="The lightest load, in kg. It is negative if the model includes a load.",
    )

    @model_validator(mode="after")
    def _check_range(self) -> "LoadConfig":
        if self.min_mass >= self.max_mass:
            raise ValueError("min_mass must be less than max_mass")
        return self
