"""The check of whether a robot with a moving base is still up."""

import math
from dataclasses import dataclass

import numpy as np

from gap_monitor.alerts.finding import Finding
from gap_monitor.alerts.scope import Scope
from gap_monitor.checks.base import BlindSpot, Check, CheckInput, CheckResult, Coverage, Untestable
from gap_monitor.checks.vitals.servos import TRACKING_TOLERANCE, PositionServos
from gap_monitor.signals.conditions import Predicate
from gap_monitor.signals.frame import Frame
from gap_monitor.signals.time import SECOND
from gap_monitor.twin.robot import Robot
from gap_monitor.utils.jit import Floats
from gap_monitor.utils.state import ComponentState

#: The tilt in rad beyond which the base has fallen, unless the config has a rule for falls. That is
#: 57 degrees, well beyond what a robot leans in normal work.
FALLEN_TILT = 1.0
#: A fallen robot is upright again below this tilt, in rad.
UPRIGHT_TILT = 0.5
#: A legged robot has collapsed if its base is under this share of the height that its targets ask
#: for. Soft servos under load give way by a third, and one leg that fails by about half.
COLLAPSED_SHARE = 0.35
#: It is up again at this share of the height that they asked for when it collapsed.
RISEN_SHARE = 0.55
#: Seconds for which a robot must be down, so that a stumble, a jump or a bad sample is no fall. A
#: collapse needs longer, since legs take time to rise from a crouch, and so does a multirotor,
#: whose flip takes about half a second.
ONSET = 0.25
COLLAPSE_ONSET = 0.6
ROTOR_ONSET = 0.8
#: A tilted multirotor that moves faster than this, in m/s or rad/s, is banking and has not crashed.
FLYING_SPEED = 0.15
#: In a mode without the twin the robot may be getting up. It has this many s to become upright.
GET_UP_TIME = 10.0
#: ns between two judgements.
PERIOD = SECOND // 10 - SECOND // 200

_JUDGED = Coverage.of(Scope.FALL)
_NOT_UP_YET = Coverage.of()
_NO_ORIENTATION = "the base's roll and pitch are not measured"
_BLIND = Coverage.of(
    blind_spots=[BlindSpot("a fall", _NO_ORIENTATION, remedy="Add the IMU to the config.")]
)


@dataclass
class FallState(ComponentState):
    judged_at: int | None = None  # ns
    problem: str = ""  # How the robot is down; empty while it is up.
    seconds_down: float = 0.0
    is_sunk: bool = False  # It is upright, but its legs have given way.
    height_to_regain: float = 0.0  # m, after a collapse.
    has_been_upright: bool = False  # Since the mode began.
    is_measured: bool = False  # Whether the signals that show a fall have arrived.


