"""The check for a multirotor that flies although its commands ask for no thrust."""

from dataclasses import dataclass

import numpy as np

from gap_monitor.alerts.finding import Finding
from gap_monitor.alerts.scope import Scope
from gap_monitor.checks.base import BlindSpot, Check, CheckInput, CheckResult, Coverage
from gap_monitor.checks.vitals.window import LONGEST_LAG, MeanWindow, MeanWindowState
from gap_monitor.twin.robot import Robot
from gap_monitor.utils.jit import Floats
from gap_monitor.utils.state import ComponentState

#: Shares of the weight. A thrust over the first may be holding the vehicle up, even if the model's
#: constants are far off. A thrust under the second cannot be.
LIFTING_SHARE = 0.5
IDLE_SHARE = 0.25
#: A vehicle that stands on the ground does not move by this many m, or tilt by this many rad.
MIN_TRAVEL = 0.05
MIN_TILTING = 0.02
#: With no thrust, a vehicle drops by over this many m in ``LONGEST_LAG``.
FREE_DROP = 1.0

_JUDGED = Coverage.of(Scope.RESPONSE)
_UNTESTED = Coverage.of(Scope.RESPONSE, untested=[("uncommanded", "base")])
_IDLE = _UNTESTED._replace(blind_spots=(BlindSpot("the rotors", "they are not asked to lift"),))


class Thrust:
    """The total thrust that the commands of a multirotor ask for."""

    def __init__(self, robot: Robot) -> None:
        assert robot.actuation.rotors is not None
        assert robot.base is not None
        self._robot, self._rotors = robot, robot.actuation.rotors
        mass = robot.model.body_subtreemass[robot.base.id]
        self._weight = float(mass * np.linalg.norm(robot.model.opt.gravity))

    def share_of_weight(self, command: Floats, readings: Floats) -> float:
        throttles = command[None, self._robot.actuation.vehicle_columns]
        thrusts = self._rotors.controls(throttles, self._robot.voltage(readings))
        return float(thrusts.mean()) * len(self._rotors.ids) / max(self._weight, 1e-9)


@dataclass
class ThrustState(ComponentState):
    window: MeanWindowState  # Of the thrust's share of the weight, the position, roll and pitch.
    share: float = 0.0  # The thrust's, in the newest block.
    seconds_adrift: float = 0.0  # In motion without thrust, and not falling.
    is_uncommanded: bool = False


class ThrustCheck(Check):
    """Finds commands that cannot be the ones that fly the vehicle."""

    name = "thrust"
    group = None
    state: ThrustState

    def __init__(self, robot: Robot) -> None:
        self._thrust, layout = Thrust(robot), robot.layout
        tilt = layout.vector("state", "base/orientation")[:2]
        self._columns = np.concatenate([layout.vector("state", "base/position"), tilt])
        self._window = MeanWindow(1 + len(self._columns))
        self.state = ThrustState(self._window.state)

    def reset(self) -> None:
        self._window.reset()

    def step(self, inputs: CheckInput) -> CheckResult:
        state = self.state
        if len(inputs.commands):
            share = self._thrust.share_of_weight(inputs.commands.rows[-1], inputs.readings)
            if self._window.add(
                inputs.frame.time, np.append(share, inputs.readings[self._columns])
            ):
                self._judge()
        if state.is_uncommanded:
            text = f"The vehicle flies, but its commands lift only {state.share:.0%} of its weight"
            return CheckResult([Finding("uncommanded", "base", text)], _JUDGED)
        return CheckResult((), _JUDGED if state.share > LIFTING_SHARE else _IDLE)

    def _judge(self) -> None:
        state, recent = self.state, self._window.last(LONGEST_LAG)
        shares, positions, tilts = np.split(recent, [1, 4], axis=1)
        state.share = float(shares[-1, 0])
        moves = (np.ptp(positions, axis=0) > MIN_TRAVEL).any()
        moves |= (np.ptp(tilts, axis=0) > MIN_TILTING).any()
        falls = positions[0, 2] - positions[-1, 2] > FREE_DROP
        is_adrift = shares.max() < IDLE_SHARE and moves and not falls
        state.seconds_adrift = state.seconds_adrift + state.window.block_seconds if is_adrift else 0
        # After a hard landing, the window holds motion without thrust for as long as it is.
        if state.seconds_adrift > 1.5 * LONGEST_LAG:
            state.is_uncommanded = True
        elif shares.min() > LIFTING_SHARE:
            state.is_uncommanded = False
