"""Requests and job results, through the JSON of a replay's frames."""

import math
from typing import get_args

import pytest

from gap_monitor.alerts.finding import Finding
from gap_monitor.checks.base import BlindSpot
from gap_monitor.checks.results import ChangeExplained, Diagnosis, SensorReport, StandingGapsFound
from gap_monitor.checks.worker import WorkerCondition, WorkerStatus
from gap_monitor.recording.events import (
    decode_request,
    decode_result,
    encode_request,
    encode_result,
)
from gap_monitor.signals import requests

REQUESTS = {
    '["start", "a"]': requests.StartEpisode("a"),
    '["end", "success"]': requests.EndEpisode("success"),
    '["pause", null]': requests.Pause(),
    '["resume", null]': requests.Resume(),
    '["relearn", null]': requests.Relearn(),
    '["acknowledge", 3]': requests.Acknowledge(3),
    '["accept", [{"cause": "gains", "where": null, "estimate": 0.7}]]': requests.AcceptGaps(
        (requests.AcceptedGap("gains", None, 0.7),)
    ),
    '["restore", []]': requests.RestoreAlerts(()),
    '["spare", true]': requests.SetDegraded(True),
}
DIAGNOSIS = Diagnosis(
    cause="payload",
    where="lower",
    estimate=0.1 + 0.2,
    low=None,
    high=math.inf,
    unit="kg",
    explained=0.9,
    rivals=("external_force",),
)


def test_every_request_keeps_its_stored_form():
    assert {type(request) for request in REQUESTS.values()} == set(get_args(requests.Request))
    for text, request in REQUESTS.items():
        assert encode_request(request) == text
        assert decode_request(text) == request


@pytest.mark.parametrize(
    "result",
    [
        StandingGapsFound((DIAGNOSIS,)),
        ChangeExplained(4, (DIAGNOSIS, DIAGNOSIS)),
        SensorReport(
            topic="scan",
            findings=(Finding("ray_dropout", "scan", "Rays are missing", 0.3, rivals=("a",)),),
            summary={"looks": 3},
            ready=True,
            baseline={"seconds": 4.0},
            untested=("range_bias",),
            blind_spots=(BlindSpot("scan", "it faces no wall"),),
            generation=2,
        ),
        WorkerStatus(WorkerCondition.HUNG),
    ],
)
def test_a_result_comes_back_exactly(result):
    assert decode_result(encode_result(result)) == result


@pytest.mark.parametrize("text", ['{"kind": "other"}', '{"kind": "explain", "causes": [1]}', "[]"])
def test_json_that_is_no_job_result_is_refused(text):
    with pytest.raises(ValueError, match="validation error"):
        decode_result(text)
