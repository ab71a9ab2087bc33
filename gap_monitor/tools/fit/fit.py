"""The whole fit: from the logs of one or more units to a folder with the calibrated simulator."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase
from itertools import islice
from pathlib import Path

import numpy as np

from gap_monitor.config.schema import Config
from gap_monitor.io.logs.base import Log
from gap_monitor.monitor.setup import Setup
from gap_monitor.recording.identity import log_files
from gap_monitor.tools.fit import sampling
from gap_monitor.tools.fit.agents.results import AgentFit
from gap_monitor.tools.fit.dataset import (
    FitDataset,
    FrameSource,
    read_datasets,
    without_repeated_logs,
)
from gap_monitor.tools.fit.estimation import FitData, estimate_unit
from gap_monitor.tools.fit.evaluation import (
    error_warnings,
    evaluate,
    limit_warnings,
    parameter_warnings,
    training_warnings,
)
from gap_monitor.tools.fit.folder import FitFolder, claim_folder
from gap_monitor.tools.fit.pooling import FittedParameter, pool_units
from gap_monitor.tools.fit.ranges import round_significant
from gap_monitor.tools.fit.result import FitResult, ParameterResult
from gap_monitor.tools.fit.rollouts import TwinRollout, all_comparisons, rms_errors, roll_out_all
from gap_monitor.tools.fit.segments import LogSegment, count_ticks
from gap_monitor.tools.fit.sensor_models import SensorModels, model_sensors
from gap_monitor.tools.parallel import Jobs, parallel_imap, worker_count
from gap_monitor.tools.replay.run import FrameReader
from gap_monitor.twin.calibration import Estimate
from gap_monitor.twin.identification.descent import Progress
from gap_monitor.twin.parameters.adjusting import adjustable_robot
from gap_monitor.twin.parameters.parameter import Parameter
from gap_monitor.twin.parameters.registry import fit_parameters, high_effort
from gap_monitor.twin.robot import Robot
from gap_monitor.utils.errors import InputError, unknown

#: The least data that a unit's logs must have, in horizons. It is three blocks, because the third
#: block is the first that is held out.
MIN_HORIZONS = 3 * sampling.BLOCK_HORIZONS
#: Significant digits of a fitted value. MuJoCo writes no more to a model file.
VALUE_DIGITS = 6


@dataclass(frozen=True)
class FitOptions:
    jobs: Jobs = 1
    with_residual: bool = True  # Whether to learn the error that the fitted physics leaves.
    only: Sequence[str] = ()  # Names, quantities or patterns of what to fit. Default: all.
    progress: Progress = lambda _: None
    read: FrameReader = lambda log: log.frames()


def fit(
    setup: Setup,
    units: Mapping[str, Sequence[FrameSource]],
    path: Path,
    options: FitOptions,
    validation: Sequence[FrameSource] = (),
) -> FitResult:
    """Calibrate on each unit's logs, and write the folder ``path``. Raises ``InputError``.

    The result is judged on ``validation`` if there is any, and else on held-out parts of the logs.
    Data that is given twice counts where it is first given.
    """
    config = setup.config
    robot = adjustable_robot(config, setup.robot)
    sources = [source for group in (*units.values(), validation) for source in group]
    files = [file for log in sources if isinstance(log, Log) for file in log_files(log)]
    output = claim_folder(path, [*setup.files(), *files])
    logs = without_repeated_logs(units, validation)
    groups = [*logs.units.values(), logs.validation]
    *unit_sets, validation_set = read_datasets(setup, groups, options.jobs, options.read)
    datasets = dict(zip(units, unit_sets, strict=True))
    surveys = [survey for dataset in unit_sets for survey in dataset.surveys]
    sensors = model_sensors(config.perception, surveys)
    notes = logs.notes
    if repeated := sum(dataset.repeated for dataset in (*unit_sets, validation_set)):
        notes.append(f"{repeated:.3g} s of the logs repeat earlier data, and count once.")

    agents = _fit_agents(config, unit_sets, options)
    notes += agents.notes

    if shortages := _data_shortages(config, datasets):
        has_others = sensors.by_topic or agents.estimates
        if not has_others or len(shortages) < len(datasets) or options.only:
            raise InputError(". ".join([shortages[0], *notes[:1]]))
        with FitFolder.open(output, setup, robot, list(units), agents) as folder:
            return _publish_without_mechanics(folder, sensors, shortages[0], notes)
    if validation and not validation_set.segments:
        if logs.validation and not validation_set.repeated:
            raise InputError(
                "the logs to validate on have no state with commands in a mode that the twin "
                "follows"
            )
        notes.append(
            "The logs to validate on are among those that were fitted, so the result is judged on "
            "held-out blocks instead."
        )

    options.progress("running the model as given")
    data = _roll_out_nominal(config, robot, datasets, options.jobs)
    all_data = _join(list(data.values()))
    parameters = _select(_fittable_parameters(config, robot, all_data.nominal), options.only)
    estimates = _estimate_units(config, robot, parameters, data, options)

    options.progress("checking the result")
    publisher = _Publisher(setup, options)
    pooled = [
        pool_units(parameter, [unit[i] for unit in estimates.values()])
        for i, parameter in enumerate(parameters)
    ]
    with FitFolder.open(output, setup, robot, list(units), agents) as folder:
        by_unit = {}
        for name, dataset in datasets.items() if len(datasets) > 1 else ():
            fitted = list(map(FittedParameter, parameters, estimates[name]))
            unit_sensors = model_sensors(config.perception, dataset.surveys)
            by_unit[name] = publisher.publish(
                folder.for_unit(name), fitted, unit_sensors, data[name]
            )
        return publisher.publish(
            folder,
            pooled,
            sensors,
            all_data,
            validation=validation_set.segments,
            units=by_unit,
            notes=notes,
        )


def _fit_agents(config: Config, datasets: Sequence[FitDataset], options: FitOptions) -> AgentFit:
    """All units meet the same people, so those are fitted once."""
    if options.only or not (config.agents and config.agents.topics):
        return AgentFit()
    from gap_monitor.tools.fit.agents.estimation import fit_agents

    options.progress("fitting the people and vehicles")
    return fit_agents(config.agents, [clip for dataset in datasets for clip in dataset.clips])


def _data_shortages(config: Config, datasets: Mapping[str, FitDataset]) -> list[str]:
    """A message for each unit whose logs are too short to fit its mechanics on."""
    if not config.command:
        return ["the config has no commands"] * len(datasets)
    return [
        f"a fit needs {MIN_HORIZONS * config.horizon:.3g} s of state with commands, "
        "in a mode that the twin follows; "
        f"the logs of {name} have {sum(segment.seconds for segment in dataset.segments):.1f} s"
        + "".join(f". {problem}" for problem in dataset.problems)
        for name, dataset in datasets.items()
        if count_ticks(dataset.segments) < MIN_HORIZONS
    ]


def _roll_out_nominal(
    config: Config, robot: Robot, datasets: Mapping[str, FitDataset], jobs: Jobs
) -> dict[str, FitData]:
    """Roll out each unit's segments with the model's values from before the fit.

    The segments of all units go in one batch, which keeps every worker busy.
    """
    segments = [segment for dataset in datasets.values() for segment in dataset.segments]
    rollouts = iter(roll_out_all(config, robot, segments, jobs))
    return {
        name: FitData(
            segments=dataset.segments,
            held_out=sampling.held_out_masks(dataset.segments),
            nominal=list(islice(rollouts, len(dataset.segments))),
        )
        for name, dataset in datasets.items()
    }


def _join(units: Sequence[FitData]) -> FitData:
    return FitData(
        segments=[segment for unit in units for segment in unit.segments],
        held_out=[mask for unit in units for mask in unit.held_out],
        nominal=[rollout for unit in units for rollout in unit.nominal],
    )


def _fittable_parameters(
    config: Config, robot: Robot, rollouts: Sequence[TwinRollout]
) -> list[Parameter]:
    errors = rms_errors(all_comparisons(rollouts)).twin
    measured = [robot.layout.state[column] for column in np.flatnonzero(~np.isnan(errors))]
    if not measured:
        raise InputError(
            "the twin predicted nothing in these logs; see what gap-monitor check says"
        )
    efforts = np.concatenate([rollout.effort for rollout in rollouts])
    return fit_parameters(config, robot, high_effort(efforts), measured)


def _select(parameters: list[Parameter], patterns: Sequence[str]) -> list[Parameter]:
    """The parameters that match the ``--only`` patterns, or all of them if there is no pattern."""
    if not patterns:
        return parameters
    for pattern in patterns:
        if not any(_matches(parameter, pattern) for parameter in parameters):
            names = [parameter.name for parameter in parameters]
            raise InputError(f"--only: {unknown('parameter', pattern, names)}")
    return [
        parameter
        for parameter in parameters
        if any(_matches(parameter, pattern) for pattern in patterns)
    ]


def _matches(parameter: Parameter, pattern: str) -> bool:
    return pattern in (parameter.name, parameter.quantity) or fnmatchcase(parameter.name, pattern)


def _estimate_units(
    config: Config,
    robot: Robot,
    parameters: Sequence[Parameter],
    data: Mapping[str, FitData],
    options: FitOptions,
) -> dict[str, list[Estimate]]:
    """Estimate the parameters of each unit, and return the estimates by unit name.

    With at least as many units as workers, each unit is one parallel job, since the rounds within a
    unit can only run in sequence.
    """
    estimates = {}
    if 1 < worker_count(options.jobs) <= len(data):
        results = parallel_imap(
            lambda unit: estimate_unit(config, robot, parameters, unit),
            list(data.values()),
            options.jobs,
        )
        for name, result in zip(data, results, strict=True):
            options.progress(f"{name}: fitted")
            estimates[name] = result
        return estimates
    for name, unit in data.items():
        progress = _prefixed(options.progress, name) if len(data) > 1 else options.progress
        estimates[name] = estimate_unit(
            config, robot, parameters, unit, jobs=options.jobs, progress=progress
        )
    return estimates


def _prefixed(progress: Progress, name: str) -> Progress:
    return lambda text: progress(f"{name}: {text}")


@dataclass(frozen=True)
class _Publisher:
    setup: Setup
    options: FitOptions

    def publish(
        self,
        folder: FitFolder,
        fitted: Sequence[FittedParameter],
        sensors: SensorModels,
        data: FitData,
        *,
        validation: Sequence[LogSegment] = (),
        units: Mapping[str, FitResult] | None = None,
        notes: Sequence[str] = (),
    ) -> FitResult:
        """Write the simulator, evaluate it as loaded from its files, and write the results too."""
        units = units or {}
        horizon = self.setup.config.horizon
        fitted = [_rounded(item) for item in fitted]
        parameters = [
            ParameterResult.of(item, {name: unit.parameters[i] for name, unit in units.items()})
            for i, item in enumerate(fitted)
        ]
        parameters += folder.agents.parameters
        result = FitResult(
            folder=folder.path, horizon=horizon, sensors=sensors, parameters=parameters, units=units
        )
        folder.write_calibration(result)
        written = folder.write_simulator(fitted, sensors)
        folder.write_workload(data.segments)

        evaluation = evaluate(
            self.setup,
            written,
            data,
            validation,
            jobs=self.options.jobs,
            with_residual=self.options.with_residual,
        )
        channels = evaluation.errors_by_channel(self.setup.robot)
        result = replace(result, channels=channels, held_out=len(evaluation.before) * horizon)
        warnings = error_warnings(result) + parameter_warnings(fitted)
        warnings += limit_warnings(folder.config, fitted) + training_warnings(folder.config, fitted)
        result = replace(result, notes=[*warnings, *sensors.notes, *notes])
        folder.write_calibration(result, evaluation.learned)
        folder.write_page(result, evaluation)
        return result


def _rounded(fitted: FittedParameter) -> FittedParameter:
    if not fitted.has_moved:
        return fitted
    value = round_significant(fitted.estimate.value, VALUE_DIGITS)
    return replace(fitted, estimate=fitted.estimate._replace(value=value))


def _publish_without_mechanics(
    folder: FitFolder, sensors: SensorModels, reason: str, notes: Sequence[str]
) -> FitResult:
    """Write a fit's usual files, with the robot's model unchanged."""
    parts = [
        name
        for name, found in (("sensors", sensors.by_topic), ("agents", folder.agents.estimates))
        if found
    ]
    result = FitResult(
        folder=folder.path,
        horizon=folder.config.horizon,
        sensors=sensors,
        parameters=folder.agents.parameters,
        notes=[f"Only the {' and '.join(parts)} were modelled: {reason}.", *sensors.notes, *notes],
    )
    folder.write_calibration(result)
    folder.write_simulator((), sensors)
    folder.write_page(result)
    return result
