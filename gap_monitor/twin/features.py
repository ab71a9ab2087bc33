"""From the step twin's errors to the features that the change detector reads."""

import numpy as np

from gap_monitor.twin import kernels, residuals
from gap_monitor.twin.robot import Robot
from gap_monitor.utils.jit import Floats


class FeatureExtractor:
    """Expresses prediction errors as forces, given how the robot moved over a horizon.

    ``roughness`` (channels,) and ``actuator_effort`` (nv,) are arrays that the twin keeps current.
    Nothing here lasts from one tick to the next: call ``set_motion``, and then ``extract``.
    """

    def __init__(self, robot: Robot, roughness: Floats, actuator_effort: Floats) -> None:
        self._robot = robot
        self._roughness = roughness
        self._actuator_effort = actuator_effort
        self._unjudged = np.array([not signal.force_unit for signal in robot.signals])
        self._inertia = np.empty((robot.dof_count, robot.dof_count))
        self._motion = np.empty((residuals.MOTION_ROWS, robot.dof_count))
        self._span = 0.0
        self._gains_vary = robot.actuation.joints.has_pd
        self._springs = np.zeros(0) if self._gains_vary else robot.springs(np.zeros(0))

    def set_motion(
        self,
        states: Floats,
        estimate: Floats,
        commands: Floats,
        dynamics: tuple[Floats, Floats],
        span: float,
    ) -> None:
        """Describe the horizon that has just been predicted.

        Args:
            states: (steps + 1, state size) as simulated.
            estimate: The last row of ``states``, corrected by the readings.
            commands: (steps, commands).
            dynamics: The mass matrix and the bias forces at the start and at the end of the
                horizon, as ``kernels.mean_motion`` takes them.
            span: The length of the horizon, in s.
        """
        robot = self._robot
        start = states[0]
        start_dynamics, end_dynamics = dynamics
        kernels.mean_motion(
            robot.velocities(start),
            robot.velocities(estimate),
            start_dynamics,
            end_dynamics,
            robot.actuation.effort_change(commands, states, robot.dof_count),
            span,
            self._inertia,
            self._motion,
        )
        if robot.drive:
            robot.drive.fill_motion(start, states[-1], span, self._motion[:, robot.model.nv :])
        if self._gains_vary:
            self._springs = robot.springs(commands[-1])
        self._span = span

    def extract(self, error: Floats, readings: Floats) -> Floats:
        """The features (channels, FEATURES) of ``error`` (channels,) in predicted ``readings``."""
        kinds, dofs = self._robot.kinds, self._robot.dofs
        error = self._robot.along_dofs(error, readings)
        features = np.empty((len(error), residuals.FEATURES))
        residuals.as_forces(
            error, kinds, dofs, self._inertia, self._springs, self._motion, self._span, features
        )
        kernels.finish_features(
            self._roughness, self._actuator_effort, kinds, dofs, self._unjudged, features
        )
        return features
