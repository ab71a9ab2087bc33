"""The intervals, on draws with a known mean that are looked at again and again."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import integrate, stats

from gap_monitor.tools.gate.sequences import (
    HIGH_TAIL,
    LOW_TAIL,
    Interval,
    bounded_mean,
    normal_mean,
    poisson_rate,
)

LOOKS = 5, 10, 20, 40, 80, 160, 320
SEQUENCES = {
    "rare": (0.03, lambda rng: rng.random(320) < 0.03, lambda x: bounded_mean(x, Interval(0, 1))),
    "even": (0.5, lambda rng: rng.random(320) < 0.5, lambda x: bounded_mean(x, Interval(0, 1))),
    "normal": (7, lambda rng: rng.normal(7, 300, 320), normal_mean),
    "events": (0.4, lambda rng: rng.poisson(0.4, 320), lambda x: poisson_rate(x.sum(), len(x))),
}


@pytest.mark.parametrize("name", SEQUENCES)
def test_the_truth_is_in_every_interval_of_95_runs_in_100(name):
    truth, draw, interval = SEQUENCES[name]
    rng = np.random.default_rng(0)
    runs = [draw(rng).astype(float) for _ in range(100)]
    ends = np.array([[interval(run[:count]) for count in LOOKS] for run in runs])
    assert ((ends[..., 0] <= truth) & (truth <= ends[..., 1])).all(axis=1).mean() >= 0.95
    assert np.median(np.diff(ends[:, -1])) < 8 * np.std(runs) / np.sqrt(320)


def test_the_low_end_is_where_a_gambler_with_the_arcsine_prior_gets_rich():
    values = np.array([1.0] * 30 + [0.5] * 8 + [0.0] * 2)
    low = bounded_mean(values, Interval(0, 1)).low
    wealth = stats.arcsine.expect(lambda stake: np.prod(1 + stake * (values / low - 1)))
    assert wealth == pytest.approx(1 / LOW_TAIL, rel=0.01)


def test_the_high_end_is_where_a_mixture_of_t_tests_gets_rich():
    values = np.random.default_rng(0).normal(size=12)
    t = stats.ttest_1samp(values, normal_mean(values).high).statistic

    def weighted_ratio(effect):
        return (
            stats.nct.pdf(t, 11, effect * 12**0.5)
            / stats.t.pdf(t, 11)
            * 2
            * stats.norm.pdf(effect, 0, 2)
        )

    assert integrate.quad(weighted_ratio, -6, 0)[0] == pytest.approx(1 / HIGH_TAIL, rel=0.02)


@given(st.lists(st.sampled_from([-1.0, 0.0, 0.25, 1.0]), min_size=1, max_size=200))
def test_an_interval_holds_the_mean_and_narrows_with_more_of_the_same(values):
    once, twice = (bounded_mean(np.array(values), Interval(-1, 1), repeats) for repeats in (1, 2))
    assert -1 <= once.low <= twice.low <= np.mean(values) + 1e-9
    assert np.mean(values) - 1e-9 <= twice.high <= once.high <= 1