class FallCheck(Check):
    """Finds a base that has tipped over, or legs that have given way under it.

    ``user_rule`` is the config's ``episodes.fall``, which then replaces both tests. It takes a row
    of the readings, the commands and the goals.
    """

    name = "fall"
    group = None
    needs_valid_input = False  # A fall often makes the controller stop its commands.
    state: FallState

    def __init__(self, robot: Robot, user_rule: Predicate | None) -> None:
        self._robot, self._user_rule = robot, user_rule
        self._roll, self._pitch = robot.layout.tilt.tolist()
        self._velocities = robot.layout.columns(
            "state",
            [f"base/{kind}_velocity_{axis}" for kind in ("linear", "angular") for axis in "xyz"],
        )
        self._home_up = self._up_of(np.nan_to_num(robot.observe(robot.home[None])[0]))
        self._has_rotors = robot.actuation.rotors is not None
        self._servos = PositionServos(robot)
        self._has_legs = bool(robot.base and not self._has_rotors and self._servos.joints)
        self._no_command = np.full(len(robot.layout.command), np.nan)
        self.state = FallState()

    def untestable(self) -> list[Untestable]:
        if self.state.is_measured:
            return []
        return [Untestable("fall", "the base's roll and pitch, as from an IMU")]

    def skip(self, frame: Frame) -> None:
        self.state.has_been_upright, self.state.judged_at = False, None

    def step(self, inputs: CheckInput) -> CheckResult:
        state, time = self.state, inputs.frame.time
        if state.judged_at is None or time - state.judged_at >= PERIOD:
            elapsed = 0 if state.judged_at is None else time - state.judged_at
            was_down, state.judged_at = bool(state.problem), time
            state.problem = self._problem(inputs)
            is_still_down = was_down and state.problem
            state.seconds_down = state.seconds_down + elapsed / SECOND if is_still_down else 0.0
            state.has_been_upright |= state.is_measured and not state.problem
        if not state.is_measured:
            # Most wheeled bases report only their yaw, and none is expected to tip over.
            return CheckResult((), _NOT_UP_YET if self._robot.drive else _BLIND)
        if not state.problem:
            return CheckResult((), _JUDGED if inputs.is_at_work else _NOT_UP_YET)
        onset = ROTOR_ONSET if self._has_rotors else COLLAPSE_ONSET if state.is_sunk else ONSET
        if not (inputs.is_at_work or state.has_been_upright):
            onset = GET_UP_TIME
        if state.seconds_down < onset:
            return CheckResult((), Coverage.of(blind_spots=[BlindSpot("the robot", state.problem)]))
        finding = Finding("fall", "base", f"The robot is down: {state.problem}")
        if not (state.has_been_upright or state.is_sunk or self._user_rule):
            text = f"{finding.text}. It has never read as upright, so the IMU's mount may be wrong"
            finding = finding._replace(text=text, rivals=("sensor_frame",))
        return CheckResult([finding], _JUDGED)

    def _problem(self, inputs: CheckInput) -> str:
        """How the robot is down; empty if it is up."""
        state, readings = self.state, inputs.readings
        command = inputs.commands.rows[-1] if len(inputs.commands) else self._no_command
        if self._user_rule:
            holds = self._user_rule(np.concatenate((readings, command, inputs.goals.latest)))
            state.is_measured = holds is not None
            return "the config's rule for a fall holds" if holds else ""
        tilt = math.acos(max(min(float(self._up_of(readings) @ self._home_up), 1.0), -1.0))
        state.is_measured = not math.isnan(tilt)
        has_fallen, state.is_sunk = state.seconds_down >= ONSET, False
        if tilt > (UPRIGHT_TILT if has_fallen else FALLEN_TILT) and not self._is_flying(readings):
            return f"its base is tilted by {math.degrees(tilt):.0f} degrees"
        if self._has_legs and state.is_measured and inputs.is_at_work:
            return self._collapse(readings, command)
        return ""

    def _up_of(self, readings: Floats) -> Floats:
        """The world's up in the axes of the base's sensor; NaN if it is not measured."""
        if min(self._roll, self._pitch) < 0:
            return np.full(3, np.nan)
        roll, pitch = readings[self._roll], readings[self._pitch]
        level = math.cos(pitch)
        return np.array([-math.sin(pitch), math.sin(roll) * level, math.cos(roll) * level])

    def _is_flying(self, readings: Floats) -> bool:
        may_fly = self._has_rotors and self.state.seconds_down < ROTOR_ONSET
        return may_fly and bool((abs(readings[self._velocities]) > FLYING_SPEED).any())

    def _collapse(self, readings: Floats, command: Floats) -> str:
        state, servos = self.state, self._servos
        targets = servos.held_targets(command)
        _, positions = servos.targets_and_positions(command, readings)
        targets = np.where(np.isnan(targets), positions, targets)
        if not state.height_to_regain and not (abs(positions - targets) > TRACKING_TOLERANCE).any():
            return ""
        height = self._height_of(readings)
        if height >= state.height_to_regain:
            as_commanded = readings.copy()
            as_commanded[servos.position_columns] += targets - positions
            commanded_height = self._height_of(as_commanded)
            if not height < COLLAPSED_SHARE * commanded_height:
                state.height_to_regain = 0.0
                return ""
            state.height_to_regain = RISEN_SHARE * commanded_height
        state.is_sunk = True
        return f"its base has sunk to {100 * height:.0f} cm above the floor"

    def _height_of(self, readings: Floats) -> float:
        """The base's height in m, if the robot stood on a level floor in this pose."""
        robot = self._robot
        assert robot.base is not None
        full_state = robot.state_from_readings(readings, robot.home)
        return robot.base.height_on_ground(full_state)
