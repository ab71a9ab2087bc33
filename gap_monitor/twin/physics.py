"""Stepping the twin from any state, with no memory of earlier calls."""

import copy

import mujoco
import numpy as np
from mujoco import rollout

from gap_monitor.signals.kernels import all_within
from gap_monitor.twin.robot import FULL_STATE, Robot
from gap_monitor.utils.errors import one_line
from gap_monitor.utils.jit import Floats
from gap_monitor.utils.rotations import unwrap

#: rad, m or per second. Past this a simulation has blown up, whatever MuJoCo says.
LARGEST_STATE = 1e7


class DivergedError(Exception):
    """The simulation gave no usable result."""


def make_accurate(model: mujoco.MjModel, timestep: float) -> None:
    """Trade the training options for a fine step and a converged solver."""
    options = model.opt
    options.timestep = min(options.timestep, timestep)
    options.iterations = max(options.iterations, 50)
    options.ls_iterations = max(options.ls_iterations, 50)
    options.solver = mujoco.mjtSolver.mjSOL_NEWTON
    if options.integrator == mujoco.mjtIntegrator.mjINT_EULER:
        options.integrator = mujoco.mjtIntegrator.mjINT_IMPLICITFAST
    options.disableflags |= mujoco.mjtDisableBit.mjDSBL_SENSOR


class Physics:
    """One copy of the model. ``data`` describes the last step taken."""

    def __init__(self, robot: Robot) -> None:
        self.model = copy.copy(robot.model)
        self.data = mujoco.MjData(self.model)
        self._robot = robot
        self._runner = rollout.Rollout(nthread=0)
        # Each look at a field of MuJoCo's builds a new array.
        self._warnings, self._bias = self.data.warning.number, self.data.qfrc_bias
        self.effort: Floats = self.data.qfrc_actuator
        self._options, self._inertia = self.model.opt, np.empty((self.model.nv,) * 2)
        turning = [name for name in robot.layout.continuous if name in robot.layout.command]
        self._turning = robot.layout.columns("command", turning)
        self._turning_slots = [
            1 + self.model.joint(n.rpartition("/")[0]).qposadr[0] for n in turning
        ]

    def run(self, state: Floats, commands: Floats, timestep: float, voltage: float) -> Floats:
        """Take one step for each row of commands. Returns ``state`` and each state after it."""
        robot = self._robot
        states = np.empty((len(commands) + 1, len(state)))
        states[:] = state
        if len(self._turning):
            commands = self._nearest_turn(state, commands)
        if robot.load:
            robot.load.apply(self.model, self.data, state)
        if len(self._bias):
            states[1:, : robot.physical] = self._simulate(state, commands, timestep, voltage)
        if robot.drive:
            robot.drive.run(states, commands[:, robot.actuation.of_vehicle], timestep)
        if not all_within(states[-1, 1:], LARGEST_STATE):
            raise DivergedError("its state is huge or NaN")
        return states

    def dynamics(self, inertia: Floats, load: Floats) -> None:
        """Fill in the mass matrix, and gravity and Coriolis forces, of the last step."""
        size = len(self._bias)
        mujoco.mj_fullM(self.model, self.data, self._inertia)
        if size < len(load):
            inertia[:] = 0.0
        inertia[:size, :size], load[:size] = self._inertia, self._bias

    def _nearest_turn(self, state: Floats, commands: Floats) -> Floats:
        """A continuous joint goes the short way to its target, as under ros2_control."""
        commands, start = commands.copy(), np.zeros(commands.shape[1])
        start[self._turning] = state[self._turning_slots]
        unwrap(commands, start, self._turning)
        return commands

    def _simulate(self, state: Floats, commands: Floats, timestep: float, voltage: float) -> Floats:
        model, data, actuation = self.model, self.data, self._robot.actuation
        start = state[None, : self._robot.physical]
        states = np.empty((len(commands), start.shape[1]))
        controls = actuation.controls(commands, voltage)
        self._options.timestep = timestep
        try:
            pushed = self._robot.pushes is not None
            if pushed or actuation.needs_feedback(commands):
                data.xfrc_applied[:, :3] = self._robot.pushes if pushed else 0.0
                mujoco.mj_setState(model, data, start[0], FULL_STATE)
                data.qacc_warmstart[:] = self._warnings[:] = 0
                for control, command, after in zip(controls, commands, states, strict=True):
                    data.ctrl[:] = control
                    actuation.adjust(model, data, command, voltage)
                    mujoco.mj_step(model, data)
                    mujoco.mj_getState(model, data, after, FULL_STATE)
            else:
                actuation.adjust(model, data, commands[0], voltage)
                self._runner.rollout(
                    [model],
                    [data],
                    start,
                    controls[None],
                    skip_checks=True,
                    nstep=len(commands),
                    state=states[None],
                )
        except mujoco.FatalError as error:
            mujoco.mj_resetData(model, data)
            raise DivergedError(one_line(error)) from None
        # On a bad state MuJoCo resets itself and carries on; only the counters tell.
        if np.count_nonzero(self._warnings):
            kind = mujoco.mjtWarning(int(self._warnings.argmax())).name
            raise DivergedError(f"MuJoCo reports {kind.removeprefix('mjWARN_')}")
        return states
