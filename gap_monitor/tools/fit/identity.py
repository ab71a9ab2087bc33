"""Which robot a fit was made for, and refusing it for any other."""

import math
from pathlib import Path

import numpy as np

from gap_monitor.config.schema import Config
from gap_monitor.monitor.setup import Setup
from gap_monitor.twin.calibration import Calibration, load_calibration
from gap_monitor.twin.robot import Robot
from gap_monitor.utils.errors import InputError
from gap_monitor.utils.unit_names import may_be_same_unit

#: Two dimensions are the same within this share, or this many kg or m. That allows for the digits
#: that a model file keeps.
RELATIVE_TOLERANCE = 1e-3
ABSOLUTE_TOLERANCE = 1e-6


def dimensions(config: Config, robot: Robot) -> dict[str, float]:
    """Numbers that tell one make of robot from another, in SI units, named like parameters."""
    model, found = robot.model, {}
    for body in map(model.body, range(1, model.nbody)):
        if body.name and model.body_weldid[body.id]:
            found[f"{body.name}/mass"] = float(body.mass[0])
            if body.parentid[0]:  # Where the robot stands is no part of it.
                found[f"{body.name}/offset"] = float(np.linalg.norm(body.pos))
    if config.drive:
        found["drive/wheelbase"] = config.drive.wheelbase or 0.0
        found["drive/track"] = config.drive.track or 0.0
    return found


def load_fit(path: Path, setup: Setup) -> Calibration:
    """The calibration at ``path``. Raises ``InputError`` unless it is of the robot of ``setup``.

    The config may be the one that the fit started from, or one that it wrote.
    """
    config, robot = setup.config, setup.robot
    fit = load_calibration(path, config, robot.layout)
    choices = [dimensions(config, robot), robot.calibration.dimensions if robot.calibration else {}]
    fitted = {name: estimate.value for name, estimate in fit.estimates.items()}
    for name, size in fit.dimensions.items():
        sizes = [choice[name] for choice in choices if name in choice]
        if not any(_is_close(a, b) for a in sizes for b in (size, fitted.get(name, size))):
            here = f"has {sizes[0]:.4g}" if sizes else "has none"
            raise InputError(
                f"{fit.path} is the fit of another robot: its {name} is {size:.4g}, "
                f"and {setup.config_path.name} {here}"
            )
    if fit.units and not any(may_be_same_unit(unit, config.name) for unit in fit.units):
        raise InputError(
            f"{fit.path} is the fit of another robot: {fit.units[0]}, not {config.name}. "
            f"If they are one robot, add --set name={fit.units[0]}"
        )
    return fit


def _is_close(a: float, b: float) -> bool:
    return math.isclose(a, b, rel_tol=RELATIVE_TOLERANCE, abs_tol=ABSOLUTE_TOLERANCE)
