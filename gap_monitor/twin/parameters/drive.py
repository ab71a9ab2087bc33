"""What can differ on a wheeled base. Its model is the array ``WheeledDrive.parameters``."""

import math
from collections.abc import Sequence

import numpy as np

from gap_monitor.twin.parameters.group import QuantityGroup, Uses
from gap_monitor.twin.parameters.hypothesis import Hypothesis
from gap_monitor.twin.parameters.parameter import Parameter
from gap_monitor.twin.parameters.places import Place
from gap_monitor.twin.parameters.scenario import Scenario
from gap_monitor.twin.parameters.servos import NOTABLE_GAIN
from gap_monitor.twin.parameters.variables import ArrayEntry, CustomVariable
from gap_monitor.twin.parts import drive_kernels
from gap_monitor.twin.robot import Robot
from gap_monitor.utils.jit import Floats

DRIVE_GEOMETRY = QuantityGroup[Place]()
DRIVE_MOTORS = QuantityGroup[Place]()
DRIVE_LIMITS = QuantityGroup[Place]()

#: The quantities that limit how fast a drive's set point changes.
RATE_LIMITS = ("max_acceleration", "max_deceleration", "max_turn_acceleration", "max_steering_rate")
#: The track or the wheelbase raises a standing-gap alert if its log ratio to the model's is this
#: large, about 7%. A lower threshold risks alerts on the ordinary slip of tyres in a turn.
NOTABLE_LENGTH = 0.07
#: A floor on the peak commanded speed, in m/s, so that the limit tried at rest is not zero.
MIN_PEAK_SPEED = 1e-3


def _values(robot: Robot) -> Floats:
    assert robot.drive is not None
    return robot.drive.parameters


def _if_configured(
    base: Place,
    key: str,
    slots: Sequence[int],
    unit: str,
    *,
    sigma: float,
    maximum: float = math.inf,
) -> Uses:
    """Yield the ``Parameter`` for ``key`` of the config's ``drive`` section, if the key is set."""

    def set_magnitude(robot: Robot, value: float) -> None:
        values = _values(robot)
        for slot in slots:  # The sign of the wheelbase says which axle is steered.
            values[slot] = math.copysign(value, values[slot])

    if nominal := getattr(base.config.drive, key):
        variable = CustomVariable(nominal, unit, set_magnitude)
        yield Parameter(f"drive/{key}", variable, sigma=sigma, is_logarithmic=True, maximum=maximum)


@DRIVE_GEOMETRY.declare()
def wheelbase(base: Place) -> Uses:
    yield from _if_configured(base, "wheelbase", [drive_kernels.WHEELBASE], "m", sigma=0.1)


@DRIVE_GEOMETRY.declare("geometry")
def turn_efficiency(base: Place) -> Uses:
    """The actual turn rate over the geometric one. A longer track or wheelbase lowers it."""
    slot = drive_kernels.TURN_EFFICIENCY

    def lengthen(scenario: Scenario, factor: float) -> None:
        _values(scenario.robot)[slot] /= factor

    yield Hypothesis.ratio(lengthen, step=0.08, min_notable=NOTABLE_LENGTH)
    yield from _if_configured(base, "turn_efficiency", [slot], "", sigma=0.15, maximum=2.0)


@DRIVE_MOTORS.declare("actuator_strength")
def strength(base: Place) -> Uses:
    """The ratio of actual to commanded wheel speed, which a wrong wheel radius would change."""
    assert base.robot.drive is not None
    columns = base.robot.actuation.vehicle_columns
    takes_turn_rate = base.robot.drive.commands[1] == "base/angular_velocity_z"
    limits = [
        drive_kernels.MAX_SPEED,
        drive_kernels.MAX_WHEEL_SPEED,
        drive_kernels.MAX_ACCELERATION,
        drive_kernels.MAX_DECELERATION,
    ]

    def scale(scenario: Scenario, factor: float) -> None:
        scenario.commands[:, columns] *= [factor, factor if takes_turn_rate else 1.0]
        _values(scenario.robot)[limits] *= factor

    yield Hypothesis.ratio(scale, min_notable=NOTABLE_GAIN)


@DRIVE_MOTORS.declare("actuator_lag")
def lag(base: Place) -> Uses:
    """The time constant with which the wheels follow the driver's set points."""
    lag = ArrayEntry(base, "drive.parameters", drive_kernels.LAG, "s")
    yield Hypothesis.additive(lag, step=0.05, bounds=(-lag.nominal, 3))
    yield Parameter("drive/lag", lag, sigma=max(0.1, lag.nominal), minimum=0, maximum=5)


@DRIVE_LIMITS.declare()
def max_speed(base: Place) -> Uses:
    yield from _if_configured(base, "max_speed", [drive_kernels.MAX_SPEED], "m/s", sigma=0.2)


@DRIVE_LIMITS.declare("saturation")
def max_wheel_speed(base: Place) -> Uses:
    slot = drive_kernels.MAX_WHEEL_SPEED
    limit = ArrayEntry(base, "drive.parameters", slot, "m/s")
    if base.context.window is not None:
        speeds = base.context.window.commands[:, base.robot.actuation.vehicle_columns][:, 0]
        peak = float(np.nanmax(np.abs(speeds), initial=MIN_PEAK_SPEED))
        yield Hypothesis.limit(
            limit.set, peak, limit.unit, step=0.05, bounds=(-3, 0.5), grid=(-0.15, -0.4, -0.8)
        )
    yield from _if_configured(base, "max_wheel_speed", [slot], limit.unit, sigma=0.2)


@DRIVE_LIMITS.declare()
def max_turn_rate(base: Place) -> Uses:
    yield from _if_configured(
        base, "max_turn_rate", [drive_kernels.MAX_TURN_RATE], "rad/s", sigma=0.2
    )


@DRIVE_LIMITS.declare()
def ramps(base: Place) -> Uses:
    """How fast the driver lets its set points change."""
    assert base.config.drive is not None
    speeding_up = [drive_kernels.MAX_ACCELERATION]
    slowing_down = [drive_kernels.MAX_DECELERATION]
    turning = [drive_kernels.MAX_TURN_CHANGE]
    if not base.config.drive.max_deceleration:
        speeding_up += slowing_down  # One limit then holds for both.
    yield from _if_configured(base, "max_acceleration", speeding_up, "m/s²", sigma=0.3)
    yield from _if_configured(base, "max_deceleration", slowing_down, "m/s²", sigma=0.3)
    yield from _if_configured(base, "max_turn_acceleration", turning, "rad/s²", sigma=0.3)
    yield from _if_configured(base, "max_steering_rate", turning, "rad/s", sigma=0.3)
