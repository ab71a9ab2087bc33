"""The test of a change in behaviour, on samples with known distributions."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from gap_monitor.checks.agents.baseline import GROUP_SIZE, MAX_GROUPS, MeasureBaseline, merged
from gap_monitor.checks.agents.measures import MEASURES, Limits, Scatter, trimmed_mean

CLEARANCE = next(measure for measure in MEASURES if measure.name == "clearance")


def test_the_scatter_recovers_planted_variances():
    rng = np.random.default_rng(0)
    groups = 3 + rng.normal(0, 0.3, (3000, 1)) + rng.normal(0, 0.5, (3000, GROUP_SIZE))
    scatter = Scatter.of(groups.tolist(), 0.1)
    assert scatter.mean == pytest.approx(3, abs=0.02)
    assert scatter.between == pytest.approx(0.3**2, rel=0.1)
    assert scatter.within == pytest.approx(0.5**2, rel=0.15)


@given(st.lists(st.floats(0, 10), min_size=4, max_size=24), st.floats(-1e6, 1e6))
def test_one_odd_value_leaves_the_trimmed_mean_among_the_others(values, odd):
    assert min(values) - 1e-9 <= trimmed_mean([*values, odd]) <= max(values) + 1e-9


def test_meeting_the_robot_more_closely_is_no_change_if_the_doubles_do_too():
    rng = np.random.default_rng(0)
    sim = rng.uniform(0.5, 3, (20, GROUP_SIZE))
    pairs = np.stack([sim + rng.normal(0, 0.1, sim.shape), sim], axis=-1)
    limits = Limits.of(
        CLEARANCE, MeasureBaseline(groups=pairs.tolist(), samples=160, seconds=600), 1
    )
    assert limits.standing_gap == 0
    assert (
        abs(limits.departure([(0.6, 0.6)] * 8))
        < limits.threshold(8)
        < -limits.departure([(0.6, 1.5)] * 8)
    )


def test_a_merged_baseline_is_bounded_and_has_groups_of_every_run():
    runs = [
        {"people/speed": MeasureBaseline(groups=[[(n, n)] * 2] * 50, seconds=1)} for n in range(4)
    ]
    baseline = merged(runs)["people/speed"]
    assert (len(baseline.groups), baseline.seconds) == (MAX_GROUPS, 4)
    assert {group[0][0] for group in baseline.groups} == {0, 1, 2, 3}
