"""The folder that a fit writes: the calibrated simulator, its training ranges and its page."""

import json
import math
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

from gap_monitor.config.load import MAX_BYTES
from gap_monitor.config.schema import Config
from gap_monitor.monitor.setup import Setup
from gap_monitor.tools.fit import ranges, tables, workload
from gap_monitor.tools.fit.agents.results import AgentFit, agent_ranges
from gap_monitor.tools.fit.config_file import HEADER, config_text, fitted_settings, load_text
from gap_monitor.tools.fit.evaluation import FitEvaluation
from gap_monitor.tools.fit.identity import dimensions
from gap_monitor.tools.fit.model_file import MODEL_FILE, ModelFile
from gap_monitor.tools.fit.page import ErrorCurves, FitPageText, write_fit_page
from gap_monitor.tools.fit.pooling import FittedParameter
from gap_monitor.tools.fit.result import FitResult
from gap_monitor.tools.fit.segments import LogSegment
from gap_monitor.tools.fit.sensor_models import SensorModels
from gap_monitor.tools.fit.yaml_text import dump_yaml
from gap_monitor.twin import calibration
from gap_monitor.twin.calibration import RANGES_FILE
from gap_monitor.twin.learned import LearnedResidual
from gap_monitor.twin.parameters.parameter import with_values
from gap_monitor.twin.residuals import RESIDUAL
from gap_monitor.twin.robot import Robot
from gap_monitor.utils.file_kinds import json_of_format
from gap_monitor.utils.files import read_text
from gap_monitor.utils.json_types import JsonObject
from gap_monitor.utils.output import OutputFolder
from gap_monitor.utils.unit_names import folder_name

CONFIG_FILE = "config.yaml"
DIFF_FILE = "model.diff"
RANDOMIZE_FILE = "randomize.py"
PAGE_FILE = "report.html"
UNITS_FOLDER = "units"
_MEMBERS = (
    CONFIG_FILE,
    calibration.FILE,
    MODEL_FILE,
    DIFF_FILE,
    RANGES_FILE,
    RANDOMIZE_FILE,
    workload.FILE,
    PAGE_FILE,
    UNITS_FOLDER,
)
#: How many earlier fits a folder keeps.
EARLIER_FITS = 10
_CALIBRATION = json_of_format("calibration", calibration.FORMAT)


def claim_folder(path: Path, inputs: Iterable[Path]) -> OutputFolder:
    """Call this before fitting. Raises ``InputError`` unless a fit may and can be written there."""
    return OutputFolder.claim(path, "fit", _MEMBERS, _is_from_a_fit, inputs, EARLIER_FITS)


def _is_from_a_fit(member: Path) -> bool:
    """Whether a file is part of a whole fit, which the user may have edited since.

    A calibration alone proves nothing, as it may have been copied to a robot's own files.
    """
    folder = member.parent
    config, stored = folder / CONFIG_FILE, folder / calibration.FILE
    if not all(file.is_file() for file in (config, stored, folder / RANGES_FILE)):
        return False
    text = read_text("config", config, MAX_BYTES)
    if member.name == MODEL_FILE and MODEL_FILE not in text:  # A drive's fit may have no model.
        return False
    return HEADER.strip() in text and _CALIBRATION.recognizes(stored)


