"""Choosing the motions that would tell most about what is not yet identifiable.

This is greedy optimal experiment design. Each safe candidate gets a Fisher information matrix from
the twin, and the one that most lowers the sum of the posterior sigmas is added to the plan.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from gap_monitor.monitor.setup import Setup
from gap_monitor.tools.excite.dry_run import METRES_PER_RADIAN, DryRun
from gap_monitor.tools.excite.motions import DURATION, MotionKind, random_motion
from gap_monitor.tools.fit.intervals import IDENTIFIABLE_SHARE, Z_95
from gap_monitor.tools.parallel import parallel_map
from gap_monitor.tools.report.csv_output import csv_text
from gap_monitor.twin.calibration import Estimate
from gap_monitor.twin.parameters.parameter import Parameter, with_values
from gap_monitor.twin.parameters.registry import fit_parameters
from gap_monitor.twin.residuals import POSITION, VELOCITY
from gap_monitor.twin.robot import Robot
from gap_monitor.utils.errors import InputError
from gap_monitor.utils.file_kinds import FileKind
from gap_monitor.utils.jit import Flags, Floats
from gap_monitor.utils.json_types import JsonObject

#: The number of safe motions to choose among. Each is simulated once for every parameter.
CANDIDATES = 24
#: The most random motions that are tried in the search for safe candidates, so that a cramped robot
#: does not search for ever.
MAX_ATTEMPTS = 200
#: The factor on the next motion's size after an unsafe one.
SHRINK = 0.8
#: The factor on the next motion's size after a safe one, so that motions stay near the largest size
#: that is safe.
GROW = 1.2
#: The share of its full size below which a motion does not shrink.
MIN_SIZE = 0.02
#: The standard deviation of the error that a fit is expected to leave, by kind of signal, in rad
#: and rad/s.
EXPECTED_SIGMAS = {POSITION: 0.002, VELOCITY: 0.05}
#: One motion counts as this many independent observations of a channel, rather than one per tick,
#: since successive errors are correlated.
OBSERVATIONS = 15
#: The finite-difference increment of a parameter, in steps (standard deviations of its prior). A
#: smaller increment would not show the effect of a short lag.
DIFFERENCE_STEP = 0.08
#: A floor on the standard deviation that is taken from an earlier fit's interval, in steps.
MIN_PRIOR_SIGMA = 0.01
#: A motion looks like any log of commands, so it replaces no file at all.
MOTION_FILE = FileKind("place for a new motion", lambda _: False)


class ParameterForecast(NamedTuple):
    """How well a fit on the planned motion is expected to determine one parameter."""

    name: str
    sigma_ratio: float  # The expected standard deviation after the motion, over that before.
    identifiable: bool

    def to_json(self) -> JsonObject:
        return {
            "name": self.name,
            "doubt_left": self.sigma_ratio,
            "identifiable": self.identifiable,
        }


@dataclass(frozen=True)
class ExcitationPlan:
    """The chosen motions joined into one command sequence, and what a fit should gain from it."""

    signals: Sequence[str]
    commands: Floats  # (ticks, signals)
    rate: float  # Hz
    forecasts: list[ParameterForecast]  # One for each parameter that the plan is aimed at.

    @property
    def seconds(self) -> float:
        return len(self.commands) / self.rate

    @property
    def start(self) -> dict[str, float]:
        """The command at which the plan starts and ends, by signal."""
        return dict(zip(self.signals, self.commands[0].tolist(), strict=True))

    def to_csv(self) -> str:
        commands = self.commands.round(6).tolist()
        rows = ([f"{tick / self.rate:.6g}", *row] for tick, row in enumerate(commands))
        return csv_text(["time", *self.signals], rows)

    def to_json(self) -> JsonObject:
        forecasts = [forecast.to_json() for forecast in self.forecasts]
        return {"seconds": self.seconds, "start": self.start, "parameters": forecasts}


def plan_excitation(
    setup: Setup,
    estimates: Mapping[str, Estimate],
    *,
    kinds: Sequence[MotionKind],
    seconds: float,
    max_speed: float,
    jobs: int,
) -> ExcitationPlan:
    """Plan about ``seconds`` of safe motion that best determines the unidentified parameters.

    ``estimates`` come from an earlier fit, and are empty without one. If they identify every
    parameter, the plan aims at all of them. ``max_speed`` is a joint's top speed, in rad/s.
    """
    dry_run = DryRun(setup, max_speed)
    robot = dry_run.robot
    candidates = _safe_candidates(dry_run, kinds)
    parameters = fit_parameters(dry_run.config, robot, np.zeros(robot.model.nv), robot.layout.state)
    information = _fisher_information(dry_run, parameters, candidates, jobs)

    prior_sigmas = np.array(
        [_prior_sigma(parameter, estimates.get(parameter.name)) for parameter in parameters]
    )
    is_target = prior_sigmas > IDENTIFIABLE_SHARE
    if not is_target.any():
        is_target[:] = True
    count = max(1, int(seconds / DURATION))
    chosen, sigmas = _choose_greedily(information, prior_sigmas, is_target, count)
    forecasts = [
        ParameterForecast(
            name=parameters[i].name,
            sigma_ratio=float(sigmas[i] / prior_sigmas[i]),
            identifiable=bool(sigmas[i] < IDENTIFIABLE_SHARE),
        )
        for i in np.flatnonzero(is_target)
    ]
    commands = np.concatenate([candidates[i] for i in chosen])
    return ExcitationPlan(robot.layout.actions, commands, setup.config.rate, forecasts)


def _safe_candidates(dry_run: DryRun, kinds: Sequence[MotionKind]) -> list[Floats]:
    """The commands of random motions that are safe in the twin. They are the same on every run."""
    rng = np.random.default_rng(0)
    limits = dry_run.limits
    candidates = []
    size = 1.0
    for attempt in range(MAX_ATTEMPTS):
        motion = random_motion(limits, kinds[attempt % len(kinds)], dry_run.config.rate, rng)
        commands = dry_run.commands_for(limits.rest + size * (motion - limits.rest))
        if dry_run.is_safe(commands):
            candidates.append(commands)
            size = min(1.0, size * GROW)
        else:
            size = max(MIN_SIZE, size * SHRINK)
        if len(candidates) == CANDIDATES:
            break
    if not candidates:
        raise InputError(
            "every motion that was tried reaches a joint's limit, an effort limit or a contact "
            "in the twin. Check the gains, and the model's first keyframe"
        )
    return candidates


def _fisher_information(
    dry_run: DryRun, parameters: Sequence[Parameter], candidates: Sequence[Floats], jobs: int
) -> Floats:
    """Each candidate's Fisher information: (candidates, parameters, parameters), in 1 / steps²."""
    sigmas = _expected_sigmas(dry_run.robot)
    columns = np.flatnonzero(np.isfinite(sigmas))

    def standardized_readings(moved: int | None) -> Floats:
        """The simulated readings over their sigmas: (candidates, ticks * channels).

        ``moved`` is the index of the parameter to perturb, or None for the nominal robot.
        """
        robot = dry_run.robot
        if moved is not None:
            robot = with_values(
                robot, [parameters[moved]], [parameters[moved].value(DIFFERENCE_STEP)]
            )
        readings = [
            robot.observe(dry_run.simulate(robot, commands))[:, columns] for commands in candidates
        ]
        return np.asarray((readings / sigmas[columns]).reshape(len(candidates), -1))

    nominal, *perturbed = parallel_map(standardized_readings, [None, *range(len(parameters))], jobs)
    jacobians = (np.array(perturbed) - nominal).transpose(1, 0, 2) / DIFFERENCE_STEP
    return np.asarray(jacobians @ jacobians.transpose(0, 2, 1) * OBSERVATIONS / len(candidates[0]))


