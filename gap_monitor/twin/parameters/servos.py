"""What can differ in the motor and the feedback loop of a commanded joint."""

import math
from dataclasses import replace
from functools import partial

import numpy as np

from gap_monitor.signals.time import SECOND
from gap_monitor.twin.parameters.adjusting import NO_LAG
from gap_monitor.twin.parameters.group import QuantityGroup, Uses
from gap_monitor.twin.parameters.hypothesis import Hypothesis, Variant, logarithms, on_robot
from gap_monitor.twin.parameters.parameter import Parameter
from gap_monitor.twin.parameters.places import Place, ServoPlace
from gap_monitor.twin.parameters.scenario import COMMAND_STEP, Scenario
from gap_monitor.twin.parameters.stress_axis import MAX_DELAY, StressAxis
from gap_monitor.twin.parameters.variables import CustomVariable, model_entry
from gap_monitor.twin.robot import Robot
from gap_monitor.utils.jit import Floats

SERVO_MOTOR = QuantityGroup[ServoPlace]()
SERVO_GAINS = QuantityGroup[ServoPlace]()
ALL_SERVOS = QuantityGroup[Place]()

#: A gain or a strength raises a standing-gap alert if its log ratio to the model's is this large,
#: about 20%. A lower threshold risks alerts on the ordinary differences between robots.
NOTABLE_GAIN = 0.2
#: A lag's impulse response is cut off after this many time constants or samples, whichever is less.
FILTER_TIME_CONSTANTS = 8
MAX_FILTER_SAMPLES = 2000


def scale_strength(index: int, robot: Robot, factor: float) -> None:
    """Multiply all the effort of the servo at ``index``."""
    robot.actuation.joints.scale(robot.model, index, factor, factor)


def scale_kp(index: int, robot: Robot, factor: float) -> None:
    robot.actuation.joints.scale(robot.model, index, factor, 1.0)


@SERVO_MOTOR.declare("actuator_strength")
def strength(servo: ServoPlace) -> Uses:
    """The effort that the motor gives, over the effort that is asked of it."""
    scale = partial(scale_strength, servo.index)
    nominal = float(servo.servos.strength[servo.index])

    def weaken(robot: Robot, factor: float) -> None:
        scale(robot, factor)
        robot.actuation.joints.scale_gravity_compensation(servo.index, factor)

    def scale_unseen(scenario: Scenario, factor: float) -> None:
        # A driver that reckons the effort from the current does not report a weak motor.
        weaken(scenario.robot, factor)
        scenario.rows[:, servo.effort_column] *= factor
        scenario.weights[servo.effort_column] /= factor

    def set_strength(robot: Robot, value: float) -> None:
        scale(robot, value / nominal)
        robot.actuation.joints.strength[servo.index] = value

    yield Hypothesis.ratio(on_robot(weaken), min_notable=NOTABLE_GAIN)
    if not servo.context.window or servo.context.window.has_readings(servo.effort_column):
        yield Hypothesis.ratio(scale_unseen, variant=Variant.UNSEEN)
    # In position and velocity mode the gains are fitted instead, and they include the strength.
    if servo.mode not in ("position", "velocity") and nominal:
        strength = CustomVariable(nominal, "", set_strength)
        yield Parameter(f"{servo.name}/strength", strength, sigma=0.2, is_logarithmic=True)
    yield StressAxis.weakening(scale)


@SERVO_MOTOR.declare("actuator_lag")
def lag(servo: ServoPlace) -> Uses:
    """The time constant of a first-order filter on the servo's command."""
    lag = model_entry(servo, "actuator_dynprm", (servo.actuator, 0), "s")

    def filter_commands(scenario: Scenario, seconds: Floats) -> None:
        # The live twin's actuator may have no filter to change, unlike an adjustable robot's.
        scenario.resample_commands()
        if seconds[0] > 0:
            commands = scenario.commands[:, servo.index]
            commands[:] = low_pass(commands, seconds[0])

    yield Hypothesis(apply=filter_commands, steps=(0.005,), unit="s", bounds=(0, 0.5))
    sigma = max(0.01, lag.nominal)
    yield Parameter(f"{servo.name}/lag", lag, sigma=sigma, minimum=NO_LAG, maximum=2)
    yield StressAxis.additive(lag, end=MAX_DELAY)


