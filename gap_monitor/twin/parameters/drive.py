"""What can differ on a wheeled base. Its model is the array ``WheeledDrive.parameters``."""

import math
from collections.abc import Sequence

import numpy as np

from gap_monitor.twin.parameters.group import QuantityGroup, Uses
from gap_monitor.twin.parameters.hypothesis import Hypothesis, Variant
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
#: Only the search for standing gaps tries these.
DRIVE_ASSEMBLY = QuantityGroup[Place]()

#: The quantities that limit how fast a drive's set point changes.
RATE_LIMITS = ("max_acceleration", "max_deceleration", "max_turn_acceleration", "max_steering_rate")
#: The track or the wheelbase raises a standing-gap alert if its log ratio to the model's is this
#: large, about 10%. A lower threshold risks alerts on the ordinary slip of tyres in a turn.
NOTABLE_LENGTH = 0.1
#: rad by which the steering must be off centre for an alert, and 1/m by which a base without
#: steering must veer. The latter is a wheel that is 3% larger, on a track of 0.3 m.
NOTABLE_STEERING_OFFSET = 0.025
NOTABLE_CURVATURE = 0.1
#: m/s below which wheels must stand still for an alert, and the speeds that are tried outright.
NOTABLE_DEAD_BAND = 0.03
DEAD_BANDS = (0.02, 0.035, 0.05, 0.07, 0.1, 0.14, 0.2, 0.3)
#: m between the wheels, where the config does not say.
USUAL_TRACK = 0.3
#: The turn rate in rad/s that compares with a speed of 1 m/s.
TURN_PER_SPEED = 4.0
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

    yield Hypothesis.ratio(lengthen, step=0.08, min_notable=NOTABLE_LENGTH, variant=Variant.TURN)
    yield from _if_configured(base, "turn_efficiency", [slot], "", sigma=0.15, maximum=2.0)


@DRIVE_MOTORS.declare("actuator_strength")
def strength(base: Place) -> Uses:
    """The ratio of actual to commanded wheel speed, which a wrong wheel radius would change."""
    assert base.robot.drive is not None
    takes_turn_rate = base.robot.drive.commands[1] == "base/angular_velocity_z"
    limits = [
        drive_kernels.MAX_SPEED,
        drive_kernels.MAX_WHEEL_SPEED,
        drive_kernels.MAX_ACCELERATION,
        drive_kernels.MAX_DECELERATION,
    ]

    def scale(scenario: Scenario, factor: float) -> None:
        scenario.vehicle_commands *= np.array([factor, factor if takes_turn_rate else 1.0])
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


@DRIVE_MOTORS.declare("action_offset")
def steering_offset(base: Place) -> Uses:
    """The wheels are not straight when they are told to be."""
    wheelbase = float(_values(base.robot)[drive_kernels.WHEELBASE])
    by_angle = bool(_values(base.robot)[drive_kernels.BY_ANGLE])

    def steer(scenario: Scenario, offset: Floats) -> None:
        speeds, turns = scenario.vehicle_commands.T
        if by_angle:
            turns = turns + offset[0]
        else:
            angles = np.arctan(turns * wheelbase / np.where(speeds, speeds, np.inf))
            turns = np.where(speeds, speeds * np.tan(angles + offset[0]) / wheelbase, turns)
        scenario.vehicle_commands = np.column_stack([speeds, turns])

    if wheelbase:
        yield Hypothesis(
            apply=steer,
            steps=(NOTABLE_STEERING_OFFSET,),
            unit="rad",
            bounds=(-0.5, 0.5),
            min_notable=NOTABLE_STEERING_OFFSET,
        )


@DRIVE_ASSEMBLY.declare("geometry")
def unequal_wheels(base: Place) -> Uses:
    """One side runs faster, so the base drives a curve where it is told to go straight."""

    def veer(scenario: Scenario, curvature: Floats) -> None:
        speeds, turns = scenario.vehicle_commands.T
        scenario.vehicle_commands = np.column_stack([speeds, turns + curvature[0] * speeds])

    if not _values(base.robot)[drive_kernels.WHEELBASE]:
        yield Hypothesis(
            apply=veer,
            steps=(NOTABLE_CURVATURE,),
            unit="1/m",
            min_notable=NOTABLE_CURVATURE,
            variant=Variant.VEER,
        )


