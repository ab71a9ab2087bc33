from hypothesis import given
from hypothesis import strategies as st

from gap_monitor.tools.report.moments import Moments
from gap_monitor.tools.report.schedule import allocate_trials
from rigs.panels import compare_with_even_split


@given(st.lists(st.lists(st.floats(-1, 1), max_size=4), min_size=1, max_size=6), st.integers(0, 30))
def test_the_whole_budget_is_spent(gaps, budget):
    counts = allocate_trials([Moments.of(values) for values in gaps], budget)
    assert counts.sum() == budget
    assert counts.min() >= 0


def test_the_scheduler_needs_fewer_trials_than_an_even_split():
    trials = compare_with_even_split("continuous", panel_count=100, seed=0)
    assert trials.scheduled <= 0.7 * trials.evenly
