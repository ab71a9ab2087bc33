"""Another simulator's results, and which of them a real trial may be compared with."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field

from gap_monitor.tools.report.moments import Moments
from gap_monitor.tools.report.results import Omission
from gap_monitor.tools.report.trials import Trial, common_unit


@dataclass(eq=False)
class SimSample:
    """The simulated trials of one case and metric that share their policy, config and hashes."""

    first_trial: Trial
    values: Moments = field(default_factory=Moments)
    is_binary: bool = True  # Whether every value is 0 or 1.
    unit: str = ""


class SimResults:
    """Raises ``InputError`` on trials of one sample that differ in their unit."""

    def __init__(self, trials: Iterable[Trial]) -> None:
        samples: dict[tuple[str, ...], SimSample] = {}
        for trial in trials:
            if trial.sim is None:
                continue
            key = (trial.metric, trial.case_id, trial.metric_hash, trial.panel_hash, *_setup(trial))
            sample = samples.setdefault(key, SimSample(trial))
            sample.values.add(trial.sim)
            sample.is_binary &= trial.sim in (0.0, 1.0)
            sample.unit = common_unit(trial.metric, sample.unit, trial.unit)
        #: The samples by metric, and then by case id.
        self.by_metric: dict[str, dict[str, list[SimSample]]] = {}
        for sample in samples.values():
            by_case = self.by_metric.setdefault(sample.first_trial.metric, defaultdict(list))
            by_case[sample.first_trial.case_id].append(sample)

    def matching(self, real: Trial) -> SimSample | Omission:
        """The one sample that ``real`` may be compared with, or why there is none."""
        samples = self.by_metric[real.metric].get(real.case_id)
        if not samples:
            return Omission.NO_SIM_VALUE
        samples = [sample for sample in samples if has_same_definition(sample.first_trial, real)]
        if not samples:
            return Omission.OTHER_DEFINITION
        samples = [sample for sample in samples if _has_same_setup(sample.first_trial, real)]
        if len(samples) > 1:  # One that names the policy is a better match than one that does not.
            samples = [s for s in samples if s.first_trial.policy_id == _policy_name(real)]
        return samples[0] if len(samples) == 1 else Omission.OTHER_SETUP


def has_same_definition(one: Trial, other: Trial) -> bool:
    return _agree(one.metric_hash, other.metric_hash) and _agree(one.panel_hash, other.panel_hash)


def _setup(trial: Trial) -> tuple[str, ...]:
    return trial.policy_id, trial.policy_hash, trial.config_hash


def _has_same_setup(sim: Trial, real: Trial) -> bool:
    is_same_config = (
        _agree(sim.config_hash, real.config_hash) or sim.bare_config_hash == real.config_hash
    )
    is_same_name = _agree(sim.policy_id, real.policy_id) or sim.policy_id == _policy_name(real)
    return is_same_config and is_same_name and _agree(sim.policy_hash, real.policy_hash)


def _policy_name(real: Trial) -> str:
    """The policy's id, without the hash that tells it from another policy of the same name."""
    return real.policy_id.removesuffix(real.policy_suffix)


def _agree(one: str, other: str) -> bool:
    """Whether two ids or hashes are equal. An empty one is unknown, and agrees with any other."""
    return one == other or not one or not other
