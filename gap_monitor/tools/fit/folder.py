"""The folder that a fit writes: the calibrated simulator, its training ranges and its page."""

import json
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from gap_monitor.config.schema import Config
from gap_monitor.monitor.setup import Setup
from gap_monitor.tools.fit import tables
from gap_monitor.tools.fit.config_file import config_text, fitted_settings
from gap_monitor.tools.fit.evaluation import FitEvaluation
from gap_monitor.tools.fit.model_file import MODEL_FILE, ModelFile
from gap_monitor.tools.fit.page import ErrorCurves, FitPageText, write_fit_page
from gap_monitor.tools.fit.pooling import FittedParameter
from gap_monitor.tools.fit.ranges import ranges_document, training_ranges, training_section
from gap_monitor.tools.fit.result import FitResult
from gap_monitor.tools.fit.sensor_models import SensorModels
from gap_monitor.tools.fit.yaml_text import dump_yaml
from gap_monitor.twin import calibration
from gap_monitor.twin.learned import LearnedResidual
from gap_monitor.twin.parameters.parameter import with_values
from gap_monitor.twin.residuals import RESIDUAL
from gap_monitor.twin.robot import Robot
from gap_monitor.utils.errors import InputError
from gap_monitor.utils.files import digest, write_atomically
from gap_monitor.utils.json_types import JsonObject

CONFIG_FILE = "config.yaml"
DIFF_FILE = "model.diff"
RANGES_FILE = "ranges.yaml"
RANDOMIZE_FILE = "randomize.py"
PAGE_FILE = "report.html"
_ALL_FILES = (
    CONFIG_FILE,
    calibration.FILE,
    MODEL_FILE,
    DIFF_FILE,
    RANGES_FILE,
    RANDOMIZE_FILE,
    PAGE_FILE,
)
#: The most characters of a unit's name that are kept in its folder's name.
MAX_FOLDER_NAME = 60


@dataclass(frozen=True, kw_only=True)
class FitFolder:
    """Writes the files of a fit into the folder ``path``."""

    path: Path
    config: Config  # The user's config, from before the fit.
    config_path: Path
    robot: Robot  # From ``adjustable_robot``, with the model's values from before the fit.
    model_file: ModelFile | None  # None for a drive with no model.

    @classmethod
    def create(cls, path: Path, setup: Setup, robot: Robot) -> "FitFolder":
        """Make the folder. Call this before fitting, so that a bad path fails early.

        Raises ``InputError`` if the folder cannot be made, or holds files that must not be
        replaced.
        """
        _refuse_to_overwrite(path, setup)
        try:
            path.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise InputError(f"cannot make the folder {path}: {error.strerror}") from None
        return cls(
            path=path,
            config=setup.config,
            config_path=setup.config_path,
            robot=robot,
            model_file=ModelFile(setup.config, setup.robot) if setup.config.model else None,
        )

    def for_unit(self, name: str) -> "FitFolder":
        """The subfolder for one unit's own calibration, under ``units/``."""
        config = self.config.model_copy(update={"name": name})
        return replace(self, path=self.path / "units" / _folder_name(name), config=config)

    def write_calibration(self, result: FitResult, learned: LearnedResidual | None = None) -> None:
        content = {
            "format": calibration.FORMAT,
            "version": calibration.VERSION,
            "residual": self._residual_json(learned) if learned else None,
            **result.calibration_json(),
        }
        text = json.dumps(content, indent=1, allow_nan=False) + "\n"
        write_atomically(self.path / calibration.FILE, text)

    def _residual_json(self, learned: LearnedResidual) -> JsonObject:
        return {
            "horizon": self.config.horizon,
            "channels": [self.robot.layout.state[column] for column in learned.columns],
            "weights": learned.weights.tolist(),
            "reach": learned.input_range.tolist(),
        }

    def write_simulator(self, fitted: Sequence[FittedParameter], sensors: SensorModels) -> None:
        """Write the model, the ranges and the config. The calibration file must already exist."""
        parameters = [item.parameter for item in fitted]
        robot = with_values(self.robot, parameters, [item.estimate.value for item in fitted])
        moved = {item.parameter: item.estimate.value for item in fitted if item.has_moved}
        if self.model_file:
            model_text, diff = self.model_file.render(robot, list(moved))
            write_atomically(self.path / MODEL_FILE, model_text)
            write_atomically(self.path / DIFF_FILE, diff)

        ranges = training_ranges(fitted)
        write_atomically(self.path / RANGES_FILE, dump_yaml(ranges_document(ranges, sensors)))
        randomize = Path(__file__).with_name(RANDOMIZE_FILE).read_text("utf-8")
        write_atomically(self.path / RANDOMIZE_FILE, randomize)

        settings = fitted_settings(
            self.config,
            robot,
            moved,
            model_file=self.model_file,
            folder=self.path,
            training=training_section(ranges) if fitted else None,
        )
        write_atomically(
            self.path / CONFIG_FILE, config_text(settings, self.config_path, self.path)
        )

    def write_page(self, result: FitResult, evaluation: FitEvaluation | None = None) -> None:
        sensors = result.sensors
        text = FitPageText(
            notes=result.notes,
            parameter_rows=tables.parameter_table(result) if result.parameters else [],
            unidentified=tables.unidentified_lines(result),
            sensor_rows=tables.sensor_table(sensors) if sensors.by_topic else [],
            error_title=tables.error_title(result),
            error_rows=tables.error_table(result) if result.channels else [],
        )
        curves = []
        if evaluation:
            before, after = evaluation.before[:, RESIDUAL], evaluation.after[:, RESIDUAL]
            for name, errors in result.channels.items():
                column = self.robot.layout.state.index(name)
                curves.append(ErrorCurves(name, errors.unit, before[:, column], after[:, column]))
        write_fit_page(self.path / PAGE_FILE, text, curves, result.horizon)


def _refuse_to_overwrite(folder: Path, setup: Setup) -> None:
    """Raise ``InputError`` if the fit would replace its own input, or a file not from a fit."""
    config = setup.config
    inputs = [setup.config_path, config.model.path if config.model else None, config.calibration]
    for name in _ALL_FILES:
        path = folder / name
        if not path.exists():
            continue
        if any(source and path.samefile(source) for source in inputs):
            raise InputError(
                f"the fit would overwrite its own input, {path}; choose another folder"
            )
        if not (folder / calibration.FILE).exists():
            raise InputError(f"{path} exists and is not from a fit; choose another folder")


def _folder_name(unit: str) -> str:
    """A folder name for ``unit`` that is safe on any file system.

    A name that had to be changed gets a hash, so that different units keep different folders.
    """
    safe = re.sub(r"[^a-z0-9_-]", "_", unit.lower())[:MAX_FOLDER_NAME]
    return safe if safe == unit else f"{safe}_{digest(unit)[:6]}"
