"""``fit``: from the logs of one unit or several to a folder with the calibrated simulator."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np

from gap_monitor.config.schema import Config
from gap_monitor.monitor.setup import Setup
from gap_monitor.tools.fit import sampling
from gap_monitor.tools.fit.estimating import Data, Progress, estimate, follow_all
from gap_monitor.tools.fit.outputs import Output
from gap_monitor.tools.fit.parameters import Parameter, adjustable, parameters_of
from gap_monitor.tools.fit.reading import Reading, Run, read_all
from gap_monitor.tools.fit.sensors import models_of
from gap_monitor.tools.fit.stretches import errors_of
from gap_monitor.tools.fit.units import pooled
from gap_monitor.tools.parallel import Jobs, at_once, stream
from gap_monitor.tools.replay.run import FrameReader
from gap_monitor.twin.calibration import Estimate
from gap_monitor.twin.robot import Robot
from gap_monitor.utils.errors import InputError, unknown
from gap_monitor.utils.files import digest

#: Horizons that a unit's logs must have.
LEAST_HORIZONS = 3 * sampling.BLOCK


@dataclass(frozen=True)
class Options:
    jobs: Jobs = 1
    residual: bool = True
    only: Sequence[str] = ()  # Patterns of the parameters to fit; default: all.
    progress: Progress = lambda _: None
    read: FrameReader = lambda log: log.frames()


def fit(
    setup: Setup,
    units: Mapping[str, Sequence[Run]],
    folder: Path,
    options: Options,
    validation: Sequence[Run] = (),
) -> dict[str, Any]:
    """What ``fit --json`` prints. With ``validation``, results are judged on those runs."""
    config, layout, jobs = setup.config, setup.robot.layout, options.jobs
    output = Output(setup, robot := adjustable(config, setup.robot), folder, jobs, options.residual)
    *of_units, checked = read_all(setup, [*units.values(), validation], jobs, options.read)
    read = dict(zip(units, of_units, strict=True))
    sensors = models_of(config, [seen for own in of_units for seen in own.sensors])
    if lacks := [text for name, own in read.items() if (text := _lack(config, name, own))]:
        if not sensors.by_topic or len(lacks) < len(read) or options.only:
            raise InputError(lacks[0])
        return output.write_sensors(sensors, f"Only the sensors were modelled: {lacks[0]}.")
    if validation and not checked.stretches:
        raise InputError(
            "the logs to validate on have no state with commands in a mode that the twin follows"
        )

    options.progress("running the model as given")
    stretches = [stretch for own in of_units for stretch in own.stretches]
    tracks = follow_all(config, robot, stretches, jobs)
    data, rest = {}, iter(tracks)
    for name, (own_stretches, _) in read.items():
        before = list(islice(rest, len(own_stretches)))
        data[name] = Data(own_stretches, sampling.held_out(own_stretches), before)
    errors = errors_of(np.concatenate([track.comparisons for track in tracks]))[0]
    measured = [name for name, error in zip(layout.state, errors, strict=True) if error >= 0]
    if not measured:
        raise InputError(
            "the twin predicted nothing in these logs; see what gap-monitor check says"
        )
    effort = np.percentile(np.abs(np.concatenate([track.effort for track in tracks])), 95, axis=0)
    parameters = _chosen(parameters_of(config, robot, effort, measured), options.only)

    found = dict(_estimates(config, robot, parameters, data, jobs, options.progress))
    options.progress("checking the result")
    by_unit = {}
    for name, own in data.items() if len(data) > 1 else ():
        unit = output.within(Path("units", _file_name(name)), name)
        seen = models_of(config, read[name].sensors)
        result = unit.write(parameters, found[name], [0.0] * len(parameters), seen, own)
        keys = "folder", "parameters", "sensors", "channels", "error_ratio", "notes"
        by_unit[name] = {key: result[key] for key in keys}
    estimates, spreads = zip(
        *map(pooled, parameters, zip(*found.values(), strict=True)), strict=True
    )
    together = Data(stretches, [mask for own in data.values() for mask in own.held], tracks)
    return output.write(
        parameters, estimates, spreads, sensors, together, checked.stretches, by_unit
    )


def _lack(config: Config, name: str, reading: Reading) -> str:
    """Why a unit's mechanics cannot be fitted, if so."""
    if sum(len(own.ticks) for own in reading.stretches) >= LEAST_HORIZONS:
        return ""
    return (
        f"a fit needs {LEAST_HORIZONS * config.horizon:.3g} s of state with commands, "
        "in a mode that the twin follows; "
        f"the logs of {name} have {sum(own.seconds for own in reading.stretches):.1f} s"
    )


def _estimates(
    config: Config,
    robot: Robot,
    parameters: Sequence[Parameter],
    data: Mapping[str, Data],
    jobs: Jobs,
    progress: Progress,
) -> Iterator[tuple[str, list[Estimate]]]:
    """Whole units are the jobs if there are enough, as parts of a search run only in turn."""
    if 1 < at_once(jobs) <= len(data):
        found = stream(
            lambda own: estimate(config, robot, parameters, own, 1, lambda _: None),
            list(data.values()),
            jobs,
        )
        for name, estimates in zip(data, found, strict=True):
            progress(f"{name}: fitted")
            yield name, estimates
        return
    for name, own in data.items():
        about = partial(_about, progress, f"{name}: " * (len(data) > 1))
        yield name, estimate(config, robot, parameters, own, jobs, about)


def _about(progress: Progress, lead: str, text: str) -> None:
    progress(lead + text)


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
