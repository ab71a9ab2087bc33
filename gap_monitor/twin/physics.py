"""Stepping the twin from any state, with no memory of earlier calls."""

import copy

import mujoco
import numpy as np
from mujoco import rollout

from gap_monitor.signals.kernels import all_within
from gap_monitor.twin.parts.base import FULL_STATE, qpos_slot
from gap_monitor.twin.parts.force_sensors import TwinForces
from gap_monitor.twin.robot import Robot
from gap_monitor.utils.errors import one_line
from gap_monitor.utils.jit import Floats
from gap_monitor.utils.rotations import unwrap

#: A state entry beyond this magnitude (rad, m, rad/s or m/s) means that the simulation has
#: diverged, even if MuJoCo gives no warning.
MAX_STATE = 1e7
#: The least iteration limit for the solver and for its line search. Models made for training often
#: allow only a few iterations. The solver stops on convergence, so a high limit costs little.
MIN_SOLVER_ITERATIONS = 50


class DivergedError(Exception):
    """The simulation gave no usable result."""


def make_accurate(model: mujoco.MjModel, timestep: float) -> None:
    """Set a timestep of at most ``timestep`` s, and solver options that let the solver converge.

    With the options used for training, integration error would swamp the error of the model.
    """
    options = model.opt
    options.timestep = min(options.timestep, timestep)
    options.iterations = max(options.iterations, MIN_SOLVER_ITERATIONS)
    options.ls_iterations = max(options.ls_iterations, MIN_SOLVER_ITERATIONS)
    options.solver = mujoco.mjtSolver.mjSOL_NEWTON
    if options.integrator == mujoco.mjtIntegrator.mjINT_EULER:
        options.integrator = mujoco.mjtIntegrator.mjINT_IMPLICITFAST
    if not model.nsensor:
        options.disableflags |= mujoco.mjtDisableBit.mjDSBL_SENSOR


