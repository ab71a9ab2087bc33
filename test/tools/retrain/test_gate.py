"""When a new policy is offered."""

from dataclasses import replace

import numpy as np
import pytest

from gap_monitor.tools.retrain.gate import (
    CONFIDENCE,
    ORDINARY,
    ORDINARY_TRIALS,
    PANEL,
    Gain,
    GateResult,
    GroupResult,
    Pair,
    mean_gain,
)

SOUND = GroupResult(ORDINARY, 48, falls=Pair(1, 1))
BETTER = GateResult(
    groups=[SOUND], gain=Gain(0.1, 0.05, 0.15), goal_errors={}, as_trained={}, goal_ratio=0.8
)


@pytest.mark.parametrize(
    ("changes", "objection"),
    [
        ({"groups": [SOUND._replace(falls=Pair(1, 2))]}, "falls more often in ordinary trials"),
        ({"groups": [SOUND, GroupResult("payload", 8, Pair(0, 1))]}, "more often under stress"),
        ({"groups": [SOUND, GroupResult(PANEL, 5, Pair(0, 1))]}, "more often in the panel"),
        ({"groups": [SOUND, GroupResult(PANEL, 5, Pair(0, 0), None, Pair(5, 4))]}, "succeeds less"),
        ({"gain": Gain(0.1, -0.01, 0.21)}, "no better"),
        ({"gain": Gain(0.0, 0.0, 0.0)}, "no better"),
        ({"goal_ratio": 1.02}, "follows its goals less well"),
    ],
)
def test_each_way_to_be_worse_keeps_the_old_policy(changes, objection):
    assert BETTER.objections() == []
    (found,) = replace(BETTER, **changes).objections()
    assert objection in found


def test_the_interval_of_the_gain_holds_the_truth_as_often_as_it_says():
    trials = np.random.default_rng(0).normal(0.3, 1, (1000, ORDINARY_TRIALS))
    gains = [mean_gain(row.tolist()) for row in trials]
    coverage = np.mean([gain.low < 0.3 < gain.high for gain in gains])
    assert coverage == pytest.approx(CONFIDENCE, abs=0.009)
