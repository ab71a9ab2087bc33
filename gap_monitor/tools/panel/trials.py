"""Running each case of a panel once for each seed, and the results as JSON and as CSV."""

from collections.abc import Callable, Iterable, Sequence
from copy import copy
from dataclasses import asdict, dataclass
from statistics import fmean

from gap_monitor.config.episodes import CaseConfig
from gap_monitor.episodes.panel import PanelRunner
from gap_monitor.episodes.provenance import provenance
from gap_monitor.episodes.record import Provenance
from gap_monitor.monitor.setup import Setup
from gap_monitor.tools.report.csv_output import csv_text
from gap_monitor.utils.errors import InputError
from gap_monitor.utils.file_kinds import starting_with
from gap_monitor.utils.json_types import JsonObject
from gap_monitor.utils.output import OutputFile

#: The columns that every release has written, and then the later ones.
_FIRST_HEADER = (
    "case_id,seed,metric,sim_metric,policy_id,metric_hash,panel_hash,config_hash,simulator"
)
_HEADER = f"{_FIRST_HEADER},policy_hash,bare_config_hash,unit"
#: The file of ``panel -o``. One to which the user has added a column is the user's.
RESULTS_KIND = starting_with(
    "CSV of a panel's results",
    *(f"{header}{end}".encode() for header in (_FIRST_HEADER, _HEADER) for end in "\r\n"),
)

#: Takes the planned trials, each a case and a seed, and passes them on. It may show progress.
Progress = Callable[[Sequence[tuple[CaseConfig, int]]], Iterable[tuple[CaseConfig, int]]]


@dataclass(frozen=True)
class PanelTrial:
    case_id: str
    seed: int
    metrics: dict[str, float]


@dataclass(frozen=True, kw_only=True)
class PanelResult:
    provenance: Provenance
    panel_hash: str
    #: The hash of the config without the panel, as in the records of a robot that was given none.
    bare_config_hash: str
    units: dict[str, str]  # By metric.
    trials: list[PanelTrial]
    notes: list[str]  # What went wrong in the trials.

    def case_means(self) -> dict[str, dict[str, float]]:
        """By case, each metric's mean over the trials that have it."""
        values: dict[str, dict[str, list[float]]] = {}
        for trial in self.trials:
            by_metric = values.setdefault(trial.case_id, {})
            for name, value in trial.metrics.items():
                by_metric.setdefault(name, []).append(value)
        return {
            case_id: {name: fmean(samples) for name, samples in by_metric.items()}
            for case_id, by_metric in values.items()
        }

    def to_json(self) -> JsonObject:
        return asdict(self.provenance) | {
            "panel_hash": self.panel_hash,
            "cases": self.case_means(),
            "trials": [asdict(trial) for trial in self.trials],
        }

    def write_csv(self, output: OutputFile) -> None:
        """Write a row for each metric of each trial, in the format that ``report --sim`` reads."""
        about = self.provenance
        identity = [about.policy_id, about.metric_hash, self.panel_hash, about.config_hash]
        identity += [about.simulator, about.policy_hash, self.bare_config_hash]
        rows = [
            [trial.case_id, trial.seed, name, value, *identity, self.units[name]]
            for trial in self.trials
            for name, value in trial.metrics.items()
        ]
        output.write_text(csv_text(_HEADER.split(","), rows))


def run_panel(setup: Setup, seeds: int, progress: Progress = iter) -> PanelResult:
    """Run every case of the panel in the twin, once for each of ``seeds`` seeds.

    Raises ``InputError`` unless the setup has a panel, and a policy that the twin can run.
    """
    config, robot, policy, task = setup.config, setup.robot, setup.policy, setup.task
    if not task.panel:
        raise InputError("there is no panel: give its file, or set episodes.panel in the config")
    if not policy:
        raise InputError(
            "a panel needs a policy that the twin can feed. "
            "Without one, give another simulator's results to report --sim"
        )
    runner = PanelRunner(config, robot, policy, task)
    plan = [(case, seed) for case in task.cases.values() for seed in range(seeds)]
    trials = [PanelTrial(case.id, seed, runner.run(case, seed)) for case, seed in progress(plan)]
    bare_task = copy(task)
    bare_task.panel_hash = ""
    return PanelResult(
        provenance=provenance(config, robot, policy, task),
        panel_hash=task.panel_hash,
        bare_config_hash=provenance(config, robot, policy, bare_task).config_hash,
        units={name: metric.unit for name, metric in task.metrics.items()},
        trials=trials,
        notes=list(dict.fromkeys(runner.notes)),
    )