def low_pass(commands: Floats, time_constant: float) -> Floats:
    """Low-pass filter commands spaced ``COMMAND_STEP`` apart, starting settled on the first."""
    samples = 2 + int(FILTER_TIME_CONSTANTS * time_constant * SECOND / COMMAND_STEP)
    ages = np.arange(min(MAX_FILTER_SAMPLES, samples)) * COMMAND_STEP / SECOND
    # Each new command takes effect from the start of its step, hence the half step.
    remaining = np.exp(-ages / time_constant) * math.exp(-COMMAND_STEP / SECOND / time_constant / 2)
    weights = -np.diff(np.concatenate([[1.0], remaining]))
    response = np.convolve(commands - commands[0], weights / weights.sum())
    filtered: Floats = commands[0] + response[: len(commands)]
    return filtered


@SERVO_MOTOR.declare("saturation")
def effort_limit(servo: ServoPlace) -> Uses:
    """The most effort that the motor gives, the same in both directions."""
    model = servo.model

    def limit_motor(robot: Robot, effort: float) -> None:
        robot.actuation.joints.limit(robot.model, servo.index, effort)

    def replace_limits(robot: Robot, effort: float) -> None:
        limit_motor(robot, effort)
        robot.model.jnt_actfrclimited[servo.id] = False

    yield Hypothesis.limit(
        limit_motor,
        servo.peak_effort,
        servo.effort_unit,
        step=0.1,
        bounds=(-5, 2),
        grid=logarithms(1.4, 0.75, 0.5, 0.3),
    )
    low, high = model.actuator_forcerange[servo.actuator].tolist()
    if model.actuator_forcelimited[servo.actuator] and high == -low:
        if model.jnt_actfrclimited[servo.id]:
            high = min(high, float(model.jnt_actfrcrange[servo.id, 1]))
        limit = CustomVariable(high, servo.effort_unit, replace_limits)
        yield Parameter(f"{servo.name}/effort_limit", limit, sigma=0.3, is_logarithmic=True)


@SERVO_GAINS.declare("gains")
def kp(servo: ServoPlace) -> Uses:
    """The gain on the position error."""
    if not servo.tracks_position:
        return
    scale = partial(scale_kp, servo.index)

    def set_kp(robot: Robot, value: float) -> None:
        servos = robot.actuation.joints
        servos.set_gains(robot.model, servo.index, value, servos.kd[servo.index])

    yield Hypothesis.ratio(on_robot(scale), min_notable=NOTABLE_GAIN)
    if servo.mode == "position":  # In `pd` mode, the gains come with the commands.
        kp = CustomVariable(servo.servos.kp[servo.index], servo.stiffness_unit, set_kp)
        yield Parameter(f"{servo.name}/kp", kp, sigma=0.5, is_logarithmic=True)
    yield StressAxis.weakening(scale)


@SERVO_GAINS.declare()
def kd(servo: ServoPlace) -> Uses:
    """The gain on the velocity error. The diagnosis sees a gap in it as the joint's damping."""

    def set_kd(robot: Robot, value: float) -> None:
        servos = robot.actuation.joints
        servos.set_gains(robot.model, servo.index, servos.kp[servo.index], value)

    kd = CustomVariable(servo.servos.kd[servo.index], servo.damping_unit, set_kd)
    if servo.mode == "position":
        sigma = max(0.5 * kd.nominal, servo.inertia)
        yield Parameter(f"{servo.name}/kd", kd, sigma=sigma, minimum=0)
    elif servo.mode == "velocity":
        yield Parameter(f"{servo.name}/kd", kd, sigma=0.5, is_logarithmic=True)


@ALL_SERVOS.declare("actuator_strength")
def common_strength(place: Place) -> Uses:
    """One factor on every motor, as from a weak supply."""

    def scale(scenario: Scenario, factor: float) -> None:
        for index in range(len(scenario.robot.actuation.joints.actions)):
            scale_strength(index, scenario.robot, factor)
            scenario.robot.actuation.joints.scale_gravity_compensation(index, factor)

    # A supply sags slowly, while a load, which looks much the same, comes at once.
    weak = Hypothesis.ratio(scale, min_notable=NOTABLE_GAIN, variant=Variant.ALL_SERVOS)
    yield replace(weak, is_rare=True)


@ALL_SERVOS.declare("gains")
def common_kp(place: Place) -> Uses:
    """One factor on every kp, as from a wrong setting of the controller."""
    servos = place.robot.actuation.joints

    def scale(scenario: Scenario, factor: float) -> None:
        for index in range(len(servos.actions)):
            scale_kp(index, scenario.robot, factor)

    if servos.kp.any() or "pd" in servos.modes:
        yield Hypothesis.ratio(scale, min_notable=NOTABLE_GAIN, variant=Variant.ALL_SERVOS)
