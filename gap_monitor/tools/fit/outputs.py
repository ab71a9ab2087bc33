"""Writing a fit's folder, and judging the files in it on data that was not fitted."""

import copy
import json
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from gap_monitor.config.load import load_config
from gap_monitor.monitor.setup import Setup
from gap_monitor.tools.fit import findings, page, residual
from gap_monitor.tools.fit.config_file import MODEL, config_text, yaml_text
from gap_monitor.tools.fit.estimating import Data, follow_all
from gap_monitor.tools.fit.model_file import ModelFile
from gap_monitor.tools.fit.parameters import Parameter, changed
from gap_monitor.tools.fit.ranges import ranges_of, rounded, training_of
from gap_monitor.tools.fit.sensors import Models
from gap_monitor.tools.fit.stretches import Stretch, errors_of
from gap_monitor.tools.parallel import Jobs
from gap_monitor.twin.calibration import FILE as CALIBRATION
from gap_monitor.twin.calibration import FORMAT, VERSION, Estimate
from gap_monitor.twin.learned import Learned
from gap_monitor.twin.residuals import RESIDUAL
from gap_monitor.twin.robot import Robot
from gap_monitor.utils.errors import InputError
from gap_monitor.utils.files import write_whole
from gap_monitor.utils.jit import Floats

CONFIG, PAGE = "config.yaml", "report.html"
_FILES = (CONFIG, CALIBRATION, MODEL, "model.diff", "ranges.yaml", "randomize.py", PAGE)


class Output:
    """Raises ``InputError`` at once if the result could not be written."""

    def __init__(
        self, setup: Setup, robot: Robot, folder: Path, jobs: Jobs, learning: bool
    ) -> None:
        """``robot`` is ``adjustable``."""
        self._setup, self._config, self._robot = setup, setup.config, robot
        self._folder, self._jobs, self._learning = folder, jobs, learning
        config = setup.config
        inputs = [
            setup.config_path,
            config.model and config.model.path,
            config.calibration,
        ]
        for path in (own for name in _FILES if (own := folder / name).exists()):
            if any(given and path.samefile(given) for given in inputs):
                raise InputError(
                    f"the fit would overwrite its own input, {path}; choose another folder"
                )
            if not (folder / CALIBRATION).exists():
                raise InputError(f"{path} exists and is not from a fit; choose another folder")
        try:
            folder.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise InputError(f"cannot make the folder {folder}: {error.strerror}") from None
        self._model = ModelFile(config, setup.robot) if config.model else None

    def within(self, place: Path, name: str) -> "Output":
        own = copy.copy(self)
        own._folder, own._config = (
            self._folder / place,
            self._config.model_copy(update={"name": name}),
        )
        return own

    def write(
        self,
        parameters: Sequence[Parameter],
        estimates: Sequence[Estimate],
        spreads: Sequence[float],
        sensors: Models,
        data: Data,
        validation: Sequence[Stretch] = (),
        units: Mapping[str, Any] | None = None,
    ) -> dict[str, Any]:
        estimates = [
            own if own.value == own.before else own._replace(value=rounded(own.value, 6))
            for own in estimates
        ]
        saved: dict[str, Any] = {"format": FORMAT, "version": VERSION, "residual": None}
        saved["parameters"] = findings.parameter_rows(parameters, estimates, units)
        saved["sensors"] = sensors.by_topic
        self._write_calibration(saved)
        self._write_simulator(parameters, estimates, spreads, sensors)

        # What is judged is what was written, as a user will load it.
        config = load_config(self._folder / CONFIG)
        robot, given = Robot(config), self._setup.robot
        before, held, learned = data.before, np.concatenate(data.held), None
        if self._learning or not validation:
            after = follow_all(config, robot, data.stretches, self._jobs)
        if self._learning:
            errors = errors_of(np.concatenate([t.comparisons for t in after]))[0]
            measured = np.flatnonzero(errors >= 0)
            learned = residual.learn(robot, after, data.held, measured)
        if validation:
            before = follow_all(self._config, given, validation, self._jobs)
            after = follow_all(config, robot, validation, self._jobs)
            held = np.ones(sum(len(own.ticks) for own in validation), bool)
        sides = [
            np.concatenate([t.comparisons for t in own])[held] for own in (before, after, after)
        ]
        if learned:
            correction = learned.correction(residual.examples(after, measured)[0])
            sides[2][:, RESIDUAL, measured] -= correction[held]
            saved["residual"] = _saved(learned, robot, config.horizon)
        saved |= findings.judged(given, *sides) | {"held_out": float(held.sum() * config.horizon)}
        saved["notes"] = findings.notes(parameters, estimates, saved) + sensors.notes
        return self._finish(saved, units or {}, sides[0], sides[2])

    def write_sensors(self, sensors: Models, note: str) -> dict[str, Any]:
        """The same files, with the model as it was given."""
        self._write_simulator((), (), (), sensors)
        saved: dict[str, Any] = {
            "format": FORMAT,
            "version": VERSION,
            "residual": None,
            "parameters": [],
        }
        saved |= {"sensors": sensors.by_topic, "channels": {}, "error_ratio": None}
        saved |= {"held_out": 0.0, "notes": [note, *sensors.notes]}
        return self._finish(saved, {}, np.zeros(0), np.zeros(0))

    def _finish(
        self, saved: dict[str, Any], units: Mapping[str, Any], before: Floats, after: Floats
    ) -> dict[str, Any]:
        self._write_calibration(saved)
        result = {k: v for k, v in saved.items() if k not in ("format", "version", "residual")}
        result |= {"horizon": self._config.horizon, "units": units, "folder": str(self._folder)}
        page.write(self._folder / PAGE, result, self._robot.layout.state, before, after)
        return result

    def _write_calibration(self, saved: dict[str, Any]) -> None:
        write_whole(self._folder / CALIBRATION, json.dumps(saved, indent=1, allow_nan=False) + "\n")

    def _write_simulator(
        self,
        parameters: Sequence[Parameter],
        estimates: Sequence[Estimate],
        spreads: Sequence[float],
        sensors: Models,
    ) -> None:
        robot = changed(self._robot, parameters, [own.value for own in estimates])
        moved = {
            p: own.value
            for p, own in zip(parameters, estimates, strict=True)
            if own.value != own.before
        }
        ranges = ranges_of(parameters, estimates, spreads)
        training = training_of(ranges) if parameters else None
        texts = {
            CONFIG: config_text(self._config, robot, moved, self._model, self._folder, training),
            "ranges.yaml": yaml_text(ranges | {"sensors": sensors.by_topic}),
            "randomize.py": Path(__file__).with_name("randomize.py").read_text("utf-8"),
        }
        if self._model:
            texts[MODEL], texts["model.diff"] = self._model.written(robot, list(moved))
        for name, text in texts.items():
            write_whole(self._folder / name, text)


def _saved(learned: Learned, robot: Robot, horizon: float) -> dict[str, Any]:
    return {
        "horizon": horizon,
        "channels": [robot.layout.state[column] for column in learned.columns],
        "weights": learned.weights.tolist(),
        "reach": learned.reach.tolist(),
    }