@DRIVE_ASSEMBLY.declare("action_scale")
def reversed_turn(base: Place) -> Uses:
    """The base turns right where it is told left, as with swapped motors or a reversed servo."""

    def reverse(scenario: Scenario) -> None:
        scenario.vehicle_commands *= np.array([1.0, -1.0])

    yield Hypothesis.one_of([reverse], Variant.TURN, estimate=-1.0)


@DRIVE_ASSEMBLY.declare("dead_band")
def dead_band(base: Place) -> Uses:
    """A wheel stands still while it is asked for less than some speed."""
    values = _values(base.robot)
    half_track = 0.0 if values[drive_kernels.WHEELBASE] else values[drive_kernels.TRACK] / 2

    def stall(scenario: Scenario, least_speed: Floats) -> None:
        commands = scenario.vehicle_commands
        if half_track:
            to_wheels = np.array([[1.0, 1.0], [-half_track, half_track]])
            wheels = commands @ to_wheels
            commands = (wheels * (abs(wheels) >= least_speed[0])) @ np.linalg.inv(to_wheels)
        else:
            commands[:, 0] *= abs(commands[:, 0]) >= least_speed[0]
        scenario.vehicle_commands = commands

    yield Hypothesis(
        apply=stall,
        steps=(0.01,),
        unit="m/s",
        bounds=(0, 1),
        grid=DEAD_BANDS,
        min_notable=NOTABLE_DEAD_BAND,
        variant=Variant.WHEELS,
    )


@DRIVE_ASSEMBLY.declare("saturation")
def outer_wheel_limit(base: Place) -> Uses:
    """Each wheel is limited by itself, so a fast curve comes out too wide."""
    values, window = _values(base.robot), base.context.window
    if values[drive_kernels.WHEELBASE] or window is None:
        return
    half_track = (values[drive_kernels.TRACK] or USUAL_TRACK) / 2
    to_wheels = np.array([[1.0, 1.0], [-half_track, half_track]])
    asked = window.commands[:, base.robot.actuation.vehicle_columns] @ to_wheels
    peak = float(np.nanmax(abs(asked), initial=MIN_PEAK_SPEED))

    def limit_at(logarithm: Floats) -> float:
        return peak * math.exp(logarithm[0])

    def clip(scenario: Scenario, logarithm: Floats) -> None:
        wheels = (scenario.vehicle_commands @ to_wheels).clip(
            -limit_at(logarithm), limit_at(logarithm)
        )
        scenario.vehicle_commands = wheels @ np.linalg.inv(to_wheels)

    yield Hypothesis(
        apply=clip,
        steps=(-0.05,),
        unit="m/s",
        estimator=limit_at,
        bounds=(-3, 0),
        grid=(-0.1, -0.2, -0.4, -0.8),
        min_notable=NOTABLE_LENGTH,
        variant=Variant.WHEELS,
    )


@DRIVE_ASSEMBLY.declare("dead_band")
def speed_shortfall(base: Place) -> Uses:
    """Motors with no speed loop spend a fixed part of every command on friction."""

    def fall_short(scenario: Scenario, lost_speed: Floats) -> None:
        speeds, turns = scenario.vehicle_commands.T
        lost = speeds.clip(-lost_speed[0], lost_speed[0])
        scenario.vehicle_commands = np.column_stack([speeds - lost, turns])

    yield Hypothesis(
        apply=fall_short,
        steps=(0.01,),
        unit="m/s",
        bounds=(0, 1),
        grid=DEAD_BANDS,
        min_notable=2 * NOTABLE_DEAD_BAND,
        variant=Variant.SHORTFALL,
    )


@DRIVE_ASSEMBLY.declare("dead_band")
def turning_dead_band(base: Place) -> Uses:
    """The base does not turn while it is asked for a slow turn, as when tyres must first skid."""

    def stall(scenario: Scenario, least_turn: Floats) -> None:
        speeds, turns = scenario.vehicle_commands.T
        scenario.vehicle_commands = np.column_stack([speeds, turns * (abs(turns) >= least_turn[0])])

    by_angle = bool(_values(base.robot)[drive_kernels.BY_ANGLE])
    per_speed = 1.0 if by_angle else TURN_PER_SPEED
    yield Hypothesis(
        apply=stall,
        steps=(0.01 * per_speed,),
        unit="rad" if by_angle else "rad/s",
        bounds=(0, per_speed),
        grid=tuple(per_speed * speed for speed in DEAD_BANDS),
        min_notable=per_speed * NOTABLE_DEAD_BAND,
        variant=Variant.TURN,
    )
