"""The twin of one unit: the model as trained, with the values that its baseline has found."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Annotated

import numpy as np
from pydantic import AfterValidator, BaseModel, ConfigDict

from gap_monitor.config.schema import Config
from gap_monitor.signals.time import nanoseconds
from gap_monitor.twin.parameters import registry
from gap_monitor.twin.parameters.parameter import Parameter, with_values
from gap_monitor.twin.parameters.places import RobotContext
from gap_monitor.twin.parameters.scenario import Scenario
from gap_monitor.twin.robot import Robot
from gap_monitor.utils.jit import Floats

#: The longest delay, in s beyond the config's, that a calibration can hold.
MAX_ADDED_DELAY = 0.6
#: What is calibrated of each joint. The baseline's regression takes up errors in the masses.
JOINT_QUANTITIES = ("kp", "kd", "friction", "damping", "armature")
#: The causes whose hypotheses change the model. The others change recorded data.
_IN_THE_MODEL = frozenset(
    {
        *("command_delay", "gains", "actuator_strength", "payload", "geometry"),
        *("joint_friction", "drag", "inertia"),
    }
)
_LARGEST_SIZE = 1e6  # Of a stored number, so that the twin's arithmetic stays finite.

_Size = Annotated[float, AfterValidator(lambda size: min(max(size, -_LARGEST_SIZE), _LARGEST_SIZE))]


class FittedGap(BaseModel):
    """A gap as the twin can apply it again: a hypothesis, and its parameters."""

    model_config = ConfigDict(frozen=True, allow_inf_nan=False)

    key: str  # ``Hypothesis.key``
    sizes: tuple[_Size, ...]


class UnitCalibration(BaseModel):
    """How one unit differs from the model as trained."""

    model_config = ConfigDict(frozen=True, allow_inf_nan=False)

    values: Mapping[str, _Size] = {}  # By ``Parameter.name``, where they are not the model's.
    gaps: tuple[FittedGap, ...] = ()  # A baseline of version 1 has these instead.


def calibrated_parameters(
    config: Config, robot: Robot, effort: Floats | None = None
) -> list[Parameter]:
    """The parameters that a calibration can hold. ``effort`` (nv,) scales their priors."""
    rotors = robot.actuation.rotors
    names = {
        f"{joint}/{quantity}" for joint in robot.layout.joints for quantity in JOINT_QUANTITIES
    }
    names |= {f"{rotor}/strength" for rotor in (rotors.settings.at if rotors else ())}
    names |= {"command_delay", "drive/lag"}
    return [
        replace(parameter, maximum=parameter.nominal + MAX_ADDED_DELAY)
        if parameter.name == "command_delay"
        else parameter
        for parameter in registry.fit_parameters(config, robot, effort, ())
        if parameter.name in names
    ]


def calibrated_robot(config: Config, robot: Robot, calibration: UnitCalibration) -> Robot:
    """A value or a gap that the model cannot hold is left out."""
    if calibration == UnitCalibration():
        return robot
    parameters = calibrated_parameters(config, robot)
    values = [
        np.clip(calibration.values.get(p.name, p.nominal), p.minimum, p.maximum) for p in parameters
    ]
    return with_values(_with_gaps(config, robot, calibration.gaps), parameters, values)


def _with_gaps(config: Config, robot: Robot, gaps: Sequence[FittedGap]) -> Robot:
    hypotheses = registry.hypotheses(RobotContext(config, robot), robot.layout.joints)
    by_key = {h.key: h for h in hypotheses if h.cause in _IN_THE_MODEL}
    scenario = Scenario.without_data(robot)
    for gap in gaps:
        hypothesis = by_key.get(gap.key)
        if hypothesis and len(gap.sizes) == hypothesis.parameter_count:
            hypothesis.apply(scenario, np.clip(gap.sizes, *hypothesis.bounds))
    longest_delay = robot.command_delay + nanoseconds(MAX_ADDED_DELAY)
    scenario.robot.command_delay = min(max(0, scenario.robot.command_delay), longest_delay)
    return scenario.robot
