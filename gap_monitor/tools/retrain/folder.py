"""The folder that ``retrain`` writes: the new policy, its page and its result."""

import json
from collections.abc import Iterable
from pathlib import Path

import onnx

from gap_monitor.tools.report.templating import write_html
from gap_monitor.tools.retrain.result import FORMAT, POLICY_FILE, REJECTED_FILE, RetrainResult
from gap_monitor.utils.file_kinds import json_of_format
from gap_monitor.utils.output import OutputFolder

PAGE_FILE = "report.html"
RESULT_FILE = "retraining.json"
#: How many earlier results a folder keeps.
EARLIER_RESULTS = 10
_RESULT = json_of_format("retraining", FORMAT)


def claim_folder(path: Path, inputs: Iterable[Path]) -> OutputFolder:
    """Call this before training. Raises ``InputError`` unless a result may be written there."""
    members = POLICY_FILE, REJECTED_FILE, PAGE_FILE, RESULT_FILE
    return OutputFolder.claim(path, "retraining", members, _is_ours, inputs, EARLIER_RESULTS)


def _is_ours(member: Path) -> bool:
    result = member.with_name(RESULT_FILE)
    return result.is_file() and _RESULT.recognizes(result)


def write_folder(
    output: OutputFolder, result: RetrainResult, model: onnx.ModelProto | None
) -> None:
    """Only a policy that has passed the gate gets the name ``policy.onnx``."""
    with output.writing() as draft:
        if model:
            onnx.save(model, draft / (POLICY_FILE if result.is_offered else REJECTED_FILE))
        text = json.dumps(result.to_json(), indent=1, allow_nan=False)
        (draft / RESULT_FILE).write_text(text + "\n", "utf-8")
        write_html(draft / PAGE_FILE, "retrain.html", result=result)
