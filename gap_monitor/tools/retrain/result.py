"""The result of a retraining, in words, in tables and as JSON."""

from dataclasses import asdict, dataclass

from gap_monitor.tools.report.wording import Rows, format_number
from gap_monitor.tools.retrain.gate import CONFIDENCE, GateResult, Pair
from gap_monitor.tools.retrain.options import RetrainOptions
from gap_monitor.utils.json_types import JsonObject

FORMAT = "gap_monitor.retraining"
VERSION = 1
POLICY_FILE = "policy.onnx"
REJECTED_FILE = "rejected.onnx"


@dataclass(frozen=True, kw_only=True)
class RetrainResult:
    unit: str
    options: RetrainOptions
    fit_hash: str
    old_policy_hash: str
    #: How much worse the old policy does on the fitted unit than as trained. See ``Problem``.
    shortfall: float
    #: Both are missing if there was nothing to gain, so that nothing was trained.
    gate: GateResult | None = None
    new_policy_hash: str | None = None

    @property
    def is_offered(self) -> bool:
        return self.gate is not None and not self.gate.objections()

    def verdict(self) -> str:
        if self.gate is None:
            return (
                "There is nothing to gain: on the fitted unit, the old policy does as it did on "
                "the model that it was trained on. Keep it."
            )
        if objections := self.gate.objections():
            return (
                f"Keep the old policy. The new one is not offered, as {', and '.join(objections)}. "
                f"It is kept as {REJECTED_FILE}."
            )
        return (
            f"The new policy, {POLICY_FILE}, is better in the fitted twin and falls no more often. "
            "It has not run on the robot, so try it with care."
        )

    def tables(self) -> list[tuple[str, Rows]]:
        """Each table of the gate, with its title."""
        if not (gate := self.gate):
            return []
        trials = [
            ["trials", "count", "falls, old", "new", "reward, old", "new", "successes, old", "new"]
        ]
        for group in gate.groups:
            pairs = group.falls, group.reward, group.successes
            trials.append([group.name, str(group.trials), *(c for p in pairs for c in _cells(p))])
        if not any(group.successes for group in gate.groups):
            trials = [row[:-2] for row in trials]
        mean, low, high = map(format_number, gate.gain)
        gain = f"the ordinary reward gains {mean} ({CONFIDENCE:.0%} interval {low} to {high})"
        tables: list[tuple[str, Rows]] = [(f"On trials that were not trained on, {gain}", trials)]
        if gate.goal_errors:
            errors = [["signal", "old, as trained", "old, on this unit", "new, on this unit"]]
            for name, pair in gate.goal_errors.items():
                errors.append([name, format_number(gate.as_trained[name]), *_cells(pair)])
            tables.append(("The rms error from the goal, in ordinary trials", errors))
        return tables

    def to_json(self) -> JsonObject:
        status = "offered" if self.is_offered else "rejected" if self.gate else "nothing_to_gain"
        return {
            "format": FORMAT,
            "version": VERSION,
            "verdict": status,
            "unit": self.unit,
            **asdict(self.options),
            "fit_hash": self.fit_hash,
            "old_policy_hash": self.old_policy_hash,
            "new_policy_hash": self.new_policy_hash,
            "shortfall": self.shortfall,
            "gate": _gate_json(self.gate) if self.gate else None,
        }


def _cells(pair: Pair | None) -> list[str]:
    return [format_number(value) for value in pair or (None, None)]


def _gate_json(gate: GateResult) -> JsonObject:
    return {
        "objections": gate.objections(),
        "gain": gate.gain._asdict(),
        "goal_errors": {
            name: {"as_trained": gate.as_trained[name], **pair._asdict()}
            for name, pair in gate.goal_errors.items()
        },
        "trials": {
            group.name: {
                "count": group.trials,
                "falls": group.falls._asdict(),
                "reward": group.reward and group.reward._asdict(),
                "successes": group.successes and group.successes._asdict(),
            }
            for group in gate.groups
        },
    }
