"""Stepping MuJoCo from any state, with no memory of earlier calls."""

import copy

import mujoco
import numpy as np
from mujoco import rollout

from gap_monitor.core.jit import Floats
from gap_monitor.errors import one_line
from gap_monitor.twin.robot import Robot

#: rad, m or per second. Past this a simulation has blown up, whatever MuJoCo says.
LARGEST_STATE = 1e7


class DivergedError(Exception):
    """The simulation gave no usable result."""


class Physics:
    """One copy of the model. ``data`` describes the last step taken."""

    def __init__(self, robot: Robot) -> None:
        self.model = copy.copy(robot.model)
        self.data = mujoco.MjData(self.model)
        self._robot = robot
        self._runner = rollout.Rollout(nthread=0)
        self._warnings = self.data.warning.number
        self._moving = slice(1, robot.velocity.stop)

    def make_accurate(self, timestep: float) -> None:
        """Trade the training options for a fine step and a converged solver."""
        options = self.model.opt
        options.timestep = min(options.timestep, timestep)
        options.iterations = max(options.iterations, 50)
        options.ls_iterations = max(options.ls_iterations, 50)
        options.solver = mujoco.mjtSolver.mjSOL_NEWTON
        if options.integrator == mujoco.mjtIntegrator.mjINT_EULER:
            options.integrator = mujoco.mjtIntegrator.mjINT_IMPLICITFAST
        options.disableflags |= mujoco.mjtDisableBit.mjDSBL_SENSOR

    def run(self, state: Floats, commands: Floats, timestep: float) -> Floats:
        """Take one step for each row of commands. Returns ``state`` and each state after it."""
        states = np.empty((len(commands) + 1, len(state)))
        states[0] = state
        self.model.opt.timestep = timestep
        try:
            self._runner.rollout(
                [self.model],
                [self.data],
                states[:1],
                self._robot.actuators.controls(commands)[None],
                skip_checks=True,
                nstep=len(commands),
                state=states[None, 1:],
            )
        except mujoco.FatalError as error:
            mujoco.mj_resetData(self.model, self.data)
            raise DivergedError(one_line(error)) from None
        # On a bad state MuJoCo resets itself and carries on; only the counters tell.
        if self._warnings.any():
            kind = mujoco.mjtWarning(int(self._warnings.argmax())).name
            raise DivergedError(f"MuJoCo reports {kind.removeprefix('mjWARN_')}")
        if not np.abs(states[-1, self._moving]).max() < LARGEST_STATE:
            raise DivergedError("its state is huge or NaN")
        return states
