"""Running ``stress``: parsing its options, and then trying the changes or searching for margins."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from gap_monitor.config.values import parse_assignment
from gap_monitor.monitor.setup import Setup
from gap_monitor.signals.time import SECOND
from gap_monitor.tools.fit.identity import load_fit
from gap_monitor.tools.parallel import Jobs
from gap_monitor.tools.stress.changes import StressChange, axes_of_cause, parse_change
from gap_monitor.tools.stress.results import StressResult
from gap_monitor.tools.stress.search import find_margins
from gap_monitor.tools.stress.what_if import WhatIf
from gap_monitor.twin.calibration import Estimate
from gap_monitor.twin.parameters.adjusting import adjustable_robot
from gap_monitor.twin.parameters.registry import fit_parameters, stress_axes
from gap_monitor.twin.parameters.stress_axis import StressAxis

#: The name in ``--causes`` of the search over what people and vehicles do.
BEHAVIOR = "behavior"
_LIMIT_FORM = "METRIC=NUMBER, such as tracking_error=0.2"


@dataclass(frozen=True, kw_only=True)
class StressRequest:
    """The parsed options of the ``stress`` command."""

    #: The changes to try together in one trial. If there are none, ``axes`` are searched.
    changes: tuple[StressChange, ...]
    axes: Sequence[StressAxis]
    limits: Mapping[str, float]  # By metric, the value above which a trial has failed.
    fitted: Mapping[str, Estimate]  # By parameter, from a fit of the real robot.
    #: The same for the agents around. None if their behaviour is not to be searched.
    of_agents: Mapping[str, Estimate] | None = None

    @classmethod
    def parse(
        cls,
        setup: Setup,
        *,
        changes: Sequence[str],
        causes: Sequence[str],
        limits: Sequence[str],
        fit: Path | None,
    ) -> "StressRequest":
        """Parse ``--change``, ``--causes``, ``--limit`` and ``--fit``. Raises ``InputError``."""
        axes = stress_axes(setup.config, setup.robot)
        parsed_changes = tuple(parse_change(text, axes) for text in changes)
        has_agents = bool(setup.config.agents and setup.config.agents.topics)
        for cause in causes:
            if not (has_agents and cause == BEHAVIOR):
                axes_of_cause(cause, axes, "--causes")
        calibration = load_fit(fit, setup) if fit else setup.robot.calibration
        estimates = calibration.estimates if calibration else {}
        return cls(
            changes=parsed_changes,
            axes=[axis for axis in axes if axis.cause in causes or not causes],
            limits=dict(parse_assignment("--limit", text, _LIMIT_FORM) for text in limits),
            fitted=_against_this_model(estimates, setup) if fit else {},
            of_agents=estimates if has_agents and (BEHAVIOR in causes or not causes) else None,
        )


def _against_this_model(estimates: Mapping[str, Estimate], setup: Setup) -> dict[str, Estimate]:
    """The estimates, with ``before`` taken from the twin that the trials change.

    That may be the fitted twin, which already has the robot's gaps.
    """
    robot = adjustable_robot(setup.config, setup.robot)
    parameters = fit_parameters(setup.config, robot, np.zeros(robot.model.nv), robot.layout.state)
    return {
        parameter.name: estimates[parameter.name]._replace(before=parameter.nominal)
        for parameter in parameters
        if parameter.name in estimates
    }


def run_stress(
    what_if: WhatIf, request: StressRequest, jobs: Jobs, progress: Callable[[str], None]
) -> StressResult:
    """Run the unchanged trial, and then the requested changes or else a search for margins.

    The search is skipped if the policy fails even with no change.
    """
    unchanged = what_if.judge_by(request.limits)
    result = StressResult(
        start=what_if.start / SECOND,
        seconds=what_if.seconds,
        rule=what_if.rule,
        unchanged=unchanged,
    )
    if request.changes:
        return replace(result, changes=request.changes, changed=what_if.run(request.changes))
    if unchanged.failure:
        return result
    if request.of_agents is not None:
        from gap_monitor.tools.stress.encounters import find_encounters

        progress("Searching for the worst encounter with another agent ...")
        result = replace(
            result, encounters=tuple(find_encounters(what_if, request.of_agents, jobs))
        )
    progress("Searching for the smallest change of each kind that makes the policy fail ...")
    return replace(result, margins=tuple(find_margins(what_if, request.axes, request.fitted, jobs)))