def _expected_sigmas(robot: Robot) -> Floats:
    """The expected standard deviation of each channel's error.

    Only the joints' motion and the base's velocity count. Other channels get inf.
    """
    sigmas = np.array([EXPECTED_SIGMAS.get(kind, np.inf) for kind in robot.kinds.tolist()])
    sigmas[np.isin(robot.layout.units, ("m", "m/s"))] *= METRES_PER_RADIAN
    parts = np.array([name.rpartition("/")[0] for name in robot.layout.state])
    is_base_velocity = (parts == "base") & (robot.kinds == VELOCITY)
    return np.where(np.isin(parts, robot.layout.joints) | is_base_velocity, sigmas, np.inf)


def _prior_sigma(parameter: Parameter, estimate: Estimate | None) -> float:
    """The parameter's standard deviation before the planned motion, in steps."""
    if estimate is None or not estimate.identifiable:
        return 1.0
    sigma = (parameter.steps(estimate.high) - parameter.steps(estimate.low)) / (2 * Z_95)
    return float(np.clip(sigma, MIN_PRIOR_SIGMA, IDENTIFIABLE_SHARE))


def _choose_greedily(
    information: Floats, prior_sigmas: Floats, is_target: Flags, count: int
) -> tuple[list[int], Floats]:
    """Pick ``count`` candidates in turn, each to minimize the sum of the targets' sigmas.

    Returns their indices, which may repeat, and each parameter's posterior sigma after them all.
    """
    precision = np.diag(prior_sigmas**-2)
    chosen = []
    for _ in range(count):
        sigmas = np.sqrt(np.linalg.inv(precision + information).diagonal(axis1=1, axis2=2))
        best = int(sigmas[:, is_target].sum(axis=1).argmin())
        chosen.append(best)
        precision += information[best]
    return chosen, sigmas[best]