class Physics:
    """Simulates a robot on a private copy of its model. ``data`` describes the last step taken."""

    def __init__(self, robot: Robot) -> None:
        self._robot = robot
        self.model = copy.copy(robot.model)
        self.data = mujoco.MjData(self.model)
        self._runner = rollout.Rollout(nthread=0)
        self._inertia = np.empty((self.model.nv, self.model.nv))

        # Each access to a MuJoCo field builds a new NumPy view, so these views are cached.
        self._options = self.model.opt
        self._warning_counts = self.data.warning.number
        self._bias_force = self.data.qfrc_bias
        #: (nv,) the actuators' effort in the last step, in N m or N.
        self.effort: Floats = self.data.qfrc_actuator
        #: What the sensors of force read at the end of the last run. None if there are none.
        self.forces: TwinForces | None = None

        layout = robot.layout
        wrapping = [name for name in layout.continuous if name in layout.command]
        self._wrapping_commands = layout.columns("command", wrapping)
        self._wrapping_slots = [
            qpos_slot(self.model, self.model.joint(name.rpartition("/")[0]).id) for name in wrapping
        ]

    def run(self, state: Floats, commands: Floats, timestep: float, voltage: float) -> Floats:
        """Take a step of ``timestep`` s for each row of ``commands`` (steps, commands).

        ``voltage`` is NaN where it is not measured. Returns (steps + 1, state size): ``state`` and
        each state after it. Raises ``DivergedError``.
        """
        robot = self._robot
        states = np.empty((len(commands) + 1, len(state)))
        states[:] = state
        if len(self._wrapping_commands):
            commands = self._unwrap_targets(state, commands)
        if robot.load:
            robot.load.apply(self.model, self.data, state)
        if len(self.effort):  # A drive may come with no model, and so with no dofs in MuJoCo.
            states[1:, : robot.physics_size] = self._run_mujoco(state, commands, timestep, voltage)
        if robot.drive:
            robot.drive.run(states, commands[:, robot.actuation.vehicle_columns], timestep)
        if not all_within(states[-1, 1:], MAX_STATE):
            raise DivergedError("its state is huge or NaN")
        return states

    def observe(self, states: Floats) -> Floats:
        """``Robot.observe``, with the efforts and the forces at the end of the last run."""
        return self._robot.observe(
            states, self.effort, self.forces.readings if self.forces else None
        )

    def read_dynamics(self, inertia: Floats, bias_force: Floats) -> None:
        """Fill in the last step's mass matrix (dofs, dofs), and its gravity and Coriolis forces.

        The dofs of a drive have no mass.
        """
        nv = len(self._bias_force)
        mujoco.mj_fullM(self.model, self.data, self._inertia)
        if nv < len(bias_force):
            inertia[:] = 0.0
        inertia[:nv, :nv] = self._inertia
        bias_force[:nv] = self._bias_force

    def _unwrap_targets(self, state: Floats, commands: Floats) -> Floats:
        """Let a continuous joint go the short way to its target, as under ros2_control."""
        positions = np.zeros(commands.shape[1])
        positions[self._wrapping_commands] = state[self._wrapping_slots]
        unwrapped = commands.copy()
        unwrap(unwrapped, positions, self._wrapping_commands)
        return unwrapped

    def _run_mujoco(
        self, state: Floats, commands: Floats, timestep: float, voltage: float
    ) -> Floats:
        """(steps, physics size): MuJoCo's part of the state after each step."""
        robot = self._robot
        start = state[None, : robot.physics_size]
        states = np.empty((len(commands), robot.physics_size))
        sensed = np.empty((len(commands), self.model.nsensordata)) if robot.force_sensors else None
        self._options.timestep = timestep
        try:
            if (
                robot.external_forces is not None
                or any(robot.actuation.joints.backlash.tolist())
                or robot.actuation.changes_servos(commands)
            ):
                self._step_in_python(start[0], commands, voltage, states, sensed)
            else:
                self._step_in_one_call(start, commands, voltage, states, sensed)
        except mujoco.FatalError as error:
            mujoco.mj_resetData(self.model, self.data)
            raise DivergedError(one_line(error)) from None
        # On a bad state MuJoCo resets itself and carries on. Only its warning counters show that.
        if any(self._warning_counts.tolist()):
            warning = mujoco.mjtWarning(int(self._warning_counts.argmax())).name
            raise DivergedError(f"MuJoCo reports {warning.removeprefix('mjWARN_')}")
        if robot.force_sensors and sensed is not None:
            self.forces = robot.force_sensors.read(sensed, timestep)
        return states

    def _step_in_one_call(
        self, start: Floats, commands: Floats, voltage: float, out: Floats, sensed: Floats | None
    ) -> None:
        """Step in one fast rollout, with controls known in advance. ``start`` is one row."""
        actuation = self._robot.actuation
        controls = actuation.controls(commands, voltage)
        actuation.adjust(self.model, self.data, commands[0], voltage)
        self._runner.rollout(
            [self.model],
            [self.data],
            start,
            controls[None],
            skip_checks=True,
            nstep=len(commands),
            state=out[None],
            sensordata=None if sensed is None else sensed[None],
        )

    def _step_in_python(
        self, start: Floats, commands: Floats, voltage: float, out: Floats, sensed: Floats | None
    ) -> None:
        """Step in a slow loop, which can apply external forces and adjust actuators every step."""
        model, data, actuation = self.model, self.data, self._robot.actuation
        controls = actuation.controls(commands, voltage)
        forces = self._robot.external_forces
        data.xfrc_applied[:, :3] = 0.0 if forces is None else forces
        mujoco.mj_setState(model, data, start, FULL_STATE)
        data.qacc_warmstart[:] = 0
        self._warning_counts[:] = 0
        ctrl, qpos = data.ctrl, data.qpos
        has_backlash = actuation.joints.backlash.any()
        changes_servos = actuation.changes_servos(commands)
        if not changes_servos:
            actuation.adjust(model, data, commands[0], voltage)
        for step, (control, command) in enumerate(zip(controls, commands, strict=True)):
            ctrl[:] = control
            if has_backlash:
                actuation.joints.controls_past_backlash(command, qpos, ctrl)
            if changes_servos:
                actuation.adjust(model, data, command, voltage)
            mujoco.mj_step(model, data)
            mujoco.mj_getState(model, data, out[step], FULL_STATE)
            if sensed is not None:
                sensed[step] = data.sensordata