@dataclass(frozen=True, kw_only=True)
class FitFolder:
    """Writes the files of a fit into ``draft``, from where they will move to ``path``."""

    path: Path
    draft: Path
    config: Config  # The user's config, from before the fit.
    config_path: Path
    units: Sequence[str]  # The names that the fitted unit goes by. Empty for the mean of several.
    robot: Robot  # From ``adjustable_robot``, with the model's values from before the fit.
    model_file: ModelFile | None  # None for a drive with no model.
    agents: AgentFit

    @classmethod
    @contextmanager
    def open(
        cls,
        output: OutputFolder,
        setup: Setup,
        robot: Robot,
        units: Sequence[str],
        agents: AgentFit,
    ) -> Iterator["FitFolder"]:
        """The folder for a fit of ``units``. Its files appear together, when the block ends."""
        config = setup.config
        model_file = ModelFile(config, setup.robot) if config.model else None
        with output.writing() as draft:
            yield cls(
                path=output.path,
                draft=draft,
                config=config,
                config_path=setup.config_path,
                units=list(dict.fromkeys([*units, config.name])) if len(units) == 1 else [],
                robot=robot,
                model_file=model_file,
                agents=agents,
            )

    def for_unit(self, name: str) -> "FitFolder":
        """The subfolder for one unit's own calibration, under ``units/``."""
        subfolder = Path(UNITS_FOLDER, folder_name(name))
        (self.draft / subfolder).mkdir(parents=True)
        return replace(
            self,
            path=self.path / subfolder,
            draft=self.draft / subfolder,
            config=self.config.model_copy(update={"name": name}),
            units=list(dict.fromkeys([name, self.config.name])),
        )

    def _write(self, name: str, text: str) -> None:
        (self.draft / name).write_bytes(text.encode(errors="replace"))

    def write_calibration(self, result: FitResult, learned: LearnedResidual | None = None) -> None:
        content = {
            "format": calibration.FORMAT,
            "version": calibration.VERSION,
            "robot": {"units": self.units, "dimensions": dimensions(self.config, self.robot)},
            "training": self.config.trained_ranges,
            "residual": self._residual_json(learned) if learned else None,
            **result.calibration_json(),
        }
        self._write(calibration.FILE, json.dumps(content, indent=1, allow_nan=False) + "\n")

    def _residual_json(self, learned: LearnedResidual) -> JsonObject:
        return {
            "horizon": self.config.horizon,
            "channels": [self.robot.layout.state[column] for column in learned.columns],
            "weights": learned.weights.tolist(),
            "reach": learned.input_range.tolist(),
        }

    def write_simulator(self, fitted: Sequence[FittedParameter], sensors: SensorModels) -> Config:
        """Write the model, the ranges and the config. The calibration file must already exist.

        Returns the config as it loads from the draft.
        """
        moved = {item.parameter: item.estimate.value for item in fitted if item.has_moved}
        for item in fitted:
            if item.estimate.exceeded_by_logs and not item.has_moved:
                moved[item.parameter] = math.inf
        robot = with_values(self.robot, list(moved), list(moved.values()))
        if self.model_file:
            model_text, diff = self.model_file.render(robot, moved)
            self._write(MODEL_FILE, model_text)
            self._write(DIFF_FILE, diff)

        proposed = ranges.ranges_document(ranges.training_ranges(fitted), sensors)
        if self.config.agents and self.agents.estimates:
            of_agents = agent_ranges(self.config.agents, self.agents.estimates)
            proposed["agents"] = {name: entry.to_json() for name, entry in of_agents.items()}
        self._write(RANGES_FILE, dump_yaml(proposed))
        self._write(RANDOMIZE_FILE, Path(__file__).with_name(RANDOMIZE_FILE).read_text("utf-8"))

        in_draft, in_place = (
            fitted_settings(
                self.config,
                robot,
                moved,
                model_file=self.model_file,
                folder=folder,
                keeps_accepted=not fitted,
            )
            for folder in (self.draft, self.path)
        )
        for name, estimate in self.agents.estimates.items():
            section, key = name.split("/")
            for settings in in_draft, in_place:
                settings["agents"].setdefault(section, {})[key] = estimate.value
        self._write(CONFIG_FILE, config_text(in_draft, self.config_path, self.draft, in_place))
        return load_text(dump_yaml(in_draft), self.draft)

    def write_workload(self, segments: Sequence[LogSegment]) -> None:
        content = workload.workload_document(self.config, self.robot, segments)
        self._write(workload.FILE, json.dumps(content, allow_nan=False) + "\n")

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
        write_fit_page(self.draft / PAGE_FILE, text, curves, result.horizon)
