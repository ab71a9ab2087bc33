"""``fit``: from the logs of one unit or several to a folder with the calibrated simulator."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from gap_monitor.calibration import sampling
from gap_monitor.calibration.estimating import Data, Progress, estimate, follow_all
from gap_monitor.calibration.outputs import Output
from gap_monitor.calibration.parameters import Parameter, adjustable, parameters_of
from gap_monitor.calibration.sensors import Survey
from gap_monitor.calibration.stretches import Stretch, errors_of, read_stretches
from gap_monitor.calibration.units import pooled
from gap_monitor.errors import InputError, unknown
from gap_monitor.files import digest
from gap_monitor.setting_up import Setup
from gap_monitor.streams.frame import Frame
from gap_monitor.twin.robot import Robot

#: Horizons that a unit's logs must have.
LEAST_HORIZONS = 3 * sampling.BLOCK
Runs = Sequence[Iterable[Frame]]


@dataclass(frozen=True)
class Options:
    jobs: int = 1
    residual: bool = True
    only: Sequence[str] = ()  # Patterns of the parameters to fit; default: all.
    progress: Progress = lambda _: None


def fit(
    setup: Setup, units: Mapping[str, Runs], folder: Path, options: Options, validation: Runs = ()
) -> dict[str, Any]:
    """What ``fit --json`` prints. With ``validation``, results are judged on those runs."""
    config, layout = setup.config, setup.robot.layout
    output = Output(
        setup, robot := adjustable(config, setup.robot), folder, options.jobs, options.residual
    )
    survey = Survey(setup)
    data = {
        name: _data(setup, name, [survey.through(run) for run in runs], robot, options)
        for name, runs in units.items()
    }
    output.sensors = survey.models()
    checked = read_stretches(config, layout, validation)
    if validation and not checked:
        raise InputError(
            "the logs to validate on have no state with commands in a mode that the twin follows"
        )
    tracks = [track for own in data.values() for track in own.before]
    errors = errors_of(np.concatenate([track.comparisons for track in tracks]))[0]
    measured = [name for name, error in zip(layout.state, errors, strict=True) if error >= 0]
    if not measured:
        raise InputError(
            "the twin predicted nothing in these logs; see what gap-monitor check says"
        )
    effort = np.percentile(np.abs(np.concatenate([track.effort for track in tracks])), 95, axis=0)
    parameters = _chosen(parameters_of(config, robot, effort, measured), options.only)

    found = {}
    for name, own in data.items():
        progress = partial(_about, options.progress, f"{name}: " * (len(data) > 1))
        found[name] = estimate(config, robot, parameters, own, options.jobs, progress)
    options.progress("checking the result")
    by_unit = {}
    for name, own in data.items() if len(data) > 1 else ():
        unit = output.within(Path("units", _file_name(name)), name)
        result = unit.write(parameters, found[name], [0.0] * len(parameters), own)
        by_unit[name] = {
            key: result[key] for key in ("folder", "parameters", "channels", "error_ratio", "notes")
        }
    estimates, spreads = zip(
        *map(pooled, parameters, zip(*found.values(), strict=True)), strict=True
    )
    together = Data._make([item for own in data.values() for item in own[i]] for i in range(3))
    return output.write(parameters, estimates, spreads, together, checked, by_unit)


def _about(progress: Progress, lead: str, text: str) -> None:
    progress(lead + text)


def _data(setup: Setup, name: str, runs: Runs, robot: Robot, options: Options) -> Data:
    config = setup.config
    stretches: Sequence[Stretch] = read_stretches(config, robot.layout, runs)
    if sum(len(own.ticks) for own in stretches) < LEAST_HORIZONS:
        raise InputError(
            f"a fit needs {LEAST_HORIZONS * config.horizon:.3g} s of state with commands, "
            "in a mode that the twin follows; "
            f"the logs of {name} have {sum(own.seconds for own in stretches):.1f} s"
        )
    options.progress("running the model as given")
    return Data(
        stretches, sampling.held_out(stretches), follow_all(config, robot, stretches, options.jobs)
    )


def _chosen(parameters: Sequence[Parameter], patterns: Sequence[str]) -> list[Parameter]:
    names = [p.name for p in parameters]
    wanted = set()
    for pattern in patterns:
        own = {
            p.name
            for p in parameters
            if fnmatchcase(p.name, pattern) or pattern in (p.name, p.quantity)
        }
        if not own:
            raise InputError(f"--only: {unknown('parameter', pattern, names)}")
        wanted |= own
    return [p for p in parameters if p.name in wanted or not patterns]


def _file_name(name: str) -> str:
    safe = re.sub(r"[^a-z0-9_-]", "_", name.lower())[:60]
    return safe if safe == name else f"{safe}_{digest(name)[:6]}"
